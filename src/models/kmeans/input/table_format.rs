//! Where a table's points begin, and whether they have ids. What the first lines leave in doubt is refused.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::dialect::{Dialect, comma_number, integer, is_number, number};
use super::points_file::Hints;
use crate::vectors::MAX_DIM;

pub const SAMPLE_LINES: usize = 1000;

/// What the header of an id column may be. pandas and R leave it empty.
const ID_HEADERS: [&str; 6] = ["", "id", "index", "name", "word", "unnamed: 0"];
const SUMMARIES: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];
const MISSING: [&str; 6] = ["na", "n/a", "#n/a", "null", "none", "?"];

type Fields<'a> = Vec<&'a [u8]>;

pub struct TableFormat {
    pub dialect: Dialect,
    pub first_line: usize,
    pub ids: bool,
    pub dim: usize,
    decimal_comma: bool,
}

fn is_one_of(field: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| field.eq_ignore_ascii_case(word.as_bytes()))
}

impl TableFormat {
    /// `sample` has the first lines that hold anything, with their numbers.
    pub fn of(sample: &[(usize, Vec<u8>)], hints: Hints) -> anyhow::Result<Self> {
        let dialect = Dialect::of(&sample.iter().map(|(_, line)| &line[..]).collect_vec())?;
        let rows: Vec<Fields> = sample.iter().map(|(_, line)| dialect.fields(line).collect()).collect();
        let is_point = |row: &Fields| {
            let comment = row[0].starts_with(b"#") && !row[1..].iter().all(|field| is_number(field));
            !comment && row.iter().any(|field| is_number(field) || is_one_of(field, &MISSING))
        };
        let mut start = rows.iter().position(is_point).context(
            "it has no row of numbers; separate the coordinates by commas, semicolons, tabs or spaces",
        )?;
        let named = start > 0 && rows[start - 1].len() + 1 >= rows[start].len() && rows[start - 1].len() > 1;
        if !named && hints.header != Some(false) && start + 1 < rows.len() {
            let told = hints.header == Some(true) && (start == 0 || rows[start].len() > 1);
            start += usize::from(told || names_by_number(&rows[start..], sample[start].0, hints)?);
        }
        let points = &rows[start..];
        let counts = points.iter().map(Vec::len).counts();
        let width =
            counts.into_iter().max_by_key(|&(width, count)| (count, width)).map_or(0, |(width, _)| width);
        let header = rows[..start].last().filter(|header| header.len() >= width);

        let ids = match hints.id_column {
            Some(ids) => ids,
            None if width == 1 || hints.dim == Some(width) => false,
            None => has_ids(points, header, hints)?,
        };
        let dim = width - usize::from(ids);
        ensure!(
            (1..=MAX_DIM).contains(&dim),
            "its rows have {dim} coordinates, and must have 1 to {MAX_DIM}"
        );
        let values = points.iter().flat_map(|row| &row[usize::from(ids)..]).copied();
        let decimal_comma = has_decimal_commas(values.filter(|field| is_number(field)).collect())?;
        Ok(Self { dialect, first_line: sample[start].0, ids, dim, decimal_comma })
    }

    /// Whether a last row of this name is a spreadsheet's total.
    pub fn names_a_summary(&self, name: &[u8]) -> bool {
        self.dialect != Dialect::Spaced && is_one_of(name, &SUMMARIES)
    }

    /// Appends the line's coordinates.
    pub fn parse(&self, line: &[u8], values: &mut Vec<f32>) -> anyhow::Result<()> {
        let before = values.len();
        for (column, field) in self.dialect.fields(line).enumerate().skip(self.ids.into()) {
            let value = if self.decimal_comma { comma_number(field) } else { number(field) };
            let Some(value) = value.filter(|value| value.is_finite()) else {
                let remedy = match column {
                    0 if value.is_none() => {
                        "correct it, or set kmeans.id_column = true if this column holds ids"
                    }
                    _ if value.is_none() && is_number(field) => {
                        "use one decimal mark, and none for thousands"
                    }
                    _ => "correct it, or remove its row or column",
                };
                let field = String::from_utf8_lossy(&field[..field.len().min(40)]);
                bail!("column {} is {field:?}, which is not a finite 32-bit number; {remedy}", column + 1)
            };
            values.push(value);
        }
        let count = values.len() - before;
        ensure!(count == self.dim, "the row has {count} coordinates where the others have {}", self.dim);
        Ok(())
    }
}

