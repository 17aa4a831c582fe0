//! Real MPI ranks.

use itertools::Itertools;
use vecsweep::cluster::Cluster;
use vecsweep::vectors::Vectors;

use crate::common::{BINARY, MPIRUN_VARIABLES, Outcome, Sandbox};
use crate::small;
use crate::training::{against_one_worker, assert_close, assert_near_one_worker, vectors};

/// The user's own launcher, with the variables that either MPI needs to run here.
pub fn mpirun(sandbox: &Sandbox, arguments: &[&str]) -> Outcome {
    let mut command = sandbox.program("mpirun", arguments);
    command.envs(MPIRUN_VARIABLES);
    Outcome::of(command)
}

#[test]
fn ranks_come_near_one_worker() {
    let shapes = ["sweep.zip.cluster.ranks=[1, 2, 3]", "sweep.zip.cluster.threads=[1, 1, 2]"];
    against_one_worker(&shapes).iter().for_each(assert_near_one_worker);
}

#[test]
fn every_wire_format_and_placement_learns_and_counts_every_word() {
    let sweep = [
        "sweep.zip.cluster.ranks=[2, 3, 3, 2, 3]",
        "sweep.zip.cluster.threads=[1, 2, 1, 2, 1]",
        "sweep.zip.sync.wire=['bf16', 'bf16', 'int8', 'f32', 'int8']",
        "sweep.zip.sync.placement=['tiered', 'replicated', 'tiered', 'tiered', 'sharded']",
        "sweep.zip.sync.period=['auto', 'auto', 'auto', '1ms', 'auto']",
    ];
    for run in small().run("small", &sweep) {
        assert_eq!(run.number("words"), 5.0 * 300_000.0);
        assert!(run.number("bytes_sent") > 0.0);
        // How many merges a period in time gives, and so what is learnt, depends on the machine.
        match run.text("sync.period") {
            "auto" => {
                assert!(run.number("eval.planted") > 75.0 && run.text("repeatable") == "true", "{run:?}")
            }
            _ => assert_eq!(run.text("repeatable"), "false"),
        }
    }
}

#[test]
fn ranks_and_threads_repeat_exactly_whatever_the_message_size() {
    let sandbox = small();
    let sizes = "sweep.grid.sync.message_size=['4GB', '100B']";
    let runs = sandbox.run("small", &["cluster.ranks=3", "cluster.threads=2", sizes]);
    assert!(vectors(&sandbox, &runs[0]).matrix() == vectors(&sandbox, &runs[1]).matrix());
    assert_eq!(runs[0].text("bytes_sent"), runs[1].text("bytes_sent"));
    for sync in sandbox.csv(sandbox.file("small", &runs[1], "syncs.csv")) {
        assert!(sync.number("bytes_sent") <= 100.0 * sync.number("messages"));
    }
}

/// The merge within a rank is simple enough to be the oracle for the merge between ranks.
#[test]
fn ranks_compute_what_as_many_threads_do() {
    for merge in ["sync.merge=average", "sync.merge=adaptive"] {
        let sandbox = small();
        let shapes = ["sweep.zip.cluster.ranks=[1, 2, 4]", "sweep.zip.cluster.threads=[4, 2, 1]"];
        let period = "sweep.zip.sync.period=['40k words', '20k words', '10k words']";
        let exact =
            [merge, "sync.wire=f32", "sync.overlap=false", "sync.min_words=100", "word2vec.epochs=1", period];
        let runs = sandbox.run("small", &[&shapes[..], &exact].concat());
        let threads = vectors(&sandbox, &runs[0]);
        // Two merges in a row, within ranks and between them, equal one only if they average.
        for run in runs[1..].iter().filter(|run| merge.ends_with("average") || run.text("threads") == "1") {
            assert_close(&threads, &vectors(&sandbox, run));
        }
    }
}

#[test]
fn a_full_sync_in_several_rounds_gives_what_threads_do_in_one() {
    let sandbox = small();
    let wide = [
        "word2vec.dim=2000",
        "corpus.synthetic=10k words",
        "corpus.min_count=1",
        "word2vec.epochs=1",
        "sync.wire=f32",
        "sync.full_every=1",
        "sync.ramp=false",
        "sweep.zip.sync.period=['2000 words', '1000 words']",
        "sweep.zip.cluster.ranks=[1, 2]",
        "sweep.zip.cluster.threads=[2, 1]",
    ];
    let runs = sandbox.run("small", &wide);
    // One round is a message there and one back, from each rank.
    let syncs = sandbox.csv(sandbox.file("small", &runs[1], "syncs.csv"));
    assert!(syncs.len() == 5 && syncs[0].number("messages") > 4.0, "{syncs:?}");
    assert_close(&vectors(&sandbox, &runs[0]), &vectors(&sandbox, &runs[1]));
}

