//! A rank's replicas of the model, its copy of the base model, and views that reach one block in all of them.

use anyhow::Context;
use fearless_simd::Simd;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::block::RowBlock;
use super::merge::{DeltaSum, MergeRule};
use crate::math::matrix::{Matrix, RowsMut, SharedRows};
use crate::math::padded::{self, CacheLine};
use crate::math::row_set::RowIndex;

pub struct Replicas {
    /// The model as last merged, which is equal on every rank. A run with a single replica needs none.
    base: Option<[Matrix; 2]>,
    pub models: Vec<[Matrix; 2]>,
    /// If the model is sharded, the matrices hold only these rows, packed together.
    pub working_set: Option<[RowIndex; 2]>,
}

impl Replicas {
    pub fn new(rows: [usize; 2], dim: usize, count: usize, merges: bool) -> anyhow::Result<Self> {
        let base = merges.then(|| zero_model(rows, dim)).transpose()?;
        let models = (0..count).map(|_| zero_model(rows, dim)).try_collect()?;
        Ok(Self { base, models, working_set: None })
    }

    /// Makes room for other rows, whose values the caller then sets.
    pub fn set_working_set(&mut self, working_set: [RowIndex; 2]) {
        let models = self.base.iter_mut().chain(&mut self.models);
        for (matrix, rows) in models.flat_map(|model| izip!(model, &working_set)) {
            if matrix.rows() < rows.len {
                // The slack spares the next period from growing it again.
                let capacity = rows.len + rows.len / 16;
                *matrix = Matrix::zeros(capacity, matrix.dim()).expect("the memory plan has room");
            }
        }
        self.working_set = Some(working_set);
    }

    /// Each replica, as training threads reach it.
    pub fn shared_rows(&mut self) -> Vec<[SharedRows<'_>; 2]> {
        let index = |matrix: usize| self.working_set.as_ref().map(|rows| &rows[matrix]);
        let models = self.models.iter_mut();
        models.map(|[input, output]| [input.shared_rows(index(0)), output.shared_rows(index(1))]).collect()
    }

    /// Whether the run has several replicas, counting those of other ranks.
    pub fn merges(&self) -> bool {
        self.base.is_some()
    }

    /// The base model, or the only replica.
    pub fn base(&mut self) -> &mut [Matrix; 2] {
        self.base.as_mut().unwrap_or(&mut self.models[0])
    }

    /// Makes every replica equal to the base model, bit for bit.
    pub fn reset(&mut self) {
        let Some(base) = &self.base else { return };
        for model in &mut self.models {
            izip!(model, base).for_each(|(matrix, base)| matrix.copy_from(base));
        }
    }

    pub fn views(&mut self, blocks: &[RowBlock]) -> Vec<BlockViews<'_>> {
        let base = block_rows(self.base.as_mut().expect("only several replicas merge"), blocks);
        let mut replicas = self.models.iter_mut().map(|model| block_rows(model, blocks)).collect_vec();
        let views = izip!(blocks, base).map(|(block, base)| {
            let replicas = replicas.iter_mut().filter_map(Iterator::next).collect();
            BlockViews { matrix: block.matrix, base, replicas, touched: Vec::new(), touched_by_any: 0 }
        });
        views.collect()
    }
}

pub fn zero_model(rows: [usize; 2], dim: usize) -> anyhow::Result<[Matrix; 2]> {
    let [input, output] = rows.map(|rows| Matrix::zeros(rows, dim).context("cannot allocate the model"));
    Ok([input?, output?])
}

/// Borrows the rows of all `blocks` at once. The blocks must be in ascending order.
pub fn block_rows<'a>(model: &'a mut [Matrix; 2], blocks: &[RowBlock]) -> impl Iterator<Item = RowsMut<'a>> {
    model.iter_mut().enumerate().flat_map(|(index, matrix)| {
        let of_matrix = blocks.iter().filter(move |block| block.matrix == index);
        matrix.split_mut(of_matrix.map(|block| block.rows.clone()))
    })
}

/// One block's rows in the base model and in every replica.
pub struct BlockViews<'a> {
    pub matrix: usize,
    pub base: RowsMut<'a>,
    pub replicas: Vec<RowsMut<'a>>,
    /// For each replica, the mask of the rows that training has touched.
    touched: Vec<u64>,
    touched_by_any: u64,
}

impl BlockViews<'_> {
    /// Clears the marks of touched rows, and gives the rows that any replica has touched since their last merge.
    pub fn take_touched(&mut self) -> u64 {
        self.touched = self.replicas.iter_mut().map(RowsMut::take_touched).collect();
        self.touched_by_any = self.touched.iter().fold(0, |any, mask| any | mask);
        self.touched_by_any
    }

    /// Leaves in `scratch.sum` the replicas' deltas of `row`, added in a fixed order. Call `take_touched` first.
    #[inline(always)]
    pub fn sum_deltas<S: Simd>(&mut self, simd: S, row: usize, rule: &MergeRule, scratch: &mut RowScratch) {
        self.base.prefetch_after(self.touched_by_any, row);
        scratch.sum.clear();
        for (replica, touched) in self.replicas.iter_mut().zip(&self.touched) {
            replica.prefetch_after(self.touched_by_any, row);
            if touched >> row & 1 == 1 {
                scratch.sum.add_replica(simd, rule, self.base.row(row), replica.row(row));
            }
        }
    }

    /// Sets `row` of every replica to the base row plus `delta`.
    #[inline(always)]
    pub fn set_replicas<S: Simd>(&mut self, simd: S, row: usize, delta: &[CacheLine]) {
        for replica in &mut self.replicas {
            padded::set_sum(simd, replica.row(row), self.base.row(row), delta);
        }
    }
}

/// The rows that one thread works in.
pub struct RowScratch {
    pub sum: DeltaSum,
    pub row: Vec<CacheLine>,
    /// `Codec::encode` rounds numbers into this.
    pub narrow: Vec<CacheLine>,
}

/// Runs `work` on the tasks in parallel, with scratch rows of `dim` numbers.
pub fn for_each_block<T: Send, Work>(dim: usize, tasks: impl Iterator<Item = T>, work: Work)
where
    Work: Fn(T, &mut RowScratch) + Sync,
{
    let row = || CacheLine::zeros(dim);
    let scratch = || RowScratch { sum: DeltaSum::new(dim), row: row(), narrow: row() };
    tasks.collect_vec().into_par_iter().for_each_init(scratch, |scratch, task| work(task, scratch));
}
