//! The strategy in which every rank holds the whole model. A sync is a reduce-scatter followed by an all-gather.
//!
//! In the reduce-scatter, each block's owner receives all ranks' deltas of that block and merges them. In the
//! all-gather, it sends the result to every rank. All ranks add the same rounded numbers to their base models, so
//! those stay equal bit for bit.

use fearless_simd::dispatch;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::block::{RowBlock, first_n_mask, rows_in};
use super::buffer::{Buffer, SendBuffers, TransferStats, messages};
use super::deltas::{DeltaReducer, OutgoingBlock};
use super::merge::{MergeRule, Moments};
use super::replicas::{Replicas, for_each_block};
use super::strategy::SyncStrategy;
use crate::cluster::{Cluster, ReceiveBuffer};
use crate::math::{padded, simd};
use crate::spec::{RowsSent, SyncSettings};

/// The bytes that a rank sends in one round of a full sync. Each message is then large enough to outweigh its
/// latency, and every thread has work.
pub fn round_bytes(ranks: usize, replicas_per_rank: usize) -> usize {
    (ranks * replicas_per_rank) << 20
}

pub struct Replicated {
    reducer: DeltaReducer,
    rows_sent: RowsSent,
    /// This rank's deltas stay here until `apply_merged` has read them.
    outbox: SendBuffers,
    /// It holds each rank's deltas after the reduce-scatter, and each owner's merged deltas after the all-gather.
    inbox: Vec<Buffer>,
    /// The blocks of the current round.
    blocks: Vec<RowBlock>,
}

impl Replicated {
    pub fn new(settings: &SyncSettings, cluster: &Cluster, dim: usize, replicas_per_rank: usize) -> Self {
        Self {
            reducer: DeltaReducer::new(settings, dim, replicas_per_rank),
            rows_sent: settings.rows,
            outbox: SendBuffers::new(cluster),
            inbox: Buffer::one_per_rank(cluster),
            blocks: Vec::new(),
        }
    }

    /// Merges the deltas of the blocks that `rank` owns into the message `merged`, and returns its number of rows.
    fn merge_owned(&self, rank: usize, merged: &mut Buffer) -> u64 {
        let codec = self.reducer.codec.for_merged();
        let mut received = self.outbox.received(&self.inbox);
        let owned = self.blocks.iter().filter(|block| block.owner(self.inbox.len()) == rank);
        let incoming = owned.map(|block| self.reducer.next_block(block.matrix, &mut received)).collect_vec();
        merged.resize_for_overwrite(incoming.iter().map(|block| codec.section_bytes(block.mask)).sum());
        let mut unwritten = &mut merged[..];
        let bufs = incoming.iter().map(|block| codec.write_section(&mut unwritten, block.mask));
        for_each_block(codec.dim, izip!(&incoming, bufs), |(block, buf), scratch| {
            let records = buf.chunks_exact_mut(codec.record_bytes());
            dispatch!(simd::level(), simd => for (row, record) in rows_in(block.mask).zip(records) {
                self.reducer.merge_row(simd, block, row, scratch);
                codec.encode(simd, &scratch.sum.delta, Moments::default(), &mut scratch.narrow, record);
            });
        });
        incoming.iter().map(|block| u64::from(block.mask.count_ones())).sum()
    }
}

impl SyncStrategy for Replicated {
    fn blocks_per_round(&self) -> usize {
        let bytes = round_bytes(self.inbox.len(), self.reducer.replicas_per_rank);
        bytes.div_ceil(self.reducer.codec.section_bytes(u64::MAX))
    }

    fn begin_sync(&mut self, replicas: &mut Replicas) {
        self.reducer.rules = MergeRule::for_model(self.reducer.merge, replicas.base());
    }

    fn pack_deltas(&mut self, replicas: &mut Replicas, blocks: &[RowBlock]) {
        let views = replicas.views(blocks).into_par_iter();
        let outgoing = views.zip(blocks).with_min_len(16).map(|(mut views, block)| {
            let touched = views.take_touched();
            let mask = if self.rows_sent == RowsSent::All { first_n_mask(block.rows.len()) } else { touched };
            OutgoingBlock { views, owner: block.owner(self.inbox.len()), local_mask: mask, mask }
        });
        // Threads need not wait for other ranks to see each other's work. A rank's only replica is left as it is,
        // and so keeps for the next sync what rounding took from this one.
        let merge_locally = self.reducer.replicas_per_rank > 1;
        self.reducer.pack(outgoing.collect(), &mut self.outbox, merge_locally);
        self.blocks = blocks.to_vec();
    }

    fn exchange(&mut self, cluster: &Cluster) -> TransferStats {
        let max_bytes = self.reducer.max_message_bytes;
        let mut transfer = self.outbox.all_to_all(cluster, &mut self.inbox, max_bytes);

        // A rank receives nothing from itself, so that buffer is free for its merged deltas.
        let mut merged = std::mem::take(&mut self.inbox[cluster.rank()]);
        let merged_rows = self.merge_owned(cluster.rank(), &mut merged);

        let (traffic, _) =
            cluster.all_to_all_v(&vec![&merged[..]; cluster.size()], &mut self.inbox, max_bytes);
        self.inbox[cluster.rank()] = merged;
        transfer.traffic += traffic;
        transfer.rows += merged_rows * (cluster.size() as u64 - 1);
        transfer
    }

    /// The replicas already hold this rank's own contribution and may have trained since, so they get the difference.
    fn apply_merged(&mut self, replicas: &mut Replicas) {
        let codec = self.reducer.codec;
        let mut sent = messages(&self.outbox.buffers);
        let mut received = messages(&self.inbox);
        let tasks = izip!(replicas.views(&self.blocks), &self.blocks).map(|(views, block)| {
            let owner = block.owner(self.inbox.len());
            let own = codec.read_section(&mut sent[owner]);
            let merged = codec.for_merged().read_section(&mut received[owner]);
            (views, own, merged)
        });
        for_each_block(codec.dim, tasks, |(mut views, own, merged), scratch| {
            dispatch!(simd::level(), simd => for row in rows_in(merged.mask) {
                views.base.prefetch_after(merged.mask, row);
                codec.for_merged().decode(simd, merged.record(row).expect("in the mask"), &mut scratch.row);
                padded::add(simd, views.base.row(row), &scratch.row);
                if let Some(record) = own.record(row) {
                    self.reducer.own_contribution(simd, views.matrix, record, scratch);
                    padded::blend(simd, &mut scratch.row, 1.0, &scratch.sum.delta, -1.0);
                }
                for replica in &mut views.replicas {
                    replica.prefetch_after(merged.mask, row);
                    padded::add(simd, replica.row(row), &scratch.row);
                }
            });
        });
    }

    fn reset_replicas(&mut self, replicas: &mut Replicas) {
        replicas.reset();
    }
}