#[test]
fn a_sharded_model_computes_what_a_replicated_one_does() {
    for shape in [
        ["cluster.ranks=3", "cluster.threads=1", "sync.overlap=true"],
        ["cluster.ranks=2", "cluster.threads=2", "sync.overlap=false"],
        ["cluster.ranks=2", "cluster.threads=2", "sync.overlap=true"],
    ] {
        let sandbox = small();
        let exact = [
            "sync.wire=f32",
            "sync.min_words=all",
            "sync.period=500 words",
            "sync.full_every=7",
            "corpus.synthetic=50k words",
            "word2vec.epochs=1",
            "sweep.grid.sync.placement=['replicated', 'sharded']",
        ];
        let runs = sandbox.run("small", &[&shape[..], &exact].concat());
        assert_close(&vectors(&sandbox, &runs[0]), &vectors(&sandbox, &runs[1]));
        assert!(runs[1].number("words_synced") > runs[0].number("words_synced"));
    }
}

#[test]
fn bytes_are_counted_and_narrow_numbers_and_touched_rows_save_them() {
    let sweep =
        ["sweep.zip.sync.wire=['f32', 'bf16', 'bf16']", "sweep.zip.sync.rows=['all', 'all', 'touched']"];
    let fixed = [
        "cluster.ranks=2",
        "sync.merge=average",
        "sync.period=20 words",
        "sync.min_words=all",
        "corpus.synthetic=4k words",
        "corpus.min_count=1",
        "word2vec.epochs=1",
    ];
    let sandbox = small();
    let runs = sandbox.run("small", &[&sweep[..], &fixed].concat());
    let first = |run| sandbox.csv(sandbox.file("small", run, "syncs.csv")).remove(0);
    // Each row of both matrices goes to its owner and comes back, with a mask for every 64.
    let rows = runs[0].number("vocabulary_size");
    assert_eq!(first(&runs[0]).number("rows_sent"), 4.0 * rows);
    assert_eq!(first(&runs[0]).number("bytes_sent"), 4.0 * (rows * 24.0 * 4.0 + (rows / 64.0).ceil() * 8.0));
    assert!(runs[1].number("bytes_sent") < 0.51 * runs[0].number("bytes_sent"));
    assert!(runs[2].number("bytes_sent") < 0.5 * runs[1].number("bytes_sent"));
}

#[test]
fn defaults_do_not_diverge_on_tiny_inputs_or_with_more_workers_than_words() {
    let sandbox = Sandbox::new();
    sandbox
        .write("tiny.toml", "[word2vec]\n[cluster]\nranks = 4\nthreads = 8")
        .write("five.txt", "a a a a a");
    for input in [
        &["corpus.synthetic=60k words", "corpus.synthetic_vocabulary=50", "corpus.min_count=1"][..],
        &["corpus.path=five.txt"],
    ] {
        let run = &sandbox.run("tiny", input)[0];
        assert_eq!(run.number("words"), if input.len() == 1 { 25.0 } else { 300_000.0 });
    }
}

/// Every replica brings every row to rest within a period, which is when a merge's gain can start an oscillation.
#[test]
fn defaults_do_not_diverge_in_a_long_run_on_few_words() {
    let shapes = ["sweep.zip.cluster.ranks=[1, 2, 4]", "sweep.zip.cluster.threads=[16, 2, 4]"];
    let few_words =
        ["corpus.synthetic_vocabulary=50", "word2vec.sample=0", "word2vec.epochs=40", "word2vec.dim=16"];
    for run in small().run("small", &[&shapes[..], &few_words].concat()) {
        assert!(run.number("loss") < 6.0 * std::f64::consts::LN_2, "{run:?}");
    }
}

#[test]
fn all_ranks_stop_when_training_diverges() {
    let sandbox = small();
    let arguments = ["run", "small.toml", "--set=cluster.ranks=3", "--set=word2vec.learning_rate=5"];
    let outcome = sandbox.vecsweep(&arguments);
    assert_eq!(outcome.exits(1).stderr.matches("training diverged").count(), 1);
    assert_eq!(sandbox.runs("small")[0].text("status"), "diverged");
}

