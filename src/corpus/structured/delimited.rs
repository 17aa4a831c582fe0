//! Reads the text column of CSV or TSV.

use std::io::Read;

use anyhow::{Result, ensure};

use super::{Texts, text_column};
use crate::io::table::{Column, PROSE_DELIMITERS, Row, Table};

struct DelimitedTexts {
    table: Table<'static>,
    place: usize,
    width: usize,
    row: Row,
    number: u64,
}

pub fn open(input: impl Read + Send + 'static, chosen: Option<&Column>) -> Result<Box<dyn Texts>> {
    let mut table = Table::new(input, PROSE_DELIMITERS)?;
    let header = match text_column::or_default(chosen) {
        Column::Number(number) => {
            header_over(&table, number.get() - 1).and_then(|place| table.skip(place + 1))
        }
        name => table.take_header(|row| name.find(row).is_ok()),
    };
    let first = header.as_ref().or_else(|| Some(&table.sample[first_full_row(&table)?]));
    let place = first.map(|first| text_column::find(chosen, first)).transpose()?.unwrap_or(0);
    let width = first.map_or(0, |first| first.cells().count());
    Ok(Box::new(DelimitedTexts { table, place, width, row: Row::default(), number: 0 }))
}

/// The first row of the sample that is not a title.
fn first_full_row(table: &Table) -> Option<usize> {
    let is_full = |row: &Row| row.cells().count() == table.width && row.width() >= table.width.min(2);
    table.sample.iter().position(is_full).or((!table.sample.is_empty()).then_some(0))
}

/// The header's place in the sample, when no name is known to find it by. A header has no numbers, and it stands over
/// a column of numbers or has a single word over the text.
pub fn header_over(table: &Table, text_place: usize) -> Option<usize> {
    let place = first_full_row(table)?;
    let (first, below) = table.sample[place..].split_first()?;
    let is_number = |row: &Row, column| row.text(column).parse().is_ok_and(f64::is_finite);
    let has_number = (0..table.width).any(|column| is_number(first, column));
    let is_over_numbers =
        below.first().is_some_and(|next| (0..table.width).any(|column| is_number(next, column)));
    let is_one_word = !first.cell(text_place).is_empty() && !first.cell(text_place).contains(&b' ');
    (!has_number && (is_over_numbers || is_one_word)).then_some(place)
}

impl Texts for DelimitedTexts {
    fn next(&mut self) -> Result<Option<(u64, &[u8])>> {
        if !self.table.rows.read(&mut self.row)? {
            return Ok(None);
        }
        self.number += 1;
        let mut cells = self.row.cells();
        let text = cells.nth(self.place);
        let has_surplus = cells.skip(self.width.saturating_sub(self.place + 1)).any(|cell| !cell.is_empty());
        ensure!(
            !has_surplus && (text.is_some() || self.row.is_blank()),
            "line {} has {} cells, but the table has {} columns; a text that holds the delimiter or a line end \
             must be in quotes",
            self.row.line,
            self.row.width(),
            self.width
        );
        Ok(Some((self.number, text.unwrap_or_default())))
    }
}
