//! One line of a text file: a word and its numbers.

use anyhow::{Context, ensure};

use crate::io::table::{DecimalMark, Dialect, Rows};

#[derive(Clone, Copy)]
pub struct LineFormat {
    pub dialect: Dialect,
    pub mark: DecimalMark,
    pub dim: usize,
}

impl LineFormat {
    /// The layout of word2vec and GloVe.
    pub fn spaced(dim: usize) -> Self {
        Self { dialect: Dialect { delimiter: b' ', quotes: false }, mark: DecimalMark::Point, dim }
    }

    /// Fills `values`, and gives the word.
    pub fn parse(self, line: &[u8], values: &mut [f32]) -> anyhow::Result<String> {
        if let Some(word) = self.parse_plain(line, values) {
            return Ok(String::from_utf8_lossy(word).into_owned());
        }
        let row = Rows::new(line, self.dialect).next().transpose()?.unwrap_or_default();
        let count = row.width().saturating_sub(1);
        let mut values = values.iter_mut();
        for cell in row.cells().skip(1).take(count) {
            let fault = || {
                format!(
                    "\"{:.40}\" is not a number; a row is one word and then only numbers",
                    String::from_utf8_lossy(cell)
                )
            };
            let number = self.mark.parse(cell).with_context(fault)?;
            values.next().into_iter().for_each(|value| *value = number as f32);
        }
        ensure!(count == self.dim, "the row has {count} numbers where {} are expected", self.dim);
        Ok(row.text(0).into_owned())
    }

    /// Lines as programs write them need no dividing, since a number's end shows while it is parsed.
    fn parse_plain<'a>(self, line: &'a [u8], values: &mut [f32]) -> Option<&'a [u8]> {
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
        let is_plain = self.mark == DecimalMark::Point && !(quotes && word.contains(&b'"'));
        (is_plain && rest.trim_ascii().is_empty()).then_some(word)
    }
}
