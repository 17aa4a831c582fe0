//! Mapped memory and the matrix product: all that is `unsafe` about vectors.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut, Range};

use anyhow::Context;
use memmap2::{Mmap, MmapMut, UncheckedAdvice};

/// A file's bytes, to be read only.
pub struct Mapped(Mmap);

impl Mapped {
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: the map is only read, while the file is parsed. Vectors files are replaced by renaming,
        // which leaves a mapped file as it was.
        unsafe { Mmap::map(file) }.map(Self)
    }

    /// Takes these bytes out of the process's resident memory.
    pub fn release(&self, bytes: Range<usize>) {
        assert!(bytes.end <= self.0.len());
        // SAFETY: the range lies in a shared map of a file, from which a later read gets the same bytes.
        _ = unsafe { self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, bytes.start, bytes.len()) };
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Numbers in huge pages where the system has them, since page faults are most of a binary file's load time.
#[derive(Debug)]
pub struct Floats(MmapMut);

impl Floats {
    pub fn zeroed(count: usize) -> anyhow::Result<Self> {
        let bytes = count * size_of::<f32>();
        let memory = MmapMut::map_anon(bytes).with_context(|| format!("no memory for {} MB", bytes >> 20))?;
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Ok(Self(memory))
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Floats {
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// Sets `products[i * n + j]` to row `i` of `left` times row `j` of `right`, which has `n` rows.
pub fn dot_products(left: &[f32], right: &[f32], dim: usize, products: &mut [f32]) {
    let (m, n) = (left.len() / dim, right.len() / dim);
    assert_eq!(m.checked_mul(n), Some(products.len()));
    let (a, b, c) = (left.as_ptr(), right.as_ptr(), products.as_mut_ptr());
    let row = dim as isize;
    // SAFETY: by the lengths above, the strides address m x dim, dim x n and m x n numbers within the
    // three slices, and `products` is borrowed exclusively.
    unsafe { matrixmultiply::sgemm(m, dim, n, 1.0, a, row, 1, b, 1, row, 0.0, c, n as isize, 1) }
}
