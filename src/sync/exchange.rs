//! Every rank holds the whole model, and a sync goes through an owner for each row.
//!
//! `launch` packs this rank's changes. `travel` sends them to the owners, who merge in rank order and send the
//! result to everyone; it does not touch the model, so training can go on. `land` then swaps this rank's own
//! contribution for the merged one. All ranks add the same rounded numbers, so they agree bit for bit.

use fearless_simd::{Simd, dispatch};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::buffer::Buffer;
use super::changes::{Changes, Journey, Outbox, Packet};
use super::replicas::{Parcel, Replicas, Views, Workspace};
use super::route::Route;
use super::rule::Moments;
use super::wire::{Section, leading_mask, rows_in};
use crate::cluster::{Cluster, ReceiveBuffer};
use crate::math::{padded, simd};
use crate::spec::{Merge, RowsSent, SyncSettings};

/// What a rank sends in one round of a full sync: enough in each message to outweigh its latency, and work for
/// every thread.
pub fn round_bytes(ranks: usize, copies: usize) -> usize {
    (ranks * copies) << 20
}

pub struct Exchange {
    changes: Changes,
    merge: Merge,
    rows_sent: RowsSent,
    outbox: Outbox,
    /// A message from each rank. It serves both legs of the journey.
    inbox: Vec<Buffer>,
    /// Of the sync under way.
    parcels: Vec<Parcel>,
}

impl Exchange {
    pub fn new(settings: &SyncSettings, cluster: &Cluster, dim: usize, copies: usize) -> Self {
        Self {
            changes: Changes::new(settings, dim, copies),
            merge: settings.merge,
            rows_sent: settings.rows,
            outbox: Outbox::new(cluster),
            inbox: Buffer::one_each(cluster),
            parcels: Vec::new(),
        }
    }

    #[inline(always)]
    fn merge<S: Simd>(
        &self,
        simd: S,
        matrix: usize,
        from: &[Section],
        mask: u64,
        room: &mut [u8],
        space: &mut Workspace,
    ) {
        let codec = self.changes.codec.merged();
        for (row, merged) in rows_in(mask).zip(room.chunks_exact_mut(codec.record_bytes())) {
            self.changes.merge(simd, matrix, from, row, space);
            codec.encode(simd, &space.sums.change, Moments::default(), &mut space.narrow, merged);
        }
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
            views.agreed.fetch_ahead(merged.mask, row);
            self.changes.codec.merged().decode(
                simd,
                merged.record(row).expect("in the mask"),
                &mut space.row,
            );
            padded::add(simd, views.agreed.row(row), &space.row);
            if let Some(record) = own.record(row) {
                self.changes.own_contribution(simd, views.matrix, record, space);
                padded::blend(simd, &mut space.row, 1.0, &space.sums.change, -1.0);
            }
            for copy in &mut views.copies {
                copy.fetch_ahead(merged.mask, row);
                padded::add(simd, copy.row(row), &space.row);
            }
        }
    }
}

impl Route for Exchange {
    fn parcels_per_round(&self) -> usize {
        let bytes = round_bytes(self.inbox.len(), self.changes.copies);
        bytes.div_ceil(self.changes.codec.section_bytes(u64::MAX))
    }

    fn begin(&mut self, replicas: &mut Replicas) {
        self.changes.rules = replicas.rules(self.merge);
    }

    fn launch(&mut self, replicas: &mut Replicas, parcels: &[Parcel]) {
        let packets = replicas.views(parcels).into_par_iter().zip(parcels).with_min_len(16).map(
            |(mut views, parcel)| {
                let touched = views.take_touched();
                let mask =
                    if self.rows_sent == RowsSent::All { leading_mask(parcel.rows.len()) } else { touched };
                Packet { views, owner: parcel.owner(self.inbox.len()), local_mask: mask, mask }
            },
        );
        // Threads need not wait for other ranks to see each other's work. A lone copy is left as it is, and
        // so keeps for the next sync what rounding took from this one.
        self.changes.pack(packets.collect(), &mut self.outbox, self.changes.copies > 1);
        self.parcels = parcels.to_vec();
    }

    fn travel(&mut self, cluster: &Cluster) -> Option<Journey> {
        let (rank, ranks, codec) = (cluster.rank(), cluster.size(), self.changes.codec.merged());
        let out = self.outbox.send(cluster, &mut self.inbox, self.changes.message_bytes);

        let mut merged = std::mem::take(&mut self.inbox[rank]);
        let mut messages = self.outbox.received(&self.inbox);
        let owned = self.parcels.iter().filter(|parcel| parcel.owner(ranks) == rank).collect_vec();
        let (sections, masks): (Vec<_>, Vec<_>) =
            owned.iter().map(|_| self.changes.next_sections(&mut messages)).unzip();
        merged.resize_for_overwrite(masks.iter().map(|&mask| codec.section_bytes(mask)).sum());
        let mut space = &mut merged[..];
        let rooms = masks.iter().map(|&mask| codec.write_section(&mut space, mask));
        self.changes.in_parallel(
            izip!(owned, sections, &masks, rooms),
            |(parcel, from, &mask, room), space| {
                dispatch!(simd::level(), simd => self.merge(simd, parcel.matrix, &from, mask, room, space));
            },
        );

        let (traffic, all_arrived) =
            cluster.all_to_all_v(&vec![&merged[..]; ranks], &mut self.inbox, self.changes.message_bytes);
        self.inbox[rank] = merged;
        let rows = masks.iter().map(|mask| u64::from(mask.count_ones())).sum::<u64>() * (ranks as u64 - 1);
        Some(out.then(Journey { traffic, rows, all_arrived }))
    }

    fn land(&mut self, replicas: &mut Replicas) {
        let (mut own, mut merged) =
            (self.outbox.messages(), self.inbox.iter().map(|message| &message[..]).collect_vec());
        let codec = self.changes.codec;
        let sections = self.parcels.iter().map(|parcel| {
            let owner = parcel.owner(self.inbox.len());
            [codec.read_section(&mut own[owner]), codec.merged().read_section(&mut merged[owner])]
        });
        self.changes.in_parallel(
            izip!(replicas.views(&self.parcels), sections),
            |(mut views, sections), space| {
                dispatch!(simd::level(), simd => self.unpack(simd, &mut views, sections, space));
            },
        );
    }

    fn settle(&mut self, replicas: &mut Replicas) {
        replicas.reset();
    }
}
