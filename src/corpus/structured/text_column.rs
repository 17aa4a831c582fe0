//! Finds the column that holds the text.

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::io::table::{Column, Row};

/// The column that is read unless `corpus.text_column` names another.
pub fn or_default(chosen: Option<&Column>) -> Column {
    chosen.cloned().unwrap_or_else(|| "text".into())
}

pub fn find(chosen: Option<&Column>, names: &Row) -> Result<usize> {
    let column = or_default(chosen);
    column.find(names).ok().with_context(|| {
        let names = names.texts().take(30).map(|name| format!("`{name:.30}`")).join(", ");
        format!(
            "it has no single column {column}; set corpus.text_column to the name or number of one of \
             {names}, or for plain text set corpus.format = \"lines\""
        )
    })
}

/// How much prose a column's leading rows hold. Spaces count most, since a link may be longer than a sentence.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prose {
    pub spaces: usize,
    bytes: usize,
}

impl Prose {
    pub fn add(&mut self, text: &[u8]) {
        self.spaces += memchr::memchr_iter(b' ', text).count();
        self.bytes += text.len();
    }
}

/// What `corpus.text_column` should probably be, if the default will not do.
pub fn suggest(names: &Row, prose: &[Prose]) -> Option<Column> {
    if find(None, names).is_ok() {
        return None;
    }
    let place = prose.iter().position_max()?;
    let name = Column::Name(names.text(place).into());
    let is_usable = !names.cell(place).is_empty() && name.find(names).is_ok();
    Some(if is_usable { name } else { numbered(place) })
}

pub fn numbered(place: usize) -> Column {
    Column::Number(std::num::NonZeroUsize::MIN.saturating_add(place))
}
