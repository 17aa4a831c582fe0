//! An experiment runner for distributed training: TOML specs in, MPI ranks launched, CSV out.

pub mod cli;
pub mod corpus;
pub mod eval;
pub mod report;
pub mod spec;
pub mod text;
pub mod vectors;
