//! A rank's copies of the model, and the merge among them.

use std::ops::Range;

use anyhow::Context;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::rule::{BIAS_ROWS, Rule, Sums, leading_sum};
use super::wire::{PARCEL_ROWS, rows_in};
use crate::math::matrix::{Matrix, Rows, SharedRows};
use crate::math::padded::{self, CacheLine};
use crate::math::row_set::RowIndex;
use crate::math::simd;
use crate::spec::Merge;

/// Up to 64 consecutive rows of one matrix: the unit of parallel work and of ownership.
#[derive(Clone, Debug)]
pub struct Parcel {
    pub matrix: usize,
    pub rows: Range<usize>,
}

impl Parcel {
    /// Cuts `ranges` of each matrix, given its row count, at multiples of 64.
    pub fn cover(ranges: &[Range<usize>], row_counts: &[usize]) -> Vec<Self> {
        let pieces = itertools::iproduct!(row_counts.iter().enumerate(), ranges);
        pieces
            .flat_map(|((matrix, &count), rows)| Self::cut(matrix, rows.start..rows.end.min(count)))
            .collect()
    }

    pub fn cut(matrix: usize, mut rows: Range<usize>) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let next = rows.start..(rows.start + 1).next_multiple_of(PARCEL_ROWS).min(rows.end);
            rows.start = next.end;
            (!next.is_empty()).then_some(Self { matrix, rows: next })
        })
    }

    /// Neighbouring parcels go to different ranks, which spreads the frequent rows.
    pub fn owner(&self, ranks: usize) -> usize {
        (self.rows.start / PARCEL_ROWS + self.matrix * ranks.div_ceil(2)) % ranks
    }
}

pub struct Replicas {
    /// The model as last merged, alike on every rank. A lone copy needs none.
    agreed: Option<[Matrix; 2]>,
    pub copies: Vec<[Matrix; 2]>,
    /// The rows that the matrices hold, if the model is sharded.
    borrowed: Option<[RowIndex; 2]>,
}

/// Borrows the rows of `parcels`, which are in order, all at once.
pub fn slices<'a>(model: &'a mut [Matrix; 2], parcels: &[Parcel]) -> impl Iterator<Item = Rows<'a>> {
    model.iter_mut().enumerate().flat_map(|(index, matrix)| {
        let own = parcels.iter().filter(move |parcel| parcel.matrix == index);
        matrix.slices(own.map(|parcel| parcel.rows.clone()))
    })
}

pub fn zeros(rows: [usize; 2], dim: usize) -> anyhow::Result<[Matrix; 2]> {
    let [first, second] = rows.map(|rows| Matrix::zeros(rows, dim).context("cannot allocate the model"));
    Ok([first?, second?])
}

/// One parcel's rows in the agreed model and in every copy.
pub struct Views<'a> {
    pub matrix: usize,
    pub agreed: Rows<'a>,
    pub copies: Vec<Rows<'a>>,
    /// A mask of rows for each copy, and their union.
    touched: Vec<u64>,
    any: u64,
}

/// One thread's working rows.
pub struct Workspace {
    pub sums: Sums,
    pub row: Vec<CacheLine>,
    /// For numbers on their way to the wire.
    pub narrow: Vec<CacheLine>,
}

impl Workspace {
    pub fn new(dim: usize) -> Self {
        Self { sums: Sums::new(dim), row: CacheLine::zeros(dim), narrow: CacheLine::zeros(dim) }
    }
}

impl Replicas {
    pub fn new(rows: [usize; 2], dim: usize, copies: usize, merges: bool) -> anyhow::Result<Self> {
        let agreed = merges.then(|| zeros(rows, dim)).transpose()?;
        let copies = (0..copies).map(|_| zeros(rows, dim)).collect::<Result<_, _>>()?;
        Ok(Self { agreed, copies, borrowed: None })
    }

    /// Makes room for other rows, whose values the caller then sets.
    pub fn borrow(&mut self, rows: [RowIndex; 2]) {
        for (matrix, rows) in
            self.agreed.iter_mut().chain(&mut self.copies).flat_map(|model| model.iter_mut().zip(&rows))
        {
            if matrix.rows() < rows.len {
                // The slack spares the next period from growing it again.
                *matrix = Matrix::zeros(rows.len + rows.len / 16, matrix.dim()).expect("the layout has room");
            }
        }
        self.borrowed = Some(rows);
    }

