//! Finds a column by its name or number.

use std::fmt;
use std::num::NonZeroUsize;

use anyhow::{Context, bail};
use itertools::Itertools;

use super::number::is_text;
use super::rows::Row;

/// What the header of a column of ids or words may be. pandas and R leave it empty.
pub const ID_NAMES: [&str; 6] = ["", "id", "index", "name", "word", "unnamed: 0"];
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
        let (texts, rest): (Vec<_>, Vec<_>) =
            self.texts().take(self.width()).partition(|name| name.is_empty() || is_text(name.as_bytes()));
        let numbers: Vec<u64> = rest.iter().map(|name| name.parse()).try_collect().unwrap_or_default();
        let rises = !numbers.is_empty() && numbers.is_sorted_by(|a, b| a < b);
        // With other text in the row, only counting shows that it is no point.
        let counts =
            numbers.len() > 1 && numbers[0] <= 1 && numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        (rises && texts.len() == 1 && ID_NAMES.contains(&&*self.text(0).to_lowercase()))
            || (rises && counts && self.column(WORD_NAMES).is_some())
    }

    /// The only column with one of these names.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        let names = names.iter().map(|name| plain_name(name)).collect_vec();
        self.texts().positions(|own| names.contains(&plain_name(&own))).exactly_one().ok()
    }

    /// The header, lined up with rows of this width. R leaves the column of row names out of it.
    pub fn over(self, width: usize) -> Self {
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
