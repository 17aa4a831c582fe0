//! One line of a text file: a word and its numbers.

use anyhow::ensure;

use crate::io::table::{
    Coordinates, DecimalMark, Dialect, ID_NAMES, Row, Rows, Table, WORD_NAMES, has_names, is_label,
};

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

    /// The word comes first, unless the header says otherwise. An index and other text are passed over.
    pub fn of(table: &Table, header: Option<Row>, width: usize) -> anyhow::Result<Self> {
        let columns = table.columns(width);
        // Between spaces, a second column of text may be the rest of the word.
        let has_labels = header.is_some() || table.dialect.delimiter != b' ';
        let header = header.unwrap_or_default().over(width);
        let opens_with_words = has_names(&columns[0]);
        let named = header.column(WORD_NAMES).filter(|&place| place < width);
        // A title may have "words" in it too.
        let named = named.filter(|&place| !opens_with_words || has_names(&columns[place]));
        let is_text = |place: usize| has_labels && is_label(&columns[place]);
        ensure!(
            named.is_some() || opens_with_words || !(1..width).any(is_text),
            "its first column holds no words, and a later one has text; head the words' column `word`"
        );
        let word = named.unwrap_or(0);
        let is_index =
            |place| place < header.width() && ID_NAMES.contains(&&*header.text(place).to_lowercase());
        let used = (0..width).map(|place| place != word && !is_text(place) && !is_index(place)).collect();
        Ok(Self { dialect: table.dialect, word, numbers: Coordinates::new(used, &table.sample)? })
    }

    /// Fills `values`, and gives the word.
    pub fn parse(&self, line: &[u8], values: &mut [f32]) -> anyhow::Result<String> {
        if let Some(word) = self.parse_plain(line, values) {
            return Ok(String::from_utf8_lossy(word).into_owned());
        }
        let row = Rows::new(line, self.dialect).next().transpose()?.unwrap_or_default();
        self.numbers.parse(&row, |index, number| values[index] = number as f32)?;
        Ok(row.text(self.word).into_owned())
    }

    /// Lines as programs write them need no dividing, since a number's end shows while it is parsed.
    fn parse_plain<'a>(&self, line: &'a [u8], values: &mut [f32]) -> Option<&'a [u8]> {
        let Dialect { delimiter, quotes } = self.dialect;
        let tab = if delimiter == b' ' { b'\t' } else { delimiter };
        let (word, mut rest) = line.split_at(memchr::memchr2(delimiter, tab, line)?);
        for value in values {
            let cell = rest.split_first().filter(|(first, _)| [delimiter, tab].contains(first))?.1;
            let (number, length) = fast_float2::parse_partial(cell).ok()?;
            (*value, rest) = (number, &cell[length..]);
        }
        let word = match word {
            [b'"', inner @ .., b'"'] if quotes => inner,
            _ if quotes => word.trim_ascii(),
            _ => word,
        };
        let Coordinates { used, dim, mark } = &self.numbers;
        let is_plain = self.word == 0 && used.len() == dim + 1 && *mark == DecimalMark::Point;
        (is_plain && !(quotes && word.contains(&b'"')) && rest.trim_ascii().is_empty()).then_some(word)
    }
}
