//! What a results folder promises: the same numbers from one revision, nothing lost, and nothing stale.

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod format_1;
mod housekeeping;
#[cfg(target_arch = "x86_64")]
mod pins;
mod project;
mod sequences;
mod travel;
