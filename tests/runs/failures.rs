//! Real processes, killed, stopped and starved, and then the same command again.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};

use crate::common::{BINARY, Outcome, Sandbox, wait_for};
use crate::small;

/// Long enough to be caught in the act, with a checkpoint at every chance.
const LONG: &str = "extends = 'small.toml'
word2vec.epochs = 100
cluster = { ranks = 2, threads = 2 }
sync = { period = '20k words', min_words = 64, cycle = 4, full_every = 10 }
checkpoint.every = '1ms'";
const SYNCS: usize = 750;

fn long() -> Sandbox {
    let sandbox = small();
    sandbox.write("long.toml", LONG);
    sandbox
}

/// The vectors, and the columns of `syncs.csv` that do not depend on the clock.
fn result(sandbox: &Sandbox, settings: &[&str]) -> (Vec<u8>, Vec<[String; 5]>) {
    let run = &sandbox.run("long", settings)[0];
    assert!(!sandbox.file("long", run, "checkpoint.bin").exists());
    let syncs = sandbox.csv(sandbox.file("long", run, "syncs.csv"));
    let fixed = syncs
        .iter()
        .map(|row| ["sync", "kind", "words", "loss", "bytes_sent"].map(|name| row.text(name).into()));
    (sandbox.read(sandbox.file("long", run, "vectors.bin")), fixed.collect())
}

fn children(parent: Pid) -> Vec<Pid> {
    let tasks =
        fs::read_dir(format!("/proc/{}/task", parent.as_raw_nonzero())).into_iter().flatten().flatten();
    let lists = tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).join(" ");
    lists.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

/// A runner that this test started, and the processes below it.
struct Running<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    folder: PathBuf,
    /// The runner, the launcher, and so on down to a rank.
    family: Vec<Pid>,
}

impl<'a> Running<'a> {
    /// Returns once this attempt has trained past sync `sync`.
    fn past(sandbox: &'a Sandbox, sync: usize, settings: &[&str]) -> Self {
        let arguments =
            ["run", "long.toml"].into_iter().chain(settings.iter().flat_map(|setting| ["--set", setting]));
        let mut command = sandbox.program(BINARY, &arguments.collect_vec());
        let child = command
            .stdout(Stdio::null())
            .stderr(File::create(sandbox.path("said")).unwrap())
            .spawn()
            .unwrap();
        let folder = wait_for("training", || {
            let folders =
                fs::read_dir(sandbox.path("results/long")).ok()?.flatten().map(|entry| entry.path());
            let rows = |folder: &PathBuf| {
                fs::read_to_string(folder.join("syncs.csv")).map_or(0, |log| log.lines().count())
            };
            folders.into_iter().find(|folder| rows(folder) > sync + 1)
        });
        let (mut family, mut next) = (vec![Pid::from_child(&child)], 0);
        while let Some(&parent) = family.get(next) {
            family.extend(children(parent));
            next += 1;
        }
        Self { sandbox, child, folder, family }
    }

    fn signal(&self, member: usize, signal: Signal) {
        kill_process(self.family[member.min(self.family.len() - 1)], signal).unwrap();
    }

