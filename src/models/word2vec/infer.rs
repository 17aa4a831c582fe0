//! Gives every word of new text a vector, whether training has seen it or not.

use std::io::{BufWriter, Write};

use anyhow::ensure;
use foldhash::HashMap;

use crate::corpus::{self, Opened, Phrases};
use crate::spec::CorpusSettings;
use crate::vectors::{Format, Vectors, encode_row};

/// Writes a line for each token, with the token and its numbers. It gives warnings.
pub fn infer(
    vectors: &Vectors,
    sources: Vec<Opened>,
    settings: &CorpusSettings,
    phrases: &Phrases,
    out: &mut dyn Write,
) -> anyhow::Result<Vec<String>> {
    ensure!(
        vectors.subwords.is_some(),
        "the model has no subwords, so it has vectors only for its own words; train it with word2vec.subwords = [3, 6]"
    );
    // Of a repeated word, the first row counts.
    let row_of: HashMap<_, _> =
        vectors.words().iter().map(String::as_str).zip(0..vectors.rows()).rev().collect();
    let zeros = vec![0.0; vectors.dim()];
    let mut without_ngrams = 0;
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let mut line = Vec::new();
    let mut warnings = corpus::read_lines(sources.into_iter(), settings, phrases, |_, _, tokens| {
        for &token in tokens {
            let known = row_of.get(token).map(|&row| vectors.row(row));
            let composed = known.is_none().then(|| vectors.of_unseen(token)).flatten();
            let vector = known.or(composed.as_deref());
            without_ngrams += u64::from(vector.is_none());
            line.clear();
            encode_row(Format::Text, token, vector.unwrap_or(&zeros), &mut line);
            out.write_all(&line)?;
        }
        Ok(())
    })?;
    out.flush()?;
    if without_ngrams > 0 {
        warnings.push(format!(
            "tokens with no n-gram that the model knows, whose vectors are zero: {without_ngrams}"
        ));
    }
    Ok(warnings)
}
