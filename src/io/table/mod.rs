//! The one reader of delimited text. Start at [`Table`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `reader` | Telling the dialect, and passing over headings |
//! | `rows` | Rows and their cells |
//! | `column` | Columns by name or number |
//! | `number` | Decimal marks, separators of thousands and missing values |
//! | `coordinates` | The numbers of a point or vector |

mod column;
mod coordinates;
mod number;
mod reader;
mod rows;

pub use column::{Column, WORD_NAMES, is_id_name, is_total_name, plain_name};
pub use coordinates::{Coordinates, has_names, is_label};
pub use number::{DecimalMark, integer, is_number, is_text};
pub use reader::{DELIMITERS, PROSE_DELIMITERS, Table};
pub use rows::{Dialect, Row, Rows};
