//! The rows that one rank saves in its part of a checkpoint: all that it owns, the leading ones among them.
//!
//! So a part does not depend on how many rows the ranks keep. It does depend on `RowBlock::owner`.

use std::io::{self, Read, Write};

use bytemuck::{cast_slice, cast_slice_mut};
use itertools::Itertools;

use super::block::Ownership;
use super::model_view::LocalShard;
use crate::cluster::{Cluster, MAX_MESSAGE_BYTES};
use crate::math::matrix::RowSlice;

impl LocalShard<'_> {
    /// A row that this rank owns or keeps, by its number in the whole model.
    fn row_mut(&mut self, matrix: usize, row: usize) -> &mut [f32] {
        match &mut self.leading {
            Some((leading, count)) if row < *count => leading[matrix].row_mut(row),
            _ => self.matrices[matrix].row_mut(self.ownership.locate(matrix, row).1),
        }
    }

    /// The number of a matrix's leading rows that every rank has.
    fn kept_rows(&self, matrix: usize) -> usize {
        let count = self.leading.as_ref().map_or(usize::MAX, |(_, count)| *count);
        count.min(self.ownership.rows[matrix])
    }

    /// The matrix and number of each row in this rank's part, in their order.
    fn own_rows(&self, cluster: &Cluster) -> impl Iterator<Item = (usize, usize)> + use<> {
        let ownership = Ownership { rank: cluster.rank(), ranks: cluster.size(), ..self.ownership };
        let of_matrix =
            move |matrix| ownership.row_numbers(matrix, 0..usize::MAX).map(move |(row, _)| (matrix, row));
        (0..2).flat_map(of_matrix)
    }

    pub fn save_own_rows(&mut self, cluster: &Cluster, out: &mut dyn Write) -> io::Result<()> {
        self.own_rows(cluster)
            .try_for_each(|(matrix, row)| out.write_all(cast_slice(self.row_mut(matrix, row))))
    }

    /// `share_kept_rows` must follow.
    pub fn restore_own_rows(&mut self, cluster: &Cluster, source: &mut dyn Read) -> io::Result<()> {
        self.own_rows(cluster)
            .try_for_each(|(matrix, row)| source.read_exact(cast_slice_mut(self.row_mut(matrix, row))))
    }

    /// Sends the rows that every rank keeps from their owners to all others. No other row travels.
    pub fn share_kept_rows(&mut self, cluster: &Cluster) {
        let whole = Ownership { ranks: cluster.size(), ..self.ownership };
        let mut incoming = vec![Vec::new(); cluster.size()];
        for matrix in 0..2 {
            let dim = self.matrices[matrix].dim();
            for range in RowSlice::ranges(self.kept_rows(matrix), dim) {
                let rows_of =
                    |rank| Ownership { rank, ..whole }.row_numbers(matrix, range.clone()).map(|(row, _)| row);
                let mut own = Vec::new();
                rows_of(cluster.rank())
                    .for_each(|row| own.extend_from_slice(cast_slice(self.row_mut(matrix, row))));
                cluster.all_to_all_v(&vec![&own[..]; cluster.size()], &mut incoming, MAX_MESSAGE_BYTES);
                for rank in (0..cluster.size()).filter(|&rank| rank != cluster.rank()) {
                    for (row, bytes) in rows_of(rank).zip_eq(incoming[rank].chunks(dim * size_of::<f32>())) {
                        cast_slice_mut(self.row_mut(matrix, row)).copy_from_slice(bytes);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored checkpoints have this layout, so a change to it needs a migration.
    #[test]
    fn the_rows_of_a_part_stay_the_same_from_release_to_release() {
        let ownership = Ownership { rank: 1, ranks: 3, rows: [300, 150] };
        let rows = [0, 1]
            .map(|matrix| ownership.blocks(matrix, 0..usize::MAX).map(|block| block.rows).collect_vec());
        assert_eq!(rows.concat(), [64..128, 256..300, 128..150]);
    }
}
