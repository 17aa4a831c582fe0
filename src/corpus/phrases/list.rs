//! The phrases that were found, and their file.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::spelling::fits_a_token;
use crate::spec::CorpusSettings;

pub const PHRASES: &str = "phrases.txt";
const HEADER: &str = "pass first second count score";

#[derive(Clone)]
pub struct Phrase {
    /// From 1.
    pub pass: usize,
    pub words: [String; 2],
    pub count: u64,
    pub score: f64,
}

/// The phrases of all passes, in the order of the passes. They are displayed as `phrases.txt` holds them.
#[derive(Clone, Default)]
pub struct Phrases(pub(super) Vec<Phrase>);

/// The name of the output that holds the phrases, if these settings look for any.
pub fn phrases_output(settings: &CorpusSettings) -> Option<&'static str> {
    (settings.phrases > 0).then_some(PHRASES)
}

impl Phrases {
    /// The phrases that a finished run was trained with.
    pub fn of_run(folder: &Path, settings: &CorpusSettings) -> Result<Self> {
        phrases_output(settings).map_or(Ok(Self::default()), |name| Self::read(&folder.join(name)))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let phrases = crate::io::text::read(path).map_err(Into::into).and_then(|text| Self::parse(&text));
        phrases.with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let lines = text.lines().zip(1..).filter(|(line, _)| !["", HEADER].contains(&line.trim()));
        let parse =
            |(line, number)| Phrase::parse(line).with_context(|| format!("line {number} is not `{HEADER}`"));
        Ok(Self::in_order_of_passes(lines.map(parse).try_collect()?))
    }

    fn in_order_of_passes(mut phrases: Vec<Phrase>) -> Self {
        phrases.sort_by_key(|phrase| phrase.pass);
        Self(phrases)
    }

    pub fn passes(&self) -> usize {
        self.0.last().map_or(0, |last| last.pass)
    }

    /// These phrases, and after them in each pass those of `other` that they lack.
    pub fn and(&self, other: &Self) -> Self {
        let distinct = self.0.iter().chain(&other.0).unique_by(|phrase| (phrase.pass, &phrase.words));
        Self::in_order_of_passes(distinct.cloned().collect())
    }
}

impl Phrase {
    fn parse(line: &str) -> Option<Self> {
        let [pass, first, second, count, score] = line.split_ascii_whitespace().collect_array()?;
        fits_a_token(first.as_bytes(), second.as_bytes()).then_some(Self {
            pass: pass.parse().ok()?,
            words: [first.into(), second.into()],
            count: count.parse().ok()?,
            score: score.parse().ok()?,
        })
    }
}

impl fmt::Display for Phrases {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{HEADER}")?;
        for Phrase { pass, words: [first, second], count, score } in &self.0 {
            writeln!(f, "{pass} {first} {second} {count} {score}")?;
        }
        Ok(())
    }
}
