//! Decides what is left to do, starts it, watches it, and records how it ended.
//!
//! | Part | Job |
//! | --- | --- |
//! | `plan`, `planned_run` | A sweep as runs with ids, checked before anything starts |
//! | `agenda`, `queue` | The runs to do, and the loop that starts them, beside any other runners on the same folder |
//! | `search` | The agenda of a `[search]`: which trial comes next, and when it stops |
//! | `machine`, `pace` | Which cores each run gets, and when the tables are rebuilt |
//! | `action`, `execution` | What one run still needs (nothing, an update from its saved files, or training), and doing it |
//! | `update` | Makes scores and files from those that a run has saved |
//! | `attempt`, `carry_over` | One attempt at training, and one that continues an earlier revision's checkpoint |
//! | `launch`, `process`, `signals`, `site` | The command that starts the ranks, and the processes that it makes |
//! | `slurm`, `allocation` | Queues jobs that do the runs, and describes the job that this process is in |
//! | `expectations` | Holds the results to the spec's `[[expect]]` tables |
//! | `verify`, `clean` | Checks finished runs, and removes their models |

mod action;
mod agenda;
mod allocation;
mod attempt;
mod carry_over;
pub mod clean;
mod execution;
mod expectations;
mod launch;
mod machine;
mod pace;
mod plan;
mod planned_run;
mod process;
mod queue;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
mod search;
mod signals;
mod site;
pub mod slurm;
mod update;
pub mod verify;

pub use action::Action;
pub use expectations::check_expectations;
pub use launch::{Launcher, Share};
pub use plan::{Plan, Planner};
pub use process::{Process, ProcessEvent, die_with_parent};
pub use queue::Runner;
pub use search::Searcher;
pub use signals::Signals;
pub use site::Site;
