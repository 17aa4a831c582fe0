//! What must hold for every model: a killed run resumes to the same bytes, and a sweep has a report.

use std::process::Stdio;

use itertools::Itertools;

use crate::common::{BINARY, Sandbox, wait_for};

/// Two threads on each of two ranks, if this build has ranks.
const WORKERS: [&str; 2] =
    ["cluster.threads=2", if cfg!(feature = "mpi") { "cluster.ranks=2" } else { "cluster.ranks=1" }];

/// Runs `NAME.toml` in two `fresh` sandboxes, and in one sends SIGKILL once it has a checkpoint and so many `syncs`.
/// Both must end with the same `files`, and the same `column` in `syncs.csv`; so the run also repeats exactly.
#[track_caller]
pub fn assert_resumes(
    fresh: impl Fn() -> Sandbox,
    name: &str,
    options: &[&str],
    syncs: usize,
    files: &[&str],
    column: &str,
) {
    let (whole, killed, options) = (fresh(), fresh(), [options, &WORKERS].concat());
    let run = &whole.run(name, &options)[0];
    assert_eq!(run.text("repeatable"), "true");

    let spec = format!("{name}.toml");
    let settings = options.iter().chain(&["checkpoint.every=5ms"]).flat_map(|option| ["--set", option]);
    let mut command = killed.program(BINARY, &["run", &spec].into_iter().chain(settings).collect_vec());
    let mut runner = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for("a late checkpoint", || {
        let logged = std::fs::read_to_string(killed.file(name, run, "syncs.csv")).ok()?.lines().count();
        (logged > syncs && killed.file(name, run, "checkpoint.bin").exists()).then_some(())
    });
    runner.kill().and_then(|()| runner.wait()).unwrap();
    wait_for("the ranks to end", || (!killed.vecsweep(&["status"]).stdout.contains("running")).then_some(()));

    killed.run(name, &options);
    assert!(killed.text(killed.file(name, run, "log.txt")).contains("resuming after sync"));
    for file in files {
        let [ours, theirs] = [&killed, &whole].map(|sandbox| sandbox.read(sandbox.file(name, run, file)));
        assert!(ours == theirs, "{file} differs with {options:?}");
    }
    let [ours, theirs] = [&killed, &whole].map(|sandbox| {
        let rows = sandbox.csv(sandbox.file(name, run, "syncs.csv"));
        rows.iter().map(|row| format!("{} {}", row.text("sync"), row.text(column))).collect_vec()
    });
    assert_eq!(ours, theirs);
}

/// Sweeps `key` over `values` and two seeds. The report must give each value its mean `column`, which must fall.
#[track_caller]
pub fn assert_report_falls(sandbox: &Sandbox, name: &str, key: &str, values: [u32; 2], column: &str) {
    let runs = sandbox.run(name, &[&format!("sweep.grid.{key}={values:?}"), "sweep.grid.seed=[1, 2]"]);
    let printed = sandbox.vecsweep(&["report", "results", "--format=csv"]).exits(0).stdout;
    let rows = sandbox.write("summary.csv", printed).csv("summary.csv");
    let means = rows.iter().zip_eq(values).map(|(row, value)| {
        assert_eq!([row.number(key), row.number("n")], [value.into(), 2.0]);
        let own = runs.iter().filter(|run| run.number(key) == f64::from(value));
        let mean = own.map(|run| run.number(column)).sum::<f64>() / 2.0;
        assert!((row.number(&format!("{column}_mean")) / mean - 1.0).abs() < 1e-3, "{row:?}");
        mean
    });
    assert!(means.is_sorted_by(|a, b| a > b), "{rows:?}");
    let page = sandbox.text(format!("results/{name}/report.html"));
    assert!(page.contains("<svg") && page.contains(key));
}
