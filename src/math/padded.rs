//! Rows as whole cache lines, and arithmetic on them. Padding is zero and stays zero.

use std::arch::asm;

use bytemuck::{Pod, Zeroable};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine(pub [f32; CacheLine::LEN]);

impl CacheLine {
    pub const LEN: usize = 16;

    pub fn count_for(dim: usize) -> usize {
        dim.div_ceil(Self::LEN)
    }

    pub fn zeros(dim: usize) -> Vec<Self> {
        vec![Self::default(); Self::count_for(dim)]
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, value: f32x16<S>) {
        value.store_array(&mut self.0);
    }
}

pub fn floats(row: &[CacheLine]) -> &[f32] {
    bytemuck::cast_slice(row)
}

pub fn floats_mut(row: &mut [CacheLine]) -> &mut [f32] {
    bytemuck::cast_slice_mut(row)
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[CacheLine], b: &[CacheLine]) -> f32 {
    let mut sum = f32x16::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = a.get(simd).mul_add(b.get(simd), sum);
    }
    sum.reduce_sum()
}

/// `row = keep * row + scale * other`
#[inline(always)]
pub fn blend<S: Simd>(simd: S, row: &mut [CacheLine], keep: f32, other: &[CacheLine], scale: f32) {
    for (line, other) in row.iter_mut().zip(other) {
        line.set(other.get(simd).mul_add(scale, line.get(simd) * keep));
    }
}

#[inline(always)]
pub fn add<S: Simd>(simd: S, row: &mut [CacheLine], other: &[CacheLine]) {
    for (line, other) in row.iter_mut().zip(other) {
        line.set(line.get(simd) + other.get(simd));
    }
}

/// `row = a + b`
#[inline(always)]
pub fn set_sum<S: Simd>(simd: S, row: &mut [CacheLine], a: &[CacheLine], b: &[CacheLine]) {
    for ((line, a), b) in row.iter_mut().zip(a).zip(b) {
        line.set(a.get(simd) + b.get(simd));
    }
}

/// Asks for the cache line at `address`, which need not be valid, in order to write to it. A line that another
/// core holds then makes the trip once, where a read and a write would each make it.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch is a hint that never faults. The x86-64 CPUs that lack this one skip it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}

/// As `prefetch`, for a line that is only read, so that other cores keep their copies of it.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch_for_reading<T>(address: *const T) {
    // SAFETY: a prefetch is a hint that never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetcht0 [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}

/// Prefetches the `lines` cache lines of a row that will only be read.
#[inline(always)]
pub fn prefetch_row(row: *const CacheLine, lines: usize) {
    (0..lines).for_each(|line| prefetch_for_reading(row.wrapping_add(line)));
}

/// How many rows ahead a walk over scattered rows prefetches, to outlast a trip to main memory.
pub fn rows_ahead(lines_per_row: usize) -> usize {
    (64 / lines_per_row).clamp(1, 8)
}

/// `row = a - b`
#[inline(always)]
pub fn set_difference<S: Simd>(simd: S, row: &mut [CacheLine], a: &[CacheLine], b: &[CacheLine]) {
    for ((line, a), b) in row.iter_mut().zip(a).zip(b) {
        line.set(a.get(simd) - b.get(simd));
    }
}

/// Copies in vector registers, since a call to `memcpy` costs more than a short row does.
#[inline(always)]
pub fn copy<S: Simd>(simd: S, row: &mut [CacheLine], other: &[CacheLine]) {
    for (line, other) in row.iter_mut().zip(other) {
        // Adding zero keeps the compiler from turning the loop into that call.
        line.set(other.get(simd) + 0.0);
    }
}
