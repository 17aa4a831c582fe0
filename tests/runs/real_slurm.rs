//! A real Slurm with two nodes and a login node. It needs root, so `scripts/test` asks for these tests by name.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use itertools::Itertools;

use crate::common::{BINARY, Outcome, Row, Sandbox, shipped, wait_for};
use crate::small;

const MPIRUN: &str = "";
const SRUN: &str = "launcher = 'srun'\nlauncher_options = '--mpi=pmix --label'";

struct Slurm {
    /// It has `small.toml`, and `site.toml` once a test has written that.
    sandbox: Sandbox,
    namespaces: Child,
}

impl Slurm {
    fn start(settings: &[&str]) -> Self {
        let sandbox = small();
        let mut command = Command::new("unshare");
        command.args(["--net", "--uts", "--pid", "--mount-proc", "--kill-child"]);
        command.arg(shipped("tests/runs/real_slurm.sh")).arg(sandbox.path("slurm")).args(settings);
        let mut namespaces = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let first_line = BufReader::new(namespaces.stdout.take().unwrap()).lines().next();
        assert_eq!(first_line.expect("Slurm did not start").unwrap(), "ready");
        Self { sandbox, namespaces }
    }

    /// Runs a command on the login node.
    fn login(&self, words: &[&str]) -> Outcome {
        let id = self.namespaces.id();
        let mut command = self.sandbox.program("nsenter", &["--net", "--uts", "--mount"]);
        command.arg(format!("--target={id}")).arg(format!("--pid=/proc/{id}/ns/pid_for_children"));
        command.args(["env", "--chdir"]).arg(self.sandbox.path(".")).args(words);
        command.env("SLURM_CONF", self.sandbox.path("slurm/slurm.conf"));
        command.env("TMPDIR", self.sandbox.path("slurm"));
        Outcome::of(command)
    }

    /// `vecsweep run`, behind `prefix`.
    fn run(&self, prefix: &[&str], settings: &[&str]) -> Outcome {
        let settings = settings.iter().flat_map(|&setting| ["--set", setting]).collect_vec();
        self.login(&[prefix, &[BINARY, "run", "small.toml", "--site", "site.toml"], &settings].concat())
    }

    fn queue(&self, format: &str) -> Vec<String> {
        let listed = self.login(&["squeue", "--noheader", "--array", "--format", format]).exits(0).stdout;
        listed.lines().map(String::from).sorted().collect()
    }

    fn status(&self) -> String {
        self.login(&[BINARY, "status"]).exits(0).stdout
    }

    fn runs_at_the_end(&self) -> Vec<Row> {
        self.login(&["sh", "-c", "while squeue --noheader | grep -q .; do sleep 0.2; done"]).exits(0);
        self.sandbox.runs("small")
    }

    fn wait_for_training(&self, run: &Row) {
        let log = self.sandbox.file("small", run, "syncs.csv");
        wait_for("training", || std::fs::read_to_string(&log).ok().filter(|log| log.lines().count() > 2));
    }

    /// One field of each rank's entry in a run's manifest.
    fn ranks(&self, run: &Row, field: &str) -> Vec<String> {
        crate::launchers::of_each_rank(&self.sandbox, run, field)
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        drop(self.namespaces.stdin.take());
        self.namespaces.wait().ok();
    }
}

#[test]
#[ignore = "it needs root and Slurm"]
fn under_salloc_the_nodes_train_and_the_login_node_does_not() {
    let slurm = Slurm::start(&[]);
    let salloc = ["salloc", "--nodes=2", "--exclusive"];
    slurm.sandbox.write("site.toml", "[slurm]");
    slurm.run(&salloc, &["sweep.grid.cluster.ranks=[1, 2]"]).exits(0);
    let runs = slurm.sandbox.runs("small");
    assert_eq!(runs.iter().map(|run| run.text("hosts")).collect_vec(), ["node1", "node1;node2"]);
    assert_eq!(runs[0].text("job_id"), "1");

    // Eight ranks describe themselves in more bytes than srun leaves on a labelled line.
    slurm.sandbox.write("site.toml", SRUN);
    slurm.run(&salloc, &["cluster.ranks=8", "word2vec.epochs=1"]).exits(0);
    let run = &slurm.sandbox.runs("small")[0];
    assert_eq!(slurm.ranks(run, "host"), [["node1"; 4], ["node2"; 4]].concat());
    assert!(slurm.sandbox.text(slurm.sandbox.file("small", run, "spec.toml")).contains("digest"));

    slurm.sandbox.script("one-dies", "[ $SLURM_PROCID = 1 ] && kill -9 $$\nexec sleep 1000");
    slurm.sandbox.write("dies.toml", "launcher = 'srun'\nlauncher_options = './one-dies'");
    let dying = [BINARY, "run", "small.toml", "--site=dies.toml", "--set=cluster.ranks=3"];
    slurm.login(&[&salloc[..], &dying].concat()).exits(1).says("1 failed");

    let dry_run = [BINARY, "run", "small.toml", "--site=site.toml", "--dry-run"];
    let shape = ["--set=cluster.ranks=2", "--set=cluster.threads=auto"];
    let shown = slurm.login(&[&salloc[..], &dry_run, &shape].concat()).exits(0).stdout;
    assert!(shown.contains("--cpus-per-task 4") && shown.contains("--kill-on-bad-exit"), "{shown}");
    let own_choice = [&salloc[..], &["env", "SLURM_KILL_BAD_EXIT=0"], &dry_run, &shape].concat();
    assert!(!slurm.login(&own_choice).exits(0).stdout.contains("--kill-on-bad-exit"));
}

