//! Stands for MPI in a build that has none: a world that can never be joined.

use super::message::Traffic;

pub fn library() -> Option<String> {
    None
}

pub enum World {}

macro_rules! never_called {
    ($(fn $name:ident($($argument:ty),*) -> $result:ty;)*) => {
        $(pub fn $name(&self $(, _: $argument)*) -> $result { match *self {} })*
    };
}

impl World {
    pub fn init() -> anyhow::Result<Self> {
        unreachable!("`Cluster::init` refuses several ranks")
    }

    never_called! {
        fn finalize() -> ();
        fn abort() -> ();
        fn rank() -> usize;
        fn size() -> usize;
        fn thread_level() -> String;
        fn spin_when_waiting() -> ();
        fn all_to_all(&[u64]) -> Vec<u64>;
        fn all_gather(&[u8], &mut [u8]) -> ();
        fn all_reduce(&[f32], &mut [f32]) -> ();
        fn transfer(Vec<(usize, &[u8])>, Vec<(usize, &mut [u8])>, usize) -> Traffic;
    }
}
