//! Views that reach one block of rows in several copies of a model at once, for parallel work on blocks.

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::block::RowBlock;
use super::merge::DeltaSum;
use crate::math::matrix::{Matrix, RowsMut};
use crate::math::padded::CacheLine;

/// One block's rows in a base model, and in each of its replicas that has the block.
pub struct BlockViews<'a> {
    pub matrix: usize,
    pub first_row: usize,
    pub base: RowsMut<'a>,
    pub replicas: Vec<RowsMut<'a>>,
}

/// The `blocks` must be in ascending order. A replica may have only the leading ones.
pub fn block_views<'a>(
    base: &'a mut [Matrix; 2],
    replicas: impl IntoIterator<Item = &'a mut [Matrix; 2]>,
    blocks: &[RowBlock],
) -> Vec<BlockViews<'a>> {
    let mut replicas = replicas
        .into_iter()
        .map(|model| (model.each_ref().map(Matrix::rows), block_rows(model, blocks)))
        .collect_vec();
    let views = izip!(blocks, block_rows(base, blocks)).map(|(block, base)| {
        let having_it = replicas.iter_mut().filter(|(rows, _)| block.rows.end <= rows[block.matrix]);
        BlockViews {
            matrix: block.matrix,
            first_row: block.rows.start,
            base,
            replicas: having_it.filter_map(|(_, views)| views.next()).collect(),
        }
    });
    views.collect()
}

fn block_rows<'a>(model: &'a mut [Matrix; 2], blocks: &[RowBlock]) -> impl Iterator<Item = RowsMut<'a>> {
    model.iter_mut().enumerate().flat_map(|(index, matrix)| {
        let rows = matrix.rows();
        let of_matrix = blocks.iter().filter(move |block| block.matrix == index && block.rows.end <= rows);
        matrix.split_mut(of_matrix.map(|block| block.rows.clone()))
    })
}

/// The rows that one thread works in.
pub struct RowScratch {
    pub sum: DeltaSum,
    pub row: Vec<CacheLine>,
    /// `Codec::encode` rounds numbers into this, and it is free otherwise.
    pub spare: Vec<CacheLine>,
}

impl RowScratch {
    pub fn new(dim: usize) -> Self {
        Self { sum: DeltaSum::new(dim), row: CacheLine::zeros(dim), spare: CacheLine::zeros(dim) }
    }
}

/// Runs `work` on the tasks in parallel, with scratch rows of `dim` numbers.
pub fn for_each_task<T: Send>(
    dim: usize,
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T, &mut RowScratch) + Sync,
) {
    Vec::from_iter(tasks)
        .into_par_iter()
        .for_each_init(|| RowScratch::new(dim), |scratch, task| work(task, scratch));
}