    pub fn borrowed(&self) -> Option<&[RowIndex; 2]> {
        self.borrowed.as_ref()
    }

    pub fn share(&mut self) -> Vec<[SharedRows<'_>; 2]> {
        let numbering = |matrix: usize| self.borrowed.as_ref().map(|borrowed| &borrowed[matrix]);
        self.copies
            .iter_mut()
            .map(|[first, second]| [first.share(numbering(0)), second.share(numbering(1))])
            .collect()
    }

    pub fn merges(&self) -> bool {
        self.agreed.is_some()
    }

    /// The whole state of the run, after a sync that settles.
    pub fn model(&mut self) -> &mut [Matrix; 2] {
        self.agreed.as_mut().unwrap_or(&mut self.copies[0])
    }

    /// Makes every copy the agreed model, bit for bit.
    pub fn reset(&mut self) {
        let Some(agreed) = &self.agreed else { return };
        for copy in &mut self.copies {
            copy.iter_mut().zip(agreed).for_each(|(matrix, agreed)| matrix.copy_from(agreed));
        }
    }

    pub fn rules(&mut self, merge: Merge) -> [Rule; 2] {
        let [first, second] = &*self.model();
        let bias_rows = if merge == Merge::Adaptive { BIAS_ROWS } else { 0 };
        [second, first].map(|other| Rule::new(merge, leading_sum(other, bias_rows)))
    }

    pub fn views(&mut self, parcels: &[Parcel]) -> Vec<Views<'_>> {
        let agreed = slices(self.agreed.as_mut().expect("only several copies merge"), parcels);
        let mut copies: Vec<_> = self.copies.iter_mut().map(|copy| slices(copy, parcels)).collect();
        let views = parcels.iter().zip(agreed).map(|(parcel, agreed)| {
            let copies = copies.iter_mut().filter_map(Iterator::next).collect();
            Views { matrix: parcel.matrix, agreed, copies, touched: Vec::new(), any: 0 }
        });
        views.collect()
    }

    /// The whole sync of a run on one rank.
    pub fn merge(&mut self, parcels: &[Parcel], merge: Merge) {
        let (rules, dim) = (self.rules(merge), self.model()[0].dim());
        self.views(parcels).into_par_iter().for_each_init(
            || Workspace::new(dim),
            |space, mut views| {
                let rule = &rules[views.matrix];
                dispatch!(simd::level(), simd => views.merge(simd, rule, space));
            },
        );
    }
}

impl Views<'_> {
    /// The rows that any copy has touched since their last merge.
    pub fn take_touched(&mut self) -> u64 {
        self.touched = self.copies.iter_mut().map(Rows::take_touched).collect();
        self.any = self.touched.iter().fold(0, |any, mask| any | mask);
        self.any
    }

    /// Sums the copies' changes to `row`, in a fixed order. `take_touched` comes first.
    #[inline(always)]
    pub fn sum_changes<S: Simd>(&mut self, simd: S, row: usize, rule: &Rule, space: &mut Workspace) {
        let any = self.any;
        self.agreed.fetch_ahead(any, row);
        space.sums.clear();
        for (copy, touched) in self.copies.iter_mut().zip(&self.touched) {
            copy.fetch_ahead(any, row);
            if touched >> row & 1 == 1 {
                space.sums.add_copy(simd, rule, self.agreed.row(row), copy.row(row));
            }
        }
    }

    /// Sets `row` of every copy to the agreed row plus `change`.
    #[inline(always)]
    pub fn set_copies<S: Simd>(&mut self, simd: S, row: usize, change: &[CacheLine]) {
        for copy in &mut self.copies {
            padded::set_sum(simd, copy.row(row), self.agreed.row(row), change);
        }
    }

    #[inline(always)]
    fn merge<S: Simd>(&mut self, simd: S, rule: &Rule, space: &mut Workspace) {
        for row in rows_in(self.take_touched()) {
            self.sum_changes(simd, row, rule, space);
            rule.apply(simd, &mut space.sums, self.copies.len());
            self.set_copies(simd, row, &space.sums.change);
            padded::add(simd, self.agreed.row(row), &space.sums.change);
        }
    }
}
