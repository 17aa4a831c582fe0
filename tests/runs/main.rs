//! `vecsweep run` and its kin, through the real binary and real MPI ranks.

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code)]
#[path = "../common/every_model.rs"]
mod every_model;

#[cfg(feature = "mpi")]
mod checkpoint_parts;
mod compatible;
#[cfg(feature = "mpi")]
mod examples;
mod external;
#[cfg(feature = "mpi")]
mod failures;
mod family;
mod generated;
mod jobs;
#[cfg(feature = "mpi")]
mod launchers;
mod library;
#[cfg(feature = "mpi")]
mod ranks;
#[cfg(feature = "mpi")]
mod real_slurm;
mod search;
mod slurm;
mod specs;
mod stored;
mod subwords;
mod sweeps;
mod training;
mod warm_start;

use common::Sandbox;
use vecsweep::corpus::synthetic;

const VOCABULARY: usize = 400;
/// Enough to learn the planted analogies, in a fraction of a second.
const SMALL: &str = r#"
[corpus]
synthetic = "300k words"
synthetic_vocabulary = 400

[word2vec]
dim = 24

[cluster]
threads = 1

[eval]
analogies = "planted.txt"
"#;

/// A sandbox with the spec `small.toml`.
fn small() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("small.toml", SMALL).write("planted.txt", synthetic::analogies(VOCABULARY));
    sandbox
}
