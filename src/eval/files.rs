//! Analogy and similarity sets as people save them: any common delimiter, titles, column names, empty rows.

use std::borrow::Cow;

use anyhow::ensure;

use super::analogy::Section;
use super::lexicon::Lexicon;
use super::similarity::RatedPair;

/// Spaces come last, because the other delimiters allow a phrase in a field.
const DELIMITERS: [char; 5] = ['\t', ';', ',', '|', ' '];

pub struct Parsed<T> {
    pub items: Vec<T>,
    pub warning: Option<String>,
}

impl<T> Parsed<T> {
    fn new(items: Vec<T>, skipped: &[usize], form: &str) -> anyhow::Result<Self> {
        ensure!(!items.is_empty(), "no line holds {form}");
        let warning = skipped.first().map(|first| {
            format!("skipped {} line(s), from line {first} on; each should hold {form}", skipped.len())
        });
        Ok(Self { items, warning })
    }
}

pub fn analogies(text: &str, lexicon: &mut Lexicon) -> anyhow::Result<Parsed<Section>> {
    let mut sections = vec![Section { title: String::new(), questions: Vec::new() }];
    let mut skipped = Vec::new();
    let first_section = lines(text).find(|(_, line)| section_title(line).is_some()).map(|(number, _)| number);
    for (number, line) in lines(text) {
        let started = sections.len() > 1 || !sections[0].questions.is_empty();
        if let Some(title) = section_title(line) {
            sections.push(Section { title: title.to_owned(), questions: Vec::new() });
            continue;
        }
        match splittings(line).find_map(|(_, fields)| <[_; 4]>::try_from(fields).ok()) {
            Some(words) if !started && names_analogy_columns(&words) => {}
            // Above the first section, four words are likelier a title than a question.
            Some(_) if first_section.is_some_and(|first| number < first) => skipped.push(number),
            Some(words) => {
                let section = sections.len() - 1;
                sections[section].questions.push(words.map(|word| lexicon.intern(&word)));
            }
            None => skipped.push(number),
        }
    }
    sections.retain(|section| !section.questions.is_empty());
    Parsed::new(sections, &skipped, "the four words of a question, under a line like \": section\"")
}

fn section_title(line: &str) -> Option<&str> {
    let title = line.trim_start_matches('"').strip_prefix(':')?;
    (line.starts_with(": ") || line.split_whitespace().count() != 4).then(|| title.trim_matches(is_padding))
}

fn names_analogy_columns(fields: &[Cow<str>; 4]) -> bool {
    fields.concat().eq_ignore_ascii_case("abcd") || fields.iter().all(|field| word_column(field).is_some())
}

/// The number in a column name like "Word 1" or "word_2".
fn word_column(name: &str) -> Option<u8> {
    let name = name.to_lowercase();
    name.strip_prefix("word")?.trim_start_matches([' ', '_']).parse().ok()
}

pub fn pairs(text: &str, lexicon: &mut Lexicon) -> anyhow::Result<Parsed<RatedPair>> {
    let mut pairs = Vec::new();
    let mut skipped = Vec::new();
    let mut word_columns = None;
    // Where most lines are delimited, a title like "Ratings of 2024" is no pair.
    let delimited = lines(text).filter(|(_, line)| line.contains(['\t', ';', '|']) || !line.contains(' '));
    let spaces_delimit = 2 * delimited.count() <= lines(text).count();
    for (number, line) in lines(text) {
        if let Some(named) = pairs.is_empty().then(|| named_word_columns(line)).flatten() {
            word_columns = Some(named);
            continue;
        }
        let mut plausible = splittings(line)
            .filter(|&(delimiter, _)| delimiter != ' ' || spaces_delimit || !pairs.is_empty());
        match plausible.find_map(|(delimiter, fields)| pair(&fields, delimiter, word_columns, lexicon)) {
            Some(pair) => pairs.push(pair),
            None => skipped.push(number),
        }
    }
    let form = "two words and then a rating, unless a header names the columns word1 and word2";
    Parsed::new(pairs, &skipped, form)
}

fn pair(
    fields: &[Cow<str>],
    delimiter: char,
    named: Option<[usize; 2]>,
    lexicon: &mut Lexicon,
) -> Option<RatedPair> {
    let [left, right] = named.unwrap_or([0, 1]);
    let words = [fields.get(left)?, fields.get(right)?];
    let rating = match named {
        // Other columns may come between, as the part of speech does in SimLex-999.
        Some(_) => {
            let later = left.max(right);
            let others = if fields.len() == 3 { 0..3 } else { later + 1..fields.len() };
            others.filter(|column| ![left, right].contains(column)).find_map(|column| rating(&fields[column]))
        }
        // A decimal comma would look the same as a further column.
        None if delimiter == ',' && fields.len() > 3 => None,
        None => rating(fields.get(2)?),
    }?;
    Some(RatedPair { words: words.map(|word| lexicon.intern(word)), rating })
}

/// Where "word1" and "word2" stand, if the line names them.
fn named_word_columns(line: &str) -> Option<[usize; 2]> {
    splittings(line).find_map(|(_, fields)| {
        let place = |number| fields.iter().position(|field| word_column(field) == Some(number));
        Some([place(1)?, place(2)?])
    })
}

fn rating(field: &str) -> Option<f64> {
    field.replace(',', ".").parse().ok().filter(|rating: &f64| rating.is_finite())
}

fn is_padding(c: char) -> bool {
    c.is_whitespace() || c == '"' || DELIMITERS.contains(&c)
}

/// The numbered lines that are neither empty nor comments.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    crate::io::text::numbered_lines(text)
        .map(|(number, line)| (number, line.trim_matches(' ')))
        .filter(|(_, line)| !line.chars().all(is_padding) && !line.trim_start_matches('"').starts_with('#'))
}

/// The line's fields under each delimiter that could part them.
fn splittings(line: &str) -> impl Iterator<Item = (char, Vec<Cow<'_, str>>)> {
    let possible = DELIMITERS.into_iter().filter(|&delimiter| delimiter == ' ' || line.contains(delimiter));
    possible.map(|delimiter| (delimiter, fields(line, delimiter)))
}

fn fields(line: &str, delimiter: char) -> Vec<Cow<'_, str>> {
    let fields: Vec<Cow<str>> = if line.contains('"') {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter as u8).has_headers(false);
        let record = reader.from_reader(line.as_bytes()).records().flatten().next().unwrap_or_default();
        record.iter().map(|field| field.trim().to_owned().into()).collect()
    } else if delimiter == ' ' {
        line.split_whitespace().map(Cow::from).collect()
    } else {
        line.split(delimiter).map(|field| field.trim().into()).collect()
    };
    // An unnamed index column keeps its place, and padding does not.
    let stays = |(column, field): &(usize, Cow<str>)| *column == 0 && delimiter != ' ' || !field.is_empty();
    fields.into_iter().enumerate().filter(stays).map(|(_, field)| field).collect()
}
