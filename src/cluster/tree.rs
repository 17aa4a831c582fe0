//! Reduction and broadcast over a binomial tree, from send and receive alone, for any rank count and root.

use std::ops::AddAssign;

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::communicator::Cluster;
use super::message::Traffic;

impl Cluster {
    /// This rank's parent and children in the tree at `root`. Children come nearest first.
    ///
    /// Counting from the root, a rank's parent is its own number without the lowest set bit, and its children
    /// add each lower bit.
    fn tree_neighbours(&self, root: usize) -> (Option<usize>, Vec<usize>) {
        let place = (self.rank() + self.size() - root) % self.size();
        let rank_at = |place: usize| (place + root) % self.size();
        let children = (0..place.trailing_zeros()).map(|bit| place + (1 << bit));
        let children = children.take_while(|&child| child < self.size()).map(rank_at).collect();
        ((place > 0).then(|| rank_at(place & (place - 1))), children)
    }

    /// Leaves the sum of all ranks' `values` on `root`, added in a fixed order. Others keep partial sums.
    fn reduce<T: Pod + AddAssign>(&self, root: usize, values: &mut [T], scratch: &mut Vec<T>) -> Traffic {
        let (parent, children) = self.tree_neighbours(root);
        for child in children {
            scratch.resize(values.len(), T::zeroed());
            self.receive(child, bytemuck::cast_slice_mut(scratch));
            values.iter_mut().zip(scratch.iter()).for_each(|(own, theirs)| *own += *theirs);
        }
        parent.map(|parent| self.send(parent, bytemuck::cast_slice(values))).unwrap_or_default()
    }

    /// Replaces every rank's `bytes` with those of `root`, which must be as many.
    pub fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Traffic {
        let (parent, children) = self.tree_neighbours(root);
        if let Some(parent) = parent {
            self.receive(parent, bytes);
        }
        let mut traffic = Traffic::default();
        // The farthest child has the most ranks to pass it on to.
        children.into_iter().rev().for_each(|child| traffic += self.send(child, bytes));
        traffic
    }

    /// Gives every rank rank 0's `value`. It is no barrier: rank 0 may go on before the others have arrived.
    pub fn broadcast_json<T: Serialize + DeserializeOwned>(&self, value: Option<T>) -> Option<T> {
        let mut json = serde_json::to_vec(&value).expect("plain data");
        let mut length = json.len().to_ne_bytes();
        self.broadcast(0, &mut length);
        json.resize(usize::from_ne_bytes(length), 0);
        self.broadcast(0, &mut json);
        serde_json::from_slice(&json).expect("ranks run one build")
    }

    /// Leaves the same sum, bit for bit, on every rank and in every run.
    pub fn tree_all_reduce<T: Pod + AddAssign>(
        &self,
        root: usize,
        values: &mut [T],
        scratch: &mut Vec<T>,
    ) -> Traffic {
        let mut traffic = self.reduce(root, values, scratch);
        traffic += self.broadcast(root, bytemuck::cast_slice_mut(values));
        traffic
    }
}
