//! Splits a chunk of text into tokens, and marks those that start a line.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64};

use super::counter::{SHORT_BYTES, WordCounter};
use super::unicode_words::WordSegmenter;
use super::unsegmented::TokenBytes;
use crate::spec::Tokenize;

/// This bit is set on the first kept token of each line and file. The other bits are the word's id.
pub const LINE_START: u32 = 1 << 31;

/// This stands for a word that has no id.
pub const DROPPED: u32 = !LINE_START;

/// Longer tokens are dropped whole: cutting them would merge different ones.
pub const MAX_TOKEN_BYTES: usize = 1000;

const BLOCK: usize = 64;

/// The tokens that were dropped for their length.
#[derive(Clone, Copy, Default)]
pub struct TooLong {
    pub tokens: u64,
    /// Each is counted up to the limit.
    pub bytes: TokenBytes,
}

impl TooLong {
    #[cold]
    pub fn add(&mut self, token: &[u8]) {
        self.tokens += 1;
        self.bytes.add(&token[..MAX_TOKEN_BYTES], 1, true);
    }

    pub fn merge(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.bytes.merge(other.bytes);
    }

    pub fn warning(self) -> Option<String> {
        let tokens = self.tokens;
        (tokens > 0).then(|| format!("tokens dropped for having more than {MAX_TOKEN_BYTES} bytes: {tokens}"))
    }
}

/// Separators are whatever a reader of vectors might split a word on, and the byte-order marks of files that were
/// joined with `cat`.
pub fn is_separator(c: char) -> bool {
    c <= ' ' || c.is_whitespace() || c == '\u{feff}'
}

/// Tokens, and whether a line has ended since the last of them.
#[derive(Default)]
pub struct Tokens {
    pub ids: Vec<u32>,
    pub line_ended: bool,
}

impl Tokens {
    pub fn line_starts(&self) -> u64 {
        self.ids.iter().map(|id| id / LINE_START).sum::<u32>().into()
    }

    /// Marks the first token if a line ended before this chunk. `line_ended` is passed from each chunk to the next.
    pub fn link_to_previous(&mut self, line_ended: &mut bool) {
        if let Some(first) = self.ids.first_mut() {
            *first |= if *line_ended { LINE_START } else { 0 };
            *line_ended = false;
        }
        *line_ended |= self.line_ended;
    }
}

#[derive(Default)]
pub struct Tokeniser {
    segmenter: WordSegmenter,
    pub too_long: TooLong,
}

impl Tokeniser {
    /// Counts the tokens of `text` in `counter`, lists their ids in `tokens` and leaves `text` empty.
    pub fn split(
        &mut self,
        text: &mut String,
        mode: Tokenize,
        counter: &mut WordCounter,
        tokens: &mut Tokens,
    ) {
        let mut bytes = std::mem::take(text).into_bytes();
        blank_wide_separators(&mut bytes);
        let plain = match mode {
            Tokenize::Whitespace => &mut bytes,
            Tokenize::Words => self.segmenter.segment(&bytes),
        };
        plain.resize(plain.len().next_multiple_of(BLOCK) + SHORT_BYTES, b' ');
        dispatch!(Level::new(), simd => scan(simd, plain, counter, tokens, &mut self.too_long));
        // The buffer goes back, to be filled again.
        bytes.clear();
        *text = String::from_utf8(bytes).unwrap_or_default();
    }
}

/// Leaves bytes up to the space as the only separators.
fn blank_wide_separators(text: &mut [u8]) {
    if text.is_ascii() {
        return;
    }
    // These five bytes lead every separator beyond ASCII.
    for (a, b, c) in [(0xc2, 0xe2, 0xe3), (0xe1, 0xef, 0xef)] {
        let mut place = 0;
        while let Some(ahead) = memchr::memchr3(a, b, c, &text[place..]) {
            let start = place + ahead;
            place = start + text[start].leading_ones() as usize;
            if str::from_utf8(&text[start..place]).is_ok_and(|found| found.starts_with(is_separator)) {
                text[start..place].fill(b' ');
            }
        }
    }
}

/// `text` is whole blocks and then `SHORT_BYTES` spaces.
#[inline(always)]
fn scan<S: Simd>(
    simd: S,
    text: &[u8],
    counter: &mut WordCounter,
    tokens: &mut Tokens,
    too_long: &mut TooLong,
) {
    const LINE_END_KEY: u128 = u128::from_le_bytes(*b"</s>\0\0\0\0\0\0\0\0\0\0\0\0");
    const KEEP: [u128; SHORT_BYTES] = {
        let mut masks = [0; SHORT_BYTES];
        let mut length = 0;
        while length < SHORT_BYTES {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    let mut ids = std::mem::take(&mut tokens.ids);
    ids.clear();
    // These two carry the state of a block's last byte into the next block.
    let mut after_gap = 1;
    let mut gap_has_line_end = false;
    let mut flag = 0;
    for (number, block) in text.as_chunks::<BLOCK>().0.iter().enumerate() {
        let block = u8x64::from_slice(simd, block);
        let gaps = block.simd_le(b' ').to_bitmask();
        let line_ends = (block.simd_eq(b'\n') | block.simd_eq(b'\r')).to_bitmask();
        let mut starts = !gaps & (gaps << 1 | after_gap);
        after_gap = gaps >> 63;
        // Adding a line end's bit sends a carry along its gap, which lands on the next token's first byte.
        let sum = u128::from(gaps) + u128::from(line_ends) + u128::from(gap_has_line_end);
        let line_starts = sum as u64;
        gap_has_line_end = sum >> 64 != 0;
        while starts != 0 {
            let bit = starts.trailing_zeros();
            starts &= starts - 1;
            flag |= ((line_starts >> bit) as u32) << LINE_START.ilog2();
            let rest = &text[number * BLOCK + bit as usize..];
            let head = rest.first_chunk::<SHORT_BYTES>().expect("the text is padded");
            let length = u8x16::from_slice(simd, head).simd_le(b' ').to_bitmask().trailing_zeros() as usize;
            let id = if length < SHORT_BYTES {
                let key = u128::from_le_bytes(*head) & KEEP[length];
                if key == LINE_END_KEY {
                    flag = LINE_START;
                    continue;
                }
                counter.add_short(key, 1)
            } else if let Some(length) = rest.iter().take(MAX_TOKEN_BYTES + 1).position(|&byte| byte <= b' ')
            {
                counter.add(&rest[..length], 1)
            } else {
                too_long.add(rest);
                continue;
            };
            ids.push(id | flag);
            flag = 0;
        }
    }
    *tokens = Tokens { ids, line_ended: gap_has_line_end || flag != 0 };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_separator_is_one_to_the_scanner() {
        let characters = Vec::from_iter(char::MIN..=char::MAX);
        let mut text: String = characters.iter().flat_map(|&c| ['a', c, 'a', ' ']).collect();
        let mut tokens = Tokens::default();
        Tokeniser::default().split(&mut text, Tokenize::Whitespace, &mut WordCounter::default(), &mut tokens);
        let separators = characters.iter().filter(|&&c| is_separator(c)).count();
        assert_eq!(tokens.ids.len(), characters.len() + separators);
    }
}
