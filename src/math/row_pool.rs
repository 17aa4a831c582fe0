//! Copies of just the rows that workers touch, made at the first touch.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::Simd;

use super::huge_vec::{HUGE_PAGE, HugeVec};
use super::matrix::SharedRows;
use super::padded::{self, CacheLine};

/// One thread's copies in one period. The thread's workers use it in turn, and each gets copies of its own.
pub struct RowPool {
    /// The pool grows a chunk at a time, so that no copy ever moves.
    chunks: Vec<HugeVec<CacheLine>>,
    chunk_starts: Vec<*mut CacheLine>,
    /// A chunk has 2 to this power slots.
    chunk_shift: u32,
    lines_per_row: usize,
    /// The row that each slot is a copy of. Only the first `len` are in use.
    rows: Vec<u32>,
    len: u32,
    /// The slots from this one on are given out, but do not yet hold their rows' values.
    filled: u32,
    /// For each row, `stamp_of_first_slot` plus the slot of its latest copy. Stamps only grow, so an old one is told
    /// from a current one by its size, and the table is not cleared between workers.
    stamps: Vec<u32>,
    stamp_of_first_slot: u32,
    first_stamp_of_worker: u32,
}

// SAFETY: the pointers lead into `chunks`, which the pool owns. They are written through only under `&mut self`,
// or by the worker that `touch_all` gave them to.
unsafe impl Send for RowPool {}
// SAFETY: as above.
unsafe impl Sync for RowPool {}

impl RowPool {
    pub fn new(dim: usize) -> Self {
        let lines_per_row = CacheLine::count_for(dim);
        let chunk_shift = (HUGE_PAGE / size_of::<CacheLine>() / lines_per_row).max(1).ilog2();
        Self {
            chunks: Vec::new(),
            chunk_starts: Vec::new(),
            chunk_shift,
            lines_per_row,
            rows: Vec::new(),
            len: 0,
            filled: 0,
            stamps: Vec::new(),
            stamp_of_first_slot: 1,
            first_stamp_of_worker: 1,
        }
    }

    /// Drops all copies.
    pub fn clear(&mut self) {
        assert_eq!(self.filled, self.len, "a worker left a copy unfilled");
        self.filled = 0;
        self.stamp_of_first_slot += std::mem::take(&mut self.len);
        if self.stamp_of_first_slot > u32::MAX / 2 {
            self.stamps.fill(0);
            self.stamp_of_first_slot = 1;
        }
        self.start_worker();
    }

    /// From now on, the copies made so far belong to somebody else.
    pub fn start_worker(&mut self) {
        self.first_stamp_of_worker = self.stamp_of_first_slot + self.len;
    }

    /// The row that each slot is a copy of.
    pub fn rows(&self) -> &[u32] {
        &self.rows[..self.len as usize]
    }

    #[inline(always)]
    pub fn copy_in(&self, slot: u32) -> &[CacheLine] {
        // SAFETY: `address` checks that the slot's chunk exists, and no worker trains while the pool is borrowed.
        unsafe { std::slice::from_raw_parts(self.address(slot), self.lines_per_row) }
    }

    #[inline(always)]
    fn address(&self, slot: u32) -> *mut CacheLine {
        let in_chunk = (slot & ((1 << self.chunk_shift) - 1)) as usize;
        self.chunk_starts[(slot >> self.chunk_shift) as usize].wrapping_add(in_chunk * self.lines_per_row)
    }

    /// Makes room for `more` copies of rows below `rows`.
    fn reserve(&mut self, more: usize, rows: usize) {
        let slots = self.len as usize + more.min(rows) + 1;
        while self.chunks.len() << self.chunk_shift < slots {
            let mut chunk =
                HugeVec::zeroed(self.lines_per_row << self.chunk_shift).expect("the memory plan has room");
            self.chunk_starts.push(chunk.as_mut_ptr());
            self.chunks.push(chunk);
            self.rows.resize(self.chunks.len() << self.chunk_shift, 0);
        }
        if self.stamps.len() <= rows {
            self.stamps.resize(rows + 1, 0);
        }
    }

