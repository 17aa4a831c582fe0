//! A matrix of cache-aligned rows that remembers which rows training has touched.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::huge_vec::{HUGE_PAGE, HugeVec};
use super::padded::{self, CacheLine};

pub struct Matrix {
    memory: HugeVec<CacheLine>,
    touched: Vec<AtomicBool>,
    dim: usize,
}

impl Matrix {
    /// The memory that a row takes, with its padding and its mark.
    pub fn row_bytes(dim: usize) -> u64 {
        (CacheLine::count_for(dim) * size_of::<CacheLine>() + 1) as u64
    }

    pub fn zeros(rows: usize, dim: usize) -> io::Result<Self> {
        // The kernels read a row's first cache line before they look at `dim`.
        assert!(dim >= 1, "a row must hold at least one number");
        let lines = rows.checked_mul(CacheLine::count_for(dim)).ok_or(io::ErrorKind::OutOfMemory)?;
        // There is a small matrix for each of many replicas, so only a large one is rounded up to huge pages.
        let is_large = lines >= 8 * HUGE_PAGE / size_of::<CacheLine>();
        let memory = HugeVec::rounded_up(lines, if is_large { HUGE_PAGE } else { 1 })?;
        Ok(Self { memory, touched: (0..rows).map(|_| AtomicBool::new(false)).collect(), dim })
    }

    pub fn rows(&self) -> usize {
        self.touched.len()
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    fn lines_per_row(&self) -> usize {
        CacheLine::count_for(self.dim)
    }

    pub fn as_slice(&self) -> RowSlice<'_> {
        let stride = self.lines_per_row() * CacheLine::LEN;
        RowSlice { values: padded::floats(&self.memory).into(), first: 0, stride, dim: self.dim }
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let start = row * self.lines_per_row();
        &mut padded::floats_mut(&mut self.memory[start..])[..self.dim]
    }

    pub fn lines(&self, row: usize) -> &[CacheLine] {
        &self.memory[row * self.lines_per_row()..][..self.lines_per_row()]
    }

    pub fn lines_mut(&mut self, rows: Range<usize>) -> &mut [CacheLine] {
        let lines_per_row = self.lines_per_row();
        &mut self.memory[rows.start * lines_per_row..rows.end * lines_per_row]
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &padded::floats(self.lines(row))[..self.dim]
    }

    /// Calls `fill` with each row's number and values, in parallel.
    pub fn fill(&mut self, fill: impl Fn(usize, &mut [f32]) + Sync) {
        let rows = self.memory.par_chunks_exact_mut(CacheLine::count_for(self.dim));
        rows.enumerate().with_min_len(256).for_each(|(row, lines)| {
            // Even a row that stays zero is written, so that training does not stop for its page.
            lines.fill(CacheLine::default());
            fill(row, &mut padded::floats_mut(lines)[..self.dim]);
        });
    }

    /// Writes to every page of a matrix of zeros, so that the system allocates it near the calling thread.
    pub fn fault_in(&mut self) {
        const SMALLEST_PAGE: usize = 4096;
        self.memory
            .iter_mut()
            .step_by(SMALLEST_PAGE / size_of::<CacheLine>())
            .for_each(|line| line.0[0] = 0.0);
    }

    /// Copies the first `rows` rows of `other`, or as many as there are.
    pub fn copy_from(&mut self, other: &Self, rows: usize) {
        let lines = rows.min(self.rows()).min(other.rows()) * self.lines_per_row();
        let page = HUGE_PAGE / size_of::<CacheLine>();
        let pages = self.memory[..lines].par_chunks_mut(page).zip(other.memory[..lines].par_chunks(page));
        pages.for_each(|(page, source)| page.copy_from_slice(source));
    }

    /// Makes room for `rows` rows, and keeps the first `kept` with their marks.
    pub fn grow(&mut self, rows: usize, kept: usize) -> io::Result<()> {
        let mut grown = Self::zeros(rows, self.dim)?;
        grown.copy_from(self, kept);
        grown
            .touched
            .iter_mut()
            .zip(&mut self.touched)
            .take(kept)
            .for_each(|(new, old)| std::mem::swap(new, old));
        *self = grown;
        Ok(())
    }

    /// Writes the first `rows` rows, or as many as there are, with their marks.
    pub fn save(&self, rows: usize, out: &mut dyn Write) -> io::Result<()> {
        let marks: Vec<u8> =
            self.touched.iter().take(rows).map(|mark| mark.load(Ordering::Relaxed).into()).collect();
        out.write_all(&marks)?;
        out.write_all(bytemuck::cast_slice(&self.memory[..marks.len() * self.lines_per_row()]))
    }

    pub fn restore(&mut self, rows: usize, source: &mut dyn Read) -> io::Result<()> {
        let mut marks = vec![0; rows.min(self.rows())];
        source.read_exact(&mut marks)?;
        self.touched.iter_mut().zip(&marks).for_each(|(touched, &mark)| *touched.get_mut() = mark != 0);
        source.read_exact(bytemuck::cast_slice_mut(self.lines_mut(0..marks.len())))
    }

