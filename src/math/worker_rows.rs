//! A matrix as one worker reaches it while it trains.

use std::cell::Cell;

use fearless_simd::{Simd, dispatch};

use super::matrix::SharedRows;
use super::row_pool::RowPool;
use super::row_set::RowIndex;
use super::simd;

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

/// Where a list of rows can be trained.
#[derive(Default)]
pub struct TouchedRows {
    pub addresses: Vec<*mut f32>,
    /// For each row, how many slots of the pool must be filled before it is used.
    slots_needed: Vec<u32>,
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
                touch_pooled(pool, self.private, source, row)
            }
            _ => self.private.touch(row).cast(),
        }
    }

    /// Does what `touch` does for each of `rows`, and faster, but leaves the copying to `make_ready`.
    #[inline(always)]
    pub fn touch_all(&self, rows: &[u32], touched: &mut TouchedRows) {
        let Self { index, private, pool } = *self;
        let TouchedRows { addresses, slots_needed } = touched;
        let rows = rows.iter().map(move |&row| index.map_or(row, |index| index.position(row)));
        addresses.resize(rows.len(), std::ptr::null_mut());
        match pool {
            Some((pool, source)) => {
                slots_needed.resize(rows.len(), 0);
                with_pool(
                    pool,
                    #[inline(always)]
                    |pool| pool.touch_all(private, source, rows, addresses, slots_needed),
                );
            }
            None => {
                for (address, row) in addresses.iter_mut().zip(rows) {
                    *address = private.touch(row).cast();
                }
            }
        }
    }

    /// Makes the first `count` of the touched rows hold their values, or all if there are fewer. It must reach all of
    /// them before the period ends.
    #[inline(always)]
    pub fn make_ready<S: Simd>(&self, simd: S, touched: &TouchedRows, count: usize) {
        let Some((pool, source)) = self.pool else { return };
        let needed = &touched.slots_needed[..count.min(touched.slots_needed.len())];
        if let Some(&end) = needed.last() {
            with_pool(
                pool,
                #[inline(always)]
                |pool| pool.fill_to(simd, source, end),
            );
        }
    }
}

fn touch_pooled(pool: &Cell<RowPool>, private: SharedRows, source: SharedRows, row: u32) -> *mut f32 {
    let mut address = [std::ptr::null_mut()];
    let mut needed = [0];
    with_pool(pool, |pool| {
        pool.touch_all(private, source, std::iter::once(row), &mut address, &mut needed);
        dispatch!(simd::level(), simd => pool.fill_to(simd, source, needed[0]));
    });
    address[0]
}

#[inline(always)]
#[allow(unsafe_code)]
fn with_pool(pool: &Cell<RowPool>, work: impl FnOnce(&mut RowPool)) {
    // SAFETY: a `Cell` stays on one thread, and no caller's `work` reaches the cell again.
    work(unsafe { &mut *pool.as_ptr() })
}
