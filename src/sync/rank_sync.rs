//! The steps of a sync between ranks, over both kinds of rows. The module's own page shows their order.

use super::block::RowBlock;
use super::buffer::TransferStats;
use super::merge::MergeRule;
use super::rank_model::RankModel;
use super::replicated::Replicated;
use super::sharded::Sharded;
use crate::cluster::Cluster;
use crate::spec::SyncSettings;

/// A step that takes a `Cluster` communicates. It runs on the main thread and does not touch the rank's model, so
/// training can go on meanwhile. A step that takes a `RankModel` runs while training is paused.
pub struct RankSync {
    pub replicated: Replicated,
    /// It is `None` if every rank keeps every row.
    pub sharded: Option<Sharded>,
    pub max_message_bytes: usize,
    rules: [MergeRule; 2],
}

impl RankSync {
    /// `rows` are those of the whole model.
    pub fn new(
        settings: &SyncSettings,
        cluster: &Cluster,
        rank: &RankModel,
        rows: [usize; 2],
    ) -> anyhow::Result<Self> {
        let dim = rank.model[0].dim();
        let kept = rank.residency.rank_rows;
        let pulls = rows.iter().any(|&rows| rows > kept);
        Ok(Self {
            replicated: Replicated::new(settings, cluster, dim),
            sharded: pulls.then(|| Sharded::new(settings, cluster, rows, kept, dim)).transpose()?,
            max_message_bytes: settings.message_size.0 as usize,
            rules: rank.rules_between_ranks(),
        })
    }

    /// Finds the bias directions and packs the pulled rows' deltas. It is called once a sync, whatever its rounds.
    pub fn begin(&mut self, rank: &mut RankModel) {
        self.rules = rank.rules_between_ranks();
        if let Some(sharded) = &mut self.sharded {
            sharded.pack_deltas(rank);
        }
    }

    pub fn pack_deltas(&mut self, rank: &mut RankModel, blocks: &[RowBlock]) {
        self.replicated.pack_deltas(rank, blocks);
    }

    /// Sends all packed deltas to the rows' owners, which merge them.
    pub fn exchange(&mut self, cluster: &Cluster) -> TransferStats {
        let mut transfer = self.replicated.exchange(cluster, &self.rules, self.max_message_bytes);
        if let Some(sharded) = &mut self.sharded {
            transfer += sharded.exchange(cluster, &self.rules, self.max_message_bytes);
        }
        transfer
    }

    pub fn apply_merged(&mut self, rank: &mut RankModel) {
        self.replicated.apply_merged(rank);
    }
}
