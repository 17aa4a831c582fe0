//! However the work is cut up, the result is that of a naive tokeniser.

use std::collections::HashMap;
use std::io::Read;

use fastrand::Rng;
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::*;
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
            let lower: String =
                piece.trim_matches(|c: char| c.is_ascii_punctuation()).to_lowercase().nfc().collect();
            let words = match settings.tokenize {
                _ if piece == "</s>" => {
                    lines.push(Vec::new());
                    continue;
                }
                Tokenize::Whitespace => vec![piece],
                Tokenize::Words => lower.unicode_words().collect(),
            };
            let fitting = words.into_iter().filter(|word| (1..=1000).contains(&word.len()));
            lines.last_mut().unwrap().extend(fitting.map(String::from));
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
    let gaps =
        [" ", " ", " ", "\n", "\r\n", "\r", "\t", "\u{a0}", "\u{3000}", "\u{1680}", "\u{2003}", "\u{feff}"];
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
    let mut settings = RunSpec::from_pairs(&crate::models::CATALOG, "word2vec", &[("corpus.path", "/x")])
        .unwrap()
        .settings()
        .corpus
        .clone();
    for seed in 0..cases {
        let mut rng = Rng::with_seed(seed);
        let files = (0..3).map(|_| awkward_text(&mut rng)).collect_vec();
        let paths = (0..3).map(|index| folder.path().join(index.to_string())).collect_vec();
        paths.iter().zip(&files).for_each(|(path, text)| std::fs::write(path, text).unwrap());
        settings.min_count = rng.u64(1..4);
        settings.tokenize = if rng.bool() { Tokenize::Words } else { Tokenize::Whitespace };
        settings.on_invalid = if rng.bool() { OnInvalid::Replace } else { OnInvalid::Skip };
        let chunk_bytes = rng.usize(1..8) << rng.u32(..10);
        let sizes = Sizes { lanes: rng.usize(1..5), chunk_bytes, tally_bytes: rng.usize(200..3000) };

        let mut file = tempfile::tempfile().unwrap();
        let filled =
            fill(&settings, &sources::list(&paths).unwrap(), &file, folder.path(), sizes, &crate::io::Silent)
                .unwrap();
        let mut tokens = vec![0u32; filled.tokens as usize];
        file.read_exact(bytemuck::cast_slice_mut(&mut tokens)).unwrap();

        let vocabulary = &filled.vocabulary;
        let word = |token: &u32| vocabulary.word((token & !LINE_START) as usize).to_owned();
        let lines =
            tokens.chunk_by(|_, next| next & LINE_START == 0).map(|line| line.iter().map(word).collect());
        let expected = naive(&files, &settings);
        assert_eq!((lines.collect_vec(), vocabulary.lines()), expected, "seed {seed}");
        assert_ne!(tokens[0] & LINE_START, 0);
        let counts = expected.0.iter().flatten().counts().into_iter();
        let ranked =
            counts.map(|(word, count)| (word.as_str(), count as u64)).sorted_by_key(|word| (!word.1, word.0));
        assert!(ranked.eq(vocabulary.words().zip(vocabulary.counts().iter().copied())), "seed {seed}");
    }
}

#[test]
fn every_separator_is_one_to_the_scanner() {
    let characters = (char::MIN..=char::MAX).collect_vec();
    let mut text: String = characters.iter().flat_map(|&c| ['a', c, 'a', ' ']).collect();
    let mut tokens = Tokens::default();
    Tokeniser::default().split(&mut text, Tokenize::Whitespace, &mut Tally::default(), &mut tokens);
    let separators = characters.iter().filter(|&&c| crate::corpus::tokenise::is_separator(c)).count();
    assert_eq!(tokens.ids.len(), characters.len() + separators);
}
