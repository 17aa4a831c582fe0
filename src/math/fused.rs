//! The two passes of a logistic step between some input rows and up to six output rows, straight on the model.
//!
//! The products are far too small for BLAS. Six outputs is what sixteen vector registers allow: the first
//! pass holds 2 x 6 dot products, and the second a chunk of each output row beside its change.
#![allow(unsafe_code)]

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::line::{Line, prefetch};
use super::simd::sum_each;

pub const MAX_OUTPUTS: usize = 6;

/// A number for each output, for two inputs. The second input's start at lane 8.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Pair([f32; 16]);

impl Pair {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, values: f32x16<S>) {
        values.store_array(&mut self.0);
    }

    /// The numbers of each input in turn.
    #[inline(always)]
    pub fn per_input(pairs: &[Self]) -> &[[f32; 8]] {
        bytemuck::cast_slice(pairs)
    }
}

/// # Safety
/// `row` must be valid for a whole vector at `offset`.
#[inline(always)]
unsafe fn load<S: Simd>(simd: S, row: *mut f32, offset: usize) -> S::f32s {
    // SAFETY: the caller's promise; a vector's array is plain `f32`.
    S::f32s::load_array(simd, unsafe { row.add(offset).cast::<<S::f32s as SimdBase<S>>::Array>().read() })
}

/// # Safety
/// As for `load`.
#[inline(always)]
unsafe fn store<S: Simd>(row: *mut f32, offset: usize, values: S::f32s) {
    // SAFETY: the caller's promise.
    unsafe { row.add(offset).cast::<<S::f32s as SimdBase<S>>::Array>().write(values.to_array()) }
}

/// The dot products of two inputs with each output, laid out as a `Pair`.
///
/// # Safety
/// Every pointer must be valid for `dim` numbers, rounded up to whole lines.
#[inline(always)]
pub unsafe fn dots<S: Simd, const N: usize>(
    simd: S,
    inputs: [*mut f32; 2],
    outputs: &[*mut f32; N],
    dim: usize,
) -> f32x16<S> {
    let mut sums = [S::f32s::splat(simd, 0.0); 16];
    let mut offset = 0;
    while offset < dim {
        // SAFETY: a vector that starts below `dim` ends within the row's last line.
        unsafe {
            let (first, second) = (load(simd, inputs[0], offset), load(simd, inputs[1], offset));
            for k in 0..N {
                let output = load(simd, outputs[k], offset);
                sums[k] = first.mul_add(output, sums[k]);
                sums[8 + k] = second.mul_add(output, sums[8 + k]);
            }
        }
        offset += S::f32s::LEN;
    }
    sum_each(simd, sums)
}

/// Adds `gain[i][k]` times output `k` to input `i`, and the same times input `i` to output `k`.
///
/// Rows may repeat. Outputs are read as they were before the call, and inputs as they are when reached.
/// The rows in `ahead` are fetched meanwhile, a line at a time, so that the memory system is never flooded.
///
/// # Safety
/// Every pointer in `inputs` and `outputs` must be valid for `dim` numbers, rounded up to whole lines.
#[inline(always)]
pub unsafe fn update<S: Simd, const N: usize>(
    simd: S,
    inputs: &[*mut f32],
    outputs: &[*mut f32; N],
    gains: &[Pair],
    dim: usize,
    ahead: (&[*mut f32; N], *mut f32),
) {
    let gains = &Pair::per_input(gains)[..inputs.len()];
    let mut offset = 0;
    while offset < dim {
        if offset % Line::LEN == 0 {
            ahead.0.iter().for_each(|row| prefetch(row.wrapping_add(offset)));
            prefetch(ahead.1.wrapping_add(offset));
        }
        // SAFETY: a vector that starts below `dim` ends within the row's last line.
        unsafe {
            let mut changes = [S::f32s::splat(simd, 0.0); N];
            let mut before = changes;
            for k in 0..N {
                before[k] = load(simd, outputs[k], offset);
            }
            for (&row, gains) in inputs.iter().zip(gains) {
                let input = load(simd, row, offset);
                let mut moved = input;
                for k in 0..N {
                    let gain = S::f32s::splat(simd, gains[k]);
                    changes[k] = gain.mul_add(input, changes[k]);
                    moved = gain.mul_add(before[k], moved);
                }
                store::<S>(row, offset, moved);
            }
            for k in 0..N {
                // Read again, or a row that is drawn twice would lose one change.
                store::<S>(outputs[k], offset, load(simd, outputs[k], offset) + changes[k]);
            }
        }
        offset += S::f32s::LEN;
    }
}
