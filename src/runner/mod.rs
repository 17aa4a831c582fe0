//! What is left to do; start it, watch it, and note how it ended.
//!
//! A [`Planner`] turns a sweep into a [`Plan`] of runs with ids. The [`Runner`] claims each run and asks what
//! [`Work`] it needs. To train, it has the [`Launcher`] start this program as a worker on every rank, and
//! records the events that they print. [`slurm`] queues jobs that each do the same for one run.

mod attempt;
mod expectations;
mod launch;
mod plan;
mod process;
mod queue;
mod signals;
mod site;
pub mod slurm;
mod work;

pub use expectations::check_expectations;
pub use launch::{Launch, Launcher};
pub use plan::{Plan, PlannedRun, Planner};
pub use process::{News, Process, die_with_parent};
pub use queue::Runner;
pub use signals::Signals;
pub use site::Site;
pub use work::Work;
