//! The one reader of delimited text. Start at [`Table`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `reader` | Telling the dialect, and passing over headings |
//! | `rows` | Rows and their cells |
//! | `column` | Columns by name or number |
//! | `number` | Decimal marks, separators of thousands and missing values |
//! | `coordinates` | The numbers of a point or vector |
//! | `total` | A last row that sums up the others |

mod column;
mod coordinates;
mod number;
mod reader;
mod rows;
mod total;

pub use column::{Column, ID_NAMES, WORD_NAMES, plain_name};
pub use coordinates::{Coordinates, has_names, is_label};
pub use number::{DecimalMark, is_number, is_text};
pub use reader::{DELIMITERS, PROSE_DELIMITERS, Table};
pub use rows::{Dialect, Row, Rows};
pub use total::{is_total, is_total_name};
