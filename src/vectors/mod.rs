//! Reads, writes and searches word vectors. Start at [`Vectors`] and [`Writer`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `matrix`, `shape` | Vectors in memory, and their size |
//! | `read`, `file_bytes` | Opening a file, and telling its format |
//! | `binary`, `text`, `line`, `npy` | The formats |
//! | `writer` | Writing any format, a range of rows at a time |
//! | `search` | Cosines and nearest neighbours |

mod binary;
mod file_bytes;
mod line;
mod matrix;
pub mod npy;
mod read;
mod search;
mod shape;
mod text;
mod writer;

pub use matrix::{NotFinite, Vectors};
pub use npy::words_path;
pub use search::{Neighbour, Query, TILE, cosine, normalize};
pub use shape::{MAX_DIM, Shape};
pub use writer::{Format, Writer};

// Binary rows and `.npy` matrices are little-endian, and are copied as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));
