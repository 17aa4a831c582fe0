//! A rank's slice of the points.

use std::ops::Range;

use crate::cluster::{Cluster, partition_range};
use crate::math::huge_vec::HugeVec;
use crate::vectors::Shape;

/// Part `index` of so many rows. A rank's slice is its part among the ranks.
pub fn partition(rows: usize, parts: usize, index: usize) -> Range<usize> {
    let range = partition_range(rows as u64, parts, index);
    range.start as usize..range.end as usize
}

pub fn own_rows(cluster: &Cluster, rows: usize) -> Range<usize> {
    partition(rows, cluster.size(), cluster.rank())
}

pub struct Points {
    pub values: HugeVec<f32>,
    pub dim: usize,
    /// This slice's first row in the file.
    pub first: usize,
    /// The rows of all ranks.
    pub total: usize,
}

impl Points {
    /// This rank's slice of a file of this shape, filled with zeros.
    pub fn zeros(cluster: &Cluster, Shape { rows, dim }: Shape) -> anyhow::Result<Self> {
        let own = own_rows(cluster, rows);
        Ok(Self { values: HugeVec::zeroed(own.len() * dim)?, dim, first: own.start, total: rows })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.dim
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.dim..][..self.dim]
    }

    /// Gives every rank the rows that `wanted` names. Each is `Some` on the rank that holds it, and only there.
    pub fn fetch(&self, cluster: &Cluster, wanted: impl ExactSizeIterator<Item = Option<usize>>) -> Vec<f32> {
        let mut rows = vec![0.0; wanted.len() * self.dim];
        let held = rows.chunks_mut(self.dim).zip(wanted).filter_map(|(copy, row)| Some((copy, row?)));
        held.for_each(|(copy, row)| copy.copy_from_slice(self.row(row)));
        cluster.tree_all_reduce::<u32>(0, bytemuck::cast_slice_mut(&mut rows), &mut Vec::new());
        rows
    }

    /// Where a row of the file is in this slice.
    pub fn local(&self, row: usize) -> Option<usize> {
        row.checked_sub(self.first).filter(|&row| row < self.rows())
    }
}
