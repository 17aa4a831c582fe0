//! The two passes of a logistic step between some input rows and up to six output rows, straight on the model.
//!
//! The products are far too small for BLAS. Six outputs is what sixteen vector registers allow: the first
//! pass holds 2 x 6 dot products, and the second a chunk of each output row, before and after.
// Indexed loops over small arrays unroll into registers, where closures can miss being inlined.
#![allow(unsafe_code, clippy::needless_range_loop)]

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::padded::{CacheLine, prefetch};
use super::simd::dots_by_lane;

pub const MAX_OUTPUTS: usize = 6;

/// An input row and some output rows that a later step will use.
pub type Prefetch<'a> = (*mut f32, &'a [*mut f32]);

/// A number for each output, for a pair of inputs. Those of the second input start at lane 8.
pub type DotTile = CacheLine;

/// The numbers of each input in turn.
#[inline(always)]
pub fn per_input(tiles: &[DotTile]) -> &[[f32; 8]] {
    bytemuck::cast_slice(tiles)
}

/// # Safety
/// `row` must be valid for a whole vector at `offset`.
#[inline(always)]
pub unsafe fn load<S: Simd>(simd: S, row: *mut f32, offset: usize) -> S::f32s {
    // SAFETY: the caller's promise; a vector's array is plain `f32`.
    S::f32s::load_array(simd, unsafe { row.add(offset).cast::<<S::f32s as SimdBase<S>>::Array>().read() })
}

/// # Safety
/// As for `load`.
#[inline(always)]
pub unsafe fn store<S: Simd>(row: *mut f32, offset: usize, values: S::f32s) {
    // SAFETY: the caller's promise.
    unsafe { row.add(offset).cast::<<S::f32s as SimdBase<S>>::Array>().write(values.to_array()) }
}

/// Whether there are 32 vector registers, as with AVX-512 and NEON, and so room for tiles of twice the size.
#[inline(always)]
pub fn has_32_registers<S: Simd>() -> bool {
    S::f32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

/// The dot products of `P` pairs of inputs with each output, each laid out as a `DotTile`.
///
/// # Safety
/// `dim` must be at least 1. Every pointer must be valid for `dim` numbers, rounded up to whole lines.
#[inline(always)]
pub unsafe fn dots<S: Simd, const N: usize, const P: usize>(
    simd: S,
    inputs: [[*mut f32; 2]; P],
    outputs: &[*mut f32; N],
    dim: usize,
) -> [f32x16<S>; P] {
    let zero = S::f32s::splat(simd, 0.0);
    dots_by_lane(
        simd,
        #[inline(always)]
        |mut offset| {
            let mut sums = [[zero; 16]; P];
            loop {
                // SAFETY: a row has at least one line, and a vector that starts below `dim` ends within the last.
                unsafe {
                    let mut values = [[zero; 2]; P];
                    for p in 0..P {
                        values[p] = [load(simd, inputs[p][0], offset), load(simd, inputs[p][1], offset)];
                    }
                    for k in 0..N {
                        let output = load(simd, outputs[k], offset);
                        for p in 0..P {
                            sums[p][k] = values[p][0].mul_add(output, sums[p][k]);
                            sums[p][8 + k] = values[p][1].mul_add(output, sums[p][8 + k]);
                        }
                    }
                }
                offset += CacheLine::LEN;
                if offset >= dim {
                    return sums;
                }
            }
        },
    )
}

/// Adds `grad[i][k]` times output `k` to input `i`, and the same times input `i` to output `k`.
///
/// Outputs are read as they were before the call, and inputs as they are when reached. An input may repeat. So
/// may an output, but only the change at its first place is kept.
/// The rows in `ahead` are prefetched meanwhile, a line at a time, so that the memory system is never flooded.
///
/// # Safety
/// Every pointer in `inputs` and `outputs` must be valid for `dim` numbers, rounded up to whole lines.
#[inline(always)]
pub unsafe fn update<S: Simd, const N: usize>(
    simd: S,
    inputs: &[*mut f32],
    outputs: &[*mut f32; N],
    grads: &[DotTile],
    dim: usize,
    ahead: Prefetch,
) {
    let grads = &per_input(grads)[..inputs.len()];
    let lanes = S::f32s::LEN;
    let mut offset = 0;
    // SAFETY: a vector that starts below `dim` ends within the row's last line.
    unsafe {
        while has_32_registers::<S>() && offset + lanes < dim {
            update_chunks::<S, N, 2>(simd, inputs, outputs, grads, offset, ahead);
            offset += 2 * lanes;
        }
        while offset < dim {
            update_chunks::<S, N, 1>(simd, inputs, outputs, grads, offset, ahead);
            offset += lanes;
        }
    }
}

/// Does the work of `update` for `C` vectors of each row.
///
/// # Safety
/// The rows must be valid for `C` vectors from `offset`.
#[inline(always)]
unsafe fn update_chunks<S: Simd, const N: usize, const C: usize>(
    simd: S,
    inputs: &[*mut f32],
    outputs: &[*mut f32; N],
    grads: &[[f32; 8]],
    offset: usize,
    ahead: Prefetch,
) {
    let at = |chunk: usize| offset + chunk * S::f32s::LEN;
    if C * S::f32s::LEN >= CacheLine::LEN || offset.is_multiple_of(CacheLine::LEN) {
        let lines = (C * S::f32s::LEN).div_ceil(CacheLine::LEN);
        let start = |line: usize| offset + line * CacheLine::LEN;
        let fetch = |row: *mut f32| (0..lines).for_each(|line| prefetch(row.wrapping_add(start(line))));
        fetch(ahead.0);
        ahead.1.iter().for_each(|&row| fetch(row));
    }
    let zeros = [S::f32s::splat(simd, 0.0); C];
    let mut before = [zeros; N];
    // SAFETY: the caller's promise.
    unsafe {
        for k in 0..N {
            for c in 0..C {
                before[k][c] = load(simd, outputs[k], at(c));
            }
        }
        let mut after = before;
        for (&row, grads) in inputs.iter().zip(grads) {
            let mut input = zeros;
            for c in 0..C {
                input[c] = load(simd, row, at(c));
            }
            let mut moved = input;
            for k in 0..N {
                let grad = S::f32s::splat(simd, grads[k]);
                for c in 0..C {
                    after[k][c] = grad.mul_add(input[c], after[k][c]);
                    moved[c] = grad.mul_add(before[k][c], moved[c]);
                }
            }
            for c in 0..C {
                store::<S>(row, at(c), moved[c]);
            }
        }
        for k in (0..N).rev() {
            for c in 0..C {
                store::<S>(outputs[k], at(c), after[k][c]);
            }
        }
    }
}
