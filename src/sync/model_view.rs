//! Fills, saves and reads the whole model, a range of rows at a time, whether it is replicated or sharded.

use std::io::{self, Read, Write};
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use itertools::Itertools;

use super::block::{BLOCK_ROWS, Ownership, RowBlock};
use crate::cluster::Cluster;
use crate::math::matrix::{Matrix, RowSlice};

/// One rank's part of the model.
pub struct LocalShard<'a> {
    pub matrices: &'a mut [Matrix; 2],
    pub ownership: Ownership,
    /// A model whose first rows, up to this number, stand in for those of `matrices`.
    pub leading: Option<(&'a mut [Matrix; 2], usize)>,
}

impl<'a> LocalShard<'a> {
    /// A model that a rank holds whole is a single shard.
    pub fn whole(matrices: &'a mut [Matrix; 2]) -> Self {
        let rows = matrices.each_ref().map(Matrix::rows);
        Self { matrices, ownership: Ownership { rank: 0, ranks: 1, rows }, leading: None }
    }

    /// Calls `fill` with the matrix, number and values of each row that this rank holds.
    pub fn fill(self, fill: impl Fn(usize, usize, &mut [f32]) + Sync) {
        for (index, matrix) in self.leading.into_iter().flat_map(|(model, _)| model).enumerate() {
            matrix.fill(|row, values| fill(index, row, values));
        }
        for (index, matrix) in self.matrices.iter_mut().enumerate() {
            let blocks = self.ownership.blocks(index, 0..usize::MAX).collect_vec();
            matrix.fill(|local_row, values| {
                // A shard can end with rows that are not in use.
                let block = blocks.get(local_row / BLOCK_ROWS);
                if let Some(row) = block.and_then(|block| block.rows.clone().nth(local_row % BLOCK_ROWS)) {
                    fill(index, row, values);
                }
            });
        }
    }

    /// Reads what `ModelReader::save` wrote. Only rank 0 has the `source`.
    pub fn restore(mut self, cluster: &Cluster, source: &mut Option<impl Read>) -> io::Result<()> {
        for (index, matrix) in self.matrices.iter_mut().enumerate() {
            let dim = matrix.dim();
            for range in RowSlice::ranges(self.ownership.rows[index], dim) {
                let mut values = vec![0f32; range.len() * dim];
                source.iter_mut().try_for_each(|source| source.read_exact(cast_slice_mut(&mut values)))?;
                cluster.broadcast(0, cast_slice_mut(&mut values));
                let values_of = |row: usize| &values[(row - range.start) * dim..][..dim];
                for (row, local_row) in self.ownership.row_numbers(index, range.clone()) {
                    matrix.row_mut(local_row).copy_from_slice(values_of(row));
                }
                if let Some((leading, count)) = &mut self.leading {
                    (range.start..range.end.min(*count))
                        .for_each(|row| leading[index].row_mut(row).copy_from_slice(values_of(row)));
                }
            }
        }
        Ok(())
    }

    /// Runs `work` on rank 0, while the other ranks answer its requests for rows.
    pub fn read_at_root<T>(
        self,
        cluster: &Cluster,
        work: impl FnOnce(&ModelReader) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        let leading = self.leading.map(|(model, count)| (&*model, count));
        let reader = ModelReader { matrices: self.matrices, ownership: self.ownership, leading, cluster };
        let result = cluster.is_root().then(|| work(&reader)).transpose()?;
        // Rank 0 gets here when it has finished, and its `None` releases the others.
        while let Some((matrix, rows)) = cluster.broadcast_json(None) {
            reader.gather(matrix, rows, &mut io::sink())?;
        }
        Ok(result)
    }
}

/// Rank 0's access to every row.
pub struct ModelReader<'a> {
    matrices: &'a [Matrix; 2],
    ownership: Ownership,
    leading: Option<(&'a [Matrix; 2], usize)>,
    cluster: &'a Cluster,
}

impl ModelReader<'_> {
    pub fn rows(&self, matrix: usize) -> usize {
        self.ownership.rows[matrix]
    }

    pub fn dim(&self) -> usize {
        self.matrices[0].dim()
    }

    /// Gives at least these rows. Those of a sharded model are copied, so ask for `RowSlice::ranges` of them.
    pub fn read(&self, matrix: usize, rows: Range<usize>) -> RowSlice<'_> {
        crate::io::heartbeat();
        let (leading, count) = self.leading.unwrap_or((self.matrices, 0));
        if rows.end <= count {
            return leading[matrix].as_slice();
        }
        if self.ownership.ranks == 1 && rows.start >= count {
            return self.matrices[matrix].as_slice();
        }
        let dim = self.dim();
        let mut values = self.copy_from_owners(matrix, rows.clone());
        for (row, values) in (rows.start..count).zip(values.chunks_mut(dim)) {
            values.copy_from_slice(leading[matrix].row(row));
        }
        RowSlice { values: values.into(), first: rows.start, stride: dim, dim }
    }

    fn copy_from_owners(&self, matrix: usize, rows: Range<usize>) -> Vec<f32> {
        if self.ownership.ranks == 1 {
            return rows.flat_map(|row| self.matrices[matrix].row(row)).copied().collect();
        }
        let dim = self.dim();
        let mut values = vec![0f32; rows.len() * dim];
        let mut gathered = Vec::with_capacity(size_of_val(&values[..]));
        self.cluster.broadcast_json(Some((matrix, rows.clone())));
        self.gather(matrix, rows.clone(), &mut gathered).expect("writing to memory cannot fail");
        let blocks =
            RowBlock::split(matrix, rows.clone()).sorted_by_key(|block| block.owner(self.cluster.size()));
        for (row, bytes) in
            blocks.flat_map(|block| block.rows).zip_eq(gathered.chunks(dim * size_of::<f32>()))
        {
            cast_slice_mut(&mut values[(row - rows.start) * dim..][..dim]).copy_from_slice(bytes);
        }
        values
    }

    /// Writes each rank's part of `rows` to rank 0's `out`, in rank order.
    fn gather(&self, matrix: usize, rows: Range<usize>, out: &mut dyn Write) -> io::Result<()> {
        let owned = self.ownership.row_numbers(matrix, rows);
        let mut owned = owned.map(|(_, local_row)| self.matrices[matrix].row(local_row));
        self.cluster.gather_stream(out, |out| owned.try_for_each(|row| out.write_all(cast_slice(row))))
    }

    /// Writes both matrices without padding, as a checkpoint holds them.
    pub(crate) fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        for matrix in 0..2 {
            for range in RowSlice::ranges(self.rows(matrix), self.dim()) {
                let slice = self.read(matrix, range.clone());
                let values = range.map(|row| slice.row(row)).collect_vec().concat();
                out.write_all(cast_slice(&values))?;
            }
        }
        Ok(())
    }
}
