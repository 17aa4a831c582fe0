//! CSV files, to tables and plots.

mod table;

pub use table::{Style, Table};
