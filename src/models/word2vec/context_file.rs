//! `warm_start.bin`, which keeps a run's output matrix for a later warm start, in a quarter of its size.
//!
//! After a line that names the format, each word has its greatest magnitude as an `f32`, and then its numbers in
//! 127ths of that, a byte each. Training moves them by far more than that rounding does.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use rayon::prelude::*;

use crate::math::matrix::RowSlice;
use crate::models::embeddings::Embedding;
use crate::vectors::Vectors;

pub const WARM_START: &str = "warm_start.bin";
const MAGIC: &[u8] = b"vecsweep contexts 1\n";
const LEVELS: f32 = i8::MAX as f32;

pub fn write(out: &mut dyn Write, contexts: Embedding) -> io::Result<()> {
    out.write_all(MAGIC)?;
    let row_bytes = size_of::<f32>() + contexts.dim;
    let mut bytes = Vec::new();
    for range in RowSlice::ranges(contexts.rows, contexts.dim) {
        let slice = (contexts.read)(range.clone());
        bytes.resize(range.len() * row_bytes, 0);
        bytes.par_chunks_mut(row_bytes).zip(range).for_each(|(bytes, row)| encode(slice.row(row), bytes));
        out.write_all(&bytes)?;
    }
    Ok(())
}

fn encode(values: &[f32], bytes: &mut [u8]) {
    // Magnitudes are in the order of their bits, and integers are compared in SIMD.
    let greatest = f32::from_bits(values.iter().fold(0, |most, value| most.max(value.abs().to_bits())));
    let (head, body) = bytes.split_at_mut(size_of::<f32>());
    head.copy_from_slice(&greatest.to_le_bytes());
    let scale = LEVELS / greatest;
    for (byte, value) in body.iter_mut().zip(values) {
        *byte = (value * scale + 0.5f32.copysign(*value)) as i8 as u8;
    }
}

/// The rows that go with `vectors`, end to end.
pub fn read(path: &Path, vectors: &Vectors) -> anyhow::Result<Vec<f32>> {
    let file = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let row_bytes = size_of::<f32>() + vectors.dim();
    let damaged = || format!("{} is damaged; `vecsweep run` makes it again", path.display());
    let body = file.strip_prefix(MAGIC).filter(|body| body.len() == vectors.rows() * row_bytes);
    let rows = body.with_context(damaged)?.chunks(row_bytes).filter_map(<[u8]>::split_first_chunk);
    let numbers = rows.flat_map(|(greatest, body)| {
        let scale = f32::from_le_bytes(*greatest) / LEVELS;
        body.iter().map(move |&byte| f32::from(byte as i8) * scale)
    });
    Ok(numbers.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_within_half_a_step_and_a_cut_file_is_refused() {
        let rows = Vectors::filled(vec![String::new(); 40], 9, |row, values| {
            let mut rng = fastrand::Rng::with_seed(row as u64);
            values.fill_with(|| (rng.f32() - 0.5) * row as f32);
        });
        let mut file = tempfile::NamedTempFile::new().unwrap();
        Embedding::of(&rows, |rows| write(&mut file, rows)).unwrap();
        for (row, values) in read(file.path(), &rows).unwrap().chunks(9).enumerate() {
            let half_step = 0.5 * row as f32 / LEVELS / 2.0;
            assert!(values.iter().zip(rows.row(row)).all(|(a, b)| (a - b).abs() <= half_step), "row {row}");
        }
        file.as_file().set_len(100).unwrap();
        assert!(read(file.path(), &rows).unwrap_err().to_string().contains("is damaged"));
    }
}
