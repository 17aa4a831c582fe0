//! No rank holds the whole model: each owns every n-th parcel, and borrows the rows that a period needs.
//!
//! With overlap, the next period's rows arrive while this one trains, and so lack this period's changes. A rank
//! adds its own to them, which leaves it as up to date as a replica would be.

use fearless_simd::{Simd, dispatch};
use itertools::{Itertools, izip};

use super::buffer::Buffer;
use super::changes::{Changes, Journey, Outbox, Packet};
use super::crew::Crew;
use super::replicas::{Parcel, Replicas, Views, Workspace, slices, zeros};
use super::route::{Needs, Route};
use super::rule::{BIAS_ROWS, Moments, Rule, leading_sum};
use super::whole::{Ownership, Whole};
use super::wire::{Codec, PARCEL_ROWS, Section, leading_mask, rows_in};
use crate::cluster::{Cluster, Traffic};
use crate::math::matrix::{Matrix, Rows};
use crate::math::row_set::RowIndex;
use crate::math::{padded, simd};
use crate::spec::{Merge, SyncSettings};

pub struct Shards {
    ownership: Ownership,
    owned: [Matrix; 2],
    /// Every parcel of the model, and this rank's as `owned` numbers them.
    parcels: Vec<Parcel>,
    owned_parcels: Vec<Parcel>,
    changes: Changes,
    merge: Merge,
    /// Changes to the owners, and rows to the borrowers.
    outbox: Outbox,
    lent: Outbox,
    inbox: Vec<Buffer>,
    /// The next period's rows: to be requested, then waiting in `inbox`.
    wanted: Option<[RowIndex; 2]>,
    fetched: Option<[RowIndex; 2]>,
}

impl Shards {
    pub fn new(
        settings: &SyncSettings,
        cluster: &Cluster,
        rows: [usize; 2],
        dim: usize,
        copies: usize,
    ) -> anyhow::Result<Self> {
        let ownership = Ownership { rank: cluster.rank(), ranks: cluster.size(), rows };
        let parcels = Parcel::cover(std::slice::from_ref(&(0..usize::MAX)), &rows);
        let own = parcels.iter().filter(|parcel| parcel.owner(cluster.size()) == cluster.rank());
        Ok(Self {
            owned: zeros(rows.map(|rows| Ownership::capacity(rows, cluster.size())), dim)?,
            owned_parcels: own.map(|parcel| ownership.localize(parcel)).collect(),
            ownership,
            parcels,
            changes: Changes::new(settings, dim, copies),
            merge: settings.merge,
            outbox: Outbox::new(cluster),
            lent: Outbox::new(cluster),
            inbox: Buffer::one_each(cluster),
            wanted: None,
            fetched: None,
        })
    }

    /// Each parcel's mask of `borrowed` rows, and where those lie in the replicas.
    fn places(&self, borrowed: &[RowIndex; 2]) -> (Vec<u64>, Vec<Parcel>) {
        let place = |parcel: &Parcel| {
            let group = borrowed[parcel.matrix].groups[parcel.rows.start / PARCEL_ROWS];
            (
                group.mask,
                Parcel {
                    matrix: parcel.matrix,
                    rows: group.first as usize..(group.first + group.mask.count_ones()) as usize,
                },
            )
        };
        self.parcels.iter().map(place).unzip()
    }

    /// Asks the owners for `wanted`, and answers the other ranks.
    fn fetch(&mut self, cluster: &Cluster, wanted: &[RowIndex; 2]) -> Journey {
        let (rank, ranks, max_bytes) = (cluster.rank(), cluster.size(), self.changes.message_bytes);
        let mut requests = vec![Vec::new(); ranks];
        izip!(&self.parcels, self.places(wanted).0)
            .for_each(|(parcel, mask)| requests[parcel.owner(ranks)].push(mask));
        let requests = requests.iter().map(|masks| bytemuck::cast_slice(masks)).collect_vec();
        let mut asked = vec![Vec::new(); ranks];
        let (traffic, all_arrived) = cluster.all_to_all_v(&requests, &mut asked, max_bytes);
        asked[rank] = requests[rank].to_vec();

        let asked = asked.iter().map(|bytes| bytes.as_chunks().0).collect_vec();
        let sections = itertools::iproduct!(0..self.owned_parcels.len(), 0..ranks);
        let sections =
            sections.map(|(parcel, rank)| (rank, u64::from_ne_bytes(asked[rank][parcel]))).collect_vec();
        let codec = self.changes.codec.whole_rows();
        let mut rooms = self.lent.lay_out(codec, &sections);
        let loans = izip!(
            slices(&mut self.owned, &self.owned_parcels),
            sections.chunks(ranks),
            rooms.chunks_mut(ranks)
        );
        self.changes.in_parallel(loans, |(mut rows, sections, rooms), space| {
            for (&(_, mask), room) in sections.iter().zip(rooms) {
                dispatch!(simd::level(), simd => lend(simd, codec, &mut rows, mask, room, space));
            }
        });
        Journey { traffic, rows: 0, all_arrived }.then(self.lent.send(cluster, &mut self.inbox, max_bytes))
    }

    /// Finds the bias directions of the model as it now stands, for the next merge.
    fn renew_rules(&mut self, cluster: &Cluster) -> Traffic {
        let mut traffic = Traffic::default();
        if self.merge == Merge::Adaptive {
            self.changes.rules = [1, 0].map(|other| {
                let mut sum = leading_sum(&self.owned[other], self.ownership.owned_below(other, BIAS_ROWS));
                traffic += cluster.tree_all_reduce(0, padded::floats_mut(&mut sum), &mut Vec::new());
                Rule::new(self.merge, sum)
            });
        }
        traffic
    }

