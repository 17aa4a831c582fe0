//! The words that are trained, with their counts.

use std::io::{self, Write};

/// pWord2Vec's name for a line end.
pub(super) const LINE_END: &str = "</s>";

/// Ids are in falling frequency. Counted words that tie are in byte order, and a file's keep the file's order.
#[derive(Debug, Default, PartialEq)]
pub struct Vocabulary {
    /// All words, end to end.
    text: String,
    ends: Vec<u64>,
    counts: Vec<u64>,
    /// The number of the corpus's lines that hold any text.
    pub(super) lines: u64,
}

impl Vocabulary {
    pub(super) fn new<W: AsRef<str>>(words: impl IntoIterator<Item = (W, u64)>, lines: u64) -> Self {
        let mut vocabulary = Self { lines, ..Self::default() };
        for (word, count) in words {
            vocabulary.text.push_str(word.as_ref());
            vocabulary.ends.push(vocabulary.text.len() as u64);
            vocabulary.counts.push(count);
        }
        vocabulary
    }

    /// Other words and counts, with the same number of lines.
    pub fn with_words<'a>(&self, words: impl Iterator<Item = (&'a str, u64)>) -> Self {
        Self::new(words, self.lines)
    }

    /// The counts, the words' ends and the words, as bytes.
    pub(super) fn parts(&self) -> [&[u8]; 3] {
        [bytemuck::cast_slice(&self.counts), bytemuck::cast_slice(&self.ends), self.text.as_bytes()]
    }

    pub(super) fn from_parts([counts, ends, text]: [&[u8]; 3], lines: u64) -> Option<Self> {
        let numbers = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
        let text = simdutf8::basic::from_utf8(text).ok()?.to_owned();
        Some(Self { text, ends: numbers(ends), counts: numbers(counts), lines })
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn word(&self, id: usize) -> &str {
        let start = id.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start as usize..self.ends[id] as usize]
    }

    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|id| self.word(id))
    }

    /// These add up to the corpus's tokens, unless they come from `corpus.vocabulary`.
    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    /// Writes `word count` lines, after pWord2Vec's `</s>` line.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        writeln!(out, "{LINE_END} {}", self.lines)?;
        self.words().zip(&self.counts).try_for_each(|(word, count)| writeln!(out, "{word} {count}"))?;
        out.flush()
    }
}
