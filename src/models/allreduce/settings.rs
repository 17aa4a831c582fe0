//! The `[allreduce]` table.

use serde::Deserialize;

use crate::spec::ValueType::{self, Choice, Integer};
use crate::spec::{Bytes, Key, choices, keys};

pub(super) const KEYS: &[Key] = keys! {
    Hashed "allreduce.algorithm": Choice(&["mpi", "tree"]), "'mpi'", "MPI's own all-reduce, or the binomial tree.";
    Hashed "allreduce.size": ValueType::Bytes, "'1MB'", "Bytes of `f32` to sum.";
    Hashed "allreduce.repeats": Integer(1, 10_000_000), "20", "Timed all-reduces.";
};

choices! {
    Algorithm { Mpi, Tree }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AllReduceSettings {
    pub algorithm: Algorithm,
    pub size: Bytes,
    pub repeats: u64,
}
