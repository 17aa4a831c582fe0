//! The steps by which deltas get from each replica to all others. `mod.rs` has a diagram of their order.

use fearless_simd::dispatch;

use super::block::{RowBlock, rows_in};
use super::buffer::TransferStats;
use super::merge::MergeRule;
use super::model_view::LocalShard;
use super::replicas::{Replicas, for_each_block};
use crate::cluster::Cluster;
use crate::math::matrix::Matrix;
use crate::math::row_set::RowIndex;
use crate::math::{padded, simd};
use crate::spec::Merge;

/// A step that takes a `Cluster` communicates. It runs on the main thread and does not touch the replicas, so
/// training can go on meanwhile. A step that takes `Replicas` runs while training is paused.
pub trait SyncStrategy: Send {
    /// Gets the rows of the coming period from their owners. If they were prefetched, `working_set` is not called.
    fn pull_rows(&mut self, _: &Cluster, _working_set: &dyn Fn() -> [RowIndex; 2]) -> TransferStats {
        TransferStats::default()
    }

    /// Puts the pulled or prefetched rows into the replicas.
    fn load_rows(&mut self, _: &mut Replicas) {}

    /// Gets the rows of the next period while the current one trains.
    fn prefetch_rows(&mut self, _: &Cluster, _working_set: [RowIndex; 2]) -> TransferStats {
        TransferStats::default()
    }

    /// A sync of the whole model goes in rounds of this many blocks, which keeps its messages small and in cache.
    fn blocks_per_round(&self) -> usize {
        usize::MAX
    }

    /// It is called once for each sync, however many rounds follow.
    fn begin_sync(&mut self, _: &mut Replicas) {}

    /// Takes the deltas of `blocks` from the replicas.
    fn pack_deltas(&mut self, replicas: &mut Replicas, blocks: &[RowBlock]);

    /// Sends the packed deltas to the rows' owners, which merge them.
    fn exchange(&mut self, _: &Cluster) -> TransferStats {
        TransferStats::default()
    }

    /// Adds the merged deltas to the base model and the replicas.
    fn apply_merged(&mut self, _: &mut Replicas) {}

    /// Drops the rounding errors that replicas keep, because a checkpoint would not hold them.
    fn reset_replicas(&mut self, _: &mut Replicas) {}

    /// This rank's part of the model. Unless the model is sharded, that is all of `replicated`.
    fn local_shard<'a>(&'a mut self, replicated: &'a mut [Matrix; 2]) -> LocalShard<'a> {
        LocalShard::whole(replicated)
    }
}

/// The strategy for one rank, whose replicas merge in place.
pub struct Local(pub Merge);

impl SyncStrategy for Local {
    fn pack_deltas(&mut self, replicas: &mut Replicas, blocks: &[RowBlock]) {
        if !replicas.merges() {
            return;
        }
        let rules = MergeRule::for_model(self.0, replicas.base());
        for_each_block(replicas.base()[0].dim(), replicas.views(blocks).into_iter(), |mut views, scratch| {
            let rule = &rules[views.matrix];
            dispatch!(simd::level(), simd => for row in rows_in(views.take_touched()) {
                views.sum_deltas(simd, row, rule, scratch);
                rule.apply(simd, &mut scratch.sum, views.replicas.len());
                views.set_replicas(simd, row, &scratch.sum.delta);
                padded::add(simd, views.base.row(row), &scratch.sum.delta);
            });
        });
    }
}
