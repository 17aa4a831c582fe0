//! A rank's slice of the points.

use std::ops::Range;

use crate::cluster::Cluster;
use crate::math::huge_vec::HugeVec;

pub struct Points {
    pub values: HugeVec<f32>,
    pub dim: usize,
    /// This slice's first row in the file.
    pub first: usize,
    /// The rows of all ranks.
    pub total: usize,
}

impl Points {
    pub fn rows(&self) -> usize {
        self.values.len() / self.dim
    }

    pub fn range(&self) -> Range<usize> {
        self.first..self.first + self.rows()
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.dim..][..self.dim]
    }

    /// Gives every rank the rows that `wanted` names. Each is `Some` on the rank that holds it, and only there.
    pub fn fetch(&self, cluster: &Cluster, wanted: impl ExactSizeIterator<Item = Option<usize>>) -> Vec<f32> {
        let mut rows = vec![0.0; wanted.len() * self.dim];
        for (copy, row) in rows.chunks_mut(self.dim).zip(wanted).filter_map(|(copy, row)| Some((copy, row?)))
        {
            copy.copy_from_slice(self.row(row));
        }
        cluster.tree_all_reduce::<u32>(0, bytemuck::cast_slice_mut(&mut rows), &mut Vec::new());
        rows
    }

    /// Where a row of the file is in this slice.
    pub fn local(&self, row: usize) -> Option<usize> {
        self.range().contains(&row).then(|| row - self.first)
    }
}
