//! Counts words, and numbers them in the order in which they are first seen.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

/// A word shorter than this is its own key, padded with zero bytes, which no word contains.
pub const SHORT_BYTES: usize = 16;

/// Marks a long word's key. UTF-8 never has this byte.
const LONG: u64 = 0xff << 56;
const VACANT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Counted {
    /// A short word's key is the word. A long word's is its hash, then `LONG`, its place in `long_words` and its length.
    key: [u64; 2],
    count: u64,
}

/// A hash table with linear probing, whose slots hold ids.
///
/// Frequent words are seen first, so their entries lie together in the cache and hold their first-choice slots.
pub struct WordCounter {
    slots: Vec<u32>,
    entries: Vec<Counted>,
    long_words: Vec<u8>,
    hasher: RandomState,
}

impl Default for WordCounter {
    fn default() -> Self {
        let slots = vec![VACANT; 4096];
        Self { slots, entries: Vec::new(), long_words: Vec::new(), hasher: RandomState::default() }
    }
}

impl WordCounter {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.entries) + self.long_words.len()
    }

    pub fn clear(&mut self) {
        self.slots.fill(VACANT);
        self.entries.clear();
        self.long_words.clear();
    }

    /// Every word with its count, in the order of their ids.
    pub fn words(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.entries.iter().map(|entry| (self.spelling(&entry.key), entry.count))
    }

    pub fn word(&self, id: usize) -> &[u8] {
        self.spelling(&self.entries[id].key)
    }

    pub fn count(&self, id: usize) -> u64 {
        self.entries[id].count
    }

    pub fn count_mut(&mut self, id: usize) -> &mut u64 {
        &mut self.entries[id].count
    }

    pub fn id(&self, word: &[u8]) -> Option<u32> {
        self.find(self.key_of(word), |found| self.spelling(found) == word).ok()
    }

    #[inline(always)]
    pub fn add_short(&mut self, word: u128, count: u64) -> u32 {
        let key = short_key(word);
        match self.find(key, |found| (found[0] ^ key[0]) | (found[1] ^ key[1]) == 0) {
            Ok(id) => self.add_to(id, count),
            Err(slot) => self.insert(slot, Counted { key, count }),
        }
    }

    pub fn add(&mut self, word: &[u8], count: u64) -> u32 {
        if word.len() < SHORT_BYTES {
            return self.add_short(padded(word), count);
        }
        let key = self.key_of(word);
        match self.find(key, |found| found[0] == key[0] && self.spelling(found) == word) {
            Ok(id) => self.add_to(id, count),
            Err(slot) => {
                self.long_words.extend_from_slice(word);
                self.insert(slot, Counted { key, count })
            }
        }
    }

    /// The key that the word would get if it were added now.
    fn key_of(&self, word: &[u8]) -> [u64; 2] {
        if word.len() < SHORT_BYTES {
            return short_key(padded(word));
        }
        let place = LONG | (self.long_words.len() as u64) << 16 | word.len() as u64;
        [self.hasher.hash_one(word), place.to_le()]
    }

    fn spelling<'a>(&'a self, key: &'a [u64; 2]) -> &'a [u8] {
        let [low, high] = key.map(u64::from_le);
        if high >= LONG {
            return &self.long_words[((high - LONG) >> 16) as usize..][..usize::from(high as u16)];
        }
        let padding = (u128::from(high) << 64 | u128::from(low)).leading_zeros() as usize / 8;
        &bytemuck::bytes_of(key)[..SHORT_BYTES - padding]
    }

    /// The word's id, or the vacant slot where it belongs.
    #[inline(always)]
    fn find(&self, key: [u64; 2], matches: impl Fn(&[u64; 2]) -> bool) -> Result<u32, usize> {
        let tail = if u64::from_le(key[1]) >= LONG { 0 } else { key[1] };
        let mut slot = self.hasher.hash_one((key[0], tail)) as usize;
        loop {
            slot &= self.slots.len() - 1;
            let id = self.slots[slot];
            match self.entries.get(id as usize) {
                Some(entry) if matches(&entry.key) => return Ok(id),
                Some(_) => slot += 1,
                None => return Err(slot),
            }
        }
    }

    #[inline(always)]
    fn add_to(&mut self, id: u32, count: u64) -> u32 {
        self.entries[id as usize].count += count;
        id
    }

    #[cold]
    fn insert(&mut self, slot: usize, entry: Counted) -> u32 {
        self.slots[slot] = self.len() as u32;
        self.entries.push(entry);
        if self.len() * 2 > self.slots.len() {
            self.slots = vec![VACANT; self.slots.len() * 2];
            for (id, entry) in self.entries.iter().enumerate() {
                let vacant = self.find(entry.key, |_| false).unwrap_err();
                self.slots[vacant] = id as u32;
            }
        }
        self.len() as u32 - 1
    }
}

fn padded(word: &[u8]) -> u128 {
    let mut padded = [0; SHORT_BYTES];
    padded[..word.len()].copy_from_slice(word);
    u128::from_le_bytes(padded)
}

#[inline(always)]
fn short_key(word: u128) -> [u64; 2] {
    [(word as u64).to_le(), ((word >> 64) as u64).to_le()]
}
