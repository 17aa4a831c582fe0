//! TOML text as a flat list of dotted names, each with its line.

use std::path::Path;

use serde::Deserialize;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use toml::{Spanned, Value};

use super::error::{Origin, SpecError};

#[derive(Debug)]
pub enum Item {
    /// A table header, or a step of a dotted key.
    Table,
    Value(Value),
    /// The tables of an `[[array]]`, with names relative to each.
    Tables(Vec<(Origin, Vec<Entry>)>),
}

#[derive(Debug)]
pub struct Entry {
    pub name: String,
    pub item: Item,
    pub origin: Origin,
}

pub fn read(path: &Path) -> Result<Vec<Entry>, SpecError> {
    let text = crate::io::text::read(path).map_err(|error| Origin::new(path.display()).error(error))?;
    // TOML itself refuses the lone carriage returns of old Mac files.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let line_starts: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset + 1).collect();
    let line = |offset: usize| line_starts.partition_point(|&start| start <= offset);
    parse(&text, &|offset| Origin::new(format!("{}:{}", path.display(), line(offset) + 1)))
}

/// `locate` turns a byte offset into a place that the user can find.
pub fn parse(text: &str, locate: &dyn Fn(usize) -> Origin) -> Result<Vec<Entry>, SpecError> {
    let parser = Parser { text, locate };
    let table = DeTable::parse(text).map_err(|error| parser.syntax_error(&error))?;
    parser.flatten("", table.into_inner())
}

struct Parser<'a> {
    text: &'a str,
    locate: &'a dyn Fn(usize) -> Origin,
}

impl Parser<'_> {
    fn syntax_error(&self, error: &toml::de::Error) -> SpecError {
        let offset = error.span().map_or(0, |span| span.start);
        let start = self.text.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1);
        let line: String = self.text[start..].chars().take_while(|&c| c != '\n').take(120).collect();
        let hint = match () {
            _ if line.contains(['“', '”', '‘', '’']) => " (use straight quotes)",
            _ if line.contains('\u{a0}') => " (it has a no-break space)",
            _ => "",
        };
        (self.locate)(offset).error(format!("{}{hint}, in `{}`", error.message(), line.trim()))
    }

    fn flatten(&self, prefix: &str, table: DeTable) -> Result<Vec<Entry>, SpecError> {
        let mut entries = Vec::new();
        for (key, value) in table {
            let name = format!("{prefix}{}", key.get_ref());
            let origin = (self.locate)(key.span().start);
            let span = value.span();
            match value.into_inner() {
                DeValue::Table(inner) => {
                    let below = self.flatten(&format!("{name}."), inner)?;
                    entries.push(Entry { name, item: Item::Table, origin });
                    entries.extend(below);
                }
                DeValue::Array(array) if array.first().is_some_and(|first| first.get_ref().is_table()) => {
                    let tables = array.into_iter().map(|table| self.array_table(&name, table));
                    entries.push(Entry {
                        item: Item::Tables(tables.collect::<Result<_, _>>()?),
                        name,
                        origin,
                    });
                }
                plain => {
                    let value = Value::deserialize(ValueDeserializer::from(Spanned::new(span, plain)));
                    let item = Item::Value(value.map_err(|error| self.syntax_error(&error))?);
                    entries.push(Entry { name, item, origin });
                }
            }
        }
        Ok(entries)
    }

    fn array_table(&self, name: &str, table: Spanned<DeValue>) -> Result<(Origin, Vec<Entry>), SpecError> {
        let origin = (self.locate)(table.span().start);
        match table.into_inner() {
            DeValue::Table(table) => Ok((origin, self.flatten("", table)?)),
            _ => Err(origin.error(format!("`{name}` mixes tables and plain values"))),
        }
    }
}

/// The plain values among `entries`.
pub fn values(entries: Vec<Entry>) -> impl Iterator<Item = Result<(String, Value, Origin), SpecError>> {
    entries.into_iter().filter_map(|Entry { name, item, origin }| match item {
        Item::Table => None,
        Item::Value(value) => Some(Ok((name, value, origin))),
        Item::Tables(_) => Some(Err(origin.error(format!("`{name}` cannot be a list of tables")))),
    })
}
