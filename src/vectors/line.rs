//! One line of a text file: a word and its numbers, between spaces, tabs, commas or semicolons.

use std::borrow::Cow;

use anyhow::{anyhow, bail, ensure};

/// A space stands for any run of spaces and tabs.
const DELIMITERS: [u8; 3] = *b" ,;";

pub fn is_separator(byte: &u8) -> bool {
    is_blank(byte) || *byte == b'\r' || DELIMITERS.contains(byte)
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

pub fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(is_separator).filter(|field| !field.is_empty())
}

#[derive(Clone, Copy)]
pub struct LineFormat {
    pub delimiter: u8,
    pub dim: usize,
}

impl LineFormat {
    /// The format in which the line is a word and its numbers, if there is one.
    pub fn of(line: &[u8]) -> Option<Self> {
        DELIMITERS.into_iter().find_map(|delimiter| {
            let mut dim = 0;
            numbers(split_word(line, delimiter).1, delimiter, |_| dim += 1).ok()?;
            (dim > 0).then_some(Self { delimiter, dim })
        })
    }

    /// The likeliest format, under which the line's fault is then reported.
    pub fn of_damaged(line: &[u8]) -> Self {
        let delimiter = b"; ,".iter().copied().find(|delimiter| line.contains(delimiter)).unwrap_or(b' ');
        Self { delimiter, dim: fields(line).count().max(2) - 1 }
    }

    /// pandas names the columns 0, 1, 2 and so on.
    pub fn names_columns(self, line: &[u8]) -> bool {
        let (word, rest) = split_word(line, self.delimiter);
        (word.is_empty() || word.eq_ignore_ascii_case(b"word"))
            && fields(rest).enumerate().all(|(column, name)| name == column.to_string().as_bytes())
    }

    pub fn parse(self, line: &[u8], values: &mut [f32]) -> anyhow::Result<String> {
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
        ensure!(count == self.dim, "the row has {count} numbers where {} are expected", self.dim);
        Ok(String::from_utf8_lossy(&word).into_owned())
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
    let ends_padding = |&&byte: &&u8| byte == delimiter || !separates(byte);
    let ends_field = |after: &[u8]| match delimiter {
        b' ' => after.first().is_none_or(|&next| separates(next)),
        // Spaces alone do not part fields here, or "0,5 1,5" would pass for three numbers.
        _ => after.iter().find(ends_padding).is_none_or(|&byte| byte == delimiter),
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
