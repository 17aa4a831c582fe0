//! Several runs at once, and watching them.

use std::fs::File;
use std::process::Stdio;

use itertools::Itertools;
use vecsweep::cluster::allowed_cores;

use crate::common::{BINARY, Outcome, Row, Sandbox, wait_for};
use crate::small;

const SEEDS: &str = "--set=sweep.grid.seed=[1, 2, 3, 4]";

fn cpu_masks(sandbox: &Sandbox, run: &Row) -> Vec<String> {
    let manifest: serde_json::Value =
        serde_json::from_slice(&sandbox.read(sandbox.file("small", run, "manifest.json"))).unwrap();
    manifest["ranks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rank| rank["cpu_mask"].as_str().unwrap().into())
        .collect()
}

fn overlap(first: &Row, second: &Row) -> bool {
    first.text("started_at") < second.text("finished_at")
        && second.text("started_at") < first.text("finished_at")
}

#[test]
fn runs_at_once_have_their_own_cores_and_give_the_same_bytes() {
    let sandbox = small();
    let vectors = |runs: &[Row]| {
        runs.iter().map(|run| sandbox.read(sandbox.file("small", run, "vectors.bin"))).collect_vec()
    };
    sandbox.vecsweep(&["run", "small.toml", SEEDS]).exits(0);
    let alone = sandbox.runs("small");
    assert!(alone.iter().all(|run| run.text("concurrent") == "1"));
    assert!(alone.iter().array_combinations().all(|[a, b]| !overlap(a, b)));
    let expected = vectors(&alone);

    sandbox.vecsweep(&["run", "small.toml", SEEDS, "--jobs=2", "--force"]).exits(0);
    let together = sandbox.runs("small");
    assert_eq!(together[0].number("concurrent") as usize, allowed_cores().len().min(2));
    for [first, second] in together.iter().array_combinations().filter(|[a, b]| overlap(a, b)) {
        assert_ne!(cpu_masks(&sandbox, first), cpu_masks(&sandbox, second));
    }
    assert!(vectors(&together) == expected);
}

#[test]
fn automatic_threads_take_the_share_and_set_threads_take_their_cores() {
    let sandbox = Sandbox::new();
    let cores = allowed_cores();
    let points = (0..100).map(|point| format!("{point}.5,{}.5\n", point % 7)).join("");
    sandbox.write("small.toml", "kmeans.points = 'points.csv'").write("points.csv", points);
    let seeds = format!("--set=sweep.grid.seed={:?}", (0..cores.len()).collect_vec());
    sandbox.vecsweep(&["run", "small.toml", &seeds, "--jobs=auto"]).exits(0);
    let threads = sandbox.runs("small").iter().map(|run| run.number("threads") as usize).sum::<usize>();
    assert_eq!(threads, cores.iter().map(|core| core.threads).sum::<usize>());

    let all = format!("--set=cluster.threads={}", cores.len());
    sandbox.vecsweep(&["run", "small.toml", SEEDS, &all, "--jobs=4"]).exits(0);
    assert!(sandbox.runs("small").iter().all(|run| run.text("concurrent") == "1"));
    sandbox.vecsweep(&["run", "small.toml", "--jobs=0"]).exits(2).says("a whole number from 1, or auto");
}

#[test]
#[cfg(feature = "mpi")]
fn ranks_keep_to_their_cpus_under_mpirun() {
    let sandbox = small();
    let cpu = allowed_cores().last().unwrap().cpus[0];
    // Two ranks would have all of a small test machine, so their share is put in by hand.
    sandbox
        .script("launch", &format!("[ $1 = --version ] && exec mpirun $1\nexec mpirun \"$@\" --cpus={cpu}"));
    sandbox.write("site.toml", "launcher = './launch'");
    sandbox
        .vecsweep(&[
            "run",
            "small.toml",
            "--site=site.toml",
            "--set=cluster.ranks=2",
            "--set=word2vec.epochs=1",
        ])
        .exits(0);
    let run = &sandbox.runs("small")[0];
    assert_eq!(cpu_masks(&sandbox, run), [cpu.to_string(), cpu.to_string()]);

    let syncs = sandbox.csv(sandbox.file("small", run, "syncs.csv"));
    for column in ["messages", "wait_s", "transfer_s"] {
        let sum: f64 = syncs.iter().map(|sync| sync.number(column)).sum();
        assert!(sum > 0.0 && (run.number(column) / sum - 1.0).abs() < 1e-6, "{column}");
    }
}

#[test]
fn a_run_that_outgrows_its_share_of_memory_starts_again_with_more_cores() {
    let sandbox = small();
    // This srun stands for a node on which a quarter of the memory is next to nothing.
    let srun = "echo \"$@\" >>steps\nwhile [ ! -x \"$1\" ]; do shift; done\nexec $(echo \"$@\" | sed s/--memory=0.25/--memory=1e-12/)";
    sandbox.script("bin/srun", srun).script("bin/scontrol", "echo node1");
    let mut command = sandbox.program(BINARY, &["run", "small.toml", SEEDS, "--jobs=auto"]);
    command.env("PATH", format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap()));
    command.envs([("SLURM_JOB_NUM_NODES", "1"), ("SLURM_JOB_CPUS_PER_NODE", "4")]);
    Outcome::of(command).exits(0).says("of its host's memory, and waits for more room");
    assert_eq!(
        sandbox
            .text("steps")
            .matches("--nodelist node1 --nodes 1 --ntasks-per-node 1 --cpus-per-task 2 --exact --mem=0")
            .count(),
        4
    );
    assert!(sandbox.runs("small").iter().all(|run| run.text("restarts") == "0"));
}

#[test]
fn a_sweep_in_progress_has_a_report_and_can_be_watched() {
    let sandbox = small();
    let arguments = ["run", "small.toml", "--set=sweep.grid.word2vec.epochs=[1, 1000000]"];
    let mut runner =
        sandbox.program(BINARY, &arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for("the report", || sandbox.path("results/small/report.html").exists().then_some(()));
    let mut watch = sandbox.program(BINARY, &["status", "--watch"]);
    let mut watch = watch.stdout(File::create(sandbox.path("seen")).unwrap()).spawn().unwrap();
    let seen = wait_for("a table", || Some(sandbox.text("seen")).filter(|seen| seen.contains("words/s")));
    runner.kill().unwrap();
    runner.wait().unwrap();
    assert!(seen.contains("1 done, 1 running; about ") && seen.contains("word2vec.epochs=1000000"), "{seen}");
    assert!(watch.wait().unwrap().success());
    assert!(sandbox.text("seen").contains("1 done, 1 interrupted"));
}
