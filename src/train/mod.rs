//! The training loop for models of rows. A model implements [`RowModel`] and calls [`run`].
//!
//! That gives it threads, ranks, sharding, logs and checkpoints. How replicas are merged is up to `sync`.
//!
//! | Part | Job |
//! | --- | --- |
//! | `row_model` | What a model must do, what it tells of its size, and the learning rate |
//! | `setup` | Allocates the model, starts or restores it, and runs the loop |
//! | `memory_plan`, `cost_model` | Which rows ranks and replicas keep, and the memory that this takes |
//! | `auto_schedule` | What `auto` means for the keys of the sync schedule |
//! | `train_loop` | A period of training and then a sync, until the run ends |
//! | `checkpoint` | What a checkpoint holds |
//! | `workers`, `pool` | A rank's workers, and the threads that run them |
//! | `partition` | Which tokens each worker trains on |
//! | `stats`, `divergence` | The rows of `syncs.csv`, and the check that ends a diverged run |
//! | `lint` | Sync settings that have no effect on a run |

mod auto_schedule;
mod checkpoint;
mod cost_model;
mod divergence;
mod lint;
mod memory_plan;
mod partition;
mod pool;
mod row_model;
mod setup;
mod stats;
mod train_loop;
mod workers;

pub use lint::no_effect_reason;
pub use partition::TokenSpan;
pub use row_model::{AuxState, Loss, RowModel, Workload};
pub use setup::run;
