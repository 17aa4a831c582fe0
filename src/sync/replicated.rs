//! Syncs the leading rows that every rank keeps, by a reduce-scatter followed by an all-gather.
//!
//! In the reduce-scatter, each block's owner receives all ranks' deltas of that block and merges them. In the
//! all-gather, it sends the result to every rank. All ranks add the same rounded numbers to their agreed models, so
//! those stay equal bit for bit.

use fearless_simd::dispatch;
use itertools::{Itertools, izip};

use super::block::{RowBlock, first_n_mask};
use super::buffer::{Buffer, SendBuffers, TransferStats, messages};
use super::merge::MergeRule;
use super::rank_model::RankModel;
use super::views::{block_views, for_each_task};
use super::wire::Codec;
use crate::cluster::{Cluster, ReceiveBuffer};
use crate::math::row_set::rows_in;
use crate::math::{padded, simd};
use crate::spec::{RowsSent, SyncSettings};

/// The bytes that a rank sends in one round of a full sync. Each message is then large enough to outweigh its
/// latency, and every thread has work.
pub fn round_bytes(ranks: usize, threads: usize) -> usize {
    (ranks * threads) << 20
}

pub struct Replicated {
    codec: Codec,
    rows_sent: RowsSent,
    /// This rank's deltas stay here until `apply_merged` has read them.
    outbox: SendBuffers,
    /// It holds each rank's deltas after the reduce-scatter, and each owner's merged deltas after the all-gather.
    inbox: Vec<Buffer>,
    /// The blocks of the current round.
    blocks: Vec<RowBlock>,
}

impl Replicated {
    pub fn new(settings: &SyncSettings, cluster: &Cluster, dim: usize) -> Self {
        Self {
            codec: Codec::for_deltas(settings, dim),
            rows_sent: settings.rows,
            outbox: SendBuffers::new(cluster),
            inbox: Buffer::one_per_rank(cluster),
            blocks: Vec::new(),
        }
    }

    /// A sync of all rows goes in rounds of this many blocks, which keeps its messages small and in cache.
    pub fn blocks_per_round(&self, threads: usize) -> usize {
        round_bytes(self.inbox.len(), threads).div_ceil(self.codec.section_bytes(u64::MAX))
    }

    /// The rank's model is left as it is, and so keeps for the next sync what rounding takes from this one.
    pub fn pack_deltas(&mut self, rank: &mut RankModel, blocks: &[RowBlock]) {
        let codec = self.codec;
        let agreed = rank.agreed.as_mut().expect("there are several ranks");
        let mut views = block_views(agreed, [&mut rank.model], blocks);
        let sections = izip!(&mut views, blocks).map(|(views, block)| {
            let touched = views.replicas[0].take_touched();
            let mask = if self.rows_sent == RowsSent::All { first_n_mask(block.rows.len()) } else { touched };
            (block.owner(self.inbox.len()), mask)
        });
        let sections = sections.collect_vec();
        let bufs = self.outbox.start_sections(codec, &sections);
        let tasks = izip!(views, &sections, bufs).filter(|(.., buf)| !buf.is_empty());
        for_each_task(codec.dim, tasks, |(mut views, &(_, mask), buf), scratch| {
            let records = buf.chunks_exact_mut(codec.record_bytes());
            let own = &mut views.replicas[0];
            dispatch!(simd::level(), simd => for (row, record) in rows_in(mask).zip(records) {
                views.base.prefetch_after(mask, row);
                own.prefetch_after(mask, row);
                padded::set_difference(simd, &mut scratch.row, own.row(row), views.base.row(row));
                codec.encode(simd, &scratch.row, &mut scratch.spare, record);
            });
        });
        self.blocks = blocks.to_vec();
    }

