//! Reads one key of the objects in JSON Lines.

use std::fmt;
use std::io::{self, BufRead};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::batch::{Batch, Batches, blocks};
use super::text_column::{self, Prose};
use crate::io::table::{Column, Dialect, Row, Rows};

/// Some programs leave out a key that is null, so the keys are gathered from this many lines.
const SAMPLE_LINES: usize = 100;
/// No line holds this delimiter, so each is a single cell.
const WHOLE_LINES: Dialect = Dialect { delimiter: b'\n', quotes: false };

pub fn open(
    input: impl BufRead + Send + 'static,
    chosen: Option<&Column>,
    batch_bytes: usize,
) -> Result<Batches> {
    let mut lines = Rows::new(input, WHOLE_LINES);
    let sample: Vec<Row> = lines.by_ref().take(SAMPLE_LINES).try_collect()?;
    let mut key = Vec::new();
    if let Some(first) = sample.first() {
        let (keys, _) = keys_in(sample.iter().map(json));
        if keys.is_blank() {
            serde_json::from_slice::<Map<String, Value>>(json(first))
                .map_err(|error| faulty(first, &error))?;
        }
        key = keys.cell(text_column::find(chosen, &keys)?).into();
    }
    let first = batch(sample.into_iter().map(Ok), key.clone());
    let rest = blocks(lines, batch_bytes).map(move |block| Ok(batch(block?, key.clone())));
    Ok(Box::new(std::iter::once(Ok(first)).chain(rest)))
}

/// The keys of these objects in order of appearance, and the prose under each.
pub fn keys_in<'a>(lines: impl Iterator<Item = &'a [u8]>) -> (Row, Vec<Prose>) {
    // A faulty line is reported when its turn comes.
    let objects = lines.take(SAMPLE_LINES).filter_map(|line| serde_json::from_slice(line).ok());
    let mut keys = Vec::<String>::new();
    let mut prose = Vec::new();
    for (key, value) in objects.flat_map(Map::<String, Value>::into_iter) {
        let place = keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            keys.push(key);
            prose.push(Prose::default());
            keys.len() - 1
        });
        let words = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        prose[place].add(words.iter().filter_map(Value::as_str).join(" ").as_bytes());
    }
    (keys.into_iter().collect(), prose)
}

/// Files that were joined with `cat` may have a byte-order mark on any line.
fn json(line: &Row) -> &[u8] {
    let bytes = line.cell(0);
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn faulty(line: &Row, error: &serde_json::Error) -> anyhow::Error {
    let cause = error.to_string().replace("line 1 column", "byte");
    anyhow!(
        "line {}: {cause}; corpus.format = \"jsonl\" takes a JSON object on each line, and \"lines\" takes plain text",
        line.line
    )
}

fn batch(lines: impl Iterator<Item = io::Result<Row>> + Send + 'static, key: Vec<u8>) -> Batch {
    Box::new(move |visit| {
        let mut text = Vec::new();
        for line in lines {
            let line = line?;
            text.clear();
            let mut parser = serde_json::Deserializer::from_slice(json(&line));
            let parsed = parser.deserialize_map(TextUnder { key: &key, text: &mut text });
            parsed.and_then(|()| parser.end()).map_err(|error| faulty(&line, &error))?;
            visit(Some(line.line as u64), &text)?;
        }
        Ok(())
    })
}

/// Takes the text under one key of an object, and builds nothing of the rest.
struct TextUnder<'a> {
    key: &'a [u8],
    text: &'a mut Vec<u8>,
}

impl<'de> Visitor<'de> for TextUnder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(is_wanted) = members.next_key_seed(IsKey(self.key))? {
            if is_wanted {
                // Of repeated keys the last counts, as in Python and jq.
                self.text.clear();
                members.next_value_seed(Text(self.text))?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

struct IsKey<'a>(&'a [u8]);

impl<'de> DeserializeSeed<'de> for IsKey<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<bool, D::Error> {
        key.deserialize_bytes(self)
    }
}

impl Visitor<'_> for IsKey<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_bytes<E>(self, key: &[u8]) -> Result<bool, E> {
        Ok(key.trim_ascii() == self.0)
    }
}

/// Appends a string, or the strings of a list with spaces between them. They are taken as bytes, so that
/// `corpus.on_invalid` decides about half of a surrogate pair.
struct Text<'a>(&'a mut Vec<u8>);

impl<'de> DeserializeSeed<'de> for Text<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Text<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text or a list of words in corpus.text_column")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_bytes(self)
    }

    fn visit_bytes<E>(self, text: &[u8]) -> Result<(), E> {
        self.0.extend_from_slice(text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut words: A) -> Result<(), A::Error> {
        while words.next_element_seed(Text(self.0))?.is_some() {
            self.0.push(b' ');
        }
        Ok(())
    }
}
