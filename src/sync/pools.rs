//! Merges the rows that workers have copied into their pools. Every such row is merged at every sync.
#![allow(unsafe_code)]

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::merge::{DeltaSum, MergeRule};
use super::row_groups::{Place, RowGroups};
use crate::math::matrix::{Matrix, SharedRows};
use crate::math::padded::{self, CacheLine};
use crate::math::row_pool::RowPool;
use crate::math::simd;

/// One thread's pools, one for each matrix.
pub struct ThreadPools {
    pub pools: [RowPool; 2],
    /// For each matrix and each bucket, the rows that have a copy here, with their slots.
    buckets: [Vec<Vec<(u32, u32)>>; 2],
}

impl ThreadPools {
    /// Sorts the copies into the buckets. The pools' own thread does this, while they are still in its cache.
    pub fn fill_buckets(&mut self) {
        for (pool, buckets) in self.pools.iter().zip(&mut self.buckets) {
            buckets.iter_mut().for_each(Vec::clear);
            let mask = buckets.len() - 1;
            for (&row, slot) in pool.rows().iter().zip(0..) {
                buckets[row as usize & mask].push((row, slot));
            }
        }
    }
}

/// A rank's pools. The rows are dealt into buckets by their lowest bits, and each bucket is merged by one task.
pub struct Pools {
    /// Threads run consecutive workers, so this order is also that of the workers.
    pub threads: Vec<ThreadPools>,
    groups: Vec<RowGroups>,
    workers: usize,
}

impl Pools {
    pub fn new(dim: usize, threads: usize, workers: usize) -> Self {
        let count = threads.next_power_of_two();
        let new = || ThreadPools {
            pools: [dim; 2].map(RowPool::new),
            buckets: [(); 2].map(|()| vec![Vec::new(); count]),
        };
        Self {
            threads: std::iter::repeat_with(new).take(threads).collect(),
            groups: std::iter::repeat_with(RowGroups::default).take(count).collect(),
            workers,
        }
    }

    /// Merges all copies into `model` and drops them. It gives the number of rows that it merged.
    pub fn merge_into(&mut self, model: &mut [Matrix; 2], rules: &[MergeRule; 2]) -> usize {
        let shift = self.groups.len().ilog2();
        let targets = model.each_mut().map(Matrix::shared_rows);
        let threads = &self.threads;
        let merge_bucket = |(bucket, groups): (usize, &mut RowGroups)| {
            let mut merged = 0;
            for (matrix, &target) in targets.iter().enumerate() {
                let lists = threads.iter().map(|thread| &thread.buckets[matrix][bucket]);
                let copies = lists.clone().zip(0..).flat_map(|(list, holder)| {
                    list.iter().map(move |&(row, index)| (row, Place { holder, index }))
                });
                groups.group(copies, lists.map(Vec::len).sum(), target.rows(), shift);
                let pools: Vec<_> = threads.iter().map(|thread| &thread.pools[matrix]).collect();
                merge_groups(groups, &pools, target, &rules[matrix], self.workers);
                merged += groups.rows.len();
            }
            merged
        };
        let merged = self.groups.par_iter_mut().with_max_len(1).enumerate().map(merge_bucket).sum();
        self.threads.iter_mut().flat_map(|thread| &mut thread.pools).for_each(RowPool::clear);
        merged
    }
}

fn merge_groups(
    groups: &RowGroups,
    pools: &[&RowPool],
    target: SharedRows,
    rule: &MergeRule,
    workers: usize,
) {
    let lines = CacheLine::count_for(target.dim());
    let ahead = padded::rows_ahead(lines);
    // A frequent row has many copies, and they go by faster than rows do.
    let copies_ahead = 3 * ahead;
    let mut sum = DeltaSum::new(target.dim());
    let mut start = 0;
    dispatch!(simd::level(), simd => for (group, &(row, end)) in groups.rows.iter().enumerate() {
        if let Some(&(later, _)) = groups.rows.get(group + ahead) {
            (0..lines).for_each(|line| padded::prefetch(target.address(later).wrapping_add(line)));
        }
        // SAFETY: `touch` checks that the row exists. A row is in one bucket only, so no other task has it.
        let base = unsafe { std::slice::from_raw_parts_mut(target.touch(row), lines) };
        let copies = std::mem::replace(&mut start, end as usize)..end as usize;
        if copies.len() == 1 && rule.keeps_a_lone_delta() {
            padded::copy(simd, base, next_copy(groups, pools, copies.start, copies_ahead));
            continue;
        }
        sum.clear();
        for index in copies {
            sum.add_replica(simd, rule, base, next_copy(groups, pools, index, copies_ahead));
        }
        rule.apply(simd, &mut sum, row as usize, workers);
        padded::add(simd, base, &sum.delta);
    });
}

/// The copy at `index` of the groups' places. It also prefetches the one that is `ahead` of it.
#[inline(always)]
fn next_copy<'a>(groups: &RowGroups, pools: &[&'a RowPool], index: usize, ahead: usize) -> &'a [CacheLine] {
    let copy_at = |place: &Place| pools[place.holder as usize].copy_in(place.index);
    if let Some(later) = groups.places.get(index + ahead).map(copy_at) {
        padded::prefetch_row(later.as_ptr(), later.len());
    }
    copy_at(&groups.places[index])
}
