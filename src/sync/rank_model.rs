//! Everything that one rank holds of the model, and the merge of its workers' deltas.

use std::io::{self, Read, Write};

use anyhow::Context;
use fearless_simd::dispatch;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::block::RowBlock;
use super::merge::MergeRule;
use super::pools::Pools;
use super::views::{block_views, for_each_task};
use crate::math::matrix::{Matrix, RowsMut};
use crate::math::row_set::{RowIndex, rows_in};
use crate::math::{padded, simd};
use crate::spec::Merge;

/// How many leading rows of each matrix are kept from one sync to the next. Each is a multiple of 64, or all rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Residency {
    /// The rows that every rank keeps. It pulls the others from their owners for each period.
    pub rank_rows: usize,
    /// The rows that each replica within a rank keeps. Workers copy the others into their pools.
    pub replica_rows: usize,
    pub replicas: usize,
}

pub struct RankModel {
    pub residency: Residency,
    /// The rank's own model. Its workers train it directly if the rank has a single replica.
    pub model: [Matrix; 2],
    /// The same rows as all ranks last agreed on them. A run on one rank has none.
    pub agreed: Option<[Matrix; 2]>,
    /// The leading rows of each replica, if the rank has several.
    pub replicas: Vec<[Matrix; 2]>,
    pub pools: Option<Pools>,
    /// If some rows are pulled, `model` and `agreed` hold only these, packed together.
    pub working_set: Option<[RowIndex; 2]>,
    /// The rank's training in the last period.
    pub activity: Activity,
    ranks: usize,
    merge: Merge,
    /// The rules for this sync's merges within the rank.
    rules: Option<[MergeRule; 2]>,
}

impl RankModel {
    /// The rank's `workers` run on `threads` threads.
    pub fn new(
        residency: Residency,
        activity: Activity,
        dim: usize,
        merge: Merge,
        ranks: usize,
        workers: usize,
        threads: usize,
    ) -> anyhow::Result<Self> {
        let rows = activity.rows();
        let leading = |count: usize| zero_model(rows.map(|rows| rows.min(count)), dim);
        let has_replicas = residency.replicas > 1;
        let has_pools = has_replicas && rows.iter().any(|&rows| rows > residency.replica_rows);
        Ok(Self {
            residency,
            model: leading(residency.rank_rows)?,
            agreed: (ranks > 1).then(|| leading(residency.rank_rows)).transpose()?,
            replicas: (0..residency.replicas)
                .filter(|_| has_replicas)
                .map(|_| leading(residency.replica_rows))
                .try_collect()?,
            pools: has_pools.then(|| Pools::new(dim, threads, workers)),
            working_set: None,
            activity,
            ranks,
            merge,
            rules: None,
        })
    }

    /// The model that every copy of the leading rows equals after a full sync.
    pub fn base(&mut self) -> &mut [Matrix; 2] {
        self.agreed.as_mut().unwrap_or(&mut self.model)
    }

    /// Makes every copy of the leading rows equal to the base model, bit for bit.
    pub fn reset(&mut self) {
        let rows = self.residency.rank_rows;
        for (matrix, agreed) in izip!(&mut self.model, self.agreed.iter().flatten()) {
            matrix.copy_from(agreed, rows);
        }
        for replica in &mut self.replicas {
            izip!(replica, &self.model).for_each(|(matrix, source)| matrix.copy_from(source, rows));
        }
    }

    /// Makes room for other pulled rows, whose values the caller then sets.
    pub fn set_working_set(&mut self, working_set: [RowIndex; 2]) {
        let models = self.agreed.iter_mut().chain([&mut self.model]);
        for (matrix, rows) in models.flat_map(|model| izip!(model, &working_set)) {
            if matrix.rows() < rows.len {
                // The slack spares the next periods from growing it again.
                matrix
                    .grow(rows.len + rows.len / 8, self.residency.rank_rows)
                    .expect("the memory plan has room");
            }
        }
        self.working_set = Some(working_set);
    }

