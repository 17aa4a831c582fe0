//! Reads, writes and searches embeddings.

mod npy;
mod writer;

pub use npy::words_path;
pub use writer::{Format, Writer};

// Binary rows and `.npy` matrices are little-endian, and are copied as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));

/// Has no early exit, so that it compiles to SIMD.
fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}
