//! A matrix as one worker reaches it while it trains.

use std::cell::Cell;

use super::matrix::SharedRows;
use super::row_pool::RowPool;
use super::row_set::RowIndex;

/// Gives the address at which the worker may train each row. It stays valid until the period ends.
#[derive(Clone, Copy)]
pub struct WorkerRows<'a> {
    /// With an index, the rank holds just that set of the model's rows, packed together.
    pub index: Option<&'a RowIndex>,
    /// The leading rows, or all of them if there is no pool.
    pub private: SharedRows<'a>,
    /// The pool, and the matrix that it copies the other rows from.
    pub pool: Option<(&'a Cell<RowPool>, SharedRows<'a>)>,
}

impl<'a> From<SharedRows<'a>> for WorkerRows<'a> {
    fn from(private: SharedRows<'a>) -> Self {
        Self { index: None, private, pool: None }
    }
}

impl WorkerRows<'_> {
    pub fn dim(&self) -> usize {
        self.private.dim()
    }

    /// Marks a row as touched and gives its address, which is valid for `CacheLine::count_for(dim)` lines.
    #[inline(always)]
    pub fn touch(&self, row: u32) -> *mut f32 {
        let row = self.index.map_or(row, |index| index.position(row));
        match self.pool {
            Some((pool, source)) if row as usize >= self.private.rows() => {
                let mut address = [std::ptr::null_mut()];
                with_pool(pool, |pool| {
                    pool.touch_all(self.private, source, std::iter::once(row), &mut address)
                });
                address[0]
            }
            _ => self.private.touch(row).cast(),
        }
    }

    /// Replaces `addresses` by what `touch` gives for each of `rows`. Copies are made faster in such a batch.
    #[inline(always)]
    pub fn touch_all(&self, rows: &[u32], addresses: &mut Vec<*mut f32>) {
        let Self { index, private, pool } = *self;
        let rows = rows.iter().map(move |&row| index.map_or(row, |index| index.position(row)));
        addresses.clear();
        match pool {
            Some((pool, source)) => {
                addresses.resize(rows.len(), std::ptr::null_mut());
                with_pool(
                    pool,
                    #[inline(always)]
                    |pool| pool.touch_all(private, source, rows, addresses),
                );
            }
            None => addresses.extend(rows.map(move |row| private.touch(row).cast())),
        }
    }
}

#[inline(always)]
#[allow(unsafe_code)]
fn with_pool(pool: &Cell<RowPool>, work: impl FnOnce(&mut RowPool)) {
    // SAFETY: a `Cell` stays on one thread, and neither caller's `work` reaches the cell again.
    work(unsafe { &mut *pool.as_ptr() })
}
