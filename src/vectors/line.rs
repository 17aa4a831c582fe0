//! One line of a text file: a word and its numbers.

use anyhow::{bail, ensure};
use itertools::Itertools;

use crate::io::table::{Coordinates, DecimalMark, Dialect, Row, Rows, Table, WORD_NAMES};
use crate::io::table::{has_names, integer, is_id_name, is_label};

pub struct LineFormat {
    dialect: Dialect,
    word: usize,
    pub numbers: Coordinates,
}

impl LineFormat {
    /// The layout of word2vec and GloVe.
    pub fn spaced(dim: usize) -> Self {
        let used = (0..=dim).map(|column| column > 0).collect();
        let numbers = Coordinates { used, dim, mark: DecimalMark::Point };
        Self { dialect: Dialect { delimiter: b' ', quotes: false }, word: 0, numbers }
    }

    /// The word comes first, unless the header, which may be blank, says otherwise.
    pub fn of(table: &Table, header: &Row) -> anyhow::Result<Self> {
        let columns = table.columns(header);
        // Between spaces, a second column of text may be the rest of the word.
        let has_labels = !header.is_blank() || table.dialect.delimiter != b' ';
        let is_text = |place: usize| has_labels && is_label(&columns[place]);
        let opens_with_words = has_names(&columns[0]);
        // A title may have "words" in it too.
        let holds_words =
            |&place: &usize| columns.get(place).is_some_and(|own| !opens_with_words || has_names(own));
        let named = header.column(WORD_NAMES).filter(holds_words);
        ensure!(
            named.is_some() || opens_with_words || !(1..columns.len()).any(is_text),
            "its first column holds no words, and a later one has text; head the words' column `word`"
        );
        let word = named.unwrap_or(0);
        let is_index = |place| place < header.width() && is_id_name(&header.text(place));
        let numbers =
            (0..columns.len()).filter(|&place| place != word && !is_text(place) && !is_index(place));
        let numbers = coordinates_among(numbers.collect(), header, &columns)?;
        let used = (0..columns.len()).map(|place| numbers.contains(&place)).collect();
        Ok(Self { dialect: table.dialect, word, numbers: Coordinates::new(used, &table.sample)? })
    }

    /// Fills `values`, and gives the word.
    pub fn parse(&self, line: &[u8], values: &mut [f32]) -> anyhow::Result<String> {
        let delimiter = self.dialect.delimiter;
        let tab = if delimiter == b' ' { b'\t' } else { delimiter };
        // gensim lets a word hold tabs, and then only a space ends it.
        let plain =
            [tab, delimiter].into_iter().find_map(|also| self.parse_plain(line, [delimiter, also], values));
        if let Some(word) = plain {
            return Ok(String::from_utf8_lossy(word).into_owned());
        }
        let row = Rows::new(line, self.dialect).next().transpose()?.unwrap_or_default();
        self.numbers.parse(&row, |index, number| values[index] = number as f32)?;
        Ok(row.text(self.word).into_owned())
    }

    /// Lines as programs write them need no dividing, since a number's end shows while it is parsed.
    fn parse_plain<'a>(&self, line: &'a [u8], delimiters: [u8; 2], values: &mut [f32]) -> Option<&'a [u8]> {
        let Coordinates { used, dim, mark } = &self.numbers;
        let is_plain = self.word == 0 && used.len() == dim + 1 && *mark == DecimalMark::Point;
        let end = memchr::memchr2(delimiters[0], delimiters[1], line).filter(|_| is_plain)?;
        let (word, mut rest) = line.split_at(end);
        for value in values {
            let cell = rest.split_first().filter(|(first, _)| delimiters.contains(first))?.1;
            let (number, length) = fast_float2::parse_partial(cell).ok()?;
            (*value, rest) = (number, &cell[length..]);
        }
        let quotes = self.dialect.quotes;
        let word = match word {
            [b'"', inner @ .., b'"'] if quotes => inner,
            _ if quotes => word.trim_ascii(),
            _ => word,
        };
        (!(quotes && word.contains(&b'"')) && rest.trim_ascii().is_empty()).then_some(word)
    }
}

/// Leaves out a column such as the words' counts, if the header numbers the others as in `0,1,2` or `V1,V2,V3`.
fn coordinates_among(places: Vec<usize>, header: &Row, columns: &[Vec<&[u8]>]) -> anyhow::Result<Vec<usize>> {
    let names = header.texts().collect_vec();
    let is_numbered = |place: &usize| names.get(*place).is_some_and(|name| name.contains(char::is_numeric));
    let numbered = places.iter().copied().filter(is_numbered).collect_vec();
    if 2 * numbered.len() > places.len() {
        return Ok(numbered);
    }
    let is_whole = |&&place: &&usize| columns[place].iter().all(|cell| integer(cell).is_some());
    let (whole, others): (Vec<&usize>, Vec<_>) = places.iter().partition(is_whole);
    // A few rows may be whole by chance, and a coordinate that is never used is always 0.
    let varies = |&&place: &&usize| columns[place].len() >= 10 && !columns[place].iter().all_equal();
    match whole.iter().copied().find(varies).filter(|_| others.len() > whole.len()) {
        Some(place) => bail!(
            "column {} holds whole numbers, unlike the others; remove it, or head the coordinates 1, 2, 3 and so on",
            place + 1
        ),
        None => Ok(places),
    }
}
