//! Documents as the cache stores them.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Term {
    pub word: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    /// An index into the corpus's files.
    pub file: usize,
    /// Its number within its file, from 1. Blank lines count.
    pub line: u64,
    /// Only the format `contexts` gives a document a key.
    pub key: &'a str,
    /// Its terms that are in the vocabulary, which may be none. The most frequent come first, with ties by id.
    pub terms: &'a [Term],
}

/// Documents end to end: five numbers, then the key, padded to four bytes, and the terms.
#[derive(Default)]
pub struct Records(pub(super) Vec<u32>);

impl Records {
    pub fn push(&mut self, Document { file, line, key, terms }: Document) {
        self.0.extend([file as u32, line as u32, (line >> 32) as u32, key.len() as u32, terms.len() as u32]);
        let start = self.0.len();
        self.0.resize(start + key.len().div_ceil(4), 0);
        bytemuck::cast_slice_mut(&mut self.0[start..])[..key.len()].copy_from_slice(key.as_bytes());
        self.0.extend_from_slice(bytemuck::cast_slice(terms));
    }

    pub fn iter(&self) -> impl Iterator<Item = Document<'_>> {
        documents_in(&self.0)
    }
}

pub fn documents_in(mut records: &[u32]) -> impl Iterator<Item = Document<'_>> + Clone {
    std::iter::from_fn(move || {
        let &[file, low, high, key_bytes, terms] = records.split_off(..5)?.first_chunk()?;
        let padded_key = bytemuck::cast_slice(records.split_off(..key_bytes.div_ceil(4) as usize)?);
        Some(Document {
            file: file as usize,
            line: u64::from(high) << 32 | u64::from(low),
            key: str::from_utf8(&padded_key[..key_bytes as usize]).ok()?,
            terms: bytemuck::cast_slice(records.split_off(..2 * terms as usize)?),
        })
    })
}
