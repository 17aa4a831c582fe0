//! What several commands print, and their exit codes.

use std::io::{Write, stdout};
use std::process::ExitCode;

use itertools::Itertools;

use crate::models::CATALOG;
use crate::record::{self, Experiment, RunState};
use crate::report;
use crate::spec::SpecError;

pub fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Marks an error that came before anything was started, so that the command exits with 2.
pub fn refusal(error: anyhow::Error) -> SpecError {
    SpecError(format!("{error:#}"))
}

pub fn print(text: &str) -> std::io::Result<()> {
    stdout().write_all(text.as_bytes())
}

/// Ignores a reader that has left, which must not stop work that is under way.
pub fn print_line(line: impl std::fmt::Display) {
    writeln!(stdout(), "{line}").ok();
}

/// Brings an experiment's tables up to date, and any report that was made from older ones. It gives the listed runs.
pub fn refresh(experiment: &Experiment) -> anyhow::Result<Vec<RunState>> {
    let states = experiment.refresh()?;
    report::renew_if_stale(&CATALOG, &experiment.0)?;
    Ok(states)
}

/// Counts the states, as in `3 done, 1 failed`.
pub fn summary(states: &[RunState]) -> String {
    let counts = states.iter().counts_by(|state| state.status).into_iter().sorted();
    counts.map(|(status, count)| format!("{count} {status}")).join(", ")
}

/// The summary with the time left, as in `3 done, 2 running, 7 pending; about 4m 10s left`.
pub fn outlook(experiment: &Experiment, states: &[RunState]) -> String {
    match record::time_left(experiment, states) {
        Some(left) => format!("{}; about {} left", summary(states), humantime::format_duration(left)),
        None => summary(states),
    }
}

/// Prints a line for each run, with its columns of `runs.csv` and its folder.
pub fn print_json(experiment: &Experiment, states: &[RunState]) {
    for (state, mut row) in states.iter().zip(record::typed_rows(states)) {
        row.insert("dir".into(), experiment.folder(&state.entry.run_id).0.to_string_lossy().into());
        print_line(serde_json::Value::Object(row));
    }
}
