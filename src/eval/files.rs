//! Finds the words and ratings in the rows of analogy and similarity sets.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::analogy::Section;
use super::lexicon::Lexicon;
use super::similarity::RatedPair;
use crate::io::table::{Column, DecimalMark, Row, Table, is_number, is_text};

const WORD_NAMES: [&[&str]; 4] = [
    &["word1", "wordone", "worda", "w1", "a"],
    &["word2", "wordtwo", "wordb", "w2", "b"],
    &["word3", "wordthree", "wordc", "w3", "c"],
    &["word4", "wordfour", "wordd", "w4", "d", "target", "expected", "answer"],
];
const SECTION_NAMES: &[&str] = &["section", "category", "type", "relation"];
/// A mean goes before any other rating.
const RATING_NAMES: [&[&str]; 2] = [
    &["mean", "average", "avg", "human(mean)"],
    &["score", "rating", "similarity", "sim", "relatedness", "simlex999"],
];

pub struct Parsed<T> {
    pub items: Vec<T>,
    pub warning: Option<String>,
    /// Whether the set has the columns that the user named.
    pub has_named: bool,
}

impl<T> Parsed<T> {
    fn new(items: Vec<T>, skipped: &[usize], form: &str, has_named: bool) -> anyhow::Result<Self> {
        ensure!(!items.is_empty(), "no line holds {form}");
        let warning = skipped.first().map(|first| {
            format!("skipped {} line(s), from line {first} on; each should hold {form}", skipped.len())
        });
        Ok(Self { items, warning, has_named })
    }
}

pub fn analogies(
    mut table: Table,
    named: &[Column],
    lexicon: &mut Lexicon,
) -> anyhow::Result<Parsed<Section>> {
    let by_name = |row: &Row| WORD_NAMES.iter().map(|names| row.column(names)).collect::<Option<Vec<_>>>();
    let (header, given) = take_header(&mut table, named, |row| by_name(row).is_some());
    let has_named = given.is_some();
    let words = given.or_else(|| by_name(&header));
    let index = usize::from(!header.is_blank() && header.cell(0).is_empty());
    let section = header.column(SECTION_NAMES);

    let rows = data(table)?;
    let first_title = rows.iter().find(|row| section_title(row).is_some()).map_or(0, |row| row.line);
    let mut sections = vec![Section { title: String::new(), questions: Vec::new() }];
    let mut skipped = Vec::new();
    for row in &rows {
        let in_column = section.map(|column| row.text(column).trim_start_matches([':', ' ']).to_owned());
        let title = section_title(row).or(in_column);
        if let Some(title) = title.filter(|title| *title != sections[sections.len() - 1].title) {
            sections.push(Section { title, questions: Vec::new() });
        }
        let columns = words.clone().unwrap_or_else(|| (index..row.width()).collect());
        let question = columns.into_iter().map(|column| row.text(column)).collect_array::<4>();
        // Above the first section, four words are likelier a title than a question.
        match question.filter(|words| row.line > first_title && words.iter().all(|word| !word.is_empty())) {
            _ if section_title(row).is_some() => {}
            Some(words) => {
                let last = sections.len() - 1;
                sections[last].questions.push(words.map(|word| lexicon.intern(&word)));
            }
            None => skipped.push(row.line),
        }
    }
    sections.retain(|section| !section.questions.is_empty());
    let form =
        "the four words of a question, in columns that --analogy-columns or eval.analogy_columns can name";
    Parsed::new(sections, &skipped, form, has_named)
}

fn section_title(row: &Row) -> Option<String> {
    let line = row.texts().join(" ");
    let title = line.strip_prefix(':')?;
    (title.starts_with(' ') || row.width() < 4).then(|| title.trim().to_owned())
}

