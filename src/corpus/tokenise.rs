//! A chunk of text, to tokens that know whether they start a line.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64};

use super::LINE_START;
use super::prose::Rewriter;
use super::tally::{SHORT_BYTES, Tally};
use crate::spec::Tokenize;

/// Longer tokens are dropped whole: cutting them would merge different ones.
pub const MAX_TOKEN_BYTES: usize = 1000;

const BLOCK: usize = 64;

pub fn too_long_warning(tokens: u64) -> Option<String> {
    (tokens > 0).then(|| format!("tokens dropped for having more than {MAX_TOKEN_BYTES} bytes: {tokens}"))
}

/// Whatever a reader of vectors might split a word on, and the byte-order marks of files joined with `cat`.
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
    /// Links these tokens to those before them. `line_ended` is passed from each chunk to the next.
    pub fn follow(&mut self, line_ended: &mut bool) {
        if let Some(first) = self.ids.first_mut()
            && std::mem::take(line_ended)
        {
            *first |= LINE_START;
        }
        *line_ended |= self.line_ended;
    }
}

#[derive(Default)]
pub struct Tokeniser {
    prose: Rewriter,
    pub too_long: u64,
}

impl Tokeniser {
    /// Counts the tokens of `text` in `tally`, lists their ids in `tokens` and leaves `text` empty.
    pub fn split(&mut self, text: &mut String, mode: Tokenize, tally: &mut Tally, tokens: &mut Tokens) {
        let mut bytes = std::mem::take(text).into_bytes();
        blank_wide_separators(&mut bytes);
        let plain = match mode {
            Tokenize::Whitespace => &mut bytes,
            Tokenize::Words => self.prose.rewrite(&bytes),
        };
        plain.resize(plain.len().next_multiple_of(BLOCK) + SHORT_BYTES, b' ');
        self.too_long += dispatch!(Level::new(), simd => scan(simd, plain, tally, tokens));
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

/// `text` is whole blocks and then `SHORT_BYTES` spaces. Returns the number of tokens that were too long.
#[inline(always)]
fn scan<S: Simd>(simd: S, text: &[u8], tally: &mut Tally, tokens: &mut Tokens) -> u64 {
    const LINE_END_KEY: u128 = u128::from_le_bytes(*b"</s>\0\0\0\0\0\0\0\0\0\0\0\0");
    const KEEP: [u128; SHORT_BYTES] = {
        let (mut masks, mut length) = ([0; SHORT_BYTES], 0);
        while length < SHORT_BYTES {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    let mut ids = std::mem::take(&mut tokens.ids);
    ids.clear();
    let (mut after_gap, mut gap_has_line_end, mut flag, mut too_long) = (1, false, 0, 0);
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
                tally.add_short(key, 1)
            } else if let Some(length) = rest.iter().take(MAX_TOKEN_BYTES + 1).position(|&byte| byte <= b' ')
            {
                tally.add(&rest[..length], 1)
            } else {
                too_long += 1;
                continue;
            };
            ids.push(id | std::mem::take(&mut flag));
        }
    }
    *tokens = Tokens { ids, line_ended: gap_has_line_end || flag != 0 };
    too_long
}
