//! The one reader of delimited text. Start at [`Table`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `reader` | Telling the dialect, and passing over headings |
//! | `rows` | Rows and their cells |
//! | `column` | Columns by name or number |

mod column;
mod reader;
mod rows;

pub use column::Column;
pub use reader::{DELIMITERS, PROSE_DELIMITERS, Table};
pub use rows::{Dialect, Row, Rows};
