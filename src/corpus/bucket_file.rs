//! A scratch file of items that are sorted into buckets, so that they can be added up one bucket at a time.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::Pod;

pub const BUCKETS: usize = 256;

/// It has no name, and is written in batches that each hold all buckets.
pub struct BucketFile {
    file: File,
    /// Where each bucket of each batch starts, and where the last ends.
    bounds: Vec<u64>,
}

impl BucketFile {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, bounds: vec![0] })
    }

    pub fn batches(&self) -> usize {
        self.bounds.len() / BUCKETS
    }

    pub fn append<Item: Pod>(&mut self, buckets: &[Vec<Item>; BUCKETS]) -> io::Result<()> {
        let mut end = self.bounds[self.bounds.len() - 1];
        for bucket in buckets {
            self.file.write_all(bytemuck::cast_slice(bucket))?;
            end += size_of_val(&**bucket) as u64;
            self.bounds.push(end);
        }
        Ok(())
    }

    pub fn read<Item: Pod>(&self, batch: usize, bucket: usize) -> io::Result<Vec<Item>> {
        let bounds = &self.bounds[batch * BUCKETS + bucket..];
        let mut items = vec![Item::zeroed(); (bounds[1] - bounds[0]) as usize / size_of::<Item>()];
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut items), bounds[0])?;
        Ok(items)
    }
}
