//! The names of the cache's files: `corpus-KEY.STAMP.tokens`, and `corpus-KEY.RANDOM.partial` while one is written.
//!
//! The key stands for the settings, and the stamp for the user and the state of the files. So those who share a cache
//! but have their own copies of a corpus get their own entries. The copy of what a pipe gave is `corpus-HASH.piped`.

use std::path::Path;

use serde_json::json;

use crate::spec::{CorpusFormat, CorpusSettings, OnInvalid, Tokenize};

/// Raise it whenever the same text and settings would give another entry.
const REVISION: u32 = 4;
const PREFIX: &str = "corpus-";
const KEY_DIGITS: usize = 24;
pub const FINISHED: &str = "tokens";
pub const UNFINISHED: &str = "partial";
pub const PIPED: &str = "piped";

/// What an entry holds before its vocabulary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    Tokens,
    Documents,
}

pub fn is_entry(path: &Path) -> bool {
    let parts = path.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.split_once('.'));
    let has_ending = |rest: &str| [FINISHED, UNFINISHED, PIPED].iter().any(|ending| rest.ends_with(ending));
    parts.is_some_and(|(key, rest)| key.len() == KEY_DIGITS && has_ending(rest))
}

/// The name of the entries for these settings, up to and including the first dot.
///
/// Settings that are null are left out of the key. So a new setting keeps all existing entries valid, if its
/// default is written as null here.
pub fn stem(kind: EntryKind, settings: &CorpusSettings) -> String {
    // There is no `..`, so that a new setting cannot be forgotten.
    let CorpusSettings {
        path,
        synthetic,
        synthetic_vocabulary,
        format,
        text_column,
        min_count,
        tokenize,
        vocabulary,
        max_vocabulary,
        stop_words,
        phrases,
        phrase_score,
        phrase_threshold,
        phrase_min_count,
        encoding,
        on_invalid,
        digest: _,
    } = settings;
    let mut key = json!({
        "revision": REVISION,
        "documents": kind == EntryKind::Documents,
        "path": Vec::from_iter(path.iter().map(|path| path.to_string_lossy())),
        "synthetic": synthetic.map(|words| (words.0, synthetic_vocabulary)),
        "format": (*format != CorpusFormat::Lines).then(|| format.name()),
        "text_column": text_column,
        "min_count": min_count,
        "tokenize": match tokenize {
            Tokenize::Whitespace => None,
            Tokenize::Words => Some("words"),
        },
        "vocabulary": vocabulary.as_deref().map(Path::to_string_lossy),
        "max_vocabulary": max_vocabulary,
        "stop_words": stop_words.as_deref().map(Path::to_string_lossy),
        "phrases": (*phrases > 0).then(|| (phrases, format!("{phrase_score:?}"), phrase_threshold, phrase_min_count)),
        "encoding": encoding,
        "on_invalid": match on_invalid {
            OnInvalid::Error => None,
            OnInvalid::Replace => Some("replace"),
            OnInvalid::Skip => Some("skip"),
        },
    });
    key.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
    stem_of(blake3::hash(key.to_string().as_bytes()))
}

pub fn stem_of(hash: blake3::Hash) -> String {
    format!("{PREFIX}{}.", &hash.to_hex()[..KEY_DIGITS])
}
