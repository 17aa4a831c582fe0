//! Syncs the rows that only their owners keep. Every rank is the parameter server for its own shard of them.
//!
//! Before a period, a rank pulls those of its *working set*, the rows that its workers will use. Afterwards it
//! pushes their deltas to the owners, which merge them into their shards. Rows that are prefetched during one period
//! lack that period's deltas, so a rank adds its own to them.
//!
//! A request is a list of rows. The response and the later push have a record for each, in the same order.
#![allow(unsafe_code)]

use bytemuck::cast_slice;
use fearless_simd::dispatch;
use itertools::{Itertools, izip};

use super::block::{BLOCK_ROWS, Ownership};
use super::buffer::{Buffer, SendBuffers, TransferStats, messages};
use super::merge::MergeRule;
use super::rank_model::{RankModel, zero_model};
use super::row_groups::{Place, RowGroups};
use super::views::for_each_task;
use super::wire::Codec;
use crate::cluster::Cluster;
use crate::math::matrix::Matrix;
use crate::math::padded::{self, CacheLine};
use crate::math::row_set::RowIndex;
use crate::math::simd;
use crate::spec::SyncSettings;

const ROWS_PER_TASK: usize = 512;

/// One period's pull, as both a client and an owner.
struct Pull {
    working_set: [RowIndex; 2],
    /// For each matrix, the pulled rows in ascending order, each with its owner and its number in that request.
    rows: [Vec<(u32, Place)>; 2],
    /// The length of the request to each owner.
    counts: Vec<usize>,
    /// What each rank has requested of this one: twice the row's number in the shard, plus its matrix.
    served: Vec<Vec<u32>>,
}

impl Pull {
    /// Where in the rank's model the pulled rows of `matrix` start.
    fn first_position(&self, matrix: usize) -> usize {
        self.working_set[matrix].len - self.rows[matrix].len()
    }

    fn place_of(&self, matrix: usize, row: u32) -> Option<Place> {
        let position = self.working_set[matrix].find(row)?;
        Some(self.rows[matrix][position as usize - self.first_position(matrix)].1)
    }
}

pub struct Sharded {
    pub ownership: Ownership,
    /// It has room for the leading rows too, which keeps the numbering simple, but those are not used.
    pub shard: [Matrix; 2],
    first_row: usize,
    codec: Codec,
    /// It holds this rank's deltas, for their owners.
    outbox: SendBuffers,
    /// It holds rows of the shard, for the ranks that requested them.
    responses: SendBuffers,
    /// It receives rows in a pull, and deltas in an exchange.
    inbox: Vec<Buffer>,
    groups: RowGroups,
    /// A pull moves through these: its rows are in `inbox`, then in the rank's model, and then its deltas in `outbox`.
    received: Option<Pull>,
    loaded: Option<Pull>,
    packed: Option<Pull>,
}

#[inline(always)]
fn record_at<'a>(messages: &[&'a [u8]], codec: Codec, Place { holder, index }: Place) -> &'a [u8] {
    &messages[holder as usize][index as usize * codec.record_bytes()..][..codec.record_bytes()]
}

impl Sharded {
    /// It serves the rows from `first_row` on, of a model with `rows` in each matrix.
    pub fn new(
        settings: &SyncSettings,
        cluster: &Cluster,
        rows: [usize; 2],
        first_row: usize,
        dim: usize,
    ) -> anyhow::Result<Self> {
        let capacity = rows.map(|rows| rows.div_ceil(BLOCK_ROWS).div_ceil(cluster.size()) * BLOCK_ROWS);
        Ok(Self {
            ownership: Ownership { rank: cluster.rank(), ranks: cluster.size(), rows },
            shard: zero_model(capacity, dim)?,
            first_row,
            codec: Codec::for_deltas(settings, dim),
            outbox: SendBuffers::new(cluster),
            responses: SendBuffers::new(cluster),
            inbox: Buffer::one_per_rank(cluster),
            groups: RowGroups::default(),
            received: None,
            loaded: None,
            packed: None,
        })
    }

    pub fn has_prefetched(&self) -> bool {
        self.received.is_some()
    }