    /// Moves the fetched rows into `replicas`. With `carry`, the changes in the outbox are added.
    fn install(&self, replicas: &mut Replicas, borrowed: [RowIndex; 2], carry: bool) {
        let places = self.places(&borrowed).1;
        replicas.borrow(borrowed);
        let (mut lent, mut own) = (self.lent.received(&self.inbox), self.outbox.messages());
        let sections = self.parcels.iter().map(|parcel| {
            let (owner, codec) = (parcel.owner(self.inbox.len()), self.changes.codec);
            (
                codec.whole_rows().read_section(&mut lent[owner]),
                carry.then(|| codec.read_section(&mut own[owner])),
            )
        });
        let parcels = izip!(replicas.views(&places), sections).filter(|(_, (lent, _))| lent.mask != 0);
        self.changes.in_parallel(parcels, |(mut views, (lent, own)), space| {
            dispatch!(simd::level(), simd => self.unpack(simd, &mut views, lent, own, space));
        });
    }

    #[inline(always)]
    fn unpack<S: Simd>(
        &self,
        simd: S,
        views: &mut Views,
        lent: Section,
        own: Option<Section>,
        space: &mut Workspace,
    ) {
        for (place, row) in rows_in(lent.mask).enumerate() {
            self.changes.codec.whole_rows().decode(
                simd,
                lent.record(row).expect("in the mask"),
                &mut space.row,
            );
            match own.and_then(|own| own.record(row)) {
                Some(record) => self.changes.own_contribution(simd, views.matrix, record, space),
                None => space.sums.clear(),
            }
            for rows in views.copies.iter_mut().chain([&mut views.agreed]) {
                rows.fetch_ahead(leading_mask(lent.mask.count_ones() as usize), place);
                padded::set_sum(simd, rows.row(place), &space.row, &space.sums.change);
            }
        }
    }
}

#[inline(always)]
fn lend<S: Simd>(simd: S, codec: Codec, rows: &mut Rows, mask: u64, room: &mut [u8], space: &mut Workspace) {
    for (row, record) in rows_in(mask).zip(room.chunks_exact_mut(codec.record_bytes())) {
        rows.fetch_ahead(mask, row);
        codec.encode(simd, rows.row(row), Moments::default(), &mut space.narrow, record);
    }
}

impl Route for Shards {
    fn stock(
        &mut self,
        replicas: &mut Replicas,
        cluster: &Cluster,
        crew: &Crew,
        needs: Needs,
        overlaps: bool,
    ) -> Option<Journey> {
        let numbered = |period| needs(period).map(|rows| rows.number());
        if replicas.borrowed().is_none() {
            // A resumed run must log the same bytes as one that went on, so this first time is not counted.
            self.renew_rules(cluster);
        }
        let carry = self.fetched.is_some();
        let borrowed = self.fetched.take().unwrap_or_else(|| numbered(0));
        let journey = (!carry).then(|| self.fetch(cluster, &borrowed));
        crew.install(|| self.install(replicas, borrowed, carry));
        self.wanted = overlaps.then(|| numbered(1));
        journey
    }

    fn look_ahead(&mut self, cluster: &Cluster) -> Option<Journey> {
        let wanted = self.wanted.take()?;
        let journey = self.fetch(cluster, &wanted);
        self.fetched = Some(wanted);
        Some(journey)
    }

    /// Every borrowed row goes back, whatever the schedule.
    fn launch(&mut self, replicas: &mut Replicas, _: &[Parcel]) {
        let (masks, places) = self.places(replicas.borrowed().expect("`stock` came first"));
        let packets =
            izip!(replicas.views(&places), &self.parcels, masks).map(|(mut views, parcel, mask)| {
                views.take_touched();
                Packet {
                    views,
                    owner: parcel.owner(self.inbox.len()),
                    local_mask: leading_mask(mask.count_ones() as usize),
                    mask,
                }
            });
        self.changes.pack(packets.collect(), &mut self.outbox, false);
    }

    fn travel(&mut self, cluster: &Cluster) -> Option<Journey> {
        // Rows fetched ahead of a sync that then did not overlap are out of date.
        self.fetched = None;
        let mut journey = self.outbox.send(cluster, &mut self.inbox, self.changes.message_bytes);
        let (changes, mut messages) = (&self.changes, self.outbox.received(&self.inbox));
        let sections =
            self.owned_parcels.iter().map(|parcel| (parcel.matrix, changes.next_sections(&mut messages)));
        changes.in_parallel(
            izip!(slices(&mut self.owned, &self.owned_parcels), sections),
            |(mut rows, (matrix, (from, mask))), space| {
                dispatch!(simd::level(), simd => for row in rows_in(mask) {
                    rows.fetch_ahead(mask, row);
                    changes.merge(simd, matrix, &from, row, space);
                    padded::add(simd, rows.row(row), &space.sums.change);
                });
            },
        );
        journey.traffic += self.renew_rules(cluster);
        Some(journey)
    }

    fn whole<'a>(&'a mut self, _: &'a mut Replicas) -> Whole<'a> {
        Whole { matrices: &mut self.owned, ownership: self.ownership }
    }

    fn latest<'a>(&'a mut self, replicas: &'a mut Replicas) -> Whole<'a> {
        self.whole(replicas)
    }
}
