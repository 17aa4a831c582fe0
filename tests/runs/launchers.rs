//! What launchers are told, and what survives the way through them.

use itertools::Itertools;

use crate::common::{BINARY, Outcome, Row, Sandbox};
use crate::ranks::mpirun;
use crate::small;

/// One field of each rank's entry in the manifest of a run of `small.toml`.
pub fn of_each_rank(sandbox: &Sandbox, run: &Row, field: &str) -> Vec<String> {
    let manifest: serde_json::Value =
        serde_json::from_slice(&sandbox.read(sandbox.file("small", run, "manifest.json"))).unwrap();
    manifest["ranks"].as_array().unwrap().iter().map(|rank| rank[field].as_str().unwrap().into()).collect()
}

/// Runs `program` on two ranks, with this site file and these variables.
fn run_with(
    sandbox: &Sandbox,
    program: &str,
    site: &str,
    variables: &[(&str, &str)],
    more: &[&str],
) -> Outcome {
    sandbox.write("site.toml", site);
    let run = [
        "run",
        "small.toml",
        "--site=site.toml",
        "--force",
        "--set=cluster.ranks=2",
        "--set=word2vec.epochs=1",
    ];
    let mut command = sandbox.program(program, &[&run[..], more].concat());
    command.env("HOME", sandbox.path("home")).envs(variables.iter().copied());
    Outcome::of(command)
}

#[test]
fn the_user_s_own_settings_of_open_mpi_win() {
    let sandbox = small();
    let masks = |site: &str, variables: &[(&str, &str)]| {
        run_with(&sandbox, BINARY, site, variables, &[]).exits(0);
        of_each_rank(&sandbox, &sandbox.runs("small")[0], "cpu_mask")
    };
    assert!(
        masks("launcher_options = '-N 2'", &[("OMPI_MCA_oob_tcp_if_exclude", "docker0")]).iter().all_equal()
    );

    // Ranks can be bound only to cores of their own.
    let cores = sandbox.shell("lscpu --parse=core | grep -v '#' | sort -u").lines().count();
    if cores.min(vecsweep::cluster::usable_cores()) < 2 {
        return eprintln!("skipped: binding needs two cores");
    }
    assert!(masks("launcher_options = '--map-by slot:PE=1:NOOVERSUBSCRIBE'", &[]).iter().all_unique());
    assert!(masks("", &[("OMPI_MCA_hwloc_base_binding_policy", "core")]).iter().all_unique());
    sandbox.write("home/.openmpi/mca-params.conf", "hwloc_base_binding_policy = core");
    assert!(masks("", &[]).iter().all_unique());
}

#[test]
fn a_run_that_is_placed_otherwise_than_it_asks_fails() {
    let sandbox = small();
    run_with(
        &sandbox,
        BINARY,
        "launcher_options = '--map-by slot'",
        &[],
        &["--set=cluster.ranks_per_host=1"],
    )
    .exits(1)
    .says("cluster.ranks_per_host = 1, but the launcher put 2 on");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn every_rank_gets_the_simd_level_and_a_mixture_is_recorded() {
    let sandbox = small();
    // Like ssh, this does not pass the variable on.
    let forgetful = "launcher_options = 'env -u VECSWEEP_SIMD'";
    run_with(&sandbox, BINARY, forgetful, &[("VECSWEEP_SIMD", "sse2")], &[]).exits(0);
    let run = &sandbox.runs("small")[0];
    assert_eq!(of_each_rank(&sandbox, run, "simd"), ["sse2", "sse2"]);
    assert_eq!(run.text("repeatable"), "true");
    sandbox.vecsweep(&["verify", "results", "--retrain", "--site=site.toml"]).exits(0);

    sandbox.script("older-cpu", "[ $PMIX_RANK = 1 ] && export VECSWEEP_SIMD=sse2\nexec \"$@\"");
    run_with(&sandbox, BINARY, "launcher_options = './older-cpu'", &[], &[]).exits(0);
    let run = &sandbox.runs("small")[0];
    let levels = of_each_rank(&sandbox, run, "simd");
    assert_eq!(levels[1], "sse2");
    assert_eq!(run.text("repeatable"), (levels[0] == "sse2").to_string());
}

#[test]
fn a_run_whose_start_was_not_heard_is_not_done() {
    let sandbox = small();
    sandbox.script("lossy", "\"$@\" | grep -v Started");
    run_with(&sandbox, BINARY, "launcher_options = './lossy'", &[], &[])
        .exits(1)
        .says("lost or changed lines");
}

#[test]
fn word2vec_asks_mpi_for_a_size_that_the_launcher_does_not_state() {
    let sandbox = Sandbox::new();
    sandbox.write("text", "a b c d\n".repeat(500));
    // This leaves the variables that prterun gives.
    let launch = ["-n", "2", "env", "-u", "OMPI_COMM_WORLD_SIZE"];
    let rank = [BINARY, "word2vec", "-train", "text", "-output", "out.txt", "-threads", "1"];
    mpirun(&sandbox, &[&launch[..], &rank].concat()).exits(0).says("threads: 2 x 1");
}

fn mpich_build() -> String {
    std::env::var("MPICH_BUILD").expect("MPICH_BUILD names a vecsweep that was built with MPICH")
}

#[test]
#[ignore = "it needs a build with MPICH"]
fn mpich_gives_the_vectors_that_open_mpi_does() {
    let vectors = |program: &str, site: &str| {
        let sandbox = small();
        run_with(&sandbox, program, site, &[], &["--set=corpus.synthetic=20k words"]).exits(0);
        let run = &sandbox.runs("small")[0];
        assert!(of_each_rank(&sandbox, run, "cpu_mask").iter().all_equal());
        sandbox.read(sandbox.file("small", run, "vectors.bin"))
    };
    assert!(
        vectors(&mpich_build(), "launcher = 'mpiexec.mpich'\nhosts = 'localhost'") == vectors(BINARY, "")
    );
    run_with(&small(), &mpich_build(), "", &[], &[]).exits(2).says("belongs to another MPI");
}

#[test]
#[ignore = "it needs a build with MPICH"]
fn mpich_s_options_are_not_those_of_intel_mpi() {
    let sandbox = small();
    sandbox.script("intel", "echo 'Intel(R) MPI Library for Linux* OS, Version 2021.17'");
    let shown = |variables| {
        let site = "launcher = './intel'\nhosts = 'a'";
        run_with(&sandbox, &mpich_build(), site, variables, &["--dry-run"]).exits(0).stdout
    };
    let line = shown(&[]);
    assert!(line.contains("I_MPI_PIN=off") && line.contains("-n 2 -hosts a -ppn 2 /"), "{line}");
    assert!(!shown(&[("I_MPI_PIN_DOMAIN", "socket")]).contains("I_MPI_PIN=off"));
}