#[test]
fn all_reduce_runs_time_both_algorithms() {
    let sandbox = Sandbox::new();
    sandbox.write("sum.toml", "[allreduce]\nsize = '4KB'\nrepeats = 3\n[cluster]\nranks = 3");
    let runs = sandbox.run("sum", &["sweep.grid.allreduce.algorithm=['mpi', 'tree']"]);
    assert!(runs.iter().all(|run| run.number("allreduce_s") > 0.0 && run.number("syncs") == 3.0));
    assert_eq!(runs[0].text("bytes_sent"), "");
    assert_eq!(runs[1].number("bytes_sent"), 3.0 * 4.0 * 4096.0);
}

#[test]
fn the_tree_is_right_for_any_rank_count_root_and_length() {
    let this = std::env::current_exe().unwrap();
    for ranks in 1..=9 {
        let test = ["--ignored", "--exact", "ranks::one_rank_of_the_tree", "--test-threads=1"];
        let launch = ["-n", &ranks.to_string(), this.to_str().unwrap()];
        let outcome = mpirun(&Sandbox::new(), &[&launch[..], &test].concat());
        assert_eq!(outcome.exits(0).stdout.matches("1 passed").count(), ranks);
    }
}

#[test]
#[ignore = "the test above starts it under mpirun"]
fn one_rank_of_the_tree() {
    let cluster = Cluster::init_as_launched().unwrap();
    for (root, length) in itertools::iproduct!(0..cluster.size(), [0, 1, 2, 5000]) {
        // A bit for each rank shows one that is missed or counted twice.
        let mut values = (1..=length).map(|index| index << cluster.rank()).collect_vec();
        let traffic = cluster.tree_all_reduce(root, &mut values, &mut Vec::new());
        assert!(values.into_iter().eq((1..=length).map(|index: u64| index * ((1 << cluster.size()) - 1))));
        let bytes: u64 = cluster.all_gather(traffic.bytes).iter().sum();
        assert_eq!(bytes, 2 * (cluster.size() as u64 - 1) * 8 * length);
    }
    cluster.finalize();
}

#[test]
fn doctor_shows_each_rank_and_checks_the_input() {
    let shown = small().vecsweep(&["doctor", "small.toml"]).exits(0).stdout;
    for expected in
        ["MPI ", "rank 0", "rank 1", "CPUs", "SIMD", "MPI threads", "bandwidth", "the same on every rank"]
    {
        assert!(shown.contains(expected), "{shown}");
    }
}

#[test]
fn a_launcher_that_does_not_start_one_world_is_named() {
    let sandbox = small();
    sandbox.script("alone", "[ \"$1\" = --version ] && exit\nshift 2\nOMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self OMPI_MCA_pml=ob1 exec \"$@\"");
    sandbox.write("site.toml", "launcher = './alone'").write("none.toml", "launcher = 'no-such-launcher'");
    sandbox
        .vecsweep(&["doctor", "--site", "site.toml"])
        .exits(1)
        .says("2 ranks were launched, and MPI sees 1");
    let run = |site| sandbox.vecsweep(&["run", "small.toml", "--set", "cluster.ranks=2", "--site", site]);
    run("site.toml").exits(1).says("the launcher does not belong to this build's library");
    run("none.toml").exits(2).says("cannot start `no-such-launcher`");
}

#[test]
fn pword2vec_s_command_line_runs_under_the_user_s_own_launcher() {
    let sandbox = Sandbox::new();
    sandbox.write("one.txt", "a b c d\n".repeat(500)).write("two.txt", "a b d c\n".repeat(500));
    let rank = |text| ["-n", "1", BINARY, "word2vec", "-train", text, "-output", "out.txt", "-threads", "2"];
    let differing = mpirun(&sandbox, &[&rank("one.txt")[..], &[":"], &rank("two.txt")].concat());
    assert_eq!(differing.exits(1).stderr.matches("sees other data than rank 0").count(), 1);
    assert!(!sandbox.path("out.txt").exists());

    let bound = mpirun(&sandbox, &[&["-n", "2", "taskset", "-c", "0"], &rank("one.txt")[2..]].concat())
        .exits(0)
        .says("threads: 2 x 2");
    assert_eq!(bound.stderr.contains("squeezed"), vecsweep::cluster::usable_cores() > 1);
    assert_eq!(Vectors::read(&sandbox.path("out.txt")).unwrap().rows(), 4);
}
