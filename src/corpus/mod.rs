//! Files, to a vocabulary and a stream of tokens.

mod sources;
pub mod synthetic;
mod vocabulary;

use std::collections::HashMap;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;

pub use sources::missing_input;
pub use vocabulary::Vocabulary;

use crate::spec::CorpusSettings;

/// Set on the first kept token of each line. The other bits are the word's id.
pub const LINE_START: u32 = 1 << 31;

pub struct Corpus {
    tokens: Vec<u32>,
    vocabulary: Vocabulary,
    files: Vec<PathBuf>,
    digest: String,
    fingerprint: String,
}

impl Corpus {
    pub fn prepare(settings: &CorpusSettings) -> Result<Self> {
        let files = sources::list(&settings.path)?.into_iter().map(|source| source.path).collect_vec();
        let mut text = String::new();
        if let Some(words) = settings.synthetic {
            synthetic::Text::new(words.0, settings.synthetic_vocabulary).read_to_string(&mut text)?;
        }
        for file in &files {
            text += &(crate::text::read(file)? + "\n");
        }
        let counts = text.split_whitespace().counts().into_iter().map(|(word, count)| (word, count as u64));
        let kept = counts.filter(|word| word.1 >= settings.min_count).sorted_by_key(|word| (!word.1, word.0));
        let vocabulary = Vocabulary::new(kept, text.lines().count() as u64);
        ensure!(!vocabulary.is_empty(), "no word reaches corpus.min_count");
        let ids: HashMap<_, _> = vocabulary.words().zip(0..).collect();
        let mut tokens = Vec::new();
        for line in text.lines() {
            let known = line.split_whitespace().filter_map(|word| ids.get(word));
            tokens
                .extend(known.enumerate().map(|(place, id)| if place == 0 { id | LINE_START } else { *id }));
        }
        let digest = format!("c{:.16}", blake3::hash(text.as_bytes()).to_hex());
        let fingerprint = format!("t{:.32}", blake3::hash(bytemuck::cast_slice(&tokens)).to_hex());
        Ok(Self { tokens, vocabulary, files, digest, fingerprint })
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }
}
