//! Turns the sources into a file of tokens, reading the text once.
//!
//! The first pass writes every token under an id that means something only to one thread's counter. A counter that
//! grows large is moved to disk and begun again, which bounds memory whatever the text. Once the totals have
//! decided the vocabulary, the second pass renumbers the file in place and closes the gaps of dropped words.
//! Phrases are joined between the two.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, ensure};

use super::entry::{Summary, host_name};
use super::first_pass::{self, TOKEN_BYTES, WorkSizes};
use super::phrases::join_phrases;
use super::renumber::{Renumbered, WordIndex, renumber};
use super::selection::Selection;
use super::sources::Preparation;
use super::tokenise::TooLong;
use super::vocabulary::Vocabulary;
use crate::spec::CorpusSettings;

pub const NO_GIVEN_WORD: &str =
    "there is nothing to train on: no word of corpus.vocabulary occurs in the corpus";

/// What is known of a corpus once its file has been written.
pub struct Encoded {
    pub tokens: u64,
    pub tokens_read: u64,
    pub pairs: u64,
    pub vocabulary: Vocabulary,
    /// The text of `phrases.txt`. It is empty if no phrases were looked for.
    pub phrases: String,
    pub digest: blake3::Hash,
    /// It has been given the file's content.
    pub content: blake3::Hasher,
    pub warnings: Vec<String>,
}

impl Encoded {
    pub fn summary(&self, preparation: &Preparation) -> Summary {
        let [counts, ends, text] = self.vocabulary.parts();
        let phrases = self.phrases.as_bytes();
        let fingerprint =
            self.content.clone().update(counts).update(ends).update(text).update(phrases).finalize();
        Summary {
            source: preparation.name(),
            host: host_name(),
            digest: format!("c{:.16}", self.digest.to_hex()),
            fingerprint: format!("t{:.32}", fingerprint.to_hex()),
            lines: self.vocabulary.lines,
            tokens: self.tokens,
            tokens_read: self.tokens_read,
            pairs: self.pairs,
        }
    }
}

/// Leaves the tokens, and nothing else, in `file`. Scratch files go in `folder`.
pub fn encode_tokens(from: &Preparation, file: &File, folder: &Path, sizes: WorkSizes) -> Result<Encoded> {
    let selection = Selection::new(from.settings, from.observer)?;
    let mut counted = first_pass::count(from, file, folder, sizes)?;
    check_any_words(counted.tokens, counted.too_long, from.settings)?;
    let mut phrases = String::new();
    if from.settings.phrases > 0 {
        phrases = join_phrases(from, &mut counted, file, folder, sizes)?.to_string();
    }
    let vocabulary = Vocabulary::new(selection.choose(&counted.spills, counted.too_long)?, counted.lines);
    let index = WordIndex::new(&vocabulary);
    let translate = |spill: &_, counter| index.translate(spill, counter);
    let Renumbered { tokens, lines, content } = renumber(&counted, translate, file, sizes, from.observer)?;
    ensure!(tokens > 0, NO_GIVEN_WORD);
    file.set_len(tokens * TOKEN_BYTES)?;
    let mut warnings = counted.warnings;
    if let unseen @ [first, ..] = &index.into_unseen()[..] {
        let example = vocabulary.word(*first);
        let count = unseen.len();
        warnings
            .push(format!("words of corpus.vocabulary that the corpus lacks: {count}, such as `{example}`"));
    }
    let tokens_read = counted.tokens + counted.too_long.tokens;
    Ok(Encoded {
        tokens,
        tokens_read,
        pairs: tokens - lines,
        vocabulary,
        phrases,
        digest: counted.digest,
        content,
        warnings,
    })
}

pub fn check_any_words(words: u64, too_long: TooLong, settings: &CorpusSettings) -> Result<()> {
    if words == 0 {
        too_long.bytes.check_segmented()?;
    }
    let key = if settings.synthetic.is_some() { "corpus.synthetic" } else { "corpus.path" };
    ensure!(words > 0, "there is nothing to train on: {key} gives no words");
    Ok(())
}

