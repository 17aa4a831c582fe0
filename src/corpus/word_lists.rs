//! Vocabulary and stop-word files, as programs write them and as spreadsheets save them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use itertools::Itertools;

use super::selection::Counted;
use super::tokenise::{MAX_TOKEN_BYTES, for_each_word, is_separator};
use super::vocabulary::LINE_END;
use crate::spec::{CorpusSettings, OnInvalid, Tokenize};

/// Titles and a header may take up this many rows.
const HEADING_ROWS: usize = 5;

/// Each entry is dropped as written, and also as the words that a comma-separated list would mean by it.
pub fn stop_words(settings: &CorpusSettings) -> Result<HashSet<String>> {
    let mut words = HashSet::new();
    let Some(path) = &settings.stop_words else { return Ok(words) };
    let text = crate::text::read(path).with_context(|| format!("corpus.stop_words: {}", path.display()))?;
    let lines = rows(&text).map(|(_, line)| line).filter(|line| !line.starts_with("# "));
    for entry in lines.flat_map(|line| line.split(is_separator)).filter(|entry| !entry.is_empty()) {
        for word in entry.split([',', ';']).map(unquoted).chain([entry.into(), unquoted(entry)]) {
            match settings.tokenize {
                Tokenize::Whitespace => _ = words.insert(word.into_owned()),
                Tokenize::Words => for_each_word(&word, |word| _ = words.insert(word.to_ascii_lowercase())),
            }
        }
    }
    Ok(words)
}

/// The file's words in its own order, without `</s>`.
pub fn vocabulary(path: &Path, settings: &CorpusSettings) -> Result<Vec<Counted>> {
    match settings.on_invalid {
        OnInvalid::Error => parse_vocabulary(&crate::text::read(path)?, true),
        // pWord2Vec saves whatever bytes its corpus had, and cuts long words inside a character.
        _ => parse_vocabulary(&encoding_rs::UTF_8.decode(&std::fs::read(path)?).0, false),
    }
}

/// Unless `strict`, words that no token could match are passed over, and repeated words are added up.
fn parse_vocabulary(text: &str, strict: bool) -> Result<Vec<Counted>> {
    let layout = Layout::of(text);
    let filled = || rows(text).filter(|(_, row)| !row.chars().all(|c| c == layout.delimiter || c == ' '));
    let heading = filled().take(HEADING_ROWS).map(|(_, row)| row).collect_vec();
    let header = heading.iter().rposition(|row| is_header(row)).map(|row| row + 1);
    let titles = header.or_else(|| heading.iter().position(|row| !is_title(row, layout))).unwrap_or(0);

    let mut words = Vec::<Counted>::new();
    let mut seen = HashMap::default();
    let mut total = 0u64;
    for (line, row) in filled().skip(titles) {
        let Some((word, count)) = layout.read(row) else {
            bail!(
                "line {line}: expected a word and then a whole number, as in `the 1061396`, not `{row:.80}`"
            );
        };
        total = total.checked_add(count).with_context(|| format!("line {line}: the counts pass 2^64"))?;
        let matchable = !word.is_empty() && word.len() <= MAX_TOKEN_BYTES && !word.contains(is_separator);
        ensure!(
            matchable || !strict,
            "line {line}: `{word:.80}` is not one word of at most {MAX_TOKEN_BYTES} bytes; \
             a row has a word and a count, and no other column"
        );
        if !matchable || word == LINE_END {
            continue;
        }
        let (first_line, index) = *seen.entry(word.clone()).or_insert((line, words.len()));
        match words.get_mut(index) {
            None => words.push((word.into(), count)),
            Some(_) if strict => {
                bail!("line {line}: `{word}` is also on line {first_line}; keep one of them")
            }
            Some((_, earlier)) => *earlier += count,
        }
    }
    ensure!(!words.is_empty(), "the file has no `word count` lines");
    Ok(words)
}

/// Lines with their numbers, whichever of LF, CRLF and CR ends them.
fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(|line| line.trim_matches([' ', '\t', '\u{feff}', '\u{1a}'])))
}

fn is_header(row: &str) -> bool {
    let last = row.rsplit(|c: char| !c.is_alphanumeric()).find(|name| !name.is_empty()).unwrap_or_default();
    let names = ["count", "counts", "freq", "frequency", "occurrences", "n"];
    names.iter().any(|name| last.eq_ignore_ascii_case(name))
}

