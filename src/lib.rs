//! An experiment runner for distributed training: TOML specs in, MPI ranks launched, CSV out.
//!
//! Sweeps, resuming and Slurm belong to the `vecsweep` command. The library has its parts:
//!
//! | To | Start at |
//! | --- | --- |
//! | Train word vectors in this process | [`word_vectors`] |
//! | Read and check a spec, or make a run without one | [`spec::Sweep::load`], [`spec::RunSpec::from_pairs`] |
//! | Read, write and search vector files | [`vectors::Vectors`], [`vectors::Writer`] |
//! | Score vectors on analogies and similarity | [`eval::Sets`] |
//! | Tokenise, count and map a corpus | [`corpus::Corpus`] |
//! | Make tables and plots from a results folder | [`report::Report`] |
//! | Train on several ranks, under your own launcher | [`cluster::Cluster::init`], [`worker::Job`] |
//! | Write a model | [`models::Trainer`] |
//!
//! The library never prints, never exits and leaves rayon's global pool as it is. Long work takes an
//! [`io::Observer`], which hears of its progress and can cancel it.
//!
//! The default feature `mpi` links the system's MPI library. Without it a cluster has one rank.
//! The command's interface and files are stable; this API may change in any release.
//!
//! # Example
//!
//! ```no_run
#![doc = include_str!("../examples/train.rs")]
//! ```

#[doc(hidden)]
pub mod cli;
pub mod cluster;
pub mod corpus;
pub mod eval;
mod in_process;
pub mod io;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod math;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod models;
pub mod record;
pub mod report;
mod runner;
pub mod spec;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod sync;
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
pub mod train;
pub mod vectors;
pub mod worker;

pub use in_process::{Error, word_vectors};
