//! Vocabulary and stop-word files, as programs write them and as spreadsheets save them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use itertools::Itertools;

use super::tokenise::{MAX_TOKEN_BYTES, is_separator};
use super::unicode_words::for_each_word;
use super::vocab_format::VocabFormat;
use super::vocabulary::LINE_END;
use crate::io::Observer;
use crate::io::table::{Dialect, Rows, Table, is_total_name};
use crate::spec::{CorpusSettings, OnInvalid, Tokenize};

pub type WordCount = (Box<str>, u64);

pub fn stop_words(settings: &CorpusSettings) -> Result<HashSet<String>> {
    let Some(path) = &settings.stop_words else { return Ok(HashSet::new()) };
    word_list(path, settings.tokenize).with_context(|| format!("corpus.stop_words: {}", path.display()))
}

/// Each entry counts as written, and also as the words that a comma-separated list would mean by it.
pub fn word_list(path: &Path, tokenize: Tokenize) -> std::io::Result<HashSet<String>> {
    let text = crate::io::text::read(path)?;
    let mut words = HashSet::new();
    let lines = text.split(['\n', '\r', '\u{feff}']).filter(|line| !line.trim_start().starts_with("# "));
    for entry in lines.flat_map(|line| line.split(is_separator)).filter(|entry| !entry.is_empty()) {
        for word in cells(entry, b',').iter().flat_map(|cell| cells(cell, b';')).chain([entry.into()]) {
            match tokenize {
                Tokenize::Whitespace => _ = words.insert(word),
                Tokenize::Words => for_each_word(&word, |word| _ = words.insert(word.to_ascii_lowercase())),
            }
        }
    }
    Ok(words)
}

/// The file's words in its own order, without `</s>`.
pub fn vocabulary(path: &Path, settings: &CorpusSettings, observer: &dyn Observer) -> Result<Vec<WordCount>> {
    match settings.on_invalid {
        OnInvalid::Error => parse_vocabulary(&crate::io::text::read(path)?, true, observer),
        // pWord2Vec saves whatever bytes its corpus had, and cuts long words inside a character.
        _ => parse_vocabulary(&encoding_rs::UTF_8.decode(&std::fs::read(path)?).0, false, observer),
    }
}

/// Unless `strict`, words that no token could match are passed over, and repeated words are added up.
fn parse_vocabulary(text: &str, strict: bool, observer: &dyn Observer) -> Result<Vec<WordCount>> {
    // A quote between tabs is part of the word, as it is in a corpus, so tabs count as spaces.
    let delimiters: &[u8] =
        if text.starts_with(LINE_END) && text[LINE_END.len()..].starts_with(' ') { b" " } else { b";,| " };
    let mut table = Table::new(text.as_bytes(), delimiters)?;
    let format = VocabFormat::of(&mut table);
    // A row with a number in it is data, and must not vanish as a title when it is faulty.
    let has_number = |cell: Cow<str>| cell.trim_start_matches('-').starts_with(char::is_numeric);
    let titles = table.sample.iter().take(5).position(|row| row.texts().any(has_number)).unwrap_or(0);
    let has_header = table.rows.lines > 0;
    if !has_header && let Some(title) = table.skip(titles) {
        let (line, title) = (title.line, title.texts().join(" "));
        observer
            .note(&format!("warning: line {line} of corpus.vocabulary was taken for a title: {title:.80}"));
    }
    let mut words = Vec::<WordCount>::new();
    let mut seen = HashMap::default();
    let mut total = 0u64;
    let mut rows = table.rows.filter_ok(|row| !row.is_blank()).peekable();
    while let Some(row) = rows.next() {
        let row = row?;
        let line = row.line;
        let Some((word, count)) = format.read(&row) else {
            bail!(
                "line {line}: expected a word and a whole number, as in `the 1061396`, not `{:.80}`; \
                 further columns need a header that names `word` and `count`",
                row.texts().join(" ")
            );
        };
        // "total" is also a word, so its count must be the sum too.
        if rows.peek().is_none() && is_total_name(&word) && count == total && words.len() > 1 {
            break;
        }
        total = total.checked_add(count).with_context(|| format!("line {line}: the counts pass 2^64"))?;
        let matchable = !word.is_empty() && word.len() <= MAX_TOKEN_BYTES && !word.contains(is_separator);
        ensure!(
            matchable || !strict,
            "line {line}: `{word:.80}` is not one word of at most {MAX_TOKEN_BYTES} bytes, so no token could match it"
        );
        if !matchable || word == LINE_END {
            continue;
        }
        let (first, index) = *seen.entry(word.to_string()).or_insert((line, words.len()));
        match words.get_mut(index) {
            None => words.push((word.into(), count)),
            Some(_) if strict => bail!("line {line}: `{word}` is also on line {first}; keep one of them"),
            Some((_, earlier)) => *earlier += count,
        }
    }
    ensure!(!words.is_empty(), "the file has no `word count` lines");
    Ok(words)
}

/// A stray quote is part of the word.
fn cells(entry: &str, delimiter: u8) -> Vec<String> {
    match Rows::new(entry.as_bytes(), Dialect { delimiter, quotes: true }).next() {
        Some(Ok(row)) => row.texts().map_into().collect(),
        _ => entry.split(char::from(delimiter)).map_into().collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::corpus::Vocabulary;

    fn seeded() -> ProptestConfig {
        let rng_seed = prop::test_runner::RngSeed::Fixed(1);
        ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::default() }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_clean_words_or_an_error(
            text in "([an\"',;| \t\r\n.e019é\u{a0}\u{feff}\0-]|count|word|</s>|18446744073709551615){0,40}",
            strict: bool,
        ) {
            let words = parse_vocabulary(&text, strict, &crate::io::Silent).unwrap_or_default();
            prop_assert!(words.iter().map(|(word, _)| word).all_unique());
            prop_assert!(words.iter().all(|(word, _)| !word.is_empty() && !word.contains(is_separator)));
        }

        #[test]
        fn written_words_read_back(words in prop::collection::vec(("([n\",;|#1é.]|count|word){1,3}", 1..2000u64), 1..12)) {
            let words = words.into_iter().unique_by(|(word, _)| word.clone());
            let words: Vec<WordCount> = words.map(|(word, count)| (word.into(), count)).collect();
            let mut file = Vec::new();
            Vocabulary::new(words.clone(), 3).write(&mut file).unwrap();
            prop_assert_eq!(parse_vocabulary(str::from_utf8(&file).unwrap(), true, &crate::io::Silent).unwrap(), words);
        }
    }
}
