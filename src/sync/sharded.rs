//! The strategy in which no rank holds the whole model. Every rank is the parameter server for its own shard.
//!
//! Before a period, a rank pulls its *working set*, the rows that its threads will use. Afterwards it sends their
//! deltas to the owners, which merge them into their shards. Rows that are prefetched during one period lack that
//! period's deltas. A rank adds its own to them, which leaves it as up to date as a replicated model would be.

use fearless_simd::dispatch;
use itertools::{Itertools, iproduct, izip};

use super::block::{BLOCK_ROWS, Ownership, RowBlock, first_n_mask, rows_in};
use super::buffer::{Buffer, SendBuffers, TransferStats, messages};
use super::deltas::{DeltaReducer, OutgoingBlock};
use super::merge::{BIAS_ROWS, MergeRule, Moments, sum_of_first_rows};
use super::model_view::LocalShard;
use super::replicas::{Replicas, block_rows, for_each_block, zero_model};
use super::strategy::SyncStrategy;
use crate::cluster::{Cluster, Traffic};
use crate::math::matrix::Matrix;
use crate::math::row_set::{RowGroup, RowIndex};
use crate::math::{padded, simd};
use crate::spec::{Merge, SyncSettings};

pub struct Sharded {
    ownership: Ownership,
    shard: [Matrix; 2],
    /// Every block of the model.
    blocks: Vec<RowBlock>,
    /// This rank's blocks, numbered as in `shard`.
    shard_blocks: Vec<RowBlock>,
    reducer: DeltaReducer,
    /// It holds this rank's deltas, for their owners.
    outbox: SendBuffers,
    /// It holds rows of the shard, for the ranks that requested them.
    responses: SendBuffers,
    /// It receives rows in a pull, and deltas in an exchange.
    inbox: Vec<Buffer>,
    /// The working set whose rows are in `inbox`, waiting for `load_rows`.
    pulled: Option<[RowIndex; 2]>,
    /// Whether those rows were pulled before the deltas in `outbox` reached their owners.
    prefetched: bool,
    has_rules: bool,
}

impl Sharded {
    pub fn new(
        settings: &SyncSettings,
        cluster: &Cluster,
        rows: [usize; 2],
        dim: usize,
        replicas_per_rank: usize,
    ) -> anyhow::Result<Self> {
        let ownership = Ownership { rank: cluster.rank(), ranks: cluster.size(), rows };
        let capacity = rows.map(|rows| rows.div_ceil(BLOCK_ROWS).div_ceil(cluster.size()) * BLOCK_ROWS);
        let owned = (0..2).flat_map(|matrix| ownership.blocks(matrix, 0..rows[matrix]));
        Ok(Self {
            ownership,
            shard: zero_model(capacity, dim)?,
            blocks: (0..2).flat_map(|matrix| RowBlock::split(matrix, 0..rows[matrix])).collect(),
            shard_blocks: owned.map(|block| ownership.localize(block)).collect(),
            reducer: DeltaReducer::new(settings, dim, replicas_per_rank),
            outbox: SendBuffers::new(cluster),
            responses: SendBuffers::new(cluster),
            inbox: Buffer::one_per_rank(cluster),
            pulled: None,
            prefetched: false,
            has_rules: false,
        })
    }

    /// For each block of the model, the mask of its rows in `working_set`, and where the replicas hold those rows.
    fn locate(&self, working_set: &[RowIndex; 2]) -> (Vec<u64>, Vec<RowBlock>) {
        let locate = |&RowBlock { matrix, ref rows }: &RowBlock| {
            let RowGroup { mask, first } = working_set[matrix].groups[rows.start / BLOCK_ROWS];
            (mask, RowBlock { matrix, rows: first as usize..(first + mask.count_ones()) as usize })
        };
        self.blocks.iter().map(locate).unzip()
    }

    /// Requests `working_set` from the owners, and answers the other ranks' requests.
    fn request_rows(&mut self, cluster: &Cluster, working_set: [RowIndex; 2]) -> TransferStats {
        let max_bytes = self.reducer.max_message_bytes;
        // A request is a mask for each of the owner's blocks.
        let mut outgoing = vec![Vec::new(); cluster.size()];
        for (block, mask) in izip!(&self.blocks, self.locate(&working_set).0) {
            outgoing[block.owner(cluster.size())].extend(mask.to_ne_bytes());
        }
        let outgoing = outgoing.iter().map(Vec::as_slice).collect_vec();
        let mut requests = vec![Vec::new(); cluster.size()];
        let (traffic, all_arrived) = cluster.all_to_all_v(&outgoing, &mut requests, max_bytes);
        requests[cluster.rank()] = outgoing[cluster.rank()].to_vec();

        self.serve_rows(&requests);
        let mut transfer = TransferStats { traffic, rows: 0, all_arrived: Some(all_arrived) };
        transfer += self.responses.all_to_all(cluster, &mut self.inbox, max_bytes);
        self.pulled = Some(working_set);
        transfer
    }

