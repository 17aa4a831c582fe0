//! Scores a pair of neighbours. The arithmetic has gensim's order, so that scores at the threshold fall alike.

use anyhow::{Result, ensure};

use crate::spec::{CorpusSettings, PhraseScore};

/// Refuses phrase settings that could give no phrases, or all pairs.
pub fn check_settings(settings: &CorpusSettings) -> Result<()> {
    ensure!(
        settings.phrases == 0 || !settings.format.has_counts(),
        "corpus.phrases needs the words in order, and corpus.format = \"{}\" has only their counts",
        settings.format.name()
    );
    for &threshold in &settings.phrase_threshold {
        let (fits, range) = match settings.phrase_score {
            PhraseScore::Word2phrase => (threshold > 0.0, "above 0 for word2phrase's score"),
            PhraseScore::Npmi => (threshold < 1.0, "below 1 for NPMI"),
        };
        ensure!(fits, "corpus.phrase_threshold = {threshold} must be {range}; see corpus.phrase_score");
    }
    Ok(())
}

pub struct Scorer {
    kind: PhraseScore,
    pub min_count: u64,
    threshold: f64,
    tokens: u64,
}

impl Scorer {
    /// `pass` counts from 1, and has this many tokens.
    pub fn new(settings: &CorpusSettings, pass: usize, tokens: u64) -> Self {
        let usual = match settings.phrase_score {
            PhraseScore::Word2phrase => 10.0,
            PhraseScore::Npmi => 0.5,
        };
        Self {
            kind: settings.phrase_score,
            min_count: settings.phrase_min_count.unwrap_or(settings.min_count),
            threshold: settings.phrase_threshold.iter().take(pass).next_back().copied().unwrap_or(usual),
            tokens,
        }
    }

    /// The score of a pair that reaches `min_count`, if it is a phrase. `types` is the number of distinct words and
    /// pairs.
    pub fn score(&self, together: u64, words: [u64; 2], types: u64) -> Option<f64> {
        let [first, second] = words.map(|count| count as f64);
        let score = match self.kind {
            PhraseScore::Word2phrase => (together - self.min_count) as f64 / (first * second) * types as f64,
            PhraseScore::Npmi => {
                let tokens = self.tokens as f64;
                let joint = together as f64 / tokens;
                let independent = (first / tokens) * (second / tokens);
                libm::log(joint / independent) / -libm::log(joint)
            }
        };
        (score > self.threshold).then_some(score)
    }

    /// Whether a pair could be a phrase, whatever the number of types turns out to be.
    pub fn may_be_phrase(&self, together: u64, words: [u64; 2]) -> bool {
        self.score(together, words, 2 * self.tokens).is_some()
    }
}
