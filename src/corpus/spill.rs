//! Tallies on disk. Each is sorted into buckets by hash, so exact totals need one bucket in memory at a time.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use foldhash::fast::FixedState;

use super::tally::Tally;

pub const BUCKETS: usize = 256;

/// One thread's tallies, in a file without a name.
pub struct Spill {
    file: File,
    tallies: Vec<Saved>,
}

struct Saved {
    words: usize,
    /// Where each bucket starts, and where the last ends.
    bounds: Vec<u64>,
}

/// Comes before each word.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Record {
    pub count: u64,
    pub id: u32,
    length: u32,
}

impl Spill {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, tallies: Vec::new() })
    }

    pub fn tallies(&self) -> usize {
        self.tallies.len()
    }

    pub fn words_in(&self, tally: usize) -> usize {
        self.tallies[tally].words
    }

    /// Moves the tally's content to disk.
    pub fn save(&mut self, tally: &mut Tally) -> io::Result<()> {
        let mut buckets = vec![Vec::new(); BUCKETS];
        for ((word, count), id) in tally.words().zip(0..) {
            let bucket = &mut buckets[FixedState::default().hash_one(word) as usize % BUCKETS];
            bucket.extend_from_slice(bytemuck::bytes_of(&Record { count, id, length: word.len() as u32 }));
            bucket.extend_from_slice(word);
        }
        let mut bounds = vec![self.file.stream_position()?];
        for (index, bucket) in buckets.iter().enumerate() {
            self.file.write_all(bucket)?;
            bounds.push(bounds[index] + bucket.len() as u64);
        }
        self.tallies.push(Saved { words: tally.len(), bounds });
        tally.clear();
        Ok(())
    }

    pub fn read(&self, tally: usize, bucket: usize, mut visit: impl FnMut(&[u8], Record)) -> io::Result<()> {
        let bounds = &self.tallies[tally].bounds[bucket..];
        let mut bytes = vec![0; (bounds[1] - bounds[0]) as usize];
        self.file.read_exact_at(&mut bytes, bounds[0])?;
        let mut rest = &bytes[..];
        while let Some((record, after)) = rest.split_at_checked(size_of::<Record>()) {
            let record: Record = bytemuck::pod_read_unaligned(record);
            let word;
            (word, rest) = after.split_at(record.length as usize);
            visit(word, record);
        }
        Ok(())
    }
}
