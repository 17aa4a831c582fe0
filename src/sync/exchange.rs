//! A sync between ranks, through an owner for each row.
//!
//! `launch` packs this rank's changes. `travel` sends them to the owners, who merge in rank order and send the
//! result to everyone; it does not touch the model, so training can go on. `land` then swaps this rank's own
//! contribution for the merged one. All ranks add the same rounded numbers, so they agree bit for bit.

use std::time::Instant;

use fearless_simd::{Simd, dispatch};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::replicas::{Parcel, ROWS_AHEAD, Replicas, Views, Workspace};
use super::rule::{Moments, Rule};
use super::wire::{Codec, PARCEL_ROWS, Section, rows_in};
use crate::cluster::{Cluster, Traffic};
use crate::math::{line, simd};
use crate::spec::{Merge, RowsSent, SyncSettings};

pub struct Exchange {
    codec: Codec,
    dim: usize,
    merge: Merge,
    rows_sent: RowsSent,
    message_bytes: usize,
    /// A buffer for each rank, kept from sync to sync. `incoming` serves both legs of the journey.
    outgoing: Vec<Vec<u8>>,
    incoming: Vec<Vec<u8>>,
    /// Of the sync under way.
    parcels: Vec<Parcel>,
    rules: [Rule; 2],
    copies: usize,
    rows_out: u64,
}

/// What one rank's part in a sync came to.
pub struct Journey {
    pub traffic: Traffic,
    pub rows: u64,
    pub all_arrived: Instant,
}

impl Exchange {
    pub fn new(settings: &SyncSettings, dim: usize, ranks: usize, copies: usize) -> Self {
        Self {
            codec: Codec::changes(settings, dim),
            dim,
            merge: settings.merge,
            rows_sent: settings.rows,
            message_bytes: settings.message_size.0 as usize,
            outgoing: vec![Vec::new(); ranks],
            incoming: vec![Vec::new(); ranks],
            parcels: Vec::new(),
            rules: [Rule::Average, Rule::Average],
            copies,
            rows_out: 0,
        }
    }

    pub fn launch(&mut self, replicas: &mut Replicas, parcels: Vec<Parcel>, rank: usize) {
        self.rules = replicas.rules(self.merge);
        let mut views = replicas.views(&parcels);
        let mut masks: Vec<u64> = views.par_iter_mut().with_min_len(16).map(Views::take_touched).collect();
        if self.rows_sent == RowsSent::All {
            masks = parcels.iter().map(|parcel| u64::MAX >> (PARCEL_ROWS - parcel.rows.len())).collect();
        }
        let owners = parcels.iter().map(|parcel| parcel.owner(self.outgoing.len())).collect_vec();
        let foreign = masks.iter().zip(&owners).filter(|(_, owner)| **owner != rank);
        self.rows_out = foreign.map(|(mask, _)| u64::from(mask.count_ones())).sum();

        let mut outgoing = std::mem::take(&mut self.outgoing);
        let rooms = lay_out(self.codec, &mut outgoing, &owners, &masks);
        self.in_parallel(izip!(views, masks, rooms), |(mut views, mask, room), space| {
            dispatch!(simd::level(), simd => self.pack(simd, &mut views, mask, room, space));
        });
        (self.outgoing, self.parcels) = (outgoing, parcels);
    }

    #[inline(always)]
    fn pack<S: Simd>(&self, simd: S, views: &mut Views, mask: u64, room: &mut [u8], space: &mut Workspace) {
        let rule = &self.rules[views.matrix];
        for (row, record) in rows_in(mask).zip(room.chunks_exact_mut(self.codec.record_bytes())) {
            views.sum_changes(simd, row, rule, space);
            self.codec.encode(simd, &space.sums.change, space.sums.moments, &mut space.narrow, record);
            // Threads need not wait for the other ranks to see each other's work. A lone copy is left as it
            // is, and so keeps what rounding took for the next sync.
            if self.copies > 1 {
                self.own_contribution(simd, rule, record, space);
                views.set_copies(simd, row, &space.sums.change);
            }
        }
    }

    /// What this rank's copies hold beyond the agreed row while `record` travels.
    #[inline(always)]
    fn own_contribution<S: Simd>(&self, simd: S, rule: &Rule, record: &[u8], space: &mut Workspace) {
        space.sums.moments = self.codec.decode(simd, record, &mut space.sums.change);
        rule.apply(simd, &mut space.sums, self.copies);
    }

