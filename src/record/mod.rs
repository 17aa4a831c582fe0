//! What runs leave behind: CSV rows, manifests and checkpoints.

pub(crate) mod checkpoint;
mod events;
mod experiment;
mod folder;
mod lease;
mod log;
mod manifest;
mod rows;
mod table;
mod versioned;

pub use checkpoint::Payload;
pub(crate) use events::{Event, Started};
pub(crate) use experiment::{Experiment, Listing, RunState};
pub use folder::RunFolder;
pub(crate) use lease::Lease;
pub(crate) use log::Log;
pub(crate) use manifest::{Manifest, Status};
pub use rows::{Columns, SyncKind, SyncRow, Times, Totals, columns};
pub(crate) use table::RESULT_COLUMNS;
pub(crate) use versioned::{FORMAT_VERSION, is_damaged, read_json, unless_damaged, write_json};

pub(crate) const COMMIT: &str = env!("VECSWEEP_COMMIT");

/// The version and, if it was built in a checkout, the commit.
pub fn build() -> String {
    format!("v{}{}{COMMIT}", env!("CARGO_PKG_VERSION"), if COMMIT.is_empty() { "" } else { "+" })
}
