//! Recognises text in a script without spaces that has not been divided into words.

use anyhow::{Result, ensure};

/// A token of this length holds about three words or more.
const PHRASE_LENGTH: usize = 20;
/// No shorter token has that length, since a character adds at most 4 and takes at least 3 bytes.
const PHRASE_BYTES: usize = 15;

/// A character's part of a phrase's length. It is 0 in scripts that put spaces between words.
fn length(character: char) -> usize {
    match character {
        // Chinese characters
        '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => 4,
        // Hiragana
        '\u{3040}'..='\u{309f}' => 2,
        // Thai, Lao, Tibetan and Myanmar; Khmer; Katakana
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{30a0}'..='\u{30ff}' => 1,
        _ => 0,
    }
}

/// Whether a token is several words of a script without spaces.
fn is_phrase(token: &[u8]) -> bool {
    if token.len() < PHRASE_BYTES || token.is_ascii() {
        return false;
    }
    String::from_utf8_lossy(token).chars().map(length).sum::<usize>() >= PHRASE_LENGTH
}

/// How many bytes a corpus's tokens have.
#[derive(Clone, Copy, Default)]
pub struct TokenBytes {
    all: u64,
    /// Those of phrases too rare to train. Frequent ones may well be names that are meant as tokens.
    in_rare_phrases: u64,
}

impl TokenBytes {
    pub fn add(&mut self, token: &[u8], count: u64, is_rare: bool) {
        let bytes = count * token.len() as u64;
        self.all += bytes;
        if is_rare && is_phrase(token) {
            self.in_rare_phrases += bytes;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.all += other.all;
        self.in_rare_phrases += other.in_rare_phrases;
    }

    pub fn check_segmented(self) -> Result<()> {
        ensure!(
            self.in_rare_phrases <= self.all / 2,
            "the text is not divided into words: {}% of it is in tokens that are whole phrases of a script \
             without spaces, such as Chinese, Japanese or Thai; put spaces between its words first, with a \
             segmenter such as jieba, MeCab or PyThaiNLP",
            100 * self.in_rare_phrases / self.all
        );
        Ok(())
    }
}
