//! Word counters on disk. Each is sorted into buckets by hash, so exact totals need one bucket in memory at a time.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use foldhash::fast::FixedState;

use super::counter::WordCounter;

pub const BUCKETS: usize = 256;

/// One thread's counters, in a file without a name.
pub struct Spill {
    file: File,
    pub counters: Vec<SavedCounter>,
}

pub struct SavedCounter {
    pub words: usize,
    /// Where each bucket starts, and where the last ends.
    bounds: Vec<u64>,
}

/// This comes before each word in the file.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Spilled {
    pub count: u64,
    pub id: u32,
    length: u32,
}

impl Spill {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, counters: Vec::new() })
    }

    /// Moves the counter's content to disk.
    pub fn save(&mut self, counter: &mut WordCounter) -> io::Result<()> {
        let mut buckets = vec![Vec::new(); BUCKETS];
        for ((word, count), id) in counter.words().zip(0..) {
            let bucket = &mut buckets[FixedState::default().hash_one(word) as usize % BUCKETS];
            bucket.extend_from_slice(bytemuck::bytes_of(&Spilled { count, id, length: word.len() as u32 }));
            bucket.extend_from_slice(word);
        }
        let mut bounds = vec![self.file.stream_position()?];
        for (index, bucket) in buckets.iter().enumerate() {
            self.file.write_all(bucket)?;
            bounds.push(bounds[index] + bucket.len() as u64);
        }
        self.counters.push(SavedCounter { words: counter.len(), bounds });
        counter.clear();
        Ok(())
    }

    pub fn read(
        &self,
        counter: usize,
        bucket: usize,
        mut visit: impl FnMut(&[u8], Spilled),
    ) -> io::Result<()> {
        let bounds = &self.counters[counter].bounds[bucket..];
        let mut bytes = vec![0; (bounds[1] - bounds[0]) as usize];
        self.file.read_exact_at(&mut bytes, bounds[0])?;
        let mut rest = &bytes[..];
        while let Some((header, after)) = rest.split_at_checked(size_of::<Spilled>()) {
            let header: Spilled = bytemuck::pod_read_unaligned(header);
            let length = header.length as usize;
            visit(&after[..length], header);
            rest = &after[length..];
        }
        Ok(())
    }
}