    /// Waits until no process is left, and gives what the runner and `status` say.
    fn ended(mut self) -> (Outcome, String) {
        let code = wait_for("the runner", || self.child.try_wait().unwrap()).code();
        let alive = |id: &Pid| {
            fs::read_to_string(format!("/proc/{}/stat", id.as_raw_nonzero()))
                .is_ok_and(|stat| !stat.contains(") Z "))
        };
        wait_for("every process", || (!self.family.iter().any(alive)).then_some(()));
        assert!(!self.folder.join("vectors.bin").exists());
        let status = self.sandbox.vecsweep(&["status"]).exits(0).stdout;
        assert_ne!(self.sandbox.runs("long")[0].text("status"), "running");
        (Outcome { code, stdout: String::new(), stderr: self.sandbox.text("said") }, status)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

const RUNNER: usize = 0;
const LAUNCHER: usize = 1;
const RANK: usize = usize::MAX;

#[test]
fn a_run_killed_in_every_way_ends_with_the_same_bytes_and_rows() {
    let (sandbox, mut random) = (long(), fastrand::Rng::with_seed(4));
    let blows = [
        (RANK, Signal::KILL),
        (LAUNCHER, Signal::KILL),
        (RUNNER, Signal::KILL),
        (RUNNER, Signal::INT),
        (RUNNER, Signal::USR1),
    ];
    let mut reached = 10;
    for (member, signal) in blows {
        let running = Running::past(&sandbox, reached + random.usize(1..20), &[]);
        // A file that backs shared memory would outlive a killed job.
        let maps =
            fs::read_to_string(format!("/proc/{}/maps", running.family.last().unwrap().as_raw_nonzero()));
        assert!(maps.unwrap().lines().all(|map| !map.contains("/dev/shm/") || map.ends_with("(deleted)")));
        running.signal(member, signal);
        let syncs = running.folder.join("syncs.csv");
        let (outcome, status) = running.ended();
        reached = sandbox.csv(syncs).len();
        let expected = if member == RUNNER { "interrupted" } else { "failed" };
        assert!(status.contains(expected) && status.contains("has a checkpoint"), "{status}");
        assert_eq!(outcome.code, ((member, signal) != (RUNNER, Signal::KILL)).then_some(1));
    }
    let resumed = result(&sandbox, &[]);
    assert_eq!((resumed.1.len(), sandbox.runs("long")[0].number("restarts")), (SYNCS, 5.0));
    assert_eq!(
        sandbox.text(sandbox.file("long", &sandbox.runs("long")[0], "log.txt")).matches("resuming").count(),
        5
    );
    assert!(resumed == result(&long(), &["checkpoint.every=never"]));
}

#[test]
fn ctrl_c_takes_a_checkpoint_in_runs_of_every_kind() {
    let kinds = [
        (&["cluster.ranks=1", "cluster.threads=1"][..], true),
        (&["cluster.ranks=1"], true),
        (&["sync.placement=sharded"], true),
        // These have no full syncs, so their checkpoints hold deltas that are not yet merged.
        (&["cluster.ranks=1", "cluster.threads=3", "sync.replica_rows=128", "sync.full_every=never"], true),
        (
            &[
                "sync.placement=sharded",
                "sync.replica_rows=128",
                "sync.full_every=never",
                "sync.period=30k words",
            ],
            true,
        ),
        (&["cluster.threads=1", "sync.overlap=false", "sync.cycle=never", "sync.full_every=never"], true),
        (&["sync.period=2ms", "sync.full_every=never"], false),
    ];
    for (kind, repeats) in kinds {
        let (sandbox, settings) = (long(), [kind, &["checkpoint.every=1h"]].concat());
        let running = Running::past(&sandbox, 3, &settings);
        // Over NFS, a rank that had once found this file missing would go on thinking so.
        assert!(running.folder.join("stop").exists());
        running.signal(RUNNER, Signal::INT);
        running.ended().0.exits(1).says("stopped at a checkpoint");
        let (vectors, syncs) = result(&sandbox, &settings);
        assert!(syncs.iter().map(|row| row[0].parse::<usize>().unwrap()).eq(1..=syncs.len()));
        assert_eq!(syncs.last().unwrap()[2], "30000000");
        assert!(!repeats || vectors == result(&long(), &settings).0, "{kind:?}");
    }
}

#[test]
fn force_resumes_an_unfinished_run_and_other_sets_start_another_curve() {
    let (sandbox, settings) = (long(), ["cluster.ranks=1", "eval.during=50"]);
    let running = Running::past(&sandbox, 95, &settings);
    running.signal(RUNNER, Signal::TERM);
    running.ended().0.exits(1);
    sandbox.write("more.txt", sandbox.read("planted.txt"));
    let again = [
        "run",
        "long.toml",
        "--force",
        "--set",
        settings[0],
        "--set",
        settings[1],
        "--set",
        "eval.analogies=['more.txt', 'planted.txt']",
    ];
    sandbox.vecsweep(&again).exits(0).says("resuming after sync");
    let curve = sandbox.csv(sandbox.file("long", &sandbox.runs("long")[0], "scores.csv"));
    assert!(curve.len() > 10 && curve.iter().all(|row| row.text("eval.more") == row.text("eval.planted")));
}

#[test]
fn a_damaged_checkpoint_is_named_and_not_used() {
    let (sandbox, settings) = (long(), ["cluster.ranks=1"]);
    let running = Running::past(&sandbox, 15, &settings);
    running.signal(RUNNER, Signal::TERM);
    let checkpoint = running.folder.join("checkpoint.bin");
    running.ended().0.exits(1);
    let mut bytes = sandbox.read(&checkpoint);
    bytes[5000] ^= 1;
    fs::write(&checkpoint, bytes).unwrap();
    sandbox
        .vecsweep(&["run", "long.toml", "--set", settings[0]])
        .exits(0)
        .says("checksum is wrong")
        .says("checkpoint.damaged");
    assert!(result(&sandbox, &settings) == result(&long(), &settings));
}

#[test]
fn a_stalled_rank_and_a_time_limit_end_the_run() {
    let sandbox = long();
    let running = Running::past(&sandbox, 3, &["limits.stall=3s"]);
    running.signal(RANK, Signal::STOP);
    running.ended().0.exits(1).says("it stalled");
    let endless = ["run", "long.toml", "--set", "word2vec.epochs=100000", "--set", "limits.time=1s"];
    sandbox.vecsweep(&endless).exits(1).says("interrupted: it reached limits.time = 1s");
}

#[test]
fn a_rank_s_own_failure_is_shown_once() {
    let sandbox = long();
    let running = Running::past(&sandbox, 3, &[]);
    // Renaming a checkpoint onto a folder fails on rank 0 alone.
    let checkpoint = running.folder.join("checkpoint.bin");
    wait_for("a moment", || fs::remove_file(&checkpoint).and_then(|()| fs::create_dir(&checkpoint)).ok());
    assert_eq!(running.ended().0.exits(1).stderr.matches("cannot write").count(), 1);
}

#[test]
fn a_full_disk_leaves_nothing_that_looks_whole() {
    let sandbox = small();
    sandbox.write("wide.toml", "extends = 'small.toml'\nword2vec = { dim = 2000, epochs = 1 }");
    fs::create_dir(sandbox.path("results")).unwrap();
    // The mount lasts as long as the script, and nothing outside sees it.
    sandbox.script(
        "starve",
        "mount -t tmpfs -o size=1m tmpfs results || exit
         \"$1\" run wide.toml && exit 9
         \"$1\" status; ls -A results/wide/r*/ | grep -E 'vectors|unfinished' && exit 9
         mount -o remount,size=16m results && \"$1\" run wide.toml",
    );
    let namespace = ["--user", "--map-root-user", "--mount"];
    if !sandbox.program("unshare", &namespace).arg("true").status().is_ok_and(|status| status.success()) {
        return eprintln!("skipped: this system allows no user namespaces");
    }
    let outcome = Outcome::of(sandbox.program("unshare", &[&namespace[..], &["./starve", BINARY]].concat()));
    let shown = outcome.exits(0).says("No space left on device").stdout;
    assert!(shown.contains("1 failed") && shown.contains("vectors.bin\n"), "{shown}");
}
