//! Compares the memory that a run states with what it takes.

use crate::common::Sandbox;

/// Runs `NAME.toml` with these options. What it states must be near its peak, less that of the `tiny` sandbox's run,
/// which is what the program itself takes.
#[track_caller]
pub fn assert_memory_is_stated(sandbox: &Sandbox, tiny: &Sandbox, name: &str, options: &[&str]) {
    let run = &sandbox.run(name, options)[0];
    let taken = run.number("peak_rss_mb") - tiny.run(name, &[])[0].number("peak_rss_mb");
    let log = sandbox.text(sandbox.file(name, run, "log.txt"));
    let stated = log.split_once("memory: ").and_then(|(_, rest)| rest.split_once(" MiB")).expect(&log).0;
    let ratio = stated.parse::<f64>().unwrap() / taken;
    assert!((0.8..2.5).contains(&ratio), "{stated} MiB stated and {taken} taken with {options:?}");
}
