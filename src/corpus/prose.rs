//! `corpus.tokenize = "words"`: prose, to lower-cased Unicode words between spaces.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::vocabulary::LINE_END;

/// Frequent pieces are met first, so the earliest are the ones to remember.
const MAX_REMEMBERED: usize = 1 << 16;
/// A longer piece is likely a phrase of a script without spaces, and will not return.
const MAX_REMEMBERED_BYTES: usize = 48;

#[derive(Default)]
pub struct Rewriter {
    words: Vec<u8>,
    /// What became of pieces that needed Unicode's rules, which are slow.
    remembered: HashMap<Box<[u8]>, Box<[u8]>>,
}

impl Rewriter {
    /// Keeps the line ends. Only bytes up to the space may separate the pieces of `prose`.
    pub fn rewrite(&mut self, prose: &[u8]) -> &mut Vec<u8> {
        self.words.clear();
        for piece in prose.split_inclusive(|&byte| byte <= b' ') {
            let inner = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
            if piece.strip_prefix(LINE_END.as_bytes()).is_some_and(|rest| rest <= b" ".as_slice()) {
                self.words.push(b'\n');
            } else if let Some((first, last)) =
                piece.iter().position(inner).zip(piece.iter().rposition(inner))
            {
                self.add(&piece[first..=last]);
            }
            if matches!(piece.last(), Some(b'\n' | b'\r')) {
                self.words.push(b'\n');
            }
        }
        self.words.make_ascii_lowercase();
        &mut self.words
    }

    fn add(&mut self, piece: &[u8]) {
        let start = self.words.len();
        let mut push = |word: &[u8]| {
            self.words.extend_from_slice(word);
            self.words.push(b' ');
        };
        if piece.iter().all(u8::is_ascii_alphanumeric) {
            push(piece);
        } else if let Some(words) = self.remembered.get(piece) {
            self.words.extend_from_slice(words);
        } else {
            for_each_word(&String::from_utf8_lossy(piece), |word| push(word.as_bytes()));
            if piece.len() <= MAX_REMEMBERED_BYTES && self.remembered.len() < MAX_REMEMBERED {
                self.remembered.insert(piece.into(), self.words[start..].into());
            }
        }
    }
}

/// The Unicode words of text without whitespace. Those beyond ASCII come lower-cased and composed.
pub fn for_each_word(piece: &str, mut visit: impl FnMut(&str)) {
    let folded: String;
    let piece = if piece.is_ascii() {
        piece
    } else {
        let lower = piece.to_lowercase();
        let visible = lower.chars().filter(|&c| c != '\u{ad}');
        folded = visible.map(|c| if c == '’' { '\'' } else { c }).nfc().collect();
        &folded
    };
    // Plain-text books mark _emphasis_ with underscores, which Unicode counts as letters.
    piece.unicode_words().for_each(|word| visit(word.trim_matches('_')));
}
