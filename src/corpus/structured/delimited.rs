//! Reads the text column of CSV or TSV.

use std::io::Read;

use anyhow::{Result, ensure};

use super::batch::{Batch, Batches, Block, Visit, blocks};
use super::text_column;
use crate::io::table::{Column, PROSE_DELIMITERS, Row, Table, is_number};

#[derive(Clone, Copy)]
struct Columns {
    text: usize,
    width: usize,
}

pub fn open(
    input: impl Read + Send + 'static,
    chosen: Option<&Column>,
    batch_bytes: usize,
) -> Result<Batches> {
    let mut table = Table::new(input, PROSE_DELIMITERS)?;
    let header = match text_column::or_default(chosen) {
        Column::Number(number) => {
            header_over(&table, number.get() - 1).and_then(|place| table.skip(place + 1))
        }
        name => table.take_header(|row| name.find(row).is_ok()),
    };
    let first = header.as_ref().or_else(|| Some(&table.sample[first_full_row(&table)?]));
    let text = first.map(|first| text_column::find(chosen, first)).transpose()?.unwrap_or(0);
    let width = first.map_or(0, |first| first.cells().count());
    let columns = Columns { text, width };
    let batch = move |block| -> Batch { Box::new(move |visit| columns.visit_texts(block, visit)) };
    Ok(Box::new(blocks(table.rows, batch_bytes).map(move |block| Ok(batch(block?)))))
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
    let has_number = |row: &Row| row.cells().any(is_number);
    let is_over_numbers = below.first().is_some_and(has_number);
    let is_one_word = !first.cell(text_place).is_empty() && !first.cell(text_place).contains(&b' ');
    (!has_number(first) && (is_over_numbers || is_one_word)).then_some(place)
}

impl Columns {
    fn visit_texts(self, mut block: Block, visit: Visit) -> Result<()> {
        let mut row = Row::default();
        while block.read(&mut row)? {
            let mut cells = row.cells();
            let text = cells.nth(self.text);
            let has_surplus =
                cells.skip(self.width.saturating_sub(self.text + 1)).any(|cell| !cell.is_empty());
            ensure!(
                !has_surplus && (text.is_some() || row.is_blank()),
                "line {} has {} cells, but the table has {} columns; a text that holds the delimiter or a line end \
                 must be in quotes",
                row.line,
                row.width(),
                self.width
            );
            visit(None, text.unwrap_or_default())?;
        }
        Ok(())
    }
}