    pub fn travel(&mut self, cluster: &Cluster) -> Journey {
        let (rank, ranks) = (cluster.rank(), cluster.size());
        let outgoing = self.outgoing.iter().map(Vec::as_slice).collect_vec();
        let (mut traffic, all_arrived) = cluster.exchange(&outgoing, &mut self.incoming, self.message_bytes);

        let mut merged = [std::mem::take(&mut self.incoming[rank])];
        let mut messages = self.incoming.iter().map(Vec::as_slice).collect_vec();
        messages[rank] = outgoing[rank];
        let owned = self.parcels.iter().filter(|parcel| parcel.owner(ranks) == rank).collect_vec();
        let mut next_sections =
            || messages.iter_mut().map(|rest| self.codec.read_section(rest)).collect_vec();
        let sections = owned.iter().map(|_| next_sections()).collect_vec();
        let masks = sections.iter().map(|all| all.iter().fold(0, |any, one| any | one.mask)).collect_vec();
        let rows_back: u64 = masks.iter().map(|mask| u64::from(mask.count_ones())).sum();
        let rooms = lay_out(self.codec.merged(), &mut merged, &vec![0; masks.len()], &masks);
        self.in_parallel(izip!(owned, sections, masks, rooms), |(parcel, sections, mask, room), space| {
            let rule = &self.rules[parcel.matrix];
            dispatch!(simd::level(), simd => self.merge(simd, rule, &sections, mask, room, space));
        });

        let [merged] = merged;
        traffic += cluster.exchange(&vec![&merged[..]; ranks], &mut self.incoming, self.message_bytes).0;
        self.incoming[rank] = merged;
        Journey { traffic, rows: self.rows_out + rows_back * (ranks as u64 - 1), all_arrived }
    }

    #[inline(always)]
    fn merge<S: Simd>(
        &self,
        simd: S,
        rule: &Rule,
        from: &[Section],
        mask: u64,
        room: &mut [u8],
        space: &mut Workspace,
    ) {
        let codec = self.codec.merged();
        for (row, merged) in rows_in(mask).zip(room.chunks_exact_mut(codec.record_bytes())) {
            space.sums.clear();
            for section in from {
                if let Some(record) = section.record(row) {
                    let moments = self.codec.decode(simd, record, &mut space.row);
                    space.sums.add(simd, &space.row, moments);
                }
            }
            rule.apply(simd, &mut space.sums, self.copies * from.len());
            codec.encode(simd, &space.sums.change, Moments::default(), &mut space.narrow, merged);
        }
    }

    pub fn land(&self, replicas: &mut Replicas) {
        let [mut own, mut merged] =
            [&self.outgoing, &self.incoming].map(|buffers| buffers.iter().map(Vec::as_slice).collect_vec());
        let sections = self.parcels.iter().map(|parcel| {
            let owner = parcel.owner(self.outgoing.len());
            [self.codec.read_section(&mut own[owner]), self.codec.merged().read_section(&mut merged[owner])]
        });
        self.in_parallel(
            replicas.views(&self.parcels).into_iter().zip(sections),
            |(mut views, sections), space| {
                dispatch!(simd::level(), simd => self.unpack(simd, &mut views, sections, space));
            },
        );
    }

    #[inline(always)]
    fn unpack<S: Simd>(
        &self,
        simd: S,
        views: &mut Views,
        [own, merged]: [Section; 2],
        space: &mut Workspace,
    ) {
        for row in rows_in(merged.mask) {
            views.agreed.prefetch(row + ROWS_AHEAD);
            self.codec.merged().decode(simd, merged.record(row).expect("in the mask"), &mut space.row);
            line::add(simd, views.agreed.row(row), &space.row);
            if let Some(record) = own.record(row) {
                self.own_contribution(simd, &self.rules[views.matrix], record, space);
                line::blend(simd, &mut space.row, 1.0, &space.sums.change, -1.0);
            }
            for copy in &mut views.copies {
                copy.prefetch(row + ROWS_AHEAD);
                line::add(simd, copy.row(row), &space.row);
            }
        }
    }

    fn in_parallel<T: Send>(
        &self,
        parcels: impl Iterator<Item = T>,
        work: impl Fn(T, &mut Workspace) + Sync,
    ) {
        let parcels = parcels.collect_vec().into_par_iter();
        parcels.for_each_init(|| Workspace::new(self.dim), |space, parcel| work(parcel, space));
    }
}

/// Gives each mask a section in its owner's buffer, and returns the room for each section's records.
fn lay_out<'a>(
    codec: Codec,
    buffers: &'a mut [Vec<u8>],
    owners: &[usize],
    masks: &[u64],
) -> Vec<&'a mut [u8]> {
    let mut sizes = vec![0; buffers.len()];
    owners.iter().zip(masks).for_each(|(&owner, &mask)| sizes[owner] += codec.section_bytes(mask));
    buffers.iter_mut().zip(sizes).for_each(|(buffer, size)| buffer.resize(size, 0));
    let mut space = buffers.iter_mut().map(Vec::as_mut_slice).collect_vec();
    owners.iter().zip(masks).map(|(&owner, &mask)| codec.write_section(&mut space[owner], mask)).collect()
}
