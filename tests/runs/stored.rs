//! Results folders that another release, or another user, has written.

use std::fs;
use std::os::unix::process::CommandExt;

use vecsweep::models::word2vec;
use vecsweep::spec::RunSpec;

use crate::common::{BINARY, Outcome, Sandbox};
use crate::small;

fn tiny() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("abc.txt", "a b c\n".repeat(20))
        .write("tiny.toml", "corpus.path = 'abc.txt'\nword2vec.dim = 4");
    sandbox
}

/// The id that the run of `tiny.toml` has under one revision of its model.
fn id_at(sandbox: &Sandbox, revision: u32) -> String {
    let prepared = sandbox.vecsweep(&["prepare", "tiny.toml"]).exits(0).stdout;
    let fingerprint = prepared.lines().find_map(|line| line.strip_prefix("fingerprint")).unwrap().trim();
    let run = RunSpec::from_pairs(
        &vecsweep::models::CATALOG,
        "word2vec",
        &[("corpus.path", "abc.txt"), ("word2vec.dim", "4")],
    );
    let hash =
        blake3::hash(format!("{revision}\n{fingerprint}\n{}", run.unwrap().identity(revision)).as_bytes());
    format!("r{}", &hash.to_hex()[..12])
}

/// A new field must be optional, or every stored run would count as damaged and be trained again.
#[test]
fn files_of_the_first_format_still_open() {
    let index = r#"{"format_version": 1, "runs": [
        {"run_id": "r1", "label": "", "settings": {"model": "word2vec", "seed": "1"}, "scoring": ""}]}"#;
    let manifest = r#"{"format_version": 1, "run_id": "r1", "status": "done", "error": null, "started": "",
        "build": "v0.1.0", "commit": null, "mpi_library": null, "simd": "avx2", "launch": "", "environment": {},
        "ranks": [{"host": "a", "cpu": "", "cpu_mask": "0", "cores": 1, "host_cores": 1, "memory_bytes": 1,
            "thread_level": null}],
        "settings": {}, "pinned": {"cluster.threads": 1}, "results": {"words": 300}, "scores": {},
        "scored_with": "", "trained_format": "none", "scored_during": 0, "outputs": []}"#;
    let sandbox = Sandbox::new();
    sandbox.write("results/old/sweep.json", index).write("results/old/r1/manifest.json", manifest);
    assert!(sandbox.vecsweep(&["status"]).exits(0).stdout.contains("r1  done"));
    assert_eq!(sandbox.runs("old")[0].text("words"), "300");
}

#[test]
fn a_raised_revision_keeps_the_old_results_and_says_why_it_trains_again() {
    let (sandbox, revision) = (tiny(), word2vec::MODEL.revision);
    assert_eq!(id_at(&sandbox, 1), "rb1bd95af8c77", "stored runs would no longer be found");
    let [old, new] = [revision - 1, revision].map(|revision| id_at(&sandbox, revision));
    sandbox.run("tiny", &[]);
    sandbox.shell(&format!("cd results/tiny; mv {new} {old}; sed -i s/{new}/{old}/g *.* {old}/*.*"));
    let digests = || sandbox.shell(&format!("cksum results/tiny/{old}/*"));
    let before = digests();

    assert!(sandbox.vecsweep(&["status"]).exits(0).stdout.contains(&format!("{old}  done")));
    sandbox.vecsweep(&["report", "results"]).exits(0);
    let why = "trains [word2vec] differently, so what an earlier one trained here (1 of 2 runs)";
    let run = ["run", "tiny.toml", "--set", "sweep.grid.seed=[1, 2]"];
    sandbox.vecsweep(&[&run[..], &["--dry-run"]].concat()).exits(0).says(why);
    sandbox.vecsweep(&run).exits(0).says(why);
    assert!(!sandbox.vecsweep(&run).exits(0).stderr.contains("differently"));

    let kept = &sandbox.csv("results/tiny/superseded.csv")[0];
    assert_eq!([kept.text("run_id"), kept.text("status"), kept.text("word2vec.dim")], [&old, "done", "4"]);
    assert_eq!((sandbox.runs("tiny")[0].text("run_id"), digests()), (&*new, before));
    sandbox.vecsweep(&["report", "results/tiny", "--against", "results/tiny/superseded.csv"]).exits(0);
}

