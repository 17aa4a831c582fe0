//! Rows that one thread has read, and that any thread can parse.

use std::io::{self, BufRead, Cursor};

use anyhow::Result;

use crate::io::table::{Dialect, Rows};

/// Takes a row's text, which is empty if it has none, and its number from 1. Without a number, it is the next row.
pub type Visit<'a> = &'a mut dyn FnMut(Option<u64>, &[u8]) -> Result<()>;

/// Parses its rows, and visits each.
pub type Batch = Box<dyn FnOnce(Visit) -> Result<()> + Send>;

pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub type Block = Rows<Cursor<Vec<u8>>>;

/// The rest of `rows` in blocks of whole rows and about this many bytes. No row is divided into cells yet.
pub fn blocks(mut rows: Rows<impl BufRead>, bytes: usize) -> impl Iterator<Item = io::Result<Block>> {
    std::iter::from_fn(move || next_block(&mut rows, bytes).transpose())
}

fn next_block(rows: &mut Rows<impl BufRead>, bytes: usize) -> io::Result<Option<Block>> {
    let lines_before = rows.lines;
    let mut text = Vec::with_capacity(bytes + bytes / 8);
    let mut quotes = Quotes::default();
    while (text.len() < bytes || quotes.is_open(&text, rows.dialect)) && rows.append_line(&mut text)? {
        text.push(b'\n');
    }
    let is_empty = text.is_empty();
    let mut block = Rows::new(Cursor::new(text), rows.dialect);
    block.lines = lines_before;
    Ok((!is_empty).then_some(block))
}

/// Follows the quotes of a text that grows, by CSV's rules.
#[derive(Default)]
struct Quotes {
    searched: usize,
    is_open: bool,
    /// The place after the last quote that closed a cell. A quote there is the second of a doubled one.
    after_closing: usize,
}

impl Quotes {
    fn is_open(&mut self, text: &[u8], dialect: Dialect) -> bool {
        let start = if dialect.quotes { self.searched } else { text.len() };
        for place in memchr::memchr_iter(b'"', &text[start..]).map(|offset| start + offset) {
            if self.is_open {
                self.is_open = false;
                self.after_closing = place + 1;
            } else {
                self.is_open =
                    place == self.after_closing || [dialect.delimiter, b'\n'].contains(&text[place - 1]);
            }
        }
        self.searched = text.len();
        self.is_open
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::io::table::Row;

    #[test]
    fn blocks_of_any_size_give_the_rows_of_the_whole() {
        let shown = |row: io::Result<Row>| {
            row.map(|row| (row.line, row.texts().join("/"))).map_err(|error| error.to_string())
        };
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text = (0..30).map(|_| *rng.choice(b"a ,,\"\"\"\n\n\r").unwrap()).collect_vec();
            let dialect = Dialect { delimiter: b',', quotes: seed % 8 > 0 };
            let rows = || Rows::new(&text[..], dialect);
            let in_blocks = blocks(rows(), rng.usize(1..12)).flat_map(Result::unwrap);
            assert_eq!(in_blocks.map(shown).collect_vec(), rows().map(shown).collect_vec(), "seed {seed}");
        }
    }
}