#[test]
#[ignore = "it needs root and Slurm"]
fn runs_at_once_share_out_an_allocation() {
    let slurm = Slurm::start(&[]);
    let run = |settings: &[&str]| {
        let command = ["salloc", "--nodes=2", "--exclusive", BINARY, "run", "small.toml", "--jobs=auto"];
        slurm.login(&[&command, settings, &["--set=word2vec.epochs=1"]].concat()).exits(0);
        let runs = slurm.sandbox.runs("small");
        runs.iter().map(|run| format!("{} {}", run.text("hosts"), run.text("concurrent"))).collect_vec()
    };
    assert_eq!(run(&["--set=sweep.grid.seed=[1, 2, 3, 4]"]), ["node1 2", "node2 2", "node1 2", "node2 2"]);
    let pairs = ["--set=sweep.grid.seed=[1, 2]", "--set=cluster.ranks=2", "--set=cluster.ranks_per_host=2"];
    assert_eq!(run(&pairs), ["node1 1", "node2 1"]);
}

#[test]
#[ignore = "it needs root and Slurm"]
fn scancel_leaves_a_checkpoint_under_every_launcher() {
    let slurm = Slurm::start(&[]);
    for (launcher, ranks) in [(MPIRUN, "cluster.ranks=2"), (SRUN, "cluster.ranks=3")] {
        slurm.sandbox.write("site.toml", format!("{launcher}\n[slurm]"));
        let per_host = if launcher == SRUN { "cluster.ranks_per_host=2" } else { "cluster.ranks_per_host=1" };
        let job = slurm.run(&[], &[ranks, per_host, "word2vec.epochs=100000"]).exits(0).stdout;
        let run = slurm.sandbox.runs("small").remove(0);
        let file = |name| slurm.sandbox.file("small", &run, name);
        slurm.wait_for_training(&run);
        slurm.login(&["scancel", job.trim()]).exits(0);
        assert_eq!(slurm.runs_at_the_end()[0].text("status"), "interrupted");
        assert!(file("checkpoint.bin").exists(), "{}", slurm.sandbox.text(file("log.txt")));
    }
}

#[test]
#[ignore = "it needs root and Slurm"]
fn a_pre_empted_run_is_queued_again_and_goes_on_from_its_checkpoint() {
    let urgent = "PartitionName=urgent Nodes=ALL PriorityTier=9";
    let slurm = Slurm::start(&["PreemptType=preempt/partition_prio", "PreemptMode=REQUEUE", urgent]);
    slurm.sandbox.write("site.toml", "[slurm]");
    let endless = ["word2vec.epochs=100000", "sync.period=5k words"];
    slurm.run(&[], &endless).exits(0);
    slurm.wait_for_training(&slurm.sandbox.runs("small")[0]);
    slurm.login(&["srun", "--partition=urgent", "--nodes=2", "--exclusive", "true"]).exits(0);
    let status = slurm.status();
    assert!(status.contains("  queued  ") && status.contains("has a checkpoint"), "{status}");
    slurm.run(&[], &endless).exits(0).says("1 runs are already queued");

    // Slurm would hold it back for two minutes.
    slurm.login(&["scontrol", "update", "job", "1_0", "StartTime=now"]).exits(0);
    let log = || slurm.sandbox.text("results/small/slurm/array-1/slurm-1_0.out");
    wait_for("the run to go on", || log().contains("resuming after sync").then_some(()));
    assert!(log().contains("DUE TO PREEMPTION"), "{}", log());
}

