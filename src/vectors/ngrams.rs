//! A word's character n-grams, hashed as fastText hashes them.

const FNV_OFFSET: u32 = 2_166_136_261;
const FNV_PRIME: u32 = 16_777_619;
/// fastText's word for a line end, which has no n-grams.
const LINE_END: &str = "</s>";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NGrams {
    /// The lengths count characters, and the marks `<` and `>` at the word's ends.
    pub shortest: u32,
    pub longest: u32,
    pub buckets: u32,
}

impl NGrams {
    /// Calls `visit` with the bucket of each n-gram of `<word>`, other than a lone `<` or `>`.
    pub fn for_each_bucket(self, word: &str, mut visit: impl FnMut(u32)) {
        if word == LINE_END {
            return;
        }
        let marked = ["<", word, ">"].concat();
        for (start, _) in marked.char_indices() {
            let mut hash = FNV_OFFSET;
            let mut end = start;
            for (length, character) in (1..=self.longest).zip(marked[start..].chars()) {
                for &byte in &marked.as_bytes()[end..end + character.len_utf8()] {
                    // Unlike plain FNV-1a, fastText extends each byte's sign.
                    hash = (hash ^ byte as i8 as u32).wrapping_mul(FNV_PRIME);
                }
                end += character.len_utf8();
                let is_lone_mark = length == 1 && (start == 0 || end == marked.len());
                if length >= self.shortest && !is_lone_mark {
                    visit(hash % self.buckets);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buckets(word: &str, shortest: u32, longest: u32) -> Vec<u32> {
        let mut found = Vec::new();
        NGrams { shortest, longest, buckets: 2_000_000 }.for_each_bucket(word, |bucket| found.push(bucket));
        found
    }

    /// The expected numbers are those that fastText 0.9.3 gives.
    #[test]
    fn buckets_are_fasttext_s() {
        assert_eq!(buckets("cat", 3, 6), [916747, 1988973, 1428137, 289031, 1127995, 351106]);
        assert_eq!(buckets("né語", 1, 2), [1120655, 1445553, 497165, 1043777, 850583, 1408283, 1432255]);
        assert!(buckets("</s>", 3, 6).is_empty() && buckets("a", 4, 6).is_empty());
    }
}
