//! The one reader of delimited text. Start at [`Table`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `reader` | Telling the dialect, and passing over headings |
//! | `rows` | Rows and their cells |
//! | `column` | Columns by name or number |
//! | `number` | Decimal marks, separators of thousands and missing values |

mod column;
mod number;
mod reader;
mod rows;

pub use column::{Column, ID_NAMES};
pub use number::{DecimalMark, is_number, is_text};
pub use reader::{DELIMITERS, PROSE_DELIMITERS, Table};
pub use rows::{Dialect, Row, Rows};
