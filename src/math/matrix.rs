//! A matrix of cache-aligned rows that remembers which rows training has touched.

use std::borrow::Cow;
use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::huge_vec::{HUGE_PAGE, HugeVec};
use super::padded::{self, CacheLine};
use super::row_set::RowIndex;

pub struct Matrix {
    memory: HugeVec<CacheLine>,
    touched: Vec<AtomicBool>,
    dim: usize,
}

impl Matrix {
    pub fn bytes_for(rows: usize, dim: usize) -> u64 {
        rows as u64 * (CacheLine::count_for(dim) * size_of::<CacheLine>() + 1) as u64
    }

    pub fn zeros(rows: usize, dim: usize) -> io::Result<Self> {
        let memory = HugeVec::zeroed(rows * CacheLine::count_for(dim))?;
        Ok(Self { memory, touched: (0..rows).map(|_| AtomicBool::new(false)).collect(), dim })
    }

    pub fn rows(&self) -> usize {
        self.touched.len()
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    fn width(&self) -> usize {
        CacheLine::count_for(self.dim)
    }

    pub fn block(&self) -> RowSlice<'_> {
        RowSlice {
            values: padded::floats(&self.memory).into(),
            first: 0,
            stride: self.width() * CacheLine::LEN,
            dim: self.dim,
        }
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let start = row * self.width();
        &mut padded::floats_mut(&mut self.memory[start..])[..self.dim]
    }

    pub fn lines(&self, row: usize) -> &[CacheLine] {
        &self.memory[row * self.width()..][..self.width()]
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &padded::floats(self.lines(row))[..self.dim]
    }

    /// Calls `fill` with each row's number and values, in parallel.
    pub fn fill(&mut self, fill: impl Fn(usize, &mut [f32]) + Sync) {
        let (width, dim) = (self.width(), self.dim);
        let rows = self.memory.par_chunks_exact_mut(width);
        rows.enumerate().with_min_len(256).for_each(|(row, lines)| {
            // Even a row that stays zero is written, so that training does not stop for its page.
            lines.fill(CacheLine::default());
            fill(row, &mut padded::floats_mut(lines)[..dim]);
        });
    }

    pub fn copy_from(&mut self, other: &Self) {
        let page = HUGE_PAGE / size_of::<CacheLine>();
        let pages = self.memory.par_chunks_mut(page).zip(other.memory.par_chunks(page));
        pages.for_each(|(page, source)| page.copy_from_slice(source));
    }

    /// Borrows ascending, disjoint ranges of rows all at once.
    pub fn slices(&mut self, ranges: impl Iterator<Item = Range<usize>>) -> impl Iterator<Item = Rows<'_>> {
        let width = self.width();
        let mut lines: &mut [CacheLine] = &mut self.memory;
        let (mut touched, mut next) = (&mut self.touched[..], 0);
        ranges.map(move |range| {
            let (skipped, taken) = (range.start - next, range.end - next);
            next = range.end;
            Rows {
                lines: &mut lines.split_off_mut(..taken * width).expect("rows exist")[skipped * width..],
                touched: &mut touched.split_off_mut(..taken).expect("rows exist")[skipped..],
                width,
                ahead: (LINES_AHEAD / width).clamp(1, 8),
            }
        })
    }

    /// With a `numbering`, the matrix holds just that set of a larger one's rows.
    pub fn share<'a>(&'a mut self, numbering: Option<&'a RowIndex>) -> SharedRows<'a> {
        let first = self.memory.as_mut_ptr();
        SharedRows { first, touched: &self.touched, numbering, dim: self.dim, exclusive: PhantomData }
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
    /// Cuts a matrix into blocks of about 16 MB.
    pub fn ranges(rows: usize, dim: usize) -> impl Iterator<Item = Range<usize>> {
        let step = (4usize << 20).div_ceil(dim);
        (0..rows).step_by(step).map(move |start| start..rows.min(start + step))
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[(row - self.first) * self.stride..][..self.dim]
    }
}

/// How far ahead a walk over rows fetches them.
const LINES_AHEAD: usize = 64;

/// Consecutive rows of a matrix, numbered from zero.
pub struct Rows<'a> {
    lines: &'a mut [CacheLine],
    touched: &'a mut [AtomicBool],
    width: usize,
    /// In rows.
    ahead: usize,
}

impl Rows<'_> {
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [CacheLine] {
        &mut self.lines[row * self.width..][..self.width]
    }

    /// For a walk over the rows in `mask` that has come to `row`: fetches those that it will soon need.
    #[inline(always)]
    pub fn fetch_ahead(&self, mask: u64, row: usize) {
        let at_start = mask.trailing_zeros() as usize == row;
        let coming = (0..self.ahead).fold(mask >> row << row, |coming, _| {
            if at_start {
                self.fetch_first(coming);
            }
            coming & coming.wrapping_sub(1)
        });
        self.fetch_first(coming);
    }

    #[inline(always)]
    fn fetch_first(&self, mask: u64) {
        if mask != 0 {
            let first = self.lines.as_ptr().wrapping_add(mask.trailing_zeros() as usize * self.width);
            (0..self.width).for_each(|line| padded::prefetch(first.wrapping_add(line)));
        }
    }

    /// A bit for each of up to 64 rows touched since the last call.
    pub fn take_touched(&mut self) -> u64 {
        let flags = self.touched.iter_mut().map(|flag| std::mem::take(flag.get_mut()));
        flags.enumerate().fold(0, |mask, (row, touched)| mask | u64::from(touched) << row)
    }
}

/// A matrix lent to training threads, which reach it only through raw pointers.
///
/// Threads that share one race on its numbers, as Hogwild means them to. No reference to those numbers can
/// exist meanwhile, and no address or length is ever computed from them.
#[derive(Clone, Copy)]
pub struct SharedRows<'a> {
    first: *mut CacheLine,
    touched: &'a [AtomicBool],
    numbering: Option<&'a RowIndex>,
    dim: usize,
    exclusive: PhantomData<&'a mut Matrix>,
}

#[allow(unsafe_code)]
// SAFETY: no method reads or writes through the pointer.
unsafe impl Sync for SharedRows<'_> {}

impl SharedRows<'_> {
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Marks a row as touched and gives its address, which is valid for `CacheLine::count_for(dim)` lines.
    #[inline(always)]
    pub fn touch(&self, row: u32) -> *mut f32 {
        let row = self.numbering.map_or(row, |numbering| numbering.place(row));
        self.touched[row as usize].store(true, Ordering::Relaxed);
        self.first.wrapping_add(row as usize * CacheLine::count_for(self.dim)).cast()
    }
}