    /// Borrows ascending, disjoint ranges of rows all at once.
    pub fn split_mut(
        &mut self,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> impl Iterator<Item = RowsMut<'_>> {
        let lines_per_row = self.lines_per_row();
        let rows_ahead = padded::rows_ahead(lines_per_row);
        let mut lines = &mut self.memory[..];
        let mut touched = &mut self.touched[..];
        let mut next_row = 0;
        ranges.map(move |range| {
            let skipped = range.start - next_row;
            let taken = range.end - next_row;
            next_row = range.end;
            let lines = lines.split_off_mut(..taken * lines_per_row).expect("the rows exist");
            let touched = &mut touched.split_off_mut(..taken).expect("the rows exist")[skipped..];
            RowsMut { lines: &mut lines[skipped * lines_per_row..], touched, lines_per_row, rows_ahead }
        })
    }

    pub fn shared_rows(&mut self) -> SharedRows<'_> {
        SharedRows {
            first: self.memory.as_mut_ptr(),
            touched: &self.touched,
            dim: self.dim,
            exclusive: PhantomData,
        }
    }
}

/// Consecutive rows of a model to read, by their numbers in the model.
pub struct RowSlice<'a> {
    pub values: Cow<'a, [f32]>,
    pub first: usize,
    pub stride: usize,
    pub dim: usize,
}

impl RowSlice<'_> {
    /// Cuts the rows of a matrix into ranges of about 16 MB.
    pub fn ranges(rows: usize, dim: usize) -> impl Iterator<Item = Range<usize>> {
        let step = (4usize << 20).div_ceil(dim);
        (0..rows).step_by(step).map(move |start| start..rows.min(start + step))
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[(row - self.first) * self.stride..][..self.dim]
    }
}

/// Consecutive rows of a matrix, numbered from zero.
pub struct RowsMut<'a> {
    lines: &'a mut [CacheLine],
    touched: &'a mut [AtomicBool],
    lines_per_row: usize,
    rows_ahead: usize,
}

impl RowsMut<'_> {
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [CacheLine] {
        &mut self.lines[row * self.lines_per_row..][..self.lines_per_row]
    }

    /// Prefetches the rows that a walk over `mask` will soon need, now that it has come to `row`.
    #[inline(always)]
    pub fn prefetch_after(&self, mask: u64, row: usize) {
        let at_start = mask.trailing_zeros() as usize == row;
        let mut coming = mask >> row << row;
        for _ in 0..self.rows_ahead {
            if at_start {
                self.prefetch_first(coming);
            }
            coming &= coming.wrapping_sub(1);
        }
        self.prefetch_first(coming);
    }

    #[inline(always)]
    fn prefetch_first(&self, mask: u64) {
        if mask != 0 {
            let first = self.lines.as_ptr().wrapping_add(mask.trailing_zeros() as usize * self.lines_per_row);
            (0..self.lines_per_row).for_each(|line| padded::prefetch(first.wrapping_add(line)));
        }
    }

    #[inline(always)]
    pub fn mark_touched(&mut self, row: usize) {
        *self.touched[row].get_mut() = true;
    }

    /// Clears the marks of these rows, of which there are at most 64, and gives a bit for each that was touched.
    pub fn take_touched(&mut self) -> u64 {
        let flags = self.touched.iter_mut().map(|flag| std::mem::take(flag.get_mut()));
        flags.enumerate().fold(0, |mask, (row, touched)| mask | u64::from(touched) << row)
    }
}

/// A matrix as training threads reach it, which is only through raw pointers.
///
/// Threads that share one race on its numbers, as Hogwild means them to. Rust's memory model leaves such a race
/// undefined. What limits the harm is that no reference to those numbers can exist meanwhile, and that no address or
/// length is ever computed from them.
#[derive(Clone, Copy)]
pub struct SharedRows<'a> {
    first: *mut CacheLine,
    pub(super) touched: &'a [AtomicBool],
    dim: usize,
    exclusive: PhantomData<&'a mut Matrix>,
}

#[allow(unsafe_code)]
// SAFETY: no method reads or writes through the pointer. Those who do so answer for the race described above.
unsafe impl Sync for SharedRows<'_> {}

impl SharedRows<'_> {
    pub fn dim(&self) -> usize {
        self.dim
    }

    pub fn rows(&self) -> usize {
        self.touched.len()
    }

    /// The address of a row. If the row exists, it is valid for `CacheLine::count_for(dim)` lines.
    #[inline(always)]
    pub fn address(&self, row: u32) -> *mut CacheLine {
        self.first.wrapping_add(row as usize * CacheLine::count_for(self.dim))
    }

    /// Marks a row as touched, which also checks that it exists, and gives its address.
    #[inline(always)]
    pub fn touch(&self, row: u32) -> *mut CacheLine {
        self.touched[row as usize].store(true, Ordering::Relaxed);
        self.address(row)
    }
}