#[test]
fn a_later_release_s_results_are_left_alone_and_no_secret_is_recorded() {
    let sandbox = small();
    let mut command = sandbox.program(BINARY, &["run", "small.toml"]);
    command.env("API_TOKEN", "hunter2").env("VECSWEEP_SIMD", "sse2");
    Outcome::of(command).exits(0);
    let path = sandbox.file("small", &sandbox.runs("small")[0], "manifest.json");
    let manifest = sandbox.text(&path);
    assert!(manifest.contains("VECSWEEP_SIMD") && !manifest.contains("hunter2"));

    let later = manifest.replace("\"format_version\": 2", "\"format_version\": 99");
    fs::write(&path, &later).unwrap();
    sandbox.vecsweep(&["run", "small.toml", "--force"]).exits(1).says("upgrade");
    assert_eq!(sandbox.text(&path), later);
}

/// Runs vecsweep after `chmod` has taken some rights away, as a user whom that binds.
fn denied(sandbox: &Sandbox, chmod: &str, arguments: &[&str]) -> Outcome {
    // The build folder may be closed to that user.
    Outcome::of(sandbox.program("install", &[BINARY, "vecsweep"])).exits(0);
    sandbox.shell(&format!("chmod -R a+rwX .; chmod {chmod}"));
    let mut command = sandbox.program(sandbox.path("vecsweep").to_str().unwrap(), arguments);
    if rustix::process::geteuid().is_root() {
        const NOBODY: u32 = 65534;
        command.uid(NOBODY).gid(NOBODY);
    }
    let outcome = Outcome::of(command);
    sandbox.shell("chmod -R u+rwX .");
    outcome
}

#[test]
fn a_folder_without_write_permission_is_refused_at_once_and_can_still_be_read() {
    let sandbox = tiny();
    fs::create_dir(sandbox.path("results")).unwrap();
    let locked = |arguments: &[&str]| denied(&sandbox, "-R a-w results", arguments);
    locked(&["run", "tiny.toml"]).exits(2).says("cannot create results/tiny: Permission denied");
    assert!(!sandbox.path("cache").exists());

    let run = sandbox.run("tiny", &[]).remove(0);
    locked(&["run", "tiny.toml", "--force"])
        .exits(2)
        .says("cannot write results/tiny/runs.csv: permission denied");
    assert!(locked(&["run", "tiny.toml", "--dry-run"]).exits(0).stdout.contains("done"));
    locked(&["report", "results"]).exits(1).says("results/tiny/").says("denied");
    locked(&["report", "results", "--out", "mine"]).exits(0);
    assert!(sandbox.path("mine/tiny/report.html").exists());
    // Now runs.csv is out of date, and has to stay so.
    fs::remove_file(sandbox.file("tiny", &run, "vectors.bin")).unwrap();
    assert!(locked(&["status"]).exits(0).stdout.contains("vectors.bin is missing"));
}

#[test]
fn a_run_that_is_closed_to_this_user_is_named_and_not_replaced() {
    let sandbox = tiny();
    let manifest = sandbox.file("tiny", &sandbox.run("tiny", &[])[0], "manifest.json");
    let run = |chmod| denied(&sandbox, chmod, &["run", "tiny.toml"]).exits(1).says("/manifest.json: ");
    let done = sandbox.text(&manifest);
    run("a-r results/tiny/*/manifest.json").says("cannot read results/tiny/r");
    assert_eq!(sandbox.text(&manifest), done);

    fs::write(&manifest, done.replace("\"done\"", "\"failed\"")).unwrap();
    run("-R a-w results/tiny/r*/").says("cannot write results/tiny/r");
}