    /// Sets `addresses` to where the current worker has each of `rows`. The rows that `private` has are there, and
    /// any other gets a slot unless the worker has a copy already. A row can be used once `fill_to` has been called
    /// with its entry of `slots_needed`.
    #[inline(always)]
    pub(super) fn touch_all(
        &mut self,
        private: SharedRows,
        source: SharedRows,
        rows: impl ExactSizeIterator<Item = u32> + Clone,
        addresses: &mut [*mut f32],
        slots_needed: &mut [u32],
    ) {
        let private_rows = private.rows() as u32;
        self.reserve(rows.len(), source.rows() - private.rows());
        // Entry 0 serves all private rows, and is never new.
        let entry_of = |row: u32| (row + 1).saturating_sub(private_rows) as usize;
        // Each step of the loop below waits for the one before, so its cache misses would not overlap.
        for row in rows.clone() {
            padded::prefetch(self.stamps.as_ptr().wrapping_add(entry_of(row)));
        }
        let unused_mark = AtomicBool::new(false);
        let mut len = self.len;
        // Which case a row is cannot be predicted, so the loop has no branch.
        for ((row, address), needed) in rows.zip(addresses).zip(slots_needed) {
            let is_pooled = row >= private_rows;
            let stamp = &mut self.stamps[entry_of(row)];
            let is_new = is_pooled & (*stamp < self.first_stamp_of_worker);
            *stamp = select_unpredictable(is_new, self.stamp_of_first_slot + len, *stamp);
            let slot = stamp.saturating_sub(self.stamp_of_first_slot);
            self.rows[len as usize] = row;
            len += u32::from(is_new);
            *needed = len;
            *address = select_unpredictable(is_pooled, self.address(slot), private.address(row)).cast();
            let mark = private.touched.as_ptr().wrapping_add(row as usize);
            // SAFETY: the first pointer is chosen only for a row that `private` has.
            unsafe { &*select_unpredictable(is_pooled, &raw const unused_mark, mark) }
                .store(true, Ordering::Relaxed);
        }
        self.len = len;
    }

    /// Copies rows from `source` into the slots below `end`, and prefetches those of the next few. A kernel that
    /// calls this just before it needs them thus trains while they arrive.
    #[inline(always)]
    pub(super) fn fill_to<S: Simd>(&mut self, simd: S, source: SharedRows, end: u32) {
        let lines = self.lines_per_row;
        assert_eq!(CacheLine::count_for(source.dim()), lines);
        let ahead = padded::rows_ahead(lines);
        let rows = self.rows();
        for slot in self.filled..end {
            let row = rows[slot as usize];
            assert!((row as usize) < source.rows());
            if let Some(&later) = rows.get(slot as usize + ahead) {
                padded::prefetch_row(source.address(later), lines);
            }
            // SAFETY: both rows exist. Nobody writes to the source while workers pool its rows, and nobody has
            // used the slot yet.
            let (copy, original) = unsafe {
                (
                    std::slice::from_raw_parts_mut(self.address(slot), lines),
                    std::slice::from_raw_parts(source.address(row), lines),
                )
            };
            padded::copy(simd, copy, original);
        }
        self.filled = self.filled.max(end);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use fearless_simd::dispatch;

    use super::*;
    use crate::math::matrix::Matrix;
    use crate::math::simd;

    #[test]
    fn each_worker_gets_one_copy_of_each_row_that_it_touches() {
        // The rows are wide, so that the pool needs several chunks.
        let [mut source, mut private] = [300, 64].map(|rows| Matrix::zeros(rows, 5000).unwrap());
        source.fill(|row, values| values.fill(row as f32));
        let [source, private] = [&mut source, &mut private].map(Matrix::shared_rows);
        let mut pool = RowPool::new(5000);
        let mut random = fastrand::Rng::with_seed(1);
        for period in 0..4 {
            let mut expected_rows = Vec::new();
            for _worker in 0..3 {
                let mut seen = HashMap::new();
                for _batch in 0..3 {
                    let rows: Vec<_> = (0..60).map(|_| random.u32(..300)).collect();
                    let mut addresses = vec![std::ptr::null_mut(); rows.len()];
                    let mut needed = vec![0; rows.len()];
                    pool.touch_all(private, source, rows.iter().copied(), &mut addresses, &mut needed);
                    for (row, address, needed) in itertools::izip!(rows, addresses, needed) {
                        dispatch!(simd::level(), simd => pool.fill_to(simd, source, needed));
                        // SAFETY: the address is that of a whole row.
                        assert_eq!(unsafe { *address }, if row < 64 { 0.0 } else { row as f32 });
                        let expected = *seen.entry(row).or_insert_with(|| {
                            expected_rows.extend((row >= 64).then_some(row));
                            if row < 64 {
                                private.address(row)
                            } else {
                                pool.address(expected_rows.len() as u32 - 1)
                            }
                        });
                        assert_eq!(address, expected.cast());
                    }
                }
                pool.start_worker();
            }
            assert_eq!(pool.rows(), expected_rows);
            assert!(
                pool.rows()
                    .iter()
                    .zip(0..)
                    .all(|(&row, slot)| padded::floats(pool.copy_in(slot))[4999] == row as f32)
            );
            if period == 1 {
                // The stamps are about to run out, and start again.
                pool.stamp_of_first_slot = u32::MAX / 2;
            }
            pool.clear();
        }
        assert!(pool.chunks.len() > 1);
    }
}
