//! fastText's model file, which gensim calls Facebook's format.
//!
//! It has the training settings, the words with their counts, the input matrix and the output matrix. The input matrix
//! has a row for each word and then one for each bucket, and a word's vector is the mean of its row and its n-grams'.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use rayon::prelude::*;

use super::file_bytes::FileBytes;
use super::matrix::Vectors;
use super::ngrams::NGrams;
use super::shape::Shape;
use super::subwords::Subwords;
use crate::io::decompress::{decompress, is_compressed};
use crate::math::matrix::RowSlice;

const MAGIC: u32 = 793_712_314;
const VERSION: u32 = 12;
const HIERARCHICAL: u32 = 1;
const NEGATIVE: u32 = 2;
const CBOW: u32 = 1;
const SKIP_GRAM: u32 = 2;
const SUPERVISED: u32 = 3;
const CUT_SHORT: &str = "the fastText model is cut short or damaged";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Header {
    magic: u32,
    version: u32,
    dim: u32,
    window: u32,
    epochs: u32,
    min_count: u32,
    negative: u32,
    word_ngrams: u32,
    loss: u32,
    model: u32,
    buckets: u32,
    shortest: u32,
    longest: u32,
    rate_update_interval: u32,
    sample: f64,
    /// The words, and after them a classifier's labels.
    entries: u32,
    words: u32,
    labels: u32,
    tokens: u64,
    /// It is -1 unless buckets were pruned, which only quantising does.
    pruned_buckets: i64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct MatrixHeader {
    is_quantised: u8,
    rows: u64,
    dim: u64,
}

/// A model that has been checked, and whose matrices are still in its file.
pub struct FastTextModel {
    file: FileBytes,
    header: Header,
    words: Vec<String>,
    pub counts: Vec<u64>,
    /// The bytes of each matrix.
    input: Range<usize>,
    output: Range<usize>,
}

fn take<T: Pod>(rest: &mut &[u8]) -> anyhow::Result<T> {
    Ok(bytemuck::pod_read_unaligned(rest.split_off(..size_of::<T>()).context(CUT_SHORT)?))
}

impl FastTextModel {
    /// Gives `None` for a file of any other kind.
    pub fn open(path: &Path) -> anyhow::Result<Option<Self>> {
        let file = FileBytes::open(path)?;
        Self::is_in(&file).then(|| Self::parse(file)).transpose()
    }

    pub(super) fn is_in(file: &FileBytes) -> bool {
        let mut magic = [0; 4];
        let read = decompress(file.bytes()).and_then(|mut stream| stream.read_exact(&mut magic));
        read.is_ok() && magic == MAGIC.to_le_bytes()
    }

    pub(super) fn parse(file: FileBytes) -> anyhow::Result<Self> {
        const QUANTISED: &str =
            "it is a quantised fastText model; use the .bin or .vec file that it was made from";
        let file =
            if is_compressed(file.bytes()) { FileBytes::copy_of(decompress(file.bytes())?)? } else { file };
        let mut rest = file.bytes();
        let header: Header = take(&mut rest)?;
        let Header { version, dim, .. } = header;
        ensure!(
            version <= VERSION,
            "the fastText model has version {version}, and vecsweep knows up to {VERSION}"
        );
        let dim = Shape::new(0, dim as usize)?.dim;
        let mut words = Vec::new();
        let mut counts = Vec::new();
        for entry in 0..header.entries {
            let end = memchr::memchr(0, rest).context(CUT_SHORT)?;
            let word = String::from_utf8_lossy(&rest[..end]).into_owned();
            rest = &rest[end + 1..];
            let count: u64 = take(&mut rest)?;
            let _is_label: u8 = take(&mut rest)?;
            if entry < header.words {
                words.push(word);
                counts.push(count);
            }
        }
        ensure!(header.pruned_buckets < 0, QUANTISED);
        let mut matrix = || {
            let MatrixHeader { is_quantised, rows, dim: columns } = take(&mut rest)?;
            ensure!(is_quantised == 0, QUANTISED);
            let start = file.bytes().len() - rest.len();
            let length = (rows as usize).saturating_mul(dim * size_of::<f32>());
            ensure!(columns == dim as u64 && rest.split_off(..length).is_some(), CUT_SHORT);
            Ok(start..start + length)
        };
        let input = matrix()?;
        let output = matrix()?;
        let input_rows = header.words as usize + header.buckets as usize;
        ensure!(
            words.len() == header.words as usize && input.len() == input_rows * dim * size_of::<f32>(),
            CUT_SHORT
        );
        Ok(Self { file, header, words, counts, input, output })
    }

    /// Each word's output row, end to end, if the model was trained with negative sampling on plain text.
    pub fn contexts(&self) -> Option<Vec<f32>> {
        let Header { loss, model, dim, .. } = self.header;
        let numbers = self.file.bytes()[self.output.clone()].as_chunks().0;
        let has_them =
            loss == NEGATIVE && model != SUPERVISED && numbers.len() == self.words.len() * dim as usize;
        has_them.then(|| numbers.iter().copied().map(f32::from_le_bytes).collect())
    }

    /// The vectors of at most `limit` words, and the subwords.
    pub fn into_vectors(self, limit: usize) -> anyhow::Result<Vectors> {
        let Self { file, header, words, input, .. } = self;
        let Header { shortest, longest, buckets, .. } = header;
        let dim = header.dim as usize;
        let row_bytes = dim * size_of::<f32>();
        // Classifiers before version 12 state n-gram lengths that they do not use.
        let has_subwords =
            longest > 0 && buckets > 0 && !(header.model == SUPERVISED && header.version < VERSION);
        let ngrams =
            NGrams { shortest: shortest.max(1), longest: if has_subwords { longest } else { 0 }, buckets };
        let subwords = Subwords::dense(ngrams, dim, file, input.start + words.len() * row_bytes);
        let mut vectors =
            Vectors::parse_rows(0, Shape { rows: words.len().min(limit), dim }, |row, values| {
                let own = &subwords.bytes()[input.start + row * row_bytes..][..row_bytes];
                bytemuck::cast_slice_mut(values).copy_from_slice(own);
                let count = 1 + subwords.add_ngrams(&words[row], 1.0, values);
                values.iter_mut().for_each(|value| *value /= count as f32);
                Ok(words[row].clone())
            })?;
        vectors.subwords = has_subwords.then(|| Arc::new(subwords));
        Ok(vectors)
    }
}

/// What the file records of how its model was trained.
pub struct FastTextSettings {
    pub window: u32,
    pub epochs: u32,
    pub min_count: u32,
    pub negative: u32,
    pub is_hierarchical: bool,
    pub is_cbow: bool,
    pub sample: f64,
}

/// Writes a model that gives just these vectors. Without `contexts`, its output matrix is zero, as before training.
pub fn write_fasttext(
    out: &mut dyn Write,
    settings: &FastTextSettings,
    vectors: &Vectors,
    counts: &[u64],
    contexts: Option<&[f32]>,
) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(1 << 20, out);
    let dim = vectors.dim();
    let words = vectors.rows();
    let subwords = vectors.subwords.as_deref();
    let ngrams = subwords.map_or(NGrams { shortest: 0, longest: 0, buckets: 0 }, |subwords| subwords.ngrams);
    out.write_all(bytes_of(&Header {
        magic: MAGIC,
        version: VERSION,
        dim: dim as u32,
        window: settings.window,
        epochs: settings.epochs,
        min_count: settings.min_count,
        negative: settings.negative,
        word_ngrams: 1,
        loss: if settings.is_hierarchical { HIERARCHICAL } else { NEGATIVE },
        model: if settings.is_cbow { CBOW } else { SKIP_GRAM },
        buckets: ngrams.buckets,
        shortest: ngrams.shortest,
        longest: ngrams.longest,
        rate_update_interval: 100,
        sample: settings.sample,
        entries: words as u32,
        words: words as u32,
        labels: 0,
        tokens: counts.iter().copied().fold(0, u64::saturating_add),
        pruned_buckets: -1,
    }))?;
    for (word, count) in vectors.words().iter().zip(counts) {
        if word.contains('\0') {
            return Err(io::Error::other(format!(
                "fastText cannot store the word {word:?}, which holds a NUL"
            )));
        }
        out.write_all(&[word.as_bytes(), &[0], &count.to_le_bytes(), &[0]].concat())?;
    }

    let matrix_header = |rows: usize| MatrixHeader { is_quantised: 0, rows: rows as u64, dim: dim as u64 };
    let zeros = vec![0; dim * size_of::<f32>()];
    out.write_all(bytes_of(&matrix_header(words + ngrams.buckets as usize)))?;
    for range in RowSlice::ranges(words, dim) {
        let mut rows = vec![0.0; range.len() * dim];
        rows.par_chunks_mut(dim).zip(range).for_each(|(own, row)| own_row(vectors, row, own));
        out.write_all(cast_slice(&rows))?;
    }
    if let Some(subwords) = subwords {
        for bucket in 0..ngrams.buckets {
            out.write_all(subwords.row_of(bucket).map_or(&zeros, |row| subwords.row_bytes(row)))?;
        }
    }
    out.write_all(bytes_of(&matrix_header(words)))?;
    match contexts {
        Some(contexts) => out.write_all(cast_slice(contexts))?,
        None => (0..words).try_for_each(|_| out.write_all(&zeros))?,
    }
    out.flush()
}

/// Finds the row that, in the mean with the word's n-grams, gives its vector. `own` starts as zeros.
fn own_row(vectors: &Vectors, row: usize, own: &mut [f32]) {
    let ngrams =
        vectors.subwords.as_ref().map_or(0, |subwords| subwords.add_ngrams(&vectors.words()[row], -1.0, own));
    for (own, value) in own.iter_mut().zip(vectors.row(row)) {
        *own += (1 + ngrams) as f32 * value;
    }
}
