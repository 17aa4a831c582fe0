//! How a table's lines divide into fields, and how its numbers are written.

use anyhow::ensure;
use itertools::{Either, Itertools};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// As spreadsheets save it: one delimiter between fields, which may be quoted.
    Delimited(u8),
    /// The first field ends at a space or tab, and the others at any run of spaces, tabs and commas.
    Spaced,
}

pub fn number(field: &[u8]) -> Option<f32> {
    fast_float2::parse(field).ok()
}

pub fn comma_number(field: &[u8]) -> Option<f32> {
    let swapped = field.iter().map(|&byte| if byte == b',' { b'.' } else { byte });
    number(&swapped.collect_vec()).filter(|_| !field.contains(&b'.'))
}

/// Whether the field is a number with either decimal mark.
pub fn is_number(field: &[u8]) -> bool {
    number(field).or_else(|| comma_number(field)).is_some()
}

pub fn integer(field: &[u8]) -> Option<i128> {
    str::from_utf8(field).ok()?.parse().ok()
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

impl Dialect {
    /// The dialect in which most lines are a field and then numbers.
    pub fn of(lines: &[&[u8]]) -> anyhow::Result<Self> {
        let fit = |dialect: &Self| {
            let numbers = |line: &&&[u8]| {
                let rest = dialect.fields(line).skip(1).collect_vec();
                !rest.is_empty() && 2 * rest.iter().filter(|field| is_number(field)).count() >= rest.len()
            };
            lines.iter().filter(numbers).count()
        };
        // The last wins a tie, and a single column counts as spaced.
        let dialects = [Self::Spaced, Self::Delimited(b','), Self::Delimited(b'\t'), Self::Delimited(b';')];
        let best =
            dialects.into_iter().filter(|dialect| fit(dialect) > 0).max_by_key(fit).unwrap_or(Self::Spaced);

        // In `a 1.5,2.5`, the first number is no part of the id.
        let joined = |line: &&[u8]| {
            let first = best.fields(line).next().filter(|_| !line.starts_with(b"\""))?;
            let mut words = first.split(is_blank).filter(|word| !word.is_empty());
            let id = words.next()?;
            let rest = words.collect_vec();
            let plainly = is_number(id) || rest.iter().any(|word| integer(word).is_none());
            (!rest.is_empty() && rest.iter().all(|word| is_number(word))).then_some(plainly)
        };
        let joined = lines.iter().map(joined).collect::<Option<Vec<_>>>();
        let best = if joined.is_some() { Self::Spaced } else { best };
        let decimal_commas = |line: &&[u8]| {
            let words = line.split(is_blank).filter(|word| !word.is_empty() && !word.ends_with(b","));
            words.filter(|word| word.contains(&b',') && comma_number(word).is_some()).count() > 1
        };
        ensure!(
            best != Self::Spaced || !lines.iter().any(decimal_commas),
            "its commas may be decimal marks or separators; use decimal points, or semicolons between the fields"
        );
        ensure!(
            joined.is_none_or(|plainly| plainly.contains(&true)),
            "every row opens with a word, a space and a whole number, which may be part of the id or a \
             coordinate; add a header, or use one separator throughout"
        );
        Ok(best)
    }

    /// The line's fields, without quotes, padding, or the empty cells that a spreadsheet leaves at the end.
    pub fn fields(self, line: &[u8]) -> impl Iterator<Item = &[u8]> {
        let Self::Delimited(delimiter) = self else {
            let line = line.trim_ascii_start();
            let (first, rest) = line.split_at(line.iter().position(is_blank).unwrap_or(line.len()));
            let rest = rest.split(|byte| is_blank(byte) || *byte == b',').filter(|field| !field.is_empty());
            return Either::Left([first].into_iter().chain(rest));
        };
        let filled =
            line.iter().rposition(|byte| *byte != delimiter && !is_blank(byte)).map_or(0, |last| last + 1);
        let (mut quoted, mut opened, mut fresh) = (false, false, true);
        let ends_field = move |&byte: &u8| {
            // A quote within a field, as in `5" nail`, is only a character.
            opened = if fresh { byte == b'"' } else { opened };
            quoted ^= opened && byte == b'"';
            let ends = byte == delimiter && !quoted;
            fresh = ends || (fresh && byte == b' ');
            ends
        };
        Either::Right(line[..filled].split(ends_field).map(|field| match field.trim_ascii() {
            [b'"', inner @ .., b'"'] => inner.trim_ascii(),
            field => field,
        }))
    }

    /// The first field, with doubled quotes made single.
    pub fn name(self, line: &[u8]) -> impl Iterator<Item = u8> {
        let quoted = self != Self::Spaced && line.starts_with(b"\"");
        let mut odd = false;
        self.fields(line).next().unwrap_or_default().iter().copied().filter(move |&byte| {
            odd = quoted && byte == b'"' && !odd;
            !odd
        })
    }
}