/// However the work is cut up, the result is that of a naive tokeniser.
#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::io::Read;

    use fastrand::Rng;
    use itertools::Itertools;

    use super::*;
    use crate::corpus::LINE_START;
    use crate::corpus::unicode_words::for_each_word;
    use crate::spec::{OnInvalid, RunSpec, Tokenize};

    /// The lines of words that are kept, and the number of lines that had any.
    fn naive(files: &[Vec<u8>], settings: &CorpusSettings) -> (Vec<Vec<String>>, u64) {
        let stand_in = if settings.on_invalid == OnInvalid::Skip { "" } else { "\u{fffd}" };
        let text =
            files.iter().map(|file| String::from_utf8_lossy(file).replace('\u{fffd}', stand_in)).join("\n");
        let mut lines = Vec::new();
        for line in text.split(['\n', '\r']) {
            lines.push(Vec::new());
            for piece in line.split(|c: char| c < ' ' || c.is_whitespace() || c == '\u{feff}') {
                let bare = piece.trim_matches(|c: char| c.is_ascii_punctuation());
                let mut words = Vec::new();
                match settings.tokenize {
                    _ if piece == "</s>" => {
                        lines.push(Vec::new());
                        continue;
                    }
                    Tokenize::Whitespace => words.push(piece.to_owned()),
                    Tokenize::Words => for_each_word(bare, |word| words.push(word.to_ascii_lowercase())),
                }
                let fitting = words.into_iter().filter(|word| (1..=1000).contains(&word.len()));
                lines.last_mut().unwrap().extend(fitting);
            }
        }
        let with_text = lines.iter().filter(|line| !line.is_empty()).count();
        let counts: HashMap<_, _> = lines.iter().flatten().cloned().counts();
        lines.iter_mut().for_each(|line| line.retain(|word| counts[word] as u64 >= settings.min_count));
        lines.retain(|line| !line.is_empty());
        (lines, with_text as u64)
    }

    fn awkward_text(rng: &mut Rng) -> Vec<u8> {
        let letters = ["a", "B", "é", "e\u{301}", "語", "😀", "1", ".", "'", "</s>", "fifteen.letters", "Σ"];
        let gaps = [
            " ", " ", " ", "\n", "\r\n", "\r", "\t", "\u{a0}", "\u{3000}", "\u{1680}", "\u{2003}", "\u{feff}",
        ];
        let mut text = b"start ".to_vec();
        for _ in 0..rng.usize(..300) {
            match rng.usize(..100) {
                0 => text.extend(b"x".repeat(rng.usize(998..1003))),
                1 => text.extend(b" ".repeat(rng.usize(50..140))),
                2..6 => text.push(rng.u8(0x80..)),
                6..50 => text.extend(rng.choice(gaps).unwrap().bytes()),
                _ => text.extend(rng.choice(letters).unwrap().bytes()),
            }
        }
        text
    }

    #[test]
    fn any_chunking_gives_the_naive_tokens() {
        let cases = std::env::var("PROPTEST_CASES").map_or(300, |cases| cases.parse().unwrap());
        let folder = tempfile::tempdir().unwrap();
        let run = RunSpec::from_pairs(&crate::models::CATALOG, "word2vec", &[("corpus.path", "/x")]).unwrap();
        let paths = (0..3).map(|index| folder.path().join(index.to_string())).collect_vec();
        let mut settings = CorpusSettings { path: paths.clone(), ..run.settings().corpus.clone() };
        for seed in 0..cases {
            let mut rng = Rng::with_seed(seed);
            let files = (0..3).map(|_| awkward_text(&mut rng)).collect_vec();
            paths.iter().zip(&files).for_each(|(path, text)| std::fs::write(path, text).unwrap());
            settings.min_count = rng.u64(1..4);
            settings.tokenize = if rng.bool() { Tokenize::Words } else { Tokenize::Whitespace };
            settings.on_invalid = if rng.bool() { OnInvalid::Replace } else { OnInvalid::Skip };
            let chunk_bytes = rng.usize(1..8) << rng.u32(..10);
            let sizes =
                WorkSizes { lanes: rng.usize(1..5), chunk_bytes, counter_bytes: rng.usize(200..3000) };

            let mut file = tempfile::tempfile().unwrap();
            let preparation = Preparation::new(&settings, &crate::io::Silent).unwrap();
            let encoded = encode_tokens(&preparation, &file, folder.path(), sizes).unwrap();
            let mut tokens = vec![0u32; encoded.tokens as usize];
            file.read_exact(bytemuck::cast_slice_mut(&mut tokens)).unwrap();

            let vocabulary = &encoded.vocabulary;
            let word = |token: &u32| vocabulary.word((token & !LINE_START) as usize).to_owned();
            let lines = tokens.chunk_by(|_, next| next & LINE_START == 0);
            let lines = lines.map(|line| line.iter().map(word).collect());
            let expected = naive(&files, &settings);
            assert_eq!((lines.collect_vec(), vocabulary.lines), expected, "seed {seed}");
            assert_ne!(tokens[0] & LINE_START, 0);
            let counts = expected.0.iter().flatten().counts().into_iter();
            let ranked = counts
                .map(|(word, count)| (word.as_str(), count as u64))
                .sorted_by_key(|word| (!word.1, word.0));
            assert!(ranked.eq(vocabulary.words().zip(vocabulary.counts().iter().copied())), "seed {seed}");
        }
    }
}
