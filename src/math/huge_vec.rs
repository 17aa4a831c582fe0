//! Memory for tables that are visited at random, where small pages would miss the TLB at every step.

use std::io;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

pub const HUGE_PAGE: usize = 2 << 20;

/// A slice on huge pages, where the system grants them.
pub struct HugeVec<T> {
    memory: MmapMut,
    bytes: usize,
    items: PhantomData<T>,
}

impl<T: Pod> HugeVec<T> {
    pub fn zeroed(count: usize) -> io::Result<Self> {
        let is_small = count.saturating_mul(size_of::<T>()) < HUGE_PAGE / 8;
        Self::rounded_up(count, if is_small { 1 } else { HUGE_PAGE })
    }

    /// Maps a multiple of `grain` bytes. Only whole huge pages within those can be granted.
    pub fn rounded_up(count: usize, grain: usize) -> io::Result<Self> {
        let bytes = count.checked_mul(size_of::<T>()).ok_or(io::ErrorKind::OutOfMemory)?;
        let mapped = bytes.checked_next_multiple_of(grain).ok_or(io::ErrorKind::OutOfMemory)?;
        let memory = MmapMut::map_anon(mapped)?;
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();
        Ok(Self { memory, bytes, items: PhantomData })
    }
}

impl<T: Pod> Deref for HugeVec<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory[..self.bytes])
    }
}

impl<T: Pod> DerefMut for HugeVec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory[..self.bytes])
    }
}
