//! An experiment runner for distributed training: TOML specs in, MPI ranks launched, CSV out.
//!
//! The `vecsweep` binary is [`cli::main`]. To train from Rust, make a [`spec::RunSpec`] and a [`job::Job`], and
//! give a model to [`sync::train`]:
//!
//! ```no_run
#![doc = include_str!("../examples/train.rs")]
//! ```

pub mod cli;
pub mod cluster;
pub mod corpus;
pub mod eval;
pub mod job;
pub mod math;
pub mod models;
pub mod record;
pub mod report;
pub mod runner;
pub mod spec;
pub mod sync;
pub mod text;
pub mod vectors;
