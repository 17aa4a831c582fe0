//! How a phrase is written.

use crate::corpus::tokenise::MAX_TOKEN_BYTES;

/// It stands between the words of a phrase.
pub const DELIMITER: u8 = b'_';

pub fn fits_a_token(first: &[u8], second: &[u8]) -> bool {
    first.len() + 1 + second.len() <= MAX_TOKEN_BYTES
}

/// Fills `spelling` with the two words as a phrase.
pub fn spell(first: &[u8], second: &[u8], spelling: &mut Vec<u8>) {
    spelling.clear();
    spelling.extend_from_slice(first);
    spelling.push(DELIMITER);
    spelling.extend_from_slice(second);
}
