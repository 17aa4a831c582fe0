//! Text rows: word2vec's and fastText's with a header, GloVe's without, and tables saved as CSV.

use std::borrow::Cow;

use anyhow::{Context, anyhow, bail, ensure};
use itertools::Itertools;

use super::{Shape, Vectors};

/// A space stands for any run of spaces and tabs.
const DELIMITERS: [u8; 3] = *b" ,;";
/// Titles and column names may take this many lines.
const MAX_HEADINGS: usize = 10;

const NOT_VECTORS: &str = "no row of a word and its numbers was found. Give word2vec text or binary, GloVe text \
    or .npy; from fastText the .vec file, and from gensim what save_word2vec_format writes";

pub fn parse(bytes: &[u8], limit: usize) -> anyhow::Result<Vectors> {
    let mut lines = lines(bytes).peekable();
    let mut declared = None;
    let mut layout = None;
    for _ in 0..=MAX_HEADINGS {
        let Some(&line) = lines.peek() else { break };
        if declared.is_none()
            && let Some(shape) = header(line)?
        {
            declared = Some(shape);
        } else if let Some(found) = Layout::of(line) {
            if !found.names_columns(line) {
                layout = Some(found);
                break;
            }
        } else if declared.is_some() || has_decimals(line) {
            // A damaged first row must not pass for a title.
            layout = Some(Layout::of_damaged(line));
            break;
        }
        lines.next();
    }
    let layout = match (layout, declared) {
        (Some(layout), Some(Shape { dim, .. })) => Layout { dim, ..layout },
        (None, Some(Shape { dim, .. })) => Layout { dim, delimiter: b' ' },
        (layout, None) => layout.context(NOT_VECTORS)?,
    };

    let lines = lines.take(limit).collect_vec();
    if let Some(Shape { rows, .. }) = declared {
        ensure!(
            lines.len() == rows.min(limit),
            "the header announces {rows} rows but {}{} follow; the file is cut short or the header is wrong",
            if lines.len() == limit { "at least " } else { "" },
            lines.len()
        );
    }
    let shape = Shape::new(lines.len(), layout.dim)?;
    let parse_line = |line: &[u8], values: &mut [f32]| {
        layout.parse(line, values).with_context(|| format!("line {}", line_number(bytes, line)))
    };
    // A row too short for its numbers is refused before the matrix is allocated.
    if let Some(short) = lines.iter().find(|line| line.len() < 2 * shape.dim) {
        parse_line(short, &mut vec![0.0; shape.dim])?;
    }
    Vectors::parse_rows(shape.rows, shape.dim, |index, values| parse_line(lines[index], values))
}

/// The shape, if the line is two whole numbers.
pub fn header(line: &[u8]) -> anyhow::Result<Option<Shape>> {
    let Some((rows, dim)) = fields(line).collect_tuple() else { return Ok(None) };
    if !line.trim_ascii_start().starts_with(rows) || !rows.iter().chain(dim).all(u8::is_ascii_digit) {
        return Ok(None);
    }
    let count = |digits| String::from_utf8_lossy(digits).parse().context("the header's sizes are too large");
    Shape::new(count(rows)?, count(dim)?).map(Some)
}

pub fn opens_with_rows(body: &[u8], dim: usize) -> bool {
    lines(body).take(3).all(|line| Layout::of(line).is_some_and(|layout| layout.dim == dim))
}

fn is_separator(byte: &u8) -> bool {
    is_blank(byte) || *byte == b'\r' || DELIMITERS.contains(byte)
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(is_separator).filter(|field| !field.is_empty())
}

fn has_decimals(line: &[u8]) -> bool {
    let decimal = |w: &[u8]| w[0].is_ascii_digit() && b".,".contains(&w[1]) && w[2].is_ascii_digit();
    fields(line).skip(1).filter(|field| fast_float2::parse::<f32, _>(field).is_ok()).count() * 2
        >= fields(line).count()
        && line.windows(3).any(decimal)
}

/// The lines that hold anything, whichever way they end.
fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]);
    ends.map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
        .filter(|line| !line.iter().all(is_separator))
}

