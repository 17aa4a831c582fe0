//! The `[allreduce]` table.

use serde::Deserialize;

use crate::spec::form::Form::{self, Choice, Whole};
use crate::spec::keys::{Key, keys};
use crate::spec::settings::choices;
use crate::spec::units::Bytes;

pub(super) const KEYS: &[Key] = keys! {
    Decides "allreduce.algorithm": Choice(&["mpi", "tree"]), "'mpi'", "MPI's own all-reduce, or the binomial tree.";
    Decides "allreduce.size": Form::Bytes, "'1MB'", "Bytes of `f32` to sum.";
    Decides "allreduce.repeats": Whole(1, 10_000_000), "20", "Timed all-reduces.";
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