/// A row that ends in something like a number is data, and must not vanish as a title when it is faulty.
fn is_title(row: &str, layout: Layout) -> bool {
    let last = row.rsplit([' ', '\t', layout.delimiter]).next().unwrap_or_default();
    layout.read(row).is_none() && last.parse::<f64>().is_err()
}

fn unquoted(cell: &str) -> Cow<'_, str> {
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\"").into(),
        None => cell.into(),
    }
}

#[derive(Clone, Copy)]
struct Layout {
    /// A space stands for tabs too.
    delimiter: char,
    /// Elsewhere quotes are part of the word, as they are in a corpus.
    quotes: bool,
}

impl Layout {
    /// Words may hold commas and quotes, so the layout is the one that explains most of the leading rows.
    fn of(text: &str) -> Self {
        let sample = rows(text).map(|(_, row)| row).filter(|row| !row.is_empty()).take(1000).collect_vec();
        let is_word = |(word, _): &(Cow<str>, u64)| !word.is_empty() && !word.contains(' ');
        let fit = |layout: &Self| sample.iter().filter_map(|row| layout.read(row)).filter(is_word).count();
        let quotes = sample.iter().filter(|row| row.starts_with('"')).count() > sample.len() * 9 / 10;
        let layouts = [(' ', quotes), ('|', true), (';', true), (',', true)];
        let [spaces, others @ ..] = layouts.map(|(delimiter, quotes)| Self { delimiter, quotes });
        others
            .into_iter()
            .fold(spaces, |best, other| if fit(&other) >= fit(&best).max(1) { other } else { best })
    }

    fn read(self, row: &str) -> Option<(Cow<'_, str>, u64)> {
        let blank = |c: char| c == ' ' || c == '\t';
        let is_delimiter = |c: char| c == self.delimiter || (self.delimiter == ' ' && c == '\t');
        let row = row.trim_end_matches(|c| is_delimiter(c) || blank(c));
        let (word, count) = match row.strip_suffix('"').and_then(|rest| rest.rsplit_once('"')) {
            Some((before, count)) => {
                (before.trim_end_matches(blank).strip_suffix(self.delimiter).unwrap_or(before), count)
            }
            None => row.rsplit_once(is_delimiter)?,
        };
        let word = word.trim_matches(blank);
        // Unquoted, `the,1,061` has a column too many, or a count that cannot be told from one.
        if self.delimiter != ' ' && word.contains(self.delimiter) && !word.starts_with('"') {
            return None;
        }
        Some((if self.quotes { unquoted(word) } else { word.into() }, whole_number(count.trim())?))
    }
}

/// Takes `1200`, `1200.0`, `1.2e3` and `1,200`, but not `1.200`, whose meaning depends on the country.
fn whole_number(text: &str) -> Option<u64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    if text.contains(',') {
        let grouped = text.split(',').skip(1).all(|group| group.len() == 3);
        return text.replace(',', "").parse().ok().filter(|_| grouped);
    }
    let ambiguous = text.split_once('.').is_some_and(|(_, tail)| tail == "000");
    let number = text.parse::<f64>().ok().filter(|number| number.fract() == 0.0 && !ambiguous)?;
    (0.0..2f64.powi(53)).contains(&number).then_some(number as u64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::Vocabulary;
    use super::*;

    fn seeded(cases: u32) -> ProptestConfig {
        let rng_seed = prop::test_runner::RngSeed::Fixed(1);
        ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::with_cases(cases) }
    }

    proptest! {
        #![proptest_config(seeded(3000))]

        #[test]
        fn any_text_gives_clean_words_or_an_error(
            text in "([an\"',;| \t\r\n.e019é\u{a0}\u{feff}\0-]|count|</s>|18446744073709551615){0,40}",
            strict: bool,
        ) {
            let words = parse_vocabulary(&text, strict).unwrap_or_default();
            prop_assert!(words.iter().map(|(word, _)| word).all_unique());
            prop_assert!(words.iter().all(|(word, _)| !word.is_empty() && !word.contains(is_separator)));
        }

        #[test]
        fn written_words_read_back(words in prop::collection::vec(("([n\",;|#1é.]|count){1,3}", 1..2000u64), 1..12)) {
            let words = words.into_iter().unique_by(|(word, _)| word.clone());
            let words: Vec<Counted> = words.map(|(word, count)| (word.into(), count)).collect();
            let mut file = Vec::new();
            Vocabulary::new(words.clone(), 3).write(&mut file).unwrap();
            prop_assert_eq!(parse_vocabulary(str::from_utf8(&file).unwrap(), true).unwrap(), words);
        }
    }
}
