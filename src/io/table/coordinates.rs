//! The columns that hold a point's or a vector's numbers.

use anyhow::{Context, ensure};

use super::number::{DecimalMark, integer, is_number, is_text};
use super::rows::Row;

pub struct Coordinates {
    /// For each column, whether it is one of them.
    pub used: Vec<bool>,
    pub dim: usize,
    pub mark: DecimalMark,
}

impl Coordinates {
    pub fn new(used: Vec<bool>, sample: &[Row]) -> anyhow::Result<Self> {
        let cells = sample.iter().flat_map(|row| row.cells().zip(&used));
        let mark = DecimalMark::of(cells.filter_map(|(cell, used)| used.then_some(cell)))?;
        Ok(Self { dim: used.iter().filter(|used| **used).count(), used, mark })
    }

    /// Gives `each` the index and the value of the row's numbers.
    pub fn parse(&self, row: &Row, mut each: impl FnMut(usize, f64)) -> anyhow::Result<()> {
        let mut count = 0;
        for (column, cell) in row.cells().enumerate() {
            if self.used.get(column).map_or(cell.is_empty(), |used| !used) {
                continue;
            }
            let value = self.mark.parse(cell).filter(|&value| (value as f32).is_finite());
            let value = value.with_context(|| {
                format!("column {} is \"{:.40}\", not a finite 32-bit number", column + 1, row.text(column))
            })?;
            if count < self.dim {
                each(count, value);
            }
            count += 1;
        }
        ensure!(count == self.dim, "the row has {count} numbers where {} are expected", self.dim);
        Ok(())
    }
}

/// `$1.50`, `12%` and `5.1 cm` are more likely misspelt numbers than names.
pub fn has_names(column: &[&[u8]]) -> bool {
    let is_quantity = |cell: &[u8]| {
        let first = cell.split(|&byte| byte == b' ').next().unwrap_or_default();
        let has_no_letter = !cell.iter().any(u8::is_ascii_alphabetic) && cell.iter().any(u8::is_ascii_digit);
        has_no_letter || (is_number(first) && integer(first).is_none())
    };
    2 * column.iter().filter(|cell| is_text(cell) && !is_quantity(cell)).count() > column.len()
}

/// Whether the column has names and no number at all.
pub fn is_label(column: &[&[u8]]) -> bool {
    !column.iter().any(|cell| is_number(cell)) && has_names(column)
}
