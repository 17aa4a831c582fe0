//! Reads and writes files, and reports progress. This module uses no other.
//!
//! | Part | Job |
//! | --- | --- |
//! | `atomic` | Files that are whole or absent |
//! | `decompress` | gzip, zstd, bzip2 and xz, told apart by content |
//! | `input` | Files that may turn out to be pipes or devices |
//! | `observer` | Notes, progress and cancellation |
//! | `table` | Delimited text, as programs and spreadsheets save it |
//! | `text` | Decoding text on its way in, and guarding cells on their way out |

pub mod atomic;
pub mod decompress;
pub mod input;
mod observer;
pub mod table;
pub mod text;

pub use observer::{Cancelled, Observer, Progress, Silent, heartbeat, take_heartbeat};