fn line_number(bytes: &[u8], line: &[u8]) -> usize {
    let before = &bytes[..line.as_ptr().addr() - bytes.as_ptr().addr()];
    let count = |end| memchr::memchr_iter(end, before).count();
    count(b'\n').max(count(b'\r')) + 1
}

#[derive(Clone, Copy)]
struct Layout {
    delimiter: u8,
    dim: usize,
}

impl Layout {
    /// The layout in which the line is a word and its numbers, if there is one.
    fn of(line: &[u8]) -> Option<Self> {
        DELIMITERS.into_iter().find_map(|delimiter| {
            let mut dim = 0;
            numbers(split_word(line, delimiter).1, delimiter, |_| dim += 1).ok()?;
            (dim > 0).then_some(Self { delimiter, dim })
        })
    }

    /// The likeliest layout, under which the line's fault is then reported.
    fn of_damaged(line: &[u8]) -> Self {
        let delimiter = b"; ,".iter().copied().find(|delimiter| line.contains(delimiter)).unwrap_or(b' ');
        Self { delimiter, dim: fields(line).count().max(2) - 1 }
    }

    /// pandas names the columns 0, 1, 2 and so on.
    fn names_columns(self, line: &[u8]) -> bool {
        let (word, rest) = split_word(line, self.delimiter);
        (word.is_empty() || word.eq_ignore_ascii_case(b"word"))
            && fields(rest).enumerate().all(|(column, name)| name == column.to_string().as_bytes())
    }

    fn parse(self, line: &[u8], values: &mut [f32]) -> anyhow::Result<String> {
        // Leading space is indentation, unless only numbers follow: gensim can write an empty word.
        let indented =
            is_blank(&line[0]) && line.split(is_blank).filter(|field| !field.is_empty()).count() != self.dim;
        let (word, rest) = split_word(if indented { line.trim_ascii_start() } else { line }, self.delimiter);
        let mut count = 0;
        numbers(rest, self.delimiter, |number| {
            if let Some(value) = values.get_mut(count) {
                *value = number;
            }
            count += 1;
        })?;
        let word = String::from_utf8_lossy(&word).into_owned();
        ensure!(count == self.dim, "the row has {count} numbers where {} are expected", self.dim);
        Ok(word)
    }
}

fn split_word(line: &[u8], delimiter: u8) -> (Cow<'_, [u8]>, &[u8]) {
    if delimiter == b' ' {
        let (word, rest) = line.split_at(memchr::memchr2(b' ', b'\t', line).unwrap_or(line.len()));
        return (word.into(), rest);
    }
    let mut quoted = false;
    let end = line.iter().position(|&byte| {
        quoted ^= byte == b'"' && line[0] == b'"';
        byte == delimiter && !quoted
    });
    let (word, rest) = line.split_at(end.unwrap_or(line.len()));
    let word = match word.trim_ascii() {
        [b'"', inner @ .., b'"'] => String::from_utf8_lossy(inner).replace("\"\"", "\"").into_bytes().into(),
        word => word.into(),
    };
    (word, rest)
}

fn numbers(mut rest: &[u8], delimiter: u8, mut each: impl FnMut(f32)) -> anyhow::Result<()> {
    let separates = |byte: u8| is_blank(&byte) || byte == delimiter || byte == b'"';
    let ends_field = |after: &[u8]| match delimiter {
        b' ' => after.first().is_none_or(|&next| separates(next)),
        // Spaces alone do not part fields here, or "0,5 1,5" would pass for three numbers.
        _ => after
            .iter()
            .find(|&&byte| byte == delimiter || !separates(byte))
            .is_none_or(|&byte| byte == delimiter),
    };
    while let Some(start) = rest.iter().position(|&byte| !separates(byte)) {
        rest = &rest[start..];
        match fast_float2::parse_partial(rest) {
            Ok((number, length)) if ends_field(&rest[length..]) => {
                each(number);
                rest = &rest[length..];
            }
            _ => bail!(not_a_number(rest.split(|&byte| separates(byte)).next().unwrap_or(rest))),
        }
    }
    Ok(())
}

#[cold]
fn not_a_number(field: &[u8]) -> anyhow::Error {
    let field = String::from_utf8_lossy(&field[..field.len().min(40)]);
    anyhow!("{field:?} is not a number; a row is one word and then numbers with a decimal point")
}