    /// Requests the rows of `working_set` from their owners, and answers the other ranks' requests.
    pub fn pull_rows(
        &mut self,
        cluster: &Cluster,
        working_set: [RowIndex; 2],
        max_bytes: usize,
    ) -> TransferStats {
        let mut requests = vec![Vec::<u32>::new(); cluster.size()];
        let rows = [0, 1].map(|matrix| {
            let request = |row: u32| {
                let (owner, in_shard) = self.ownership.locate(matrix, row as usize);
                requests[owner].push((2 * in_shard + matrix) as u32);
                (row, Place { holder: owner as u32, index: requests[owner].len() as u32 - 1 })
            };
            working_set[matrix].rows_from(self.first_row).map(request).collect()
        });
        let outgoing = requests.iter().map(|request| cast_slice(request)).collect_vec();
        let mut incoming = vec![Vec::new(); cluster.size()];
        let (traffic, all_arrived) = cluster.all_to_all_v(&outgoing, &mut incoming, max_bytes);
        let decode = |bytes: &Vec<u8>| bytes.as_chunks().0.iter().map(|&id| u32::from_ne_bytes(id)).collect();
        let mut served: Vec<Vec<u32>> = incoming.iter().map(decode).collect();
        let counts = requests.iter().map(Vec::len).collect();
        served[cluster.rank()] = requests.swap_remove(cluster.rank());

        self.serve_rows(&served);
        let mut transfer = TransferStats { traffic, rows: 0, all_arrived: Some(all_arrived) };
        transfer += self.responses.all_to_all(cluster, &mut self.inbox, max_bytes);
        self.received = Some(Pull { working_set, rows, counts, served });
        transfer
    }

    fn serve_rows(&mut self, requests: &[Vec<u32>]) {
        let codec = self.codec.for_rows();
        let lines = CacheLine::count_for(codec.dim);
        let ahead = padded::rows_ahead(lines);
        let row_of = |id: u32| self.shard[id as usize % 2].lines(id as usize / 2);
        let bufs = self.responses.start_records(codec, &requests.iter().map(Vec::len).collect_vec());
        let tasks = izip!(requests, bufs).flat_map(|(ids, buf)| {
            izip!(ids.chunks(ROWS_PER_TASK), buf.chunks_mut(ROWS_PER_TASK * codec.record_bytes()))
        });
        for_each_task(codec.dim, tasks, |(ids, buf), scratch| {
            dispatch!(simd::level(), simd => for (index, record) in buf.chunks_exact_mut(codec.record_bytes()).enumerate() {
                if let Some(&later) = ids.get(index + ahead) {
                    padded::prefetch_row(row_of(later).as_ptr(), lines);
                }
                codec.encode(simd, row_of(ids[index]), &mut scratch.spare, record);
            });
        });
    }

    /// Puts the pulled rows into the rank's model, and gives their number.
    pub fn load_rows(&mut self, rank: &mut RankModel) -> usize {
        let pull = self.received.take().expect("`pull_rows` came first");
        rank.set_working_set(pull.working_set.clone());
        let codec = self.codec;
        let lines = CacheLine::count_for(codec.dim);
        let responses = self.responses.received(&self.inbox);
        let own_deltas = messages(&self.outbox.buffers);
        let agreed = rank.agreed.as_mut().expect("there are several ranks");
        let tasks = izip!(0.., &mut rank.model, agreed).flat_map(|(matrix, model, agreed)| {
            let positions = pull.first_position(matrix)..pull.working_set[matrix].len;
            let [model, agreed] = [model, agreed]
                .map(|rows| rows.lines_mut(positions.clone()).chunks_mut(ROWS_PER_TASK * lines));
            izip!(std::iter::repeat(matrix), pull.rows[matrix].chunks(ROWS_PER_TASK), model, agreed)
        });
        for_each_task(codec.dim, tasks, |(matrix, rows, model, agreed), scratch| {
            let targets = izip!(model.chunks_exact_mut(lines), agreed.chunks_exact_mut(lines));
            dispatch!(simd::level(), simd => for (&(row, place), (model, agreed)) in rows.iter().zip(targets) {
                codec.for_rows().decode(simd, record_at(&responses, codec.for_rows(), place), &mut scratch.row);
                if let Some(place) = self.packed.as_ref().and_then(|packed| packed.place_of(matrix, row)) {
                    codec.decode(simd, record_at(&own_deltas, codec, place), &mut scratch.sum.delta);
                    padded::add(simd, &mut scratch.row, &scratch.sum.delta);
                }
                padded::copy(simd, model, &scratch.row);
                padded::copy(simd, agreed, &scratch.row);
            });
        });
        self.loaded.insert(pull).counts.iter().sum()
    }

