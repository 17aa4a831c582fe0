//! What runs leave behind: CSV rows, manifests, checkpoints and progress.
//!
//! A model meets this module through its job's [`Journal`], to which it gives a [`SyncRow`] after each sync.

mod checkpoint;
mod claim;
mod events;
mod experiment;
pub(crate) mod files;
mod folder;
mod journal;
mod log;
mod manifest;
mod progress;
mod rows;
mod table;
mod versioned;

pub use checkpoint::Payload;
pub(crate) use claim::Claim;
pub(crate) use events::{Event, Progress, Started};
pub use events::{Halt, pulse};
pub(crate) use experiment::{Experiment, Listing, RunState};
pub use folder::RunFolder;
pub use journal::{Audience, Journal, Requests};
pub(crate) use manifest::{Manifest, Status};
pub use progress::ProgressDisplay;
pub use rows::{SyncKind, SyncRow, Times, Totals};
pub(crate) use table::RESULT_COLUMNS;
pub(crate) use versioned::{FORMAT_VERSION, is_damaged, unless_damaged};

/// Values for columns of a CSV file, in order. Null is unknown, and is written as an empty cell.
pub type Columns = serde_json::Map<String, serde_json::Value>;

pub(crate) const COMMIT: &str = env!("VECSWEEP_COMMIT");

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
