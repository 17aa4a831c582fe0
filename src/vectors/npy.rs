//! NumPy's `.npy` format, for two-dimensional arrays of floats.

use std::path::{Path, PathBuf};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Where the words of a matrix are listed: `vectors.words.txt` for `vectors.npy`.
pub fn words_path(matrix: &Path) -> PathBuf {
    matrix.with_extension("words.txt")
}

/// A version 1.0 header for `f32` in row order, padded so that the numbers are aligned to 64 bytes.
pub fn header(rows: usize, dim: usize) -> Vec<u8> {
    const LENGTH: u16 = 118;
    let fields = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {dim}), }}");
    let padded = format!("{fields:width$}\n", width = usize::from(LENGTH) - 1);
    [MAGIC, &[1, 0], &LENGTH.to_le_bytes(), padded.as_bytes()].concat()
}