    pub fn exchange(&mut self, cluster: &Cluster, rules: &[MergeRule; 2], max_bytes: usize) -> TransferStats {
        let mut transfer = self.outbox.all_to_all(cluster, &mut self.inbox, max_bytes);

        // A rank receives nothing from itself, so that buffer is free for its merged deltas.
        let mut merged = std::mem::take(&mut self.inbox[cluster.rank()]);
        let merged_rows = self.merge_owned(cluster.rank(), rules, &mut merged);

        let (traffic, _) =
            cluster.all_to_all_v(&vec![&merged[..]; cluster.size()], &mut self.inbox, max_bytes);
        self.inbox[cluster.rank()] = merged;
        transfer.traffic += traffic;
        transfer.rows += merged_rows * (cluster.size() as u64 - 1);
        transfer
    }

    /// Merges the deltas of the blocks that `rank` owns into the message `merged`, and returns its number of rows.
    fn merge_owned(&self, rank: usize, rules: &[MergeRule; 2], merged: &mut Buffer) -> u64 {
        let codec = self.codec;
        let mut received = self.outbox.received(&self.inbox);
        let owned = self.blocks.iter().filter(|block| block.owner(self.inbox.len()) == rank);
        let incoming = owned.map(|block| {
            let sections = received.iter_mut().map(|message| codec.read_section(message)).collect_vec();
            (block, sections.iter().fold(0, |any, section| any | section.mask), sections)
        });
        let incoming = incoming.collect_vec();
        merged.resize_for_overwrite(incoming.iter().map(|&(_, mask, _)| codec.section_bytes(mask)).sum());
        let mut unwritten = &mut merged[..];
        let bufs = incoming.iter().map(|&(_, mask, _)| codec.write_section(&mut unwritten, mask));
        for_each_task(codec.dim, izip!(&incoming, bufs), |((block, mask, sections), buf), scratch| {
            let rule = &rules[block.matrix];
            let records = buf.chunks_exact_mut(codec.record_bytes());
            dispatch!(simd::level(), simd => for (row, merged) in rows_in(*mask).zip(records) {
                scratch.sum.clear();
                // Adding in rank order makes the sum repeatable.
                for record in sections.iter().filter_map(|section| section.record(row)) {
                    codec.decode(simd, record, &mut scratch.row);
                    scratch.sum.add_delta(simd, rule, &scratch.row);
                }
                rule.apply(simd, &mut scratch.sum, block.rows.start + row, sections.len());
                codec.encode(simd, &scratch.sum.delta, &mut scratch.spare, merged);
            });
        });
        incoming.iter().map(|(_, mask, _)| u64::from(mask.count_ones())).sum()
    }

    /// The rank's copies already hold its own delta and may have trained since, so they get the difference.
    pub fn apply_merged(&mut self, rank: &mut RankModel) {
        let codec = self.codec;
        let mut sent = messages(&self.outbox.buffers);
        let mut received = messages(&self.inbox);
        let agreed = rank.agreed.as_mut().expect("there are several ranks");
        let copies = [&mut rank.model].into_iter().chain(&mut rank.replicas);
        let tasks = izip!(block_views(agreed, copies, &self.blocks), &self.blocks).map(|(views, block)| {
            let owner = block.owner(self.inbox.len());
            (views, codec.read_section(&mut sent[owner]), codec.read_section(&mut received[owner]))
        });
        for_each_task(codec.dim, tasks, |(mut views, own, merged), scratch| {
            dispatch!(simd::level(), simd => for row in rows_in(merged.mask) {
                views.base.prefetch_after(merged.mask, row);
                codec.decode(simd, merged.record(row).expect("it is in the mask"), &mut scratch.row);
                padded::add(simd, views.base.row(row), &scratch.row);
                if let Some(record) = own.record(row) {
                    codec.decode(simd, record, &mut scratch.sum.delta);
                    padded::blend(simd, &mut scratch.row, 1.0, &scratch.sum.delta, -1.0);
                }
                for replica in &mut views.replicas {
                    replica.prefetch_after(merged.mask, row);
                    padded::add(simd, replica.row(row), &scratch.row);
                }
            });
        });
    }
}
