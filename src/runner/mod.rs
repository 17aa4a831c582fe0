//! What is left to do; start it, watch it, and note how it ended.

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
pub mod worker;

pub use expectations::check_expectations;
pub use launch::{Launch, Launcher};
pub use plan::{Plan, PlannedRun, Planner};
pub use process::{Process, Report};
pub use queue::Runner;
pub use signals::Signals;
pub use site::Site;
pub use work::Work;