#[test]
#[ignore = "it needs root and Slurm"]
fn shared_nodes_get_the_ranks_per_host_that_were_asked_for() {
    let slurm = Slurm::start(&[]);
    slurm.sandbox.write("site.toml", format!("{SRUN}\n[slurm]\nexclusive = false"));
    slurm.run(&[], &["cluster.ranks=4", "cluster.ranks_per_host=2", "word2vec.epochs=1"]).exits(0);
    let run = &slurm.runs_at_the_end()[0];
    assert_eq!((run.text("status"), run.text("job_id")), ("done", "1_0"), "{run:?}");
    assert_eq!(slurm.ranks(run, "host"), ["node1", "node1", "node2", "node2"]);
}

#[test]
#[ignore = "it needs root and Slurm"]
fn what_fits_is_queued_once_and_status_follows_the_jobs() {
    let slurm = Slurm::start(&["MaxArraySize=3", "MaxJobCount=6"]);
    slurm.sandbox.write("site.toml", "[slurm]\noptions = '--hold'");
    let seeds = ["sweep.grid.seed=[1, 2, 3, 4, 5, 6, 7, 8]"];
    let outcome = slurm.run(&[], &seeds).exits(1);
    let queued = slurm.queue("%i");
    assert!((4..=6).contains(&queued.len()), "{queued:?}");
    outcome.says(&format!("{} runs are left", 8 - queued.len()));

    let filters = ["env", "SQUEUE_PARTITION=other", "SQUEUE_STATES=RUNNING", "SQUEUE_USERS=nobody"];
    slurm.run(&filters, &seeds).says(&format!("{} runs are already queued", queued.len()));
    assert_eq!(slurm.queue("%i"), queued);

    slurm.login(&["scancel", &queued[0]]).exits(0);
    let status = slurm.status();
    let state_of = |job: &String| {
        status.lines().find(|line| line.contains(&format!("job {job}")))?.split_whitespace().nth(1)
    };
    assert_eq!(state_of(&queued[0]), Some("cancelled"), "{status}");
    assert!(queued[1..].iter().all(|job| state_of(job) == Some("queued")), "{status}");
    assert_eq!(status.lines().filter(|line| line.contains("  pending")).count(), 8 - queued.len());
}

#[test]
#[ignore = "it needs root and Slurm"]
fn tasks_take_several_runs_and_a_throttle_holds_across_arrays() {
    let slurm = Slurm::start(&["MaxArraySize=2"]);
    let site = "[slurm]\nexclusive = false\nruns_per_task = 2\nmax_running = 1\noptions = '--hold'";
    slurm.sandbox.write("site.toml", site);
    let seeds = ["sweep.grid.seed=[1, 2, 3, 4, 5]", "word2vec.epochs=1"];
    let jobs = slurm.run(&[], &seeds).exits(0).stdout;
    let (first, second) = jobs.lines().collect_tuple().unwrap();
    slurm.run(&[], &seeds).exits(0).says("5 runs are already queued");
    let shown = |job| slurm.login(&["scontrol", "show", "job", job]).exits(0).stdout;
    assert!(shown(first).contains("ArrayTaskThrottle=1"));
    assert!(shown(second).contains(&format!("Dependency=afterany:{first}_*")));

    slurm.login(&["scontrol", "release", &format!("{first},{second}")]).exits(0);
    let runs = slurm.runs_at_the_end();
    assert!(runs.iter().all(|run| run.text("status") == "done"), "{runs:?}");
    let runs_by_job = runs.iter().map(|run| run.text("job_id")).dedup_with_count().map(|(runs, _)| runs);
    assert_eq!(runs_by_job.collect_vec(), [2, 2, 1]);
}

/// This needs no queue, only the cluster's private network.
#[test]
#[ignore = "it needs root and Slurm"]
fn open_mpi_s_default_hostfile_spreads_a_run_over_hosts() {
    let slurm = Slurm::start(&[]);
    let sandbox = &slurm.sandbox;
    sandbox.write("site.toml", "").write("hostfile", "far1 slots=2\nfar2 slots=2\n");
    sandbox.script("rsh", "host=$1; shift; exec unshare --uts sh -c \"hostname $host; $*\"");
    let agent = format!("OMPI_MCA_plm_rsh_agent={}", sandbox.path("rsh").display());
    let variables = ["env", &agent, "OMPI_MCA_orte_default_hostfile=hostfile"];
    slurm.run(&variables, &["cluster.ranks=2", "word2vec.epochs=1"]).exits(0);
    assert_eq!(sandbox.runs("small")[0].text("hosts"), "far1;far2");
}
