//! The reduction of deltas across ranks: each rank packs its deltas for the rows' owners, and the owners merge them.

use fearless_simd::{Simd, dispatch};
use itertools::{Itertools, izip};

use super::block::rows_in;
use super::buffer::SendBuffers;
use super::merge::MergeRule;
use super::replicas::{BlockViews, RowScratch, for_each_block};
use super::wire::{Codec, WireSection};
use crate::math::padded::CacheLine;
use crate::math::simd;
use crate::spec::{Merge, SyncSettings};

/// The rows of one block that go to its owner.
pub struct OutgoingBlock<'a> {
    pub views: BlockViews<'a>,
    pub owner: usize,
    /// The rows as `views` numbers them.
    pub local_mask: u64,
    /// The same rows as their owner numbers them. The two differ only in a sharded model.
    pub mask: u64,
}

pub struct DeltaReducer {
    pub codec: Codec,
    pub merge: Merge,
    pub replicas_per_rank: usize,
    pub max_message_bytes: usize,
    /// The rule for each matrix in the current sync.
    pub rules: [MergeRule; 2],
}

impl DeltaReducer {
    pub fn new(settings: &SyncSettings, dim: usize, replicas_per_rank: usize) -> Self {
        Self {
            codec: Codec::for_deltas(settings, dim),
            merge: settings.merge,
            replicas_per_rank,
            max_message_bytes: settings.message_size.0 as usize,
            rules: std::array::from_fn(|_| MergeRule::new(settings.merge, CacheLine::zeros(dim))),
        }
    }

    /// Writes the sum of the replicas' deltas to `outbox`. With `merge_locally`, the replicas also take this rank's
    /// contribution in place of their own deltas.
    pub fn pack(&self, blocks: Vec<OutgoingBlock>, outbox: &mut SendBuffers, merge_locally: bool) {
        let sections = blocks.iter().map(|block| (block.owner, block.mask)).collect_vec();
        let bufs = outbox.start_sections(self.codec, &sections);
        let tasks = izip!(blocks, bufs).filter(|(_, buf)| !buf.is_empty());
        for_each_block(
            self.codec.dim,
            tasks,
            |(OutgoingBlock { mut views, local_mask, .. }, buf), scratch| {
                let records = buf.chunks_exact_mut(self.codec.record_bytes());
                dispatch!(simd::level(), simd => for (row, record) in rows_in(local_mask).zip(records) {
                    views.sum_deltas(simd, row, &self.rules[views.matrix], scratch);
                    self.codec.encode(simd, &scratch.sum.delta, scratch.sum.moments, &mut scratch.narrow, record);
                    if merge_locally {
                        self.own_contribution(simd, views.matrix, record, scratch);
                        views.set_replicas(simd, row, &scratch.sum.delta);
                    }
                });
            },
        );
    }

    /// Leaves in `scratch.sum` the merge of this rank's deltas alone, from the `record` that it packed. That is what
    /// its replicas hold beyond the base row while the record is in flight.
    #[inline(always)]
    pub fn own_contribution<S: Simd>(&self, simd: S, matrix: usize, record: &[u8], scratch: &mut RowScratch) {
        scratch.sum.moments = self.codec.decode(simd, record, &mut scratch.sum.delta);
        self.rules[matrix].apply(simd, &mut scratch.sum, self.replicas_per_rank);
    }

    /// Takes the section for the next block, which is of `matrix`, off every rank's message.
    pub fn next_block<'a>(&self, matrix: usize, messages: &mut [&'a [u8]]) -> IncomingBlock<'a> {
        let sections = messages.iter_mut().map(|message| self.codec.read_section(message)).collect_vec();
        let mask = sections.iter().fold(0, |any, section| any | section.mask);
        IncomingBlock { matrix, sections, mask }
    }

    /// Leaves in `scratch.sum` the merge of all ranks' deltas of `row`. Adding them in rank order makes it repeatable.
    #[inline(always)]
    pub fn merge_row<S: Simd>(&self, simd: S, block: &IncomingBlock, row: usize, scratch: &mut RowScratch) {
        scratch.sum.clear();
        for section in &block.sections {
            if let Some(record) = section.record(row) {
                let moments = self.codec.decode(simd, record, &mut scratch.row);
                scratch.sum.add(simd, &scratch.row, moments);
            }
        }
        self.rules[block.matrix].apply(simd, &mut scratch.sum, self.replicas_per_rank * block.sections.len());
    }
}

/// What the owner of a block has received for it.
pub struct IncomingBlock<'a> {
    matrix: usize,
    /// There is one from each rank, in rank order.
    sections: Vec<WireSection<'a>>,
    /// The rows that any rank has sent.
    pub mask: u64,
}
