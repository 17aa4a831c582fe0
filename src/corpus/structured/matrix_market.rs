//! Reads a Matrix Market file of counts, with a row for each document and a column for each term.

use std::io::{BufRead, Write};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::batch::{Batch, Batches, Visit};
use crate::io::table::{Dialect, Row, Rows};

pub const BANNER: &str = "%%MatrixMarket";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    document: u32,
    term: u32,
    count: u32,
}

/// Entries may come in any order, so all are held and sorted.
pub fn open(input: impl BufRead) -> Result<Batches> {
    let mut lines = Rows::new(input, Dialect { delimiter: b' ', quotes: false });
    let banner = lines.next().transpose()?.unwrap_or_default().texts().join(" ").to_lowercase();
    let field = banner
        .strip_prefix("%%matrixmarket matrix coordinate ")
        .and_then(|rest| rest.strip_suffix(" general"));
    let field = field.filter(|field| ["integer", "unsigned-integer", "real", "pattern"].contains(field));
    let field = field.with_context(|| {
        format!(
            "corpus.format = \"mm\" takes a sparse matrix whose first line is like \
             `{BANNER} matrix coordinate integer general`, not `{banner:.80}`"
        )
    })?;
    let is_comment = |line: &Row| line.cell(0).starts_with(b"%");
    let size = lines.find(|line| !line.as_ref().is_ok_and(is_comment)).transpose()?.unwrap_or_default();
    let [documents, terms, expected] = whole_numbers(&size, None)
        .context("the numbers of rows, columns and entries must follow the first line and any comments")?;

    let implied_count = (field == "pattern").then_some(1);
    let mut entries = Vec::new();
    let mut line = Row::default();
    while lines.read(&mut line)? {
        if is_comment(&line) {
            continue;
        }
        let [document, term, count] = whole_numbers(&line, implied_count).with_context(|| {
            let found = line.texts().join(" ");
            format!(
                "line {}: `{found:.60}` is not a row, a column and a count in whole numbers; \
                 topics need counts, not weights such as tf-idf",
                line.line
            )
        })?;
        ensure!(
            (1..=documents).contains(&document) && (1..=terms).contains(&term),
            "line {}: the matrix has rows from 1 to {documents} and columns from 1 to {terms}",
            line.line
        );
        entries.push(Entry { document, term, count });
    }
    ensure!(
        entries.len() == expected as usize,
        "line {} announces {expected} entries, but there are {}; is the file cut short?",
        size.line,
        entries.len()
    );
    entries.sort_unstable();
    let batch: Batch = Box::new(move |visit| visit_documents(&entries, visit));
    Ok(Box::new(std::iter::once(Ok(batch))))
}

/// A real matrix spells a count as `3.0` or `3.000e+00`.
fn whole_numbers(line: &Row, implied_last: Option<u32>) -> Option<[u32; 3]> {
    let whole = |cell: &[u8]| {
        let number: f64 = fast_float2::parse(cell).ok()?;
        (f64::from(number as u32) == number).then_some(number as u32)
    };
    let [first, second, third] = line.cells().map(whole).chain(implied_last.map(Some)).collect_array()?;
    Some([first?, second?, third?])
}

fn visit_documents(entries: &[Entry], visit: Visit) -> Result<()> {
    let mut text = Vec::new();
    for row in entries.chunk_by(|a, b| a.document == b.document) {
        text.clear();
        for Entry { term, count, .. } in row {
            write!(text, "{term}:{count} ")?;
        }
        visit(Some(row[0].document.into()), &text)?;
    }
    Ok(())
}
