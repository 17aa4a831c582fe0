//! Reads files that hold a text in each row.
//!
//! | Part | Job |
//! | --- | --- |
//! | `json_lines`, `delimited`, `parquet` | JSON Lines, CSV and TSV, and Parquet |
//! | `matrix_market` | Matrix Market counts, with each row spelled as a line of LDA-C |
//! | `batch` | Rows that have been read, for any thread to parse |
//! | `text_column` | Finding the column that holds the text |
//! | `layout` | Recognising a file that is plainly not lines of text |

mod batch;
mod delimited;
mod json_lines;
mod layout;
mod matrix_market;
mod parquet;
mod text_column;

pub use batch::{Batch, Batches};
pub use delimited::open as delimited;
pub use json_lines::open as json_lines;
pub use layout::{Layout, parquet_layout, text_layout};
pub use matrix_market::open as matrix_market;

pub use self::parquet::{is_parquet, open as parquet};
