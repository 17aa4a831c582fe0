//! What is handed to Slurm. Stand-ins for `sbatch` and `squeue` keep a queue in a folder; the jobs really run.
//! The queue is another cluster's, as under `--clusters`.

use std::fs;

use itertools::Itertools;

use crate::common::{BINARY, Outcome, Sandbox};
use crate::small;

const RESULTS: &str = "it's \"my\" $(touch hit) `touch hit` results";
const SITE: &str = r#"
[slurm]
account = "a b; touch hit"
partition = "main"
time = "10"
modules = ["mpi/4 $(touch hit)"]
options = ["--qos=low"]
"#;

fn cluster() -> Sandbox {
    let sandbox = small();
    sandbox.write("site.toml", SITE).write("queue", "");
    sandbox.script(
        "bin/sbatch",
        r#"printf '%s\n' "$@" >arguments
        for task in $(seq 0 "$(sed -n 's/^--array=0-//p' arguments)"); do echo "$task PD $PWD" >>"$QUEUE"; done
        echo '77;far'"#,
    );
    sandbox
        .script("bin/squeue", r#"case "$*" in *--clusters=far*) echo 'CLUSTER: far'; cat "$QUEUE"; esac"#)
        .script("bin/module", r#"printf '%s\n' "$@" >>"$QUEUE.modules""#);
    sandbox
}

fn on(sandbox: &Sandbox, program: &str, arguments: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let mut command = sandbox.program(program, arguments);
    command.env("PATH", format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap()));
    command.env("QUEUE", sandbox.path("queue")).envs(variables.iter().copied());
    Outcome::of(command)
}

fn submit(sandbox: &Sandbox, more: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let run = [
        "run",
        "small.toml",
        "--site",
        "site.toml",
        "--results",
        RESULTS,
        "--set",
        "sweep.grid.cluster.threads=[1, 2]",
    ];
    on(sandbox, BINARY, &[&run[..], more].concat(), variables)
}

#[test]
fn a_sweep_is_queued_once_frozen_and_finished_by_its_jobs() {
    let sandbox = cluster();
    let seeds = ["--set", "sweep.grid.seed=[1, 2]"];
    assert_eq!(
        submit(&sandbox, &[&seeds[..], &["--dry-run"]].concat(), &[])
            .exits(0)
            .stdout
            .matches("sbatch")
            .count(),
        2
    );
    assert_eq!(submit(&sandbox, &seeds, &[]).exits(0).stdout, "77\n77\n");
    submit(&sandbox, &seeds, &[]).exits(0).says("4 runs are already queued");
    let arguments = sandbox.text(format!("{RESULTS}/small/slurm/array-2/arguments"));
    for expected in [
        "--array=0-1",
        "--cpus-per-task=2",
        "--account=a b; touch hit",
        "--exclusive",
        "--qos=low",
        "--signal=B:USR1@120",
    ] {
        assert!(arguments.lines().contains(&expected), "{arguments}");
    }

    let (spec, queue) = (sandbox.text("small.toml"), sandbox.text("queue"));
    sandbox.write("small.toml", "edited since");
    for (task, folder) in queue.lines().skip(1).filter_map(|line| line.split_once(" PD ")) {
        on(
            &sandbox,
            "bash",
            &[&format!("{folder}/job.sh")],
            &[("SLURM_ARRAY_TASK_ID", task), ("SLURM_JOB_ID", "77")],
        )
        .exits(0);
    }
    let states = || {
        sandbox
            .csv(format!("{RESULTS}/small/runs.csv"))
            .iter()
            .map(|run| run.text("status").to_owned())
            .collect_vec()
    };
    assert_eq!(states(), ["pending", "done", "done", "done"]);
    assert_eq!(sandbox.text("queue.modules"), "load\nmpi/4 $(touch hit)\n".repeat(3));
    assert!(!sandbox.path("hit").exists());

    sandbox.write("small.toml", spec).write("queue", "");
    submit(&sandbox, &seeds, &[]).exits(0).says("submitted 1 runs");
}

#[test]
fn a_failure_here_fails_the_command_though_other_runs_are_submitted() {
    let sandbox = cluster();
    let here =
        |more: &[&str]| sandbox.vecsweep(&[&["run", "small.toml", "--results", RESULTS], more].concat());
    let vectors = here(&[]).exits(0).stdout.lines().next().unwrap().to_owned();
    // New scores cannot be saved in a run's folder that is a link.
    let folder = sandbox.path(vectors).with_file_name("").components().collect::<std::path::PathBuf>();
    std::fs::rename(&folder, sandbox.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("elsewhere"), folder).unwrap();
    let outcome =
        submit(&sandbox, &["--set", "eval.restrict_vocab=200"], &[]).exits(1).says("submitted 1 runs");
    assert_eq!(outcome.stderr.matches("--force trains it again").count(), 1);

    let reckless = ["--set", "word2vec.learning_rate=9"];
    here(&reckless).exits(1);
    submit(&sandbox, &reckless, &[]).exits(1).says("submitted 1 runs").says("diverged");
}

#[test]
fn inside_an_allocation_it_runs_there() {
    let sandbox = cluster();
    submit(&sandbox, &[], &[("SLURM_JOB_ID", "5")]).exits(0).says("2 done");
    assert_eq!(sandbox.text("queue"), "");
}

/// The messages are those of Slurm 22.05 with an accounting database.
#[test]
fn only_a_limit_on_the_number_of_jobs_is_worth_waiting_for() {
    let sandbox = cluster();
    let policy = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
    for (reason, message) in [
        ("QOSMaxSubmitJobPerUserLimit", "2 runs are left"),
        ("QOSGrpSubmitJobsLimit", "2 runs are left"),
        ("AssocMaxSubmitJobLimit", "2 runs are left"),
        ("QOSMaxWallDurationPerJobLimit", "sbatch failed: QOSMaxWallDurationPerJobLimit"),
    ] {
        sandbox.script("bin/sbatch", &format!("echo {reason} >&2; echo \"{policy}\" >&2; exit 1"));
        submit(&sandbox, &[], &[]).exits(1).says(message);
    }
}

#[test]
fn a_refused_submission_and_a_bad_site_file_are_reported() {
    let sandbox = cluster();
    sandbox.script("bin/sbatch", "echo 'Invalid account' >&2; exit 1");
    submit(&sandbox, &[], &[]).exits(1).says("sbatch failed: Invalid account");
    assert_eq!(fs::read_dir(sandbox.path(format!("{RESULTS}/small/slurm"))).unwrap().count(), 0);
    sandbox.write("site.toml", "[slurm]\npartiton = 'main'");
    submit(&sandbox, &[], &[])
        .exits(2)
        .says("site.toml:2: unknown key `slurm.partiton`; did you mean `slurm.partition`?");
    for option in ["--array=0-3%2", "-a 0-3"] {
        sandbox.write("site.toml", format!("[slurm]\noptions = '{option}'"));
        submit(&sandbox, &[], &[]).exits(2).says("site.toml:2: `slurm.options` cannot have --array");
    }
}

#[test]
#[cfg(feature = "mpi")]
fn ranks_are_spread_over_the_site_s_hosts() {
    let sandbox = small();
    sandbox.write("site.toml", "hosts = ['a, b', 'c']\nlauncher_options = '-x host_class --map-by core'");
    let line = |setting| {
        sandbox.vecsweep(&[
            "run",
            "small.toml",
            "--site",
            "site.toml",
            "--dry-run",
            "--set",
            "cluster.ranks=4",
            "--set",
            setting,
        ])
    };
    let shown = line("seed=1").exits(0).stdout;
    assert!(
        shown.contains("-host 'a:2,b:2'") && shown.contains("bind-to none") && !shown.contains("vader"),
        "{shown}"
    );
    assert_eq!(shown.matches("map-by").count(), 1, "{shown}");
    line("cluster.ranks_per_host=1").exits(2).says("need 4 hosts, and there are 3");
}
