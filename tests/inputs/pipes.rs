//! Corpora from standard input and pipes.

use super::*;
use crate::common::{BINARY, Outcome};

fn with_text() -> Sandbox {
    let sandbox = Sandbox::new();
    let spec = "[corpus]\npath = 'text'\n[word2vec]\ndim = 4\nepochs = 1\n[cluster]\nthreads = 1\n";
    sandbox.write("text", TEXT.repeat(20)).write("spec.toml", spec);
    sandbox
}

/// The script calls vecsweep as `$0`.
fn bash(sandbox: &Sandbox, script: &str) -> Outcome {
    Outcome::of(sandbox.program("bash", &["-ec", script, BINARY]))
}

#[test]
fn every_kind_of_pipe_gives_the_file_s_corpus_and_is_prepared_once() {
    let sandbox = with_text();
    let fingerprint = |outcome: &Outcome| outcome.stdout.lines().last().unwrap().to_owned();
    let expected = fingerprint(&sandbox.vecsweep(&["prepare", "spec.toml"]).exits(0));
    let scripts = [
        ("cat text | $0 prepare spec.toml --set corpus.path=-", true),
        ("$0 prepare spec.toml --set corpus.path=/dev/stdin < text", false),
        ("$0 prepare spec.toml --set corpus.path=<(cat text)", false),
        ("mkfifo fifo; cat text > fifo & $0 prepare spec.toml --set corpus.path=fifo", false),
        ("gzip < text | $0 prepare spec.toml --set corpus.path=-", true),
    ];
    for (script, is_new) in scripts {
        let outcome = bash(&sandbox, script).exits(0);
        assert_eq!((fingerprint(&outcome), outcome.stderr.contains("preparing")), (expected.clone(), is_new));
    }
    assert!(sandbox.vecsweep(&["cache", "list"]).stdout.contains("(the copy of a pipe)"));
    sandbox.vecsweep(&["cache", "clear"]).says("removed 5 entries");
    bash(&sandbox, "$0 run spec.toml --set corpus.path=- < /dev/null").exits(2).says("it is empty");
}

#[test]
fn a_sweep_reads_a_pipe_once_and_its_runs_can_be_repeated() {
    let sandbox = with_text();
    let ranks = if cfg!(feature = "mpi") { 2 } else { 1 };
    let options = format!("--set cluster.ranks={ranks} --set 'sweep.grid.corpus.min_count=[1,30]'");
    bash(&sandbox, &format!("cat text | $0 run spec.toml --set corpus.path=- {options}"))
        .exits(0)
        .says("2 done");
    let ids = || sandbox.runs("spec").iter().map(|run| run.text("run_id").to_owned()).collect_vec();
    let piped = ids();
    sandbox.vecsweep(&["verify", "results/spec", "--retrain"]).exits(0);
    bash(&sandbox, &format!("$0 run spec.toml {options}")).exits(0);
    assert_eq!(ids(), piped);
}

#[test]
fn pword2vec_s_command_line_trains_on_standard_input() {
    let sandbox = with_text();
    let launchers: &[_] = if cfg!(feature = "mpi") { &["", "mpirun -n 2"] } else { &[""] };
    for launcher in launchers {
        let train = format!("{launcher} $0 word2vec -size 4 -threads 1 -train");
        let script = format!("{train} text -output from-file; cat text | {train} - -output from-pipe");
        let mut command = sandbox.program("bash", &["-ec", &script, BINARY]);
        command.envs(crate::common::MPIRUN_VARIABLES);
        Outcome::of(command).exits(0);
        assert_eq!(sandbox.text("from-pipe"), sandbox.text("from-file"));
    }
}
