//! Reads, writes and searches word vectors. Start at [`Vectors`] and [`Writer`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `matrix`, `shape` | Vectors in memory, and their size |
//! | `read`, `file_bytes` | Opening a file, and telling its format |
//! | `binary`, `text`, `line`, `npy` | The formats |
//! | `ngrams`, `subwords`, `fasttext` | The n-grams that give any word a vector, our file of them, and fastText's model |
//! | `writer` | Writing any format, a range of rows at a time |
//! | `search` | Cosines and nearest neighbours |

mod binary;
mod fasttext;
mod file_bytes;
mod line;
mod matrix;
mod ngrams;
pub mod npy;
mod read;
mod search;
mod shape;
mod subwords;
mod text;
mod writer;

pub use fasttext::{FastTextModel, FastTextSettings, write_fasttext};
pub use matrix::{NotFinite, Vectors};
pub use ngrams::NGrams;
pub use npy::words_path;
pub use search::{Neighbour, Query, TILE, cosine, normalize};
pub use shape::{MAX_DIM, Shape};
pub use subwords::Subwords;
pub use writer::{Format, Writer, can_write, encode_row};

// Binary rows and `.npy` matrices are little-endian, and are copied as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));
