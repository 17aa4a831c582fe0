//! Finds a column by its name or number.

use std::fmt;
use std::num::NonZeroUsize;

use anyhow::{Context, bail};
use itertools::Itertools;

use super::rows::Row;

/// What the header of a column of ids or words may be. pandas and R leave it empty.
pub const ID_NAMES: [&str; 6] = ["", "id", "index", "name", "word", "unnamed: 0"];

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
        let numbers =
            self.texts().take(self.width()).skip(1).map(|name| name.parse::<u64>().ok()).collect_vec();
        let rises = matches!(numbers.first(), Some(Some(_))) && numbers.is_sorted_by(|a, b| a < b);
        rises && ID_NAMES.contains(&&*self.text(0).to_lowercase())
    }

    /// The only column with one of these names. Case, spaces and underscores do not count.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        let plain = |name: &str| name.to_lowercase().replace([' ', '_'], "");
        let names = names.iter().map(|name| plain(name)).collect_vec();
        self.texts().positions(|own| names.contains(&plain(&own))).exactly_one().ok()
    }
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