    /// Packs the delta of every pulled row.
    pub fn pack_deltas(&mut self, rank: &RankModel) {
        let pull = self.loaded.take().expect("`load_rows` came first");
        let codec = self.codec;
        let agreed = rank.agreed.as_ref().expect("there are several ranks");
        let bufs = self.outbox.start_records(codec, &pull.counts);
        let mut by_owner =
            bufs.into_iter().map(|buf| buf.chunks_exact_mut(codec.record_bytes())).collect_vec();
        let mut tasks = Vec::new();
        for (matrix, rows) in pull.rows.iter().enumerate() {
            for (first, rows) in
                izip!((pull.first_position(matrix)..).step_by(ROWS_PER_TASK), rows.chunks(ROWS_PER_TASK))
            {
                let records = rows.iter().filter_map(|(_, place)| by_owner[place.holder as usize].next());
                tasks.push((matrix, first, records.collect_vec()));
            }
        }
        for_each_task(codec.dim, tasks, |(matrix, first, records), scratch| {
            dispatch!(simd::level(), simd => for (position, record) in (first..).zip(records) {
                padded::set_difference(simd, &mut scratch.row, rank.model[matrix].lines(position), agreed[matrix].lines(position));
                codec.encode(simd, &scratch.row, &mut scratch.spare, record);
            });
        });
        self.packed = Some(pull);
    }

    /// Pushes the packed deltas, and merges those that this rank receives into its shard.
    pub fn exchange(&mut self, cluster: &Cluster, rules: &[MergeRule; 2], max_bytes: usize) -> TransferStats {
        let Some(Pull { served, .. }) = self.packed.take() else { return TransferStats::default() };
        // Prefetched rows are still waiting only if this sync became a blocking one, which makes them out of date.
        self.received = None;
        let transfer = self.outbox.all_to_all(cluster, &mut self.inbox, max_bytes);

        let deltas = served.iter().zip(0..).flat_map(|(ids, holder)| {
            ids.iter().zip(0..).map(move |(&id, index)| (id, Place { holder, index }))
        });
        let ids = 2 * self.shard[0].rows().max(self.shard[1].rows());
        self.groups.group(deltas, served.iter().map(Vec::len).sum(), ids, 0);

        let Self { codec, ownership, ref groups, .. } = *self;
        let received = self.outbox.received(&self.inbox);
        let ranks = cluster.size();
        let shard = self.shard.each_mut().map(Matrix::shared_rows);
        let lines = CacheLine::count_for(codec.dim);
        let ahead = padded::rows_ahead(lines);
        for_each_task(codec.dim, (0..groups.rows.len()).step_by(ROWS_PER_TASK), |first, scratch| {
            dispatch!(simd::level(), simd => for group in first..groups.rows.len().min(first + ROWS_PER_TASK) {
                if let Some(&(later, _)) = groups.rows.get(group + ahead) {
                    padded::prefetch_row(shard[later as usize % 2].address(later / 2), lines);
                }
                let (id, end) = groups.rows[group];
                let rule = &rules[id as usize % 2];
                scratch.sum.clear();
                for &place in &groups.places[groups.start_of(group)..end as usize] {
                    codec.decode(simd, record_at(&received, codec, place), &mut scratch.row);
                    scratch.sum.add_delta(simd, rule, &scratch.row);
                }
                rule.apply(simd, &mut scratch.sum, ownership.row_of(id as usize % 2, id as usize / 2), ranks);
                // SAFETY: `touch` checks that the row exists. A row has one group, so no other task has it.
                let row = unsafe { std::slice::from_raw_parts_mut(shard[id as usize % 2].touch(id / 2), lines) };
                padded::add(simd, row, &scratch.sum.delta);
            });
        });
        transfer
    }
}
