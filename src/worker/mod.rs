//! One rank's services, which every model trains with. Start at [`Job`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `job` | The run's settings, threads, input, memory and outputs |
//! | `allowance` | Its share of a host that has other runs on it |
//! | `step` | Ending a step: logging it, and agreeing on a checkpoint or a stop |
//! | `scoring` | Scores during training, and ending a search's trial by them |
//! | `logger` | The training clock, and the rows of `syncs.csv` and `scores.csv` |
//! | `resume`, `parts` | Saving a checkpoint, whole or in a part for each rank, and going back to it |

mod allowance;
mod job;
mod logger;
mod parts;
mod resume;
mod scoring;
mod step;

pub(crate) use allowance::Allowance;
pub use job::{Job, NotEnoughMemory};
pub(crate) use logger::Recording;
pub use logger::RunLogger;
pub use parts::OwnPart;
pub use resume::Resumed;
pub use step::{EarlyExit, StepStats};
