//! Every word of a corpus with its count, in buckets that several threads can fill at once.

use std::io;
use std::sync::Mutex;

use crate::corpus::bucket_file::BUCKETS;
use crate::corpus::counter::WordCounter;
use crate::corpus::spill::{Spill, bucket_of};

const NO_PANIC: &str = "no holder panics";

/// A word's id is its id in its bucket, followed by the bucket's number. So frequent words, which are seen
/// first, have low ids.
pub struct Dictionary(Vec<WordCounter>);

pub struct DictionaryBuilder(Vec<Mutex<WordCounter>>);

fn id_of(bucket: usize, inner_id: u32) -> u32 {
    inner_id * BUCKETS as u32 + bucket as u32
}

impl DictionaryBuilder {
    pub fn new() -> Self {
        Self((0..BUCKETS).map(|_| Mutex::default()).collect())
    }

    /// Adds the words of a saved counter, and gives the id that each has here.
    pub fn add(&self, spill: &Spill, counter: usize) -> io::Result<Vec<u32>> {
        spill.translate(counter, |bucket| {
            let mut words = self.0[bucket].lock().expect(NO_PANIC);
            move |word: &[u8], count| Some(id_of(bucket, words.add(word, count)))
        })
    }

    pub fn finish(self) -> Dictionary {
        Dictionary(self.0.into_iter().map(|words| words.into_inner().expect(NO_PANIC)).collect())
    }
}

impl Dictionary {
    /// All ids are below this.
    pub fn id_limit(&self) -> usize {
        self.0.iter().map(WordCounter::len).max().unwrap_or(0) * BUCKETS
    }

    /// The id, spelling and count of each word that occurs.
    pub fn words(&self) -> impl Iterator<Item = (u32, &[u8], u64)> {
        self.0.iter().enumerate().flat_map(|(bucket, words)| {
            let occurring = words.words().zip(0..).filter(|((_, count), _)| *count > 0);
            occurring.map(move |((word, count), inner_id)| (id_of(bucket, inner_id), word, count))
        })
    }

    pub fn word(&self, id: usize) -> &[u8] {
        self.0[id % BUCKETS].word(id / BUCKETS)
    }

    pub fn count(&self, id: usize) -> u64 {
        self.0[id % BUCKETS].count(id / BUCKETS)
    }

    pub fn count_mut(&mut self, id: usize) -> &mut u64 {
        self.0[id % BUCKETS].count_mut(id / BUCKETS)
    }

    pub fn find(&self, word: &[u8]) -> Option<u32> {
        let bucket = bucket_of(word);
        Some(id_of(bucket, self.0[bucket].id(word)?))
    }

    /// A new word gets the count 0.
    pub fn find_or_add(&mut self, word: &[u8]) -> u32 {
        let bucket = bucket_of(word);
        id_of(bucket, self.0[bucket].add(word, 0))
    }
}
