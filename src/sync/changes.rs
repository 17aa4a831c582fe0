//! A rank's changes on their way to the rows' owners, and their merge there. Both placements build on it.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

use fearless_simd::{Simd, dispatch};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::buffer::Buffer;
use super::replicas::{Views, Workspace};
use super::rule::Rule;
use super::wire::{Codec, Section, rows_in};
use crate::cluster::{Cluster, ReceiveBuffer, Traffic};
use crate::math::padded::CacheLine;
use crate::math::simd;
use crate::spec::SyncSettings;

/// One rank's part in moving rows.
#[derive(Clone, Copy)]
pub struct Journey {
    pub traffic: Traffic,
    pub rows: u64,
    /// When the slowest rank had arrived.
    pub all_arrived: Instant,
}

impl Journey {
    pub fn then(mut self, next: Self) -> Self {
        self.traffic += next.traffic;
        self.rows += next.rows;
        self
    }
}

/// A message for each rank, and the count of rows in those for others. Buffers are kept from sync to sync.
pub struct Outbox {
    messages: Vec<Buffer>,
    rank: usize,
    rows: u64,
}

impl Outbox {
    pub fn new(cluster: &Cluster) -> Self {
        Self { messages: Buffer::one_each(cluster), rank: cluster.rank(), rows: 0 }
    }

    /// Gives each mask a section in its rank's message, and returns the room for each section's records.
    pub fn lay_out(&mut self, codec: Codec, sections: &[(usize, u64)]) -> Vec<&mut [u8]> {
        let mut sizes = vec![0; self.messages.len()];
        sections.iter().for_each(|&(rank, mask)| sizes[rank] += codec.section_bytes(mask));
        let foreign = sections.iter().filter(|(rank, _)| *rank != self.rank);
        self.rows = foreign.map(|(_, mask)| u64::from(mask.count_ones())).sum();
        self.messages.iter_mut().zip(sizes).for_each(|(message, size)| message.resize_for_overwrite(size));
        let mut space = self.messages.iter_mut().map(DerefMut::deref_mut).collect_vec();
        sections.iter().map(|&(rank, mask)| codec.write_section(&mut space[rank], mask)).collect()
    }

    pub fn messages(&self) -> Vec<&[u8]> {
        self.messages.iter().map(Deref::deref).collect()
    }

    pub fn send(&self, cluster: &Cluster, inbox: &mut [Buffer], max_bytes: usize) -> Journey {
        let (traffic, all_arrived) = cluster.all_to_all_v(&self.messages(), inbox, max_bytes);
        Journey { traffic, rows: self.rows, all_arrived }
    }

    /// What each rank sent in the exchange that this outbox was part of.
    pub fn received<'a>(&'a self, inbox: &'a [Buffer]) -> Vec<&'a [u8]> {
        let mut messages = inbox.iter().map(Deref::deref).collect_vec();
        messages[self.rank] = &self.messages[self.rank];
        messages
    }
}

/// One parcel's place in a message.
pub struct Packet<'a> {
    pub views: Views<'a>,
    pub owner: usize,
    /// The rows to send, as the views number them and as the owner does.
    pub local_mask: u64,
    pub mask: u64,
}

pub struct Changes {
    pub codec: Codec,
    pub dim: usize,
    /// On each rank.
    pub copies: usize,
    pub message_bytes: usize,
    /// Of the sync under way.
    pub rules: [Rule; 2],
}

impl Changes {
    pub fn new(settings: &SyncSettings, dim: usize, copies: usize) -> Self {
        let (codec, message_bytes) = (Codec::changes(settings, dim), settings.message_size.0 as usize);
        Self {
            codec,
            dim,
            copies,
            message_bytes,
            rules: [(); 2].map(|()| Rule::new(settings.merge, CacheLine::zeros(dim))),
        }
    }

    /// With `share`, every copy also takes this rank's contribution as its own.
    pub fn pack(&self, packets: Vec<Packet>, outbox: &mut Outbox, share: bool) {
        let rooms = outbox
            .lay_out(self.codec, &packets.iter().map(|packet| (packet.owner, packet.mask)).collect_vec());
        self.in_parallel(
            izip!(packets, rooms).filter(|(_, room)| !room.is_empty()),
            |(mut packet, room), space| {
                dispatch!(simd::level(), simd => self.pack_rows(simd, &mut packet, room, share, space));
            },
        );
    }

    #[inline(always)]
    fn pack_rows<S: Simd>(
        &self,
        simd: S,
        packet: &mut Packet,
        room: &mut [u8],
        share: bool,
        space: &mut Workspace,
    ) {
        let views = &mut packet.views;
        for (row, record) in rows_in(packet.local_mask).zip(room.chunks_exact_mut(self.codec.record_bytes()))
        {
            views.sum_changes(simd, row, &self.rules[views.matrix], space);
            self.codec.encode(simd, &space.sums.change, space.sums.moments, &mut space.narrow, record);
            if share {
                self.own_contribution(simd, views.matrix, record, space);
                views.set_copies(simd, row, &space.sums.change);
            }
        }
    }

    /// Leaves in `space.sums` what this rank's copies hold beyond the agreed row while `record` travels.
    #[inline(always)]
    pub fn own_contribution<S: Simd>(&self, simd: S, matrix: usize, record: &[u8], space: &mut Workspace) {
        space.sums.moments = self.codec.decode(simd, record, &mut space.sums.change);
        self.rules[matrix].apply(simd, &mut space.sums, self.copies);
    }

    /// Takes the next parcel's section off every rank's message. Also gives the rows that any has.
    pub fn next_sections<'a>(&self, messages: &mut [&'a [u8]]) -> (Vec<Section<'a>>, u64) {
        let sections = messages.iter_mut().map(|rest| self.codec.read_section(rest)).collect_vec();
        let mask = sections.iter().fold(0, |any, section| any | section.mask);
        (sections, mask)
    }

    /// Leaves in `space.sums` the merge of all ranks' changes to `row`, added in rank order.
    #[inline(always)]
    pub fn merge<S: Simd>(
        &self,
        simd: S,
        matrix: usize,
        from: &[Section],
        row: usize,
        space: &mut Workspace,
    ) {
        space.sums.clear();
        for section in from {
            if let Some(record) = section.record(row) {
                let moments = self.codec.decode(simd, record, &mut space.row);
                space.sums.add(simd, &space.row, moments);
            }
        }
        self.rules[matrix].apply(simd, &mut space.sums, self.copies * from.len());
    }

    pub fn in_parallel<T: Send>(
        &self,
        parcels: impl Iterator<Item = T>,
        work: impl Fn(T, &mut Workspace) + Sync,
    ) {
        let parcels = parcels.collect_vec().into_par_iter();
        parcels.for_each_init(|| Workspace::new(self.dim), |space, parcel| work(parcel, space));
    }
}
