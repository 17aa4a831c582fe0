//! What runs leave behind: CSV rows, manifests, checkpoints and progress.

mod checkpoint;
mod claim;
mod events;
mod experiment;
pub mod files;
mod folder;
mod journal;
mod manifest;
mod progress;
mod rows;
mod table;

pub use checkpoint::Payload;
pub use claim::Claim;
pub use events::{Event, Halt, Progress, Started, pulse};
pub use experiment::{Experiment, Listing, RunState};
pub use folder::RunFolder;
pub use journal::{Audience, Journal, Requests};
pub use manifest::{Manifest, Status};
pub use progress::ProgressDisplay;
pub use rows::{SyncKind, SyncRow, Times, Totals};
pub use table::RESULT_COLUMNS;

/// Values for columns of a CSV file, in order. Null is unknown, and is written as an empty cell.
pub type Columns = serde_json::Map<String, serde_json::Value>;

/// Raised, with a migration, when an older manifest, index or checkpoint would be misread.
pub const FORMAT_VERSION: u32 = 1;

pub const COMMIT: &str = env!("VECSWEEP_COMMIT");

/// The version and, if it was built in a checkout, the commit.
pub fn build() -> String {
    format!("v{}{}{COMMIT}", env!("CARGO_PKG_VERSION"), if COMMIT.is_empty() { "" } else { "+" })
}

/// The fields of a `json!` object or of a struct.
pub fn columns(fields: impl serde::Serialize) -> Columns {
    match serde_json::to_value(fields) {
        Ok(serde_json::Value::Object(columns)) => columns,
        _ => panic!("columns come from named fields"),
    }
}
