//! How changes get from each copy of the model to all others.

use super::changes::Journey;
use super::crew::Crew;
use super::replicas::{Parcel, Replicas};
use super::whole::Whole;
use crate::cluster::Cluster;
use crate::math::row_set::RowSet;
use crate::spec::Merge;

/// The rows that this rank trains on in the coming period (0) or the one after it (1).
pub type Needs<'a> = &'a dyn Fn(u64) -> [RowSet; 2];

/// The steps of a sync, in order. Those that are given a cluster run on the main thread; those without
/// `replicas` can run while training goes on.
pub trait Route: Send {
    /// Makes sure that `replicas` hold the coming period's rows. With `overlaps`, `look_ahead` follows.
    fn stock(
        &mut self,
        _: &mut Replicas,
        _: &Cluster,
        _: &Crew,
        _: Needs,
        _overlaps: bool,
    ) -> Option<Journey> {
        None
    }

    fn look_ahead(&mut self, _: &Cluster) -> Option<Journey> {
        None
    }

    /// A sync of the whole model goes in rounds of this many, which keeps its messages small and in cache.
    fn parcels_per_round(&self) -> usize {
        usize::MAX
    }

    /// Once a sync, however many rounds follow.
    fn begin(&mut self, _: &mut Replicas) {}

    /// Takes the changes to `parcels` out of `replicas`.
    fn launch(&mut self, replicas: &mut Replicas, parcels: &[Parcel]);

    fn travel(&mut self, _: &Cluster) -> Option<Journey> {
        None
    }

    fn land(&mut self, _: &mut Replicas) {}

    /// After a full sync that training waited for: drops whatever a checkpoint would not hold.
    fn settle(&mut self, _: &mut Replicas) {}

    /// This rank's part of the agreed model.
    fn whole<'a>(&'a mut self, replicas: &'a mut Replicas) -> Whole<'a> {
        Whole::replicated(replicas.model())
    }

    /// The newest model that can be had without a sync.
    fn latest<'a>(&'a mut self, replicas: &'a mut Replicas) -> Whole<'a> {
        Whole::replicated(&mut replicas.copies[0])
    }
}

/// One rank: its copies merge in place.
pub struct Alone(pub Merge);

impl Route for Alone {
    fn launch(&mut self, replicas: &mut Replicas, parcels: &[Parcel]) {
        if replicas.merges() {
            replicas.merge(parcels, self.0);
        }
    }
}