/// Whether the first row names the columns by numbers, as pandas does, or by years.
fn names_by_number(rows: &[Fields], line: usize, hints: Hints) -> anyhow::Result<bool> {
    let first = rows[0][0];
    let names = &rows[0][1..];
    let rising = !names.is_empty()
        && names.iter().all(|name| integer(name).is_some())
        && names.iter().map(|name| integer(name)).tuple_windows().all(|(a, b)| a < b);
    if rising && is_one_of(first, &ID_HEADERS) {
        return Ok(true);
    }
    let all_integers = |row: &Fields| row[1..].iter().all(|field| integer(field).is_some());
    let counts = rows[0].iter().zip(0..).all(|(name, index)| integer(name) == Some(index));
    let stands_out =
        !rows[1..].iter().any(all_integers) && (counts || (names.len() > 1 && !is_number(first)));
    ensure!(
        hints.dim.is_some() || !(rising && (stands_out || (counts && names.len() > 1))),
        "line {line} may name the columns or be a point; set kmeans.header = true or false"
    );
    Ok(false)
}

fn has_ids(points: &[Fields], header: Option<&Fields>, hints: Hints) -> anyhow::Result<bool> {
    const REMEDY: &str = "set kmeans.id_column = true or false";
    let headed_id = header.and_then(|names| names.iter().position(|name| is_one_of(name, &ID_HEADERS)));
    if let Some(column @ 1..) = headed_id {
        bail!(
            "column {} is headed as ids are, which only the first can hold; move it, or {REMEDY}",
            column + 1
        );
    }
    let column = points.iter().map(|row| row[0]).collect_vec();
    let is_text = |field: &&&[u8]| !field.is_empty() && !is_number(field) && !is_one_of(field, &MISSING);
    let texts = column.iter().filter(is_text).collect_vec();
    // `$1.50`, `12%` and `1 234,5` are more likely misspelt coordinates than names.
    let is_quantity =
        |field: &&&[u8]| !field.iter().any(u8::is_ascii_alphabetic) && field.iter().any(u8::is_ascii_digit);
    let names = texts.iter().filter(|field| !is_quantity(field)).count();
    if 2 * names > column.len() {
        return Ok(true);
    }
    if headed_id.is_some() {
        let fractions = column.iter().any(|field| is_number(field) && integer(field).is_none());
        ensure!(!fractions, "its first column is headed as ids are, but holds fractions; {REMEDY}");
        return Ok(true);
    }
    let Some(integers) = column.iter().map(|field| integer(field)).collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    let counts = (0..=1).contains(&integers[0]) && integers.iter().tuple_windows().all(|(a, b)| a + 1 == *b);
    let fractions = points.iter().flat_map(|row| &row[1..]).any(|field| integer(field).is_none());
    if counts && (hints.dim.is_some() || (fractions && header.is_none())) {
        return Ok(true);
    }
    // Ids can repeat by mistake.
    let distinct = 10 * integers.iter().unique().count() > 9 * integers.len();
    ensure!(
        hints.dim.is_some() || !distinct,
        "its first column has distinct whole numbers, which may be ids or coordinates; {REMEDY}"
    );
    Ok(false)
}

fn has_decimal_commas(numbers: Vec<&[u8]>) -> anyhow::Result<bool> {
    let with_comma = numbers.iter().filter(|field| field.contains(&b',')).collect_vec();
    if with_comma.is_empty() || numbers.iter().any(|field| field.contains(&b'.')) {
        return Ok(false);
    }
    let may_be_thousands = |field: &&&[u8]| {
        let digits = field.strip_prefix(b"-").unwrap_or(field);
        digits.len() <= 7 && matches!(digits, [b'1'..=b'9', .., b',', _, _, _])
    };
    ensure!(
        !with_comma.iter().all(may_be_thousands),
        "the comma in {:?} may mark decimals or thousands; save the numbers with decimal points and no grouping",
        String::from_utf8_lossy(with_comma[0])
    );
    Ok(true)
}
