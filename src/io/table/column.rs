//! Finds a column by its name or number.

use std::fmt;
use std::num::NonZeroUsize;

use anyhow::{Context, bail};
use itertools::Itertools;

use super::number::DecimalMark;
use super::rows::Row;

pub const WORD_NAMES: &[&str] = &["word", "words", "token", "term", "text"];

/// A column as a user names it. In a spec, `2` is a number and `"2"` is a name.
#[derive(Clone, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
#[serde(untagged)]
pub enum Column {
    Number(NonZeroUsize),
    Name(String),
}

impl Column {
    /// Its place from 0. `first` is the header, or for a number any row.
    pub fn find(&self, first: &Row) -> anyhow::Result<usize> {
        let place = match self {
            Self::Number(number) => first.cells().nth(number.get() - 1).map(|_| number.get() - 1),
            Self::Name(name) => match first.texts().positions(|own| own == *name).at_most_one() {
                Ok(place) => place.or_else(|| first.column(&[name])),
                Err(_) => bail!("several columns are named {self}; give the number of one"),
            },
        };
        let names = || first.texts().take(20).map(|name| format!("`{name:.30}`")).join(", ");
        place.with_context(|| format!("there is no column {self}; line {} has {}", first.line, names()))
    }
}

impl Row {
    /// Whether it is a header like pandas' `,0,1,2`, or `word,1,2,3`.
    pub fn numbers_columns(&self) -> bool {
        let numbers = self.cells().filter_map(|cell| DecimalMark::Point.parse(cell)).collect_vec();
        let are_whole = !numbers.is_empty() && numbers.iter().all(|number| number.fract() == 0.0);
        let has_name = is_id_name(&self.text(0)) || self.column(WORD_NAMES).is_some();
        are_whole && has_name && numbers.is_sorted_by(|a, b| a < b)
    }

    /// The only column with one of these names.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        let names = names.iter().map(|name| plain_name(name)).collect_vec();
        self.texts().positions(|own| names.contains(&plain_name(&own))).exactly_one().ok()
    }

    /// The header, lined up with rows of this width. R leaves the column of row names out of it.
    pub(super) fn over(self, width: usize) -> Self {
        let missing = (self.cells().count() + 1 == width).then(String::new);
        let mut header: Self = missing.into_iter().chain(self.texts().map_into()).collect();
        header.line = self.line;
        header
    }
}

/// In the name of a column, case, spaces and underscores do not count.
pub fn plain_name(name: &str) -> String {
    name.to_lowercase().replace([' ', '_'], "")
}

/// Whether it heads a column of ids or words. pandas and R leave that header empty, and pandas reads it as `Unnamed: 0`.
pub fn is_id_name(name: &str) -> bool {
    let name = plain_name(name);
    ["", "id", "index", "name", "word"].contains(&&*name) || name.starts_with("unnamed:")
}

/// Whether it names a row of totals, as people add below a table.
pub fn is_total_name(name: &str) -> bool {
    let name = plain_name(name.trim_end_matches(':'));
    ["total", "totals", "grandtotal", "sum", "mean", "average"].contains(&&*name)
}

impl From<&str> for Column {
    fn from(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Name(text.into()), Self::Number)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Name(name) => write!(f, "{name:?}"),
        }
    }
}
