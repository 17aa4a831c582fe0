//! The results folder. `docs/results.md` shows its layout.
//!
//! | Part | Job |
//! | --- | --- |
//! | `experiment`, `index` | One spec's folder, and the list of the runs that the spec asks for |
//! | `search`, `draws`, `pruning` | A search's objective and space, its trials so far, and when a trial stops |
//! | `folder`, `manifest`, `checksum` | One run's files, how they were made, and whether they are still as written |
//! | `state`, `table` | A run's state, and the states as `runs.csv` |
//! | `forecast` | How far the running runs have come, and the time that is left |
//! | `rows`, `log`, `csv_file` | The rows of `syncs.csv`, and CSV files that are appended to and read back |
//! | `checkpoint`, `checkpoint_parts` | The checkpoint's container, and the parts that ranks write |
//! | `earlier`, `replace`, `archive` | Keeping what is displaced: files, whole results, and rows without a folder |
//! | `versioned`, `migrate` | Format versions, and reading older ones |
//! | `lease` | Which runner works on which run |
//! | `events`, `stop_request` | What a running job tells its runner, and how the runner asks it to stop |
//!
//! Two rules hold throughout. A file is deleted only on request, and only if a manifest shows that vecsweep wrote
//! it; anything else that is in the way goes to an [`Earlier`] folder. And whatever is derived records a digest
//! of its source, so that it can be recognised as stale.

mod archive;
pub(crate) mod checkpoint;
mod checkpoint_parts;
mod checksum;
mod csv_file;
mod draws;
mod earlier;
mod events;
mod experiment;
mod folder;
mod forecast;
mod index;
mod lease;
mod log;
mod manifest;
mod migrate;
mod pruning;
mod replace;
mod rows;
mod search;
mod state;
mod stop_request;
mod table;
mod versioned;

pub use checkpoint::Payload;
pub(crate) use checkpoint_parts::{Parts, checkpoint_files, remove_checkpoint, remove_empty_part_folders};
pub(crate) use checksum::{Checksum, Comparison, Condition, SavedFile};
pub(crate) use csv_file::{CsvFile, to_cell};
pub(crate) use draws::{Draw, Draws};
pub use earlier::Earlier;
pub(crate) use events::{Event, EventReader, NeedsMemory, Reading, Started};
pub(crate) use experiment::Experiment;
pub use folder::RunFolder;
pub(crate) use forecast::{latest_progress, time_left};
pub(crate) use index::{Budget, RunEntry};
pub(crate) use lease::Lease;
pub(crate) use log::Log;
pub(crate) use manifest::{Manifest, Status};
pub(crate) use pruning::{Check, Pruning};
pub(crate) use replace::{finish_redo, move_in};
pub(crate) use rows::eval_digest_cell;
pub use rows::{Columns, SyncKind, SyncRow, Times, Totals, columns};
pub use search::{SearchRecord, SearchedKey, SearchedValues};
pub(crate) use state::RunState;
pub(crate) use stop_request::StopRequest;
pub(crate) use table::{RESULT_COLUMNS, typed_rows};
pub(crate) use versioned::{is_damaged, read_json, unless_damaged, write_json};

pub(crate) const COMMIT: &str = env!("VECSWEEP_COMMIT");

/// The version and, if it was built in a checkout, the commit.
pub fn build() -> String {
    format!("v{}{}{COMMIT}", env!("CARGO_PKG_VERSION"), if COMMIT.is_empty() { "" } else { "+" })
}
