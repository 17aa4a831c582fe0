//! Blocks of rows, which are the unit of parallel work, of messages and of ownership.

use std::ops::Range;

/// A block has as many rows as a mask has bits.
pub const BLOCK_ROWS: usize = u64::BITS as usize;

/// Up to 64 consecutive rows of one matrix.
#[derive(Clone, Debug)]
pub struct RowBlock {
    pub matrix: usize,
    pub rows: Range<usize>,
}

impl RowBlock {
    /// Splits `rows` at the multiples of 64.
    pub fn split(matrix: usize, mut rows: Range<usize>) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let next = rows.start..(rows.start + 1).next_multiple_of(BLOCK_ROWS).min(rows.end);
            rows.start = next.end;
            (!next.is_empty()).then_some(Self { matrix, rows: next })
        })
    }

    /// Splits the same `ranges` of each matrix, as far as that matrix has rows.
    pub fn split_all(ranges: &[Range<usize>], row_counts: &[usize]) -> Vec<Self> {
        itertools::iproduct!(row_counts.iter().enumerate(), ranges)
            .flat_map(|((matrix, &count), rows)| Self::split(matrix, rows.start..rows.end.min(count)))
            .collect()
    }

    /// Neighbouring blocks have different owners, which spreads the frequent rows over the ranks.
    pub fn owner(&self, ranks: usize) -> usize {
        (self.rows.start / BLOCK_ROWS + self.matrix * ranks.div_ceil(2)) % ranks
    }
}

/// The rows that a rank holds: every `ranks`-th block, packed together. With `ranks` of 1, that is all of them.
#[derive(Clone, Copy)]
pub struct Ownership {
    pub rank: usize,
    pub ranks: usize,
    /// The number of rows in each matrix of the whole model.
    pub rows: [usize; 2],
}

impl Ownership {
    /// This rank's blocks among `rows`, numbered as in the whole model.
    pub fn blocks(self, matrix: usize, rows: Range<usize>) -> impl Iterator<Item = RowBlock> {
        let existing = rows.start..rows.end.min(self.rows[matrix]);
        RowBlock::split(matrix, existing).filter(move |block| block.owner(self.ranks) == self.rank)
    }

    /// The same rows, numbered as in their owner's shard.
    pub fn localize(self, block: RowBlock) -> RowBlock {
        let start = block.rows.start / BLOCK_ROWS / self.ranks * BLOCK_ROWS + block.rows.start % BLOCK_ROWS;
        RowBlock { rows: start..start + block.rows.len(), ..block }
    }

    /// The owner of a row, and the row's number in that owner's shard.
    pub fn locate(self, matrix: usize, row: usize) -> (usize, usize) {
        let block = RowBlock { matrix, rows: row..row + 1 };
        (block.owner(self.ranks), self.localize(block).rows.start)
    }

    /// The number in the whole model of a row of this rank's shard.
    pub fn row_of(self, matrix: usize, in_shard: usize) -> usize {
        let owner_of_first = RowBlock { matrix, rows: 0..1 }.owner(self.ranks);
        let first_own = (self.rank + self.ranks - owner_of_first) % self.ranks;
        (in_shard / BLOCK_ROWS * self.ranks + first_own) * BLOCK_ROWS + in_shard % BLOCK_ROWS
    }

    /// This rank's rows among `rows`, each as its number in the model and its number in the shard.
    pub fn row_numbers(self, matrix: usize, rows: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        self.blocks(matrix, rows).flat_map(move |block| block.rows.clone().zip(self.localize(block).rows))
    }
}

/// The mask of a block's first `rows` rows.
pub fn first_n_mask(rows: usize) -> u64 {
    !u64::MAX.unbounded_shl(rows as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_a_shard_leads_back_to_its_number_in_the_model() {
        for (ranks, matrix, row) in itertools::iproduct!(1..6, 0..2, (0..2000).step_by(37)) {
            let (rank, in_shard) = Ownership { rank: 0, ranks, rows: [2000; 2] }.locate(matrix, row);
            assert_eq!(Ownership { rank, ranks, rows: [2000; 2] }.row_of(matrix, in_shard), row);
        }
    }
}
