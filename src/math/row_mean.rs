//! A weighted mean of rows that is trained in their place, and whose change is then passed on to them.
// Indexed loops over small arrays unroll into registers.
#![allow(unsafe_code, clippy::needless_range_loop)]

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::padded::{CacheLine, prefetch};

/// Calls `function` for groups of as many lines as fit in registers, until it has covered `lines`.
macro_rules! in_groups {
    ($lines:expr, $function:ident($($argument:expr),*)) => {{
        let is_wide = S::f32s::LEN == CacheLine::LEN;
        let mut done = 0;
        while done < $lines {
            done += match $lines - done {
                1 => $function::<S, 1>($($argument,)* done),
                2 => $function::<S, 2>($($argument,)* done),
                3 => $function::<S, 3>($($argument,)* done),
                7 if is_wide => $function::<S, 7>($($argument,)* done),
                8.. if is_wide => $function::<S, 8>($($argument,)* done),
                _ => $function::<S, 4>($($argument,)* done),
            };
        }
    }};
}

/// The place of a mean. It holds the mean as it is now, and after that as it was gathered.
#[derive(Clone, Copy)]
pub struct RowMean {
    first: *mut CacheLine,
    lines: usize,
}

impl RowMean {
    /// The lines that a mean of rows of `dim` numbers takes.
    pub fn lines_for(dim: usize) -> usize {
        2 * CacheLine::count_for(dim)
    }

    #[inline(always)]
    pub fn at(first: *mut CacheLine, dim: usize) -> Self {
        Self { first, lines: CacheLine::count_for(dim) }
    }

    /// The row to train.
    #[inline(always)]
    pub fn row(self) -> *mut f32 {
        self.first.cast()
    }

    /// Sets the mean to Σ `weight(i)` × `rows[i]`. While it reads `rows[i]`, it prefetches `ahead(i)`.
    ///
    /// # Safety
    /// The place must be valid for `lines_for(dim)` lines, and each of `rows` for half as many.
    #[inline(always)]
    pub unsafe fn gather<S: Simd>(
        self,
        simd: S,
        rows: &[*mut f32],
        weight: impl Fn(usize) -> f32 + Copy,
        ahead: impl Fn(usize) -> Option<*mut f32> + Copy,
    ) {
        // SAFETY: the caller's promise. No group is longer than the lines that are left.
        unsafe { in_groups!(self.lines, gather_lines(simd, self, rows, weight, ahead)) }
    }

    /// Adds `share` of the mean's change since `gather` to each of `rows`. A row may repeat.
    ///
    /// # Safety
    /// As for `gather`.
    #[inline(always)]
    pub unsafe fn scatter<S: Simd>(self, simd: S, rows: &[*mut f32], share: f32) {
        // SAFETY: as in `gather`.
        unsafe { in_groups!(self.lines, scatter_lines(simd, self, rows, share)) }
    }
}

/// # Safety
/// `row` must be valid up to this line.
#[inline(always)]
unsafe fn load<S: Simd>(simd: S, row: *mut CacheLine, line: usize) -> f32x16<S> {
    // SAFETY: the caller's promise.
    f32x16::load_array(simd, unsafe { row.add(line).read() }.0)
}

/// # Safety
/// As for `load`.
#[inline(always)]
unsafe fn store<S: Simd>(row: *mut CacheLine, line: usize, values: f32x16<S>) {
    // SAFETY: the caller's promise.
    unsafe { row.add(line).write(CacheLine(values.to_array())) }
}

/// # Safety
/// The mean and the rows must have `C` lines from `first`.
#[inline(always)]
unsafe fn gather_lines<S: Simd, const C: usize>(
    simd: S,
    mean: RowMean,
    rows: &[*mut f32],
    weight: impl Fn(usize) -> f32,
    ahead: impl Fn(usize) -> Option<*mut f32>,
    first: usize,
) -> usize {
    let mut sums = [f32x16::splat(simd, 0.0); C];
    // SAFETY: the caller's promise.
    unsafe {
        for (index, row) in rows.iter().enumerate() {
            if let Some(later) = ahead(index) {
                for c in 0..C {
                    prefetch(later.cast::<CacheLine>().wrapping_add(first + c));
                }
            }
            let weight = f32x16::splat(simd, weight(index));
            for c in 0..C {
                sums[c] = load(simd, row.cast(), first + c).mul_add(weight, sums[c]);
            }
        }
        for c in 0..C {
            store(mean.first, first + c, sums[c]);
            store(mean.first, mean.lines + first + c, sums[c]);
        }
    }
    C
}

/// # Safety
/// As for `gather_lines`.
#[inline(always)]
unsafe fn scatter_lines<S: Simd, const C: usize>(
    simd: S,
    mean: RowMean,
    rows: &[*mut f32],
    share: f32,
    first: usize,
) -> usize {
    let mut change = [f32x16::splat(simd, 0.0); C];
    // SAFETY: the caller's promise.
    unsafe {
        for c in 0..C {
            change[c] = load(simd, mean.first, first + c) - load(simd, mean.first, mean.lines + first + c);
        }
        for row in rows {
            for c in 0..C {
                store(row.cast(), first + c, change[c].mul_add(share, load(simd, row.cast(), first + c)));
            }
        }
    }
    C
}
