//! Rewrites prose as lower-cased Unicode words between spaces, for `corpus.tokenize = "words"`.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::vocabulary::LINE_END;

/// Frequent pieces are met first, so the earliest are the ones to cache.
const MAX_CACHED: usize = 1 << 16;
/// A longer piece is likely a phrase of a script without spaces, and will not return.
const MAX_CACHED_BYTES: usize = 48;
/// These count only inside a word: the underscore, which also marks _emphasis_, and Tibetan's dots between syllables.
const JOINERS: [char; 3] = ['_', '\u{f0b}', '\u{f0c}'];

#[derive(Default)]
pub struct WordSegmenter {
    words: Vec<u8>,
    /// Unicode's rules are slow, so their results for earlier pieces are kept.
    cached: HashMap<Box<[u8]>, Box<[u8]>>,
}

impl WordSegmenter {
    /// Line ends are kept. Only bytes up to the space may separate the pieces of `prose`.
    pub fn segment(&mut self, prose: &[u8]) -> &mut Vec<u8> {
        self.words.clear();
        for piece in prose.split_inclusive(|&byte| byte <= b' ') {
            let inner = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
            if piece.strip_prefix(LINE_END.as_bytes()).is_some_and(|rest| rest <= b" ".as_slice()) {
                self.words.push(b'\n');
            } else if let Some(first) = piece.iter().position(inner) {
                let last = piece.iter().rposition(inner).unwrap_or(first);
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
        } else if let Some(words) = self.cached.get(piece) {
            self.words.extend_from_slice(words);
        } else {
            for_each_word(&String::from_utf8_lossy(piece), |word| push(word.as_bytes()));
            if piece.len() <= MAX_CACHED_BYTES && self.cached.len() < MAX_CACHED {
                self.cached.insert(piece.into(), self.words[start..].into());
            }
        }
    }
}

/// Visits the Unicode words of text without whitespace. Those beyond ASCII come lower-cased and composed.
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
    // Unicode puts a boundary after each character of Thai, Chinese and the like, so only punctuation ends a word here.
    let is_in_word = |segment: &str| segment.chars().any(|c| c.is_alphanumeric() || JOINERS.contains(&c));
    let breaks = piece.split_word_bound_indices().filter(|(_, segment)| !is_in_word(segment));
    let mut start = 0;
    for (end, punctuation) in breaks.chain([(piece.len(), "")]) {
        let word = piece[start..end].trim_matches(JOINERS);
        if !word.is_empty() {
            visit(word);
        }
        start = end + punctuation.len();
    }
}
