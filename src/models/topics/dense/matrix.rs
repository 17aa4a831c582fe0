//! Documents' restaurants with a cell for every topic, which SIMD can weigh without a search or a branch.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use crate::math::padded::{CacheLine, prefetch};
use crate::models::topics::seating::Dish;

/// A dish's customers in the low half, and its tables in the high one.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Cell(u32);

impl Cell {
    const BITS: u32 = 16;
    pub const MOST_CUSTOMERS: u32 = (1 << Self::BITS) - 1;

    #[inline(always)]
    fn of(customers: u32, tables: u32) -> Self {
        Self(customers | tables << Self::BITS)
    }

    #[inline(always)]
    pub fn customers(self) -> u32 {
        self.0 & Self::MOST_CUSTOMERS
    }

    #[inline(always)]
    pub fn tables(self) -> u32 {
        self.0 >> Self::BITS
    }

    #[inline(always)]
    pub fn dish(self, topic: usize) -> Dish {
        Dish { topic: topic as u32, customers: self.customers(), tables: self.tables() }
    }

    #[inline(always)]
    pub fn leave(&mut self, closes: bool) {
        self.0 -= Self::of(1, closes.into()).0;
    }

    #[inline(always)]
    pub fn enter(&mut self, opens: bool) {
        self.0 += Self::of(1, opens.into()).0;
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Cells([Cell; CacheLine::LEN]);

impl Cells {
    /// The weights of joining a table.
    #[inline(always)]
    pub fn weights<S: Simd>(&self, simd: S, discount: f32) -> f32x16<S> {
        let cells = u32x16::load_array_ref(simd, bytemuck::cast_ref(self));
        let customers: f32x16<S> = (cells & Cell::MOST_CUSTOMERS).cast_signed().to_float();
        let tables: f32x16<S> = (cells >> Cell::BITS).cast_signed().to_float();
        tables.mul_add(-discount, customers)
    }
}

/// A document's row has its topics' cells, and in its very last cell their sum.
pub struct CountMatrix {
    cells: Vec<Cells>,
    topics: usize,
    width: usize,
}

impl CountMatrix {
    pub fn new(documents: usize, topics: usize) -> Self {
        let width = CacheLine::count_for(topics + 1);
        Self { cells: vec![Cells::default(); documents * width], topics, width }
    }

    #[inline(always)]
    pub fn row(&self, document: usize) -> &[Cells] {
        &self.cells[document * self.width..][..self.width]
    }

    /// A topic's cell, and the sum.
    #[inline(always)]
    pub fn cells(&mut self, document: usize, topic: usize) -> (&mut Cell, &mut Cell) {
        let row = bytemuck::cast_slice_mut(&mut self.cells[document * self.width..][..self.width]);
        let (sum, cells) = row.split_last_mut().expect("a row has a sum");
        (&mut cells[topic], sum)
    }

    #[inline(always)]
    pub fn prefetch(&self, document: usize) {
        let row = self.cells.as_ptr().wrapping_add(document * self.width);
        // Lines are taken in fours, so that the inner loop unrolls.
        for first in (0..self.width).step_by(4) {
            (first..first + 4).for_each(|line| prefetch(row.wrapping_add(line.min(self.width - 1))));
        }
    }

    pub fn dishes(&self, document: usize) -> Vec<Dish> {
        let cells: &[Cell] = &bytemuck::cast_slice(self.row(document))[..self.topics];
        let mut dishes = vec![Dish::default(); self.topics];
        let mut served = 0;
        // Empty cells are skipped without a branch, since that would be unpredictable.
        for (topic, cell) in cells.iter().enumerate() {
            dishes[served] = cell.dish(topic);
            served += usize::from(cell.0 > 0);
        }
        dishes.truncate(served);
        dishes
    }

    /// The document must not serve the topic yet.
    pub fn serve(&mut self, document: usize, Dish { topic, customers, tables }: Dish) {
        let (cell, sum) = self.cells(document, topic as usize);
        *cell = Cell::of(customers, tables);
        sum.0 += cell.0;
    }
}
