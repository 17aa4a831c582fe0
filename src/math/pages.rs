//! Memory for tables that are visited at random, where small pages would miss the TLB at every step.

use std::io;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

pub const HUGE_PAGE: usize = 2 << 20;

/// A slice on huge pages, where the system grants them.
pub struct Pages<T> {
    memory: MmapMut,
    bytes: usize,
    items: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeroed(count: usize) -> io::Result<Self> {
        let bytes = count * size_of::<T>();
        let memory =
            MmapMut::map_anon(if bytes < HUGE_PAGE / 8 { bytes } else { bytes.next_multiple_of(HUGE_PAGE) })?;
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();
        Ok(Self { memory, bytes, items: PhantomData })
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory[..self.bytes])
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory[..self.bytes])
    }
}