    /// Writes the rows that each rank has requested to `responses`.
    fn serve_rows(&mut self, requests: &[Vec<u8>]) {
        let ranks = requests.len();
        let codec = self.reducer.codec.for_rows();
        let sections = iproduct!(0..self.shard_blocks.len(), 0..ranks)
            .map(|(block, rank)| (rank, u64::from_ne_bytes(requests[rank].as_chunks().0[block])))
            .collect_vec();
        let mut bufs = self.responses.start_sections(codec, &sections);
        let rows = block_rows(&mut self.shard, &self.shard_blocks);
        let tasks = izip!(rows, sections.chunks(ranks), bufs.chunks_mut(ranks));
        for_each_block(codec.dim, tasks, |(mut rows, sections, bufs), scratch| {
            dispatch!(simd::level(), simd => for (&(_, mask), buf) in sections.iter().zip(bufs) {
                for (row, record) in rows_in(mask).zip(buf.chunks_exact_mut(codec.record_bytes())) {
                    rows.prefetch_after(mask, row);
                    codec.encode(simd, rows.row(row), Moments::default(), &mut scratch.narrow, record);
                }
            });
        });
    }

    /// Finds the bias directions of the model as it now stands, for the next merge.
    fn update_rules(&mut self, cluster: &Cluster) -> Traffic {
        let mut traffic = Traffic::default();
        if self.reducer.merge == Merge::Adaptive {
            for (rule, other) in izip!(&mut self.reducer.rules, [1, 0]) {
                let owned_rows = self.ownership.row_numbers(other, 0..BIAS_ROWS).count();
                let mut sum = sum_of_first_rows(&self.shard[other], owned_rows);
                traffic += cluster.tree_all_reduce(0, padded::floats_mut(&mut sum), &mut Vec::new());
                *rule = MergeRule::new(Merge::Adaptive, sum);
            }
        }
        self.has_rules = true;
        traffic
    }
}

impl SyncStrategy for Sharded {
    fn pull_rows(&mut self, cluster: &Cluster, working_set: &dyn Fn() -> [RowIndex; 2]) -> TransferStats {
        if !self.has_rules {
            // A resumed run must log the same bytes as one that went on, so this first traffic is not counted.
            self.update_rules(cluster);
        }
        if self.prefetched { TransferStats::default() } else { self.request_rows(cluster, working_set()) }
    }

    fn load_rows(&mut self, replicas: &mut Replicas) {
        let working_set = self.pulled.take().expect("`pull_rows` came first");
        let (_, local_blocks) = self.locate(&working_set);
        replicas.set_working_set(working_set);
        let codec = self.reducer.codec;
        let mut received = self.responses.received(&self.inbox);
        let mut sent = messages(&self.outbox.buffers);
        let tasks = izip!(replicas.views(&local_blocks), &self.blocks).filter_map(|(views, block)| {
            let owner = block.owner(self.ownership.ranks);
            let pulled = codec.for_rows().read_section(&mut received[owner]);
            let own = self.prefetched.then(|| codec.read_section(&mut sent[owner]));
            (pulled.mask != 0).then_some((views, pulled, own))
        });
        for_each_block(codec.dim, tasks, |(mut views, pulled, own), scratch| {
            let local_mask = first_n_mask(pulled.mask.count_ones() as usize);
            dispatch!(simd::level(), simd => for (local_row, row) in rows_in(pulled.mask).enumerate() {
                codec.for_rows().decode(simd, pulled.record(row).expect("in the mask"), &mut scratch.row);
                match own.and_then(|own| own.record(row)) {
                    Some(record) => self.reducer.own_contribution(simd, views.matrix, record, scratch),
                    None => scratch.sum.clear(),
                }
                for rows in views.replicas.iter_mut().chain([&mut views.base]) {
                    rows.prefetch_after(local_mask, local_row);
                    padded::set_sum(simd, rows.row(local_row), &scratch.row, &scratch.sum.delta);
                }
            });
        });
    }

    fn prefetch_rows(&mut self, cluster: &Cluster, working_set: [RowIndex; 2]) -> TransferStats {
        self.prefetched = true;
        self.request_rows(cluster, working_set)
    }

    /// The whole working set is sent, whichever blocks the schedule names.
    fn pack_deltas(&mut self, replicas: &mut Replicas, _: &[RowBlock]) {
        let (masks, local_blocks) =
            self.locate(replicas.working_set.as_ref().expect("`load_rows` came first"));
        let views = replicas.views(&local_blocks);
        let outgoing = izip!(views, &self.blocks, masks).map(|(mut views, block, mask)| {
            views.take_touched();
            let local_mask = first_n_mask(mask.count_ones() as usize);
            OutgoingBlock { views, owner: block.owner(self.ownership.ranks), local_mask, mask }
        });
        self.reducer.pack(outgoing.collect(), &mut self.outbox, false);
    }

    fn exchange(&mut self, cluster: &Cluster) -> TransferStats {
        // Any prefetched rows have been loaded, unless this sync became a blocking one. Then they are out of date.
        self.prefetched = false;
        let reducer = &self.reducer;
        let mut transfer = self.outbox.all_to_all(cluster, &mut self.inbox, reducer.max_message_bytes);
        let mut received = self.outbox.received(&self.inbox);
        let incoming = self.shard_blocks.iter().map(|block| reducer.next_block(block.matrix, &mut received));
        let tasks = izip!(block_rows(&mut self.shard, &self.shard_blocks), incoming);
        for_each_block(reducer.codec.dim, tasks, |(mut rows, block), scratch| {
            dispatch!(simd::level(), simd => for row in rows_in(block.mask) {
                rows.prefetch_after(block.mask, row);
                reducer.merge_row(simd, &block, row, scratch);
                padded::add(simd, rows.row(row), &scratch.sum.delta);
            });
        });
        transfer.traffic += self.update_rules(cluster);
        transfer
    }

    fn local_shard<'a>(&'a mut self, _: &'a mut [Matrix; 2]) -> LocalShard<'a> {
        LocalShard { matrices: &mut self.shard, ownership: self.ownership }
    }
}
