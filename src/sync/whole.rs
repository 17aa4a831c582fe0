//! The whole model, a range of rows at a time, whether each rank holds all of it or a shard.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::ops::Range;

use itertools::Itertools;

use super::replicas::Parcel;
use super::wire::PARCEL_ROWS;
use crate::cluster::{Cluster, MAX_MESSAGE_BYTES};
use crate::math::matrix::{Matrix, RowSlice};

/// Which rows a rank holds: every `ranks`-th parcel, packed together. With one rank, that is all of them.
#[derive(Clone, Copy)]
pub struct Ownership {
    pub rank: usize,
    pub ranks: usize,
    /// Of the whole model.
    pub rows: [usize; 2],
}

impl Ownership {
    /// Room for any rank's share of `rows`.
    pub fn capacity(rows: usize, ranks: usize) -> usize {
        rows.div_ceil(PARCEL_ROWS).div_ceil(ranks) * PARCEL_ROWS
    }

    /// The same rows, as their owner numbers them.
    pub fn localize(self, parcel: &Parcel) -> Parcel {
        let start =
            parcel.rows.start / PARCEL_ROWS / self.ranks * PARCEL_ROWS + parcel.rows.start % PARCEL_ROWS;
        Parcel { matrix: parcel.matrix, rows: start..start + parcel.rows.len() }
    }

    /// This rank's parcels among `rows`.
    fn owned(self, matrix: usize, rows: Range<usize>) -> impl Iterator<Item = Parcel> {
        Parcel::cut(matrix, rows).filter(move |parcel| parcel.owner(self.ranks) == self.rank)
    }

    pub fn owned_below(self, matrix: usize, row: usize) -> usize {
        self.owned(matrix, 0..row.min(self.rows[matrix])).map(|parcel| parcel.rows.len()).sum()
    }
}

/// One rank's part of the model.
pub struct Whole<'a> {
    pub matrices: &'a mut [Matrix; 2],
    pub ownership: Ownership,
}

impl<'a> Whole<'a> {
    pub fn replicated(matrices: &'a mut [Matrix; 2]) -> Self {
        Self {
            ownership: Ownership { rank: 0, ranks: 1, rows: matrices.each_ref().map(Matrix::rows) },
            matrices,
        }
    }

    /// Calls `fill` with the matrix, number and values of each row that this rank holds.
    pub fn fill(&mut self, fill: impl Fn(usize, usize, &mut [f32]) + Sync) {
        for (index, matrix) in self.matrices.iter_mut().enumerate() {
            let parcels = self.ownership.owned(index, 0..self.ownership.rows[index]).collect_vec();
            matrix.fill(|local, values| {
                let rows = parcels.get(local / PARCEL_ROWS).map_or(0..0, |parcel| parcel.rows.clone());
                rows.skip(local % PARCEL_ROWS).take(1).for_each(|row| fill(index, row, values));
            });
        }
    }

    /// Takes in what `Reader::save` wrote. Only rank 0 has the `source`.
    pub fn restore(&mut self, cluster: &Cluster, source: &mut Option<impl Read>) -> io::Result<()> {
        for (index, matrix) in self.matrices.iter_mut().enumerate() {
            let dim = matrix.dim();
            for range in RowSlice::ranges(self.ownership.rows[index], dim) {
                let mut values = vec![0f32; range.len() * dim];
                source
                    .iter_mut()
                    .try_for_each(|source| source.read_exact(bytemuck::cast_slice_mut(&mut values)))?;
                cluster.broadcast(0, bytemuck::cast_slice_mut(&mut values));
                for parcel in self.ownership.owned(index, range.clone()) {
                    for (local, row) in self.ownership.localize(&parcel).rows.zip(parcel.rows) {
                        matrix.row_mut(local).copy_from_slice(&values[(row - range.start) * dim..][..dim]);
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs `work` on rank 0, while the other ranks answer its requests for rows.
    pub fn at_root<T>(
        &self,
        cluster: &Cluster,
        work: impl FnOnce(&Reader) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        let reader = Reader { matrices: self.matrices, ownership: self.ownership, cluster };
        let result = cluster.is_root().then(|| work(&reader)).transpose()?;
        while let Some((matrix, rows)) = cluster.broadcast_json(None) {
            reader.gather(matrix, rows);
        }
        Ok(result)
    }
}

/// Rank 0's access to every row.
pub struct Reader<'a> {
    matrices: &'a [Matrix; 2],
    ownership: Ownership,
    cluster: &'a Cluster,
}

impl Reader<'_> {
    pub fn rows(&self, matrix: usize) -> usize {
        self.ownership.rows[matrix]
    }

    pub fn dim(&self) -> usize {
        self.matrices[0].dim()
    }

    /// `RowSlice::ranges` gives ranges that keep a sharded model's memory small.
    pub fn read(&self, matrix: usize, rows: Range<usize>) -> RowSlice<'_> {
        crate::io::heartbeat();
        if self.ownership.ranks == 1 {
            return self.matrices[matrix].block();
        }
        self.cluster.broadcast_json(Some((matrix, rows.clone())));
        let parts = self.gather(matrix, rows.clone());
        let (mut parts, dim) = (parts.iter().map(Vec::as_slice).collect_vec(), self.dim());
        let mut values = vec![0f32; rows.len() * dim];
        let mut space = bytemuck::cast_slice_mut(&mut values);
        for parcel in Parcel::cut(matrix, rows.clone()) {
            let part = parts[parcel.owner(self.ownership.ranks)]
                .split_off(..parcel.rows.len() * dim * size_of::<f32>());
            space.write_all(part.expect("its owner sent it")).expect("the parcels add up to the range");
        }
        RowSlice { values: Cow::Owned(values), first: rows.start, stride: dim, dim }
    }

    /// Gives rank 0 each rank's part of `rows`.
    fn gather(&self, matrix: usize, rows: Range<usize>) -> Vec<Vec<u8>> {
        let local =
            self.ownership.owned(matrix, rows).flat_map(|parcel| self.ownership.localize(&parcel).rows);
        let own =
            local.map(|row| bytemuck::cast_slice(self.matrices[matrix].row(row))).collect_vec().concat();
        let (mut outgoing, mut parts) =
            (vec![&[][..]; self.cluster.size()], vec![Vec::new(); self.cluster.size()]);
        outgoing[0] = &own;
        self.cluster.all_to_all_v(&outgoing, &mut parts, MAX_MESSAGE_BYTES);
        parts[self.cluster.rank()] = own;
        parts
    }

    pub(super) fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        for matrix in 0..2 {
            for mut range in RowSlice::ranges(self.rows(matrix), self.dim()) {
                let block = self.read(matrix, range.clone());
                let bytes =
                    range.by_ref().map(|row| bytemuck::cast_slice(block.row(row))).collect_vec().concat();
                out.write_all(&bytes)?;
            }
        }
        Ok(())
    }
}
