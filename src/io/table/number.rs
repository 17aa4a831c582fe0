//! Numbers as spreadsheets write them, with either decimal mark and with separators of thousands.

use anyhow::ensure;
use itertools::Itertools;

use super::rows::Row;

const MISSING: [&str; 8] = ["", "na", "nan", "n/a", "#n/a", "null", "none", "?"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that more of the cells need. It is an error if their commas could be either.
    pub fn of<'a>(cells: impl Iterator<Item = &'a [u8]>) -> anyhow::Result<Self> {
        let cells = cells.collect_vec();
        let Some(shown) = cells.iter().find(|cell| cell.contains(&b',') && is_number(cell)) else {
            return Ok(Self::Point);
        };
        let fit = |mark: Self| cells.iter().filter_map(|cell| mark.parse(cell)).count();
        let (points, commas) = (fit(Self::Point), fit(Self::Comma));
        ensure!(
            points != commas,
            "the comma in {:?} may mark decimals or thousands; save the numbers with decimal points and no grouping",
            String::from_utf8_lossy(shown)
        );
        Ok(if points > commas { Self::Point } else { Self::Comma })
    }

    #[inline]
    pub fn parse(self, cell: &[u8]) -> Option<f64> {
        let direct = (self == Self::Point).then(|| fast_float2::parse(cell).ok()).flatten();
        direct.or_else(|| self.plain(str::from_utf8(cell).ok()?)?.parse().ok())
    }

    /// The number with a decimal point and no separators, if the cell is one.
    pub fn plain(self, cell: &str) -> Option<String> {
        let (mark, separator) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let separators = [separator, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        let whole = cell.split(mark).next()?;
        let mut groups = whole.trim_start_matches(['-', '+']).split(separators);
        let first = groups.next()?;
        let can_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
        let is_grouped = groups.all(|group| can_lead && group.len() == 3);
        let plain = whole.replace(separators, "") + &cell[whole.len()..].replacen(mark, ".", 1);
        (is_grouped && plain.parse::<f64>().is_ok()).then_some(plain)
    }
}

impl Row {
    pub fn has_only_text(&self) -> bool {
        self.cells().all(|cell| cell.is_empty() || is_text(cell))
    }

    /// The cells, with each number as a program would write it.
    pub fn plain_texts(&self, mark: DecimalMark) -> impl Iterator<Item = String> {
        self.texts().map(move |cell| mark.plain(&cell).unwrap_or_else(|| cell.into_owned()))
    }
}

pub fn integer(cell: &[u8]) -> Option<i128> {
    str::from_utf8(cell).ok()?.parse().ok()
}

/// Whether the cell is a finite number with either decimal mark.
pub fn is_number(cell: &[u8]) -> bool {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell)).is_some_and(f64::is_finite)
}

/// Whether the cell is neither a number nor a sign of a missing one.
pub fn is_text(cell: &[u8]) -> bool {
    !is_number(cell) && !MISSING.iter().any(|sign| cell.eq_ignore_ascii_case(sign.as_bytes()))
}
