//! Word counters on disk. Each is sorted into buckets by hash, so exact totals need one bucket in memory at a time.

use std::hash::BuildHasher;
use std::io;
use std::path::Path;

use foldhash::fast::FixedState;

use super::bucket_file::{BUCKETS, BucketFile};
use super::counter::WordCounter;
use super::tokenise::DROPPED;

/// One thread's counters.
pub struct Spill {
    file: BucketFile,
    /// The number of ids in each counter.
    sizes: Vec<usize>,
}

/// This comes before each word in the file.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Spilled {
    pub count: u64,
    id: u32,
    length: u32,
}

pub fn bucket_of(word: &[u8]) -> usize {
    FixedState::default().hash_one(word) as usize % BUCKETS
}

impl Spill {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: BucketFile::new(folder)?, sizes: Vec::new() })
    }

    pub fn counters(&self) -> usize {
        self.sizes.len()
    }

    /// Moves the counter's content to disk.
    pub fn save(&mut self, counter: &mut WordCounter) -> io::Result<()> {
        let words = counter.words().zip(0..).map(|((word, count), id)| (id, word, count));
        self.save_words(words, counter.len())?;
        counter.clear();
        Ok(())
    }

    /// Saves words with their ids and counts, as one counter.
    pub fn save_words<'a>(
        &mut self,
        words: impl Iterator<Item = (u32, &'a [u8], u64)>,
        id_limit: usize,
    ) -> io::Result<()> {
        let mut buckets = [const { Vec::new() }; BUCKETS];
        for (id, word, count) in words {
            let bucket = &mut buckets[bucket_of(word)];
            bucket.extend_from_slice(bytemuck::bytes_of(&Spilled { count, id, length: word.len() as u32 }));
            bucket.extend_from_slice(word);
        }
        self.sizes.push(id_limit);
        self.file.append(&buckets)
    }

    pub fn read(
        &self,
        counter: usize,
        bucket: usize,
        mut visit: impl FnMut(&[u8], Spilled),
    ) -> io::Result<()> {
        let bytes: Vec<u8> = self.file.read(counter, bucket)?;
        let mut rest = &bytes[..];
        while let Some((header, after)) = rest.split_at_checked(size_of::<Spilled>()) {
            let header: Spilled = bytemuck::pod_read_unaligned(header);
            let length = header.length as usize;
            visit(&after[..length], header);
            rest = &after[length..];
        }
        Ok(())
    }

    /// For each id of a counter, the new one or else `DROPPED`. `translator` gives a function for each bucket, which
    /// takes a word and its count.
    pub fn translate<NewId: FnMut(&[u8], u64) -> Option<u32>>(
        &self,
        counter: usize,
        translator: impl Fn(usize) -> NewId,
    ) -> io::Result<Vec<u32>> {
        let mut ids = vec![DROPPED; self.sizes[counter]];
        for bucket in 0..BUCKETS {
            let mut new_id = translator(bucket);
            self.read(counter, bucket, |word, header| {
                ids[header.id as usize] = new_id(word, header.count).unwrap_or(DROPPED);
            })?;
        }
        Ok(ids)
    }
}
