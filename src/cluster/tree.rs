//! Reduction and broadcast over a binomial tree, from send and receive alone, for any rank count and root.

use std::ops::AddAssign;

use bytemuck::Pod;

use super::{Cluster, Traffic};

impl Cluster {
    /// This rank's parent and children in the tree at `root`. Children come nearest first.
    ///
    /// Counting from the root, a rank's parent is its own number without the lowest set bit, and its children
    /// add each lower bit.
    fn family(&self, root: usize) -> (Option<usize>, Vec<usize>) {
        let place = (self.rank + self.size - root) % self.size;
        let rank_at = |place: usize| (place + root) % self.size;
        let children = (0..place.trailing_zeros()).map(|bit| place + (1 << bit));
        let children = children.take_while(|&child| child < self.size).map(rank_at).collect();
        ((place > 0).then(|| rank_at(place & (place - 1))), children)
    }

    /// Leaves the sum of all ranks' `values` on `root`, added in a fixed order. Others keep partial sums.
    pub fn tree_reduce<T: Pod + AddAssign>(
        &self,
        root: usize,
        values: &mut [T],
        scratch: &mut Vec<T>,
    ) -> Traffic {
        let (parent, children) = self.family(root);
        for child in children {
            scratch.resize(values.len(), T::zeroed());
            self.receive(child, bytemuck::cast_slice_mut(scratch));
            values.iter_mut().zip(scratch.iter()).for_each(|(own, theirs)| *own += *theirs);
        }
        parent.map(|parent| self.send(parent, bytemuck::cast_slice(values))).unwrap_or_default()
    }

    pub fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Traffic {
        let (parent, children) = self.family(root);
        if let Some(parent) = parent {
            self.receive(parent, bytes);
        }
        let mut traffic = Traffic::default();
        // The farthest child has the most ranks to pass it on to.
        children.into_iter().rev().for_each(|child| traffic += self.send(child, bytes));
        traffic
    }

    /// Leaves the same sum, bit for bit, on every rank and in every run.
    pub fn tree_all_reduce<T: Pod + AddAssign>(
        &self,
        root: usize,
        values: &mut [T],
        scratch: &mut Vec<T>,
    ) -> Traffic {
        let mut traffic = self.tree_reduce(root, values, scratch);
        traffic += self.broadcast(root, bytemuck::cast_slice_mut(values));
        traffic
    }
}