    /// Merges the workers' pooled copies into the rank's model, and gives the number of rows that had any.
    pub fn merge_pools(&mut self) -> usize {
        if self.replicas.is_empty() {
            return 0;
        }
        // The rules are found first, so that a row gets the same one whether it is pooled or kept.
        let activity = self.activity.among(1, self.residency.replica_rows);
        let rules =
            self.rules.insert(MergeRule::for_model(self.merge, self.agreed.is_some(), &self.model, activity));
        self.pools.as_mut().map_or(0, |pools| pools.merge_into(&mut self.model, rules))
    }

    /// Merges the replicas' deltas of those `blocks` that they have into the rank's model.
    pub fn merge_replicas(&mut self, blocks: &[RowBlock]) {
        let has_block = |block: &&RowBlock| {
            self.replicas.first().is_some_and(|first| block.rows.end <= first[block.matrix].rows())
        };
        let blocks = blocks.iter().filter(has_block).cloned().collect_vec();
        if blocks.is_empty() {
            return;
        }
        let rules = self.rules.as_ref().expect("`merge_pools` came first");
        let dim = self.model[0].dim();
        for_each_task(
            dim,
            block_views(&mut self.model, &mut self.replicas, &blocks),
            |mut views, scratch| {
                let rule = &rules[views.matrix];
                let touched = views.replicas.iter_mut().map(RowsMut::take_touched).collect_vec();
                let touched_by_any = touched.iter().fold(0, |any, mask| any | mask);
                dispatch!(simd::level(), simd => for row in rows_in(touched_by_any) {
                    views.base.prefetch_after(touched_by_any, row);
                    scratch.sum.clear();
                    for (replica, touched) in views.replicas.iter_mut().zip(&touched) {
                        replica.prefetch_after(touched_by_any, row);
                        if touched >> row & 1 == 1 {
                            scratch.sum.add_replica(simd, rule, views.base.row(row), replica.row(row));
                        }
                    }
                    rule.apply(simd, &mut scratch.sum, views.first_row + row, touched.len());
                    for replica in &mut views.replicas {
                        padded::set_sum(simd, replica.row(row), views.base.row(row), &scratch.sum.delta);
                    }
                    padded::add(simd, views.base.row(row), &scratch.sum.delta);
                    views.base.mark_touched(row);
                });
            },
        );
    }

    /// The rules for a merge between ranks. Every rank finds the same ones.
    pub(super) fn rules_between_ranks(&self) -> [MergeRule; 2] {
        let agreed = self.agreed.as_ref().expect("there are several ranks");
        let activity = self.activity.among(self.ranks, self.residency.rank_rows);
        MergeRule::for_model(self.merge, !self.replicas.is_empty(), agreed, activity)
    }

    /// The matrices that can hold deltas which the base model lacks.
    fn unmerged(&mut self) -> impl Iterator<Item = &mut Matrix> {
        self.agreed.is_some().then_some(&mut self.model).into_iter().chain(&mut self.replicas).flatten()
    }

    /// Writes what a checkpoint needs from this rank besides the base model, unless the last sync was a full one.
    pub fn save_unmerged(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.residency.rank_rows;
        self.unmerged().try_for_each(|matrix| matrix.save(rows, out))
    }

    pub fn restore_unmerged(&mut self, source: &mut dyn Read) -> io::Result<()> {
        let rows = self.residency.rank_rows;
        self.unmerged().try_for_each(|matrix| matrix.restore(rows, source))
    }

    /// The number of bytes that `save_unmerged` writes, which is the same on every rank.
    pub fn unmerged_bytes(&mut self) -> u64 {
        let rows = self.residency.rank_rows;
        self.unmerged().map(|matrix| matrix.rows().min(rows) as u64 * Matrix::row_bytes(matrix.dim())).sum()
    }
}

pub fn zero_model(rows: [usize; 2], dim: usize) -> anyhow::Result<[Matrix; 2]> {
    let [input, output] = rows.map(|rows| Matrix::zeros(rows, dim).context("cannot allocate the model"));
    Ok([input?, output?])
}
