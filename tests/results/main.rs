//! What a results folder promises: the same numbers from one revision, nothing lost, and nothing stale.

#[path = "../common/mod.rs"]
mod common;

mod format_1;
#[cfg(target_arch = "x86_64")]
mod pins;
