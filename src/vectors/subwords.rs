//! The vectors of n-grams, which give any word a vector, and the file `subwords.bin` that holds them.
//!
//! The file is a line that names its format and six `u32`: the shortest and the longest n-gram, and the numbers of
//! buckets, of numbers in a row, of rows and of buckets in use. Each bucket in use follows with its row, as two `u32`
//! in the order of the buckets, and then come the rows as `f32`. A bucket that is not in use is zero.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, ensure};
use itertools::Either;

use super::file_bytes::FileBytes;
use super::ngrams::NGrams;

const MAGIC: &[u8] = b"vecsweep subwords 1\n";
const HEADER_BYTES: usize = MAGIC.len() + 6 * size_of::<u32>();
/// A bucket and its row.
type Entry = [u8; 8];

pub struct Subwords {
    pub ngrams: NGrams,
    dim: usize,
    file: FileBytes,
    /// Where the entries lie in the file. A fastText model has none, since it has a row for every bucket.
    entries: Option<Range<usize>>,
    first_row: usize,
}

fn split(entry: &Entry) -> [u32; 2] {
    bytemuck::cast(*entry)
}

impl Subwords {
    /// `fill` must pass each of the `rows` to its argument, in order.
    pub fn new(
        ngrams: NGrams,
        dim: usize,
        row_of_bucket: &[[u32; 2]],
        rows: usize,
        fill: impl FnOnce(&mut dyn FnMut(&[f32])),
    ) -> Self {
        let header = [
            ngrams.shortest,
            ngrams.longest,
            ngrams.buckets,
            dim as u32,
            rows as u32,
            row_of_bucket.len() as u32,
        ];
        let mut bytes = [MAGIC, bytemuck::cast_slice(&header), bytemuck::cast_slice(row_of_bucket)].concat();
        let first_row = bytes.len();
        bytes.reserve_exact(rows * dim * size_of::<f32>());
        fill(&mut |row| bytes.extend_from_slice(bytemuck::cast_slice(row)));
        Self {
            ngrams,
            dim,
            file: FileBytes::Copied(bytes),
            entries: Some(HEADER_BYTES..first_row),
            first_row,
        }
    }

    /// The buckets' rows lie in order from byte `first_row` of the file, which must hold them all.
    pub(super) fn dense(ngrams: NGrams, dim: usize, file: FileBytes, first_row: usize) -> Self {
        Self { ngrams, dim, file, entries: None, first_row }
    }

    /// Opens a file whose rows have `dim` numbers.
    pub fn read(path: &Path, dim: usize) -> anyhow::Result<Self> {
        FileBytes::open(path)
            .and_then(|file| Self::parse(file, dim))
            .with_context(|| format!("cannot read subwords from {}", path.display()))
    }

    fn parse(file: FileBytes, expected_dim: usize) -> anyhow::Result<Self> {
        const DAMAGED: &str = "it is damaged; `vecsweep run` makes it again";
        let header =
            file.bytes().get(..HEADER_BYTES).and_then(|head| head.strip_prefix(MAGIC)).context(DAMAGED)?;
        let [shortest, longest, buckets, dim, rows, used]: [u32; 6] = bytemuck::pod_read_unaligned(header);
        let dim = dim as usize;
        let first_row = HEADER_BYTES + used as usize * size_of::<Entry>();
        ensure!(buckets > 0 && dim == expected_dim, DAMAGED);
        ensure!(file.bytes().len() == first_row + rows as usize * dim * size_of::<f32>(), DAMAGED);
        let ngrams = NGrams { shortest, longest, buckets };
        let subwords = Self { ngrams, dim, file, entries: Some(HEADER_BYTES..first_row), first_row };
        ensure!(subwords.entries().into_iter().flatten().all(|entry| split(entry)[1] < rows), DAMAGED);
        Ok(subwords)
    }

    /// The whole file that it lies in.
    pub fn bytes(&self) -> &[u8] {
        self.file.bytes()
    }

    fn entries(&self) -> Option<&[Entry]> {
        Some(self.bytes()[self.entries.clone()?].as_chunks().0)
    }

    /// The buckets that have a row, in order.
    pub fn buckets(&self) -> impl Iterator<Item = u32> {
        match self.entries() {
            Some(entries) => Either::Left(entries.iter().map(|entry| split(entry)[0])),
            None => Either::Right(0..self.ngrams.buckets),
        }
    }

    pub fn row_of(&self, bucket: u32) -> Option<usize> {
        let Some(entries) = self.entries() else { return Some(bucket as usize) };
        let place = entries.binary_search_by_key(&bucket, |entry| split(entry)[0]).ok()?;
        Some(split(&entries[place])[1] as usize)
    }

    pub(super) fn row_bytes(&self, row: usize) -> &[u8] {
        let length = self.dim * size_of::<f32>();
        &self.bytes()[self.first_row + row * length..][..length]
    }

    pub fn is_zero(&self, row: usize) -> bool {
        self.row_bytes(row).iter().all(|&byte| byte == 0)
    }

    /// Adds `weight` times a row to `sum`.
    pub fn add_row(&self, row: usize, weight: f32, sum: &mut [f32]) {
        for (sum, value) in sum.iter_mut().zip(self.row_bytes(row).as_chunks().0) {
            *sum += weight * f32::from_le_bytes(*value);
        }
    }

    pub fn add_bucket(&self, bucket: u32, weight: f32, sum: &mut [f32]) {
        if let Some(row) = self.row_of(bucket) {
            self.add_row(row, weight, sum);
        }
    }

    /// Adds `weight` times the vector of each of the word's n-grams to `sum`, and gives their number.
    pub fn add_ngrams(&self, word: &str, weight: f32, sum: &mut [f32]) -> usize {
        let mut count = 0;
        self.ngrams.for_each_bucket(word, |bucket| {
            self.add_bucket(bucket, weight, sum);
            count += 1;
        });
        count
    }

    /// The vector of a word that training has not seen. It is zero if none of its n-grams was seen either.
    pub fn mean_of_ngrams(&self, word: &str) -> Vec<f32> {
        let mut mean = vec![0.0; self.dim];
        let count = self.add_ngrams(word, 1.0, &mut mean).max(1);
        mean.iter_mut().for_each(|value| *value /= count as f32);
        mean
    }
}