pub fn pairs(mut table: Table, named: &[Column], lexicon: &mut Lexicon) -> anyhow::Result<Parsed<RatedPair>> {
    let is_header = |row: &Row| {
        let has_words = row.column(WORD_NAMES[0]).and(row.column(WORD_NAMES[1])).is_some();
        let is_rated = RATING_NAMES.iter().any(|names| row.column(names).is_some());
        row.column(&["word1"]).is_some()
            || (row.width() > 2 && row.has_only_text() && (has_words || is_rated))
    };
    let (header, given) = take_header(&mut table, named, is_header);
    let given = given.and_then(|places| places.try_into().ok());
    let [left, right, rating] = given.map_or_else(|| pair_columns(&table, &header), Ok)?;

    let (delimiter, width) = (table.dialect.delimiter, table.width);
    let rows = data(table)?;
    let mark = DecimalMark::of(rows.iter().map(|row| row.cell(rating)))?;
    let mut pairs = Vec::new();
    let mut skipped = Vec::new();
    for row in &rows {
        // An empty cell between spaces, or a decimal comma between commas, would move the columns.
        let is_shifted =
            (delimiter == b' ' && row.width() < width) || (delimiter == b',' && row.width() > width);
        let words = [left, right].map(|column| row.text(column));
        let is_whole = !is_shifted && words.iter().all(|word| !word.is_empty());
        match mark.parse(row.cell(rating)).filter(|rating| rating.is_finite()) {
            Some(rating) if is_whole => {
                pairs.push(RatedPair { words: words.map(|word| lexicon.intern(&word)), rating });
            }
            _ => skipped.push(row.line),
        }
    }
    Parsed::new(pairs, &skipped, "two words and a rating", given.is_some())
}

/// The columns that the header names, or else the first two of words and the only one of numbers after them.
fn pair_columns(table: &Table, header: &Row) -> anyhow::Result<[usize; 3]> {
    const REMEDY: &str =
        "name the two words' and the rating's with --similarity-columns or eval.similarity_columns";
    let rows = table.sample.iter().filter(|row| row.width() > 2 && !is_comment(row)).collect_vec();
    let count = |column, is: fn(&[u8]) -> bool| rows.iter().filter(|row| is(row.cell(column))).count();
    let has_numbers = |&column: &usize| 2 * count(column, is_number) > count(column, is_text);
    let (mut numbers, texts): (Vec<_>, Vec<_>) = (0..table.width).partition(has_numbers);
    let named = header.column(WORD_NAMES[0]).zip(header.column(WORD_NAMES[1]));
    let words = named.or(texts.into_iter().next_tuple());
    let (left, right) =
        words.with_context(|| format!("no line holds two words in columns of their own; {REMEDY}"))?;
    // Numbers before the words are an index.
    numbers.retain(|&column| column > left.max(right));
    match (RATING_NAMES.iter().find_map(|names| header.column(names)), &numbers[..]) {
        (Some(rating), _) | (None, &[rating]) => Ok([left, right, rating]),
        (None, []) => bail!("no line holds two words and then a rating; {REMEDY}"),
        _ => bail!(
            "any of the columns {} could hold the rating; {REMEDY}",
            numbers.iter().map(|column| column + 1).join(", ")
        ),
    }
}

/// Gives the header, which may be blank, and the places of the columns that the user named if the set has them all.
fn take_header(
    table: &mut Table,
    named: &[Column],
    is_header: impl Fn(&Row) -> bool,
) -> (Row, Option<Vec<usize>>) {
    let places = |row: &Row| named.iter().map(|column| column.find(row).ok()).collect::<Option<Vec<_>>>();
    let has_names = named.iter().any(|column| matches!(column, Column::Name(_)));
    let is_numbered = |row: &Row| row.numbers_columns() && !row.cells().skip(1).any(is_text);
    let header =
        table.take_header(|row| (has_names && places(row).is_some()) || is_header(row) || is_numbered(row));
    let first = header.as_ref().or(table.filled().find(|row| row.cells().count() == table.width));
    let given = first.and_then(places).filter(|_| !named.is_empty());
    (header.unwrap_or_default(), given)
}

fn is_comment(row: &Row) -> bool {
    row.cell(0).starts_with(b"#")
}

fn data(table: Table) -> std::io::Result<Vec<Row>> {
    table.rows.filter_ok(|row| !row.is_blank() && !is_comment(row)).collect()
}
