//! `[external]`, with shell scripts as the other trainer.

use std::fs;
use std::process::Stdio;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};

use crate::common::{BINARY, Outcome, Sandbox, wait_for};

const SITE: &str = r#"
[programs.toy]
command = ["./toy", "{corpus}", "{output}", "--seed={seed}", "{threads}", "{mode}"]
optional = ["--size={size}", ["-x", "{x}"]]
"#;
const SHARED: &str =
    "corpus = { path = 'text', min_count = 2 }\ncluster.threads = 1\neval.similarity = 'pairs.txt'";
const EXTERNAL: &str = "external = { program = 'toy', options.mode = 'plain' }";
/// Our words in another order, and one of its own. By these, `a` is nearest to `b` and farthest from `d`.
const VECTORS: &str = r#"printf '5 2\n</s> 5 5\nd -1 0\nc 0 1\nb 1 1\na 1 0\n' >"$2""#;

/// The site file is in `site/`, where `toy` is a script with this body.
fn with_program(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("text", "rare a b\ta  b\r\n\nonce\na c a d\nc d b\n").write("site/site.toml", SITE);
    sandbox
        .write("pairs.txt", "a\tb\t9\na\tc\t5\na\td\t1\n")
        .write("e.toml", format!("{SHARED}\n{EXTERNAL}"));
    sandbox.script("site/toy", body);
    sandbox
}

const RUN: [&str; 3] = ["run", "e.toml", "--site=site/site.toml"];

fn run(sandbox: &Sandbox, settings: &[&str]) -> Outcome {
    let settings = settings.iter().flat_map(|&setting| ["--set", setting]);
    sandbox.vecsweep(&RUN.into_iter().chain(settings).collect_vec())
}

#[test]
fn a_program_gets_our_tokens_and_its_vectors_get_our_scores() {
    let statement = "echo '@vecsweep train_s=0.5 epochs=3 version=1.0'";
    let sandbox = with_program(&format!(
        "cp \"$1\" seen; {VECTORS}; shift 2; printf '%s\\n' \"$@\" >given; {statement}"
    ));
    let text = "a b; $(touch hit) {seed} 007";
    run(&sandbox, &["seed=7", &format!("external.options.x={text}"), "output.format=text"]).exits(0);
    assert_eq!(sandbox.text("site/seen"), "a b a b\na c a d\nc d b\n");
    assert_eq!(sandbox.text("site/given"), format!("--seed=7\n1\nplain\n-x\n{text}\n"));

    let row = &sandbox.runs("e")[0];
    let numbers =
        ["eval.pairs", "train_s", "words", "words_per_s", "vocabulary_size"].map(|name| row.number(name));
    assert_eq!(numbers, [100.0, 0.5, 33.0, 66.0, 4.0]);
    assert_eq!([row.text("external.options.x"), row.text("program_version")], [text, "1.0"]);
    let saved = sandbox.text(sandbox.file("e", row, "vectors.txt"));
    assert_eq!(saved, "4 2\na 1.0 0.0\nb 1.0 1.0\nc 0.0 1.0\nd -1.0 0.0\n");
    let mut names =
        fs::read_dir(sandbox.file("e", row, ".")).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| !name.to_string_lossy().starts_with('.')));
}

#[test]
fn what_a_program_does_not_state_is_measured_or_left_empty() {
    let sandbox =
        with_program("dd if=/dev/zero of=/dev/null bs=100M count=1; printf 'b 1 1\\na 1 0\\n' >\"$2\"");
    run(&sandbox, &[]).exits(0).says("no vector for 2 words, such as `c`");
    let row = &sandbox.runs("e")[0];
    assert_eq!([row.text("words_per_s"), row.text("vocabulary_size")], ["", "2"]);
    assert_eq!(row.text("train_s"), row.text("program_s"));
    assert!((100.0..110.0).contains(&row.number("peak_rss_mb")), "{row:?}");
}

#[test]
fn one_experiment_holds_our_runs_and_external_ones() {
    let sandbox = with_program(VECTORS);
    let ours = format!("{SHARED}\nword2vec.dim = 4\neval.during = 1");
    sandbox.write("alone.toml", &ours).write("e.toml", format!("{ours}\n{EXTERNAL}"));
    let axes = ["sweep.grid.seed=[1, 2]", "sweep.grid.external.options.size=[8, 16]"];
    run(&sandbox, &axes).exits(0).says("6 done");
    let runs = sandbox.runs("e");
    let cells = |column| runs.iter().map(|row| row.text(column)).join(",");
    assert_eq!(cells("seed"), "1,1,1,2,2,2");
    assert_eq!(cells("word2vec.dim"), "4,,,4,,");
    assert_eq!(cells("external.options.size"), ",8,16,,8,16");
    assert!(runs.iter().map(|row| row.text("input_digest")).all_equal());
    assert_eq!(runs[0].text("run_id"), sandbox.run("alone", &[])[0].text("run_id"));
    let points = sandbox.csv("results/e/summary.csv");
    assert_eq!(points.iter().map(|point| point.text("n")).collect_vec(), ["2"; 3]);

    sandbox.write("e.toml", format!("{ours}\n[[sweep.include]]\n{EXTERNAL}"));
    run(&sandbox, &[]).exits(0);
    assert_eq!(sandbox.runs("e").iter().map(|row| row.text("model")).collect_vec(), ["word2vec", "external"]);
}

#[test]
fn the_id_follows_the_command_that_is_used() {
    let sandbox = with_program(&format!("echo >>starts; {VECTORS}"));
    let starts_after = |site: String, settings: &[&str]| {
        run(sandbox.write("site/site.toml", site), settings).exits(0);
        sandbox.text("site/starts").len()
    };
    assert_eq!(starts_after(SITE.into(), &[]), 1);
    assert_eq!(
        starts_after(SITE.replace("--size", "--dim"), &["output.format=npy", "eval.restrict_vocab=3"]),
        1
    );
    assert_eq!(starts_after(SITE.replace("--seed", "--random"), &[]), 2);
    assert_eq!(starts_after(SITE.into(), &["external.options.size=3"]), 3);
    assert_eq!(starts_after(SITE.into(), &[]), 3);
}

#[test]
fn a_spec_or_site_file_that_does_not_fit_starts_nothing() {
    let sandbox = with_program("touch started");
    for (setting, message) in [
        ("external.options.sise=3", "does not use `external.options.sise`; it takes mode, size, x"),
        ("external.options.seed=3", "vecsweep fills `{seed}`"),
        ("external.options.mode=-c", "cannot start with `-`"),
        ("external.options.size=[1, 2]", "put the list under [sweep.grid]"),
        ("sweep.grid.external.program=['toy', '/bin/true']", "no [programs./bin/true], only toy"),
        ("external.command=true", "unknown key `external.command`"),
        ("cluster.ranks=2", if cfg!(feature = "mpi") { "does not apply to [external]" } else { "no MPI" }),
        ("eval.during=2", "does not apply to [external]"),
    ] {
        run(&sandbox, &[setting]).exits(2).says(message);
    }
    run(&sandbox, &["word2vec.dim=4", "kmeans.clusters=2"]).exits(2).says("a spec has one model");
    sandbox.vecsweep(&RUN[..2]).exits(2).says("give one with --site");
    for (old, new, message) in [
        ("{mode}", "{mode}{other}", "`{other}` in its command has no value"),
        ("./toy", "{mode}", "could then start any program"),
        ("{output}", "out", "needs `{output}`"),
        ("{size}", "{size", "has a brace"),
        ("optional", "optionl", "site.toml:4: unknown key `optionl`"),
        ("command = [", "command = './toy {corpus}' #", "write it as a list"),
    ] {
        run(sandbox.write("site/site.toml", SITE.replace(old, new)), &[]).exits(2).says(message);
    }
    assert!(!sandbox.path("site/started").exists());
}

#[test]
fn a_program_s_failure_is_named() {
    for (body, status, message) in [
        ("echo 'ImportError: gensim' >&2; exit 3", "failed", "exit status: 3; ImportError: gensim"),
        ("true", "failed", "without writing to {output}"),
        ("printf '3 2\\na 1 0\\n' >\"$2\"", "failed", "cannot read vectors"),
        ("echo 'other 1 0' >\"$2\"", "failed", "none of the corpus's words"),
        ("printf '1 2\\na nan 0\\n' >\"$2\"", "diverged", "holds NaN"),
        ("echo '@vecsweep diverged'; exit 1", "diverged", "toy says that it diverged"),
    ] {
        let sandbox = with_program(body);
        run(&sandbox, &[]).exits(1).says(message);
        assert_eq!(sandbox.runs("e")[0].text("status"), status, "{body}");
    }
}

#[test]
fn a_queued_run_keeps_the_command_that_it_was_submitted_with() {
    let sandbox = with_program(VECTORS);
    sandbox.script("bin/sbatch", "echo 7").write("site/site.toml", format!("{SITE}[slurm]"));
    sandbox.shell(&format!("PATH=$PWD/bin:$PATH {BINARY} {}", RUN.join(" ")));
    sandbox.shell("rm site/site.toml; cd results/e/slurm/array-1; SLURM_ARRAY_TASK_ID=0 bash job.sh");
    assert_eq!(sandbox.runs("e")[0].number("eval.pairs"), 100.0);
}

/// A wrapper whose child does nothing. Both are deaf to polite signals.
const IDLE: &str = "trap '' INT TERM; sleep 300 & echo $$ $! >ids.new; mv ids.new ids; wait";

fn wait_for_its_end(sandbox: &Sandbox) {
    for id in sandbox.text("site/ids").split_whitespace() {
        let is_alive =
            || fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
        wait_for("the program's end", || (!is_alive()).then_some(()));
    }
}

#[test]
fn no_process_outlives_a_stopped_or_killed_runner() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let sandbox = with_program(IDLE);
        let mut command = sandbox.program(BINARY, &RUN);
        let mut runner = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_for("the program", || sandbox.path("site/ids").exists().then_some(()));
        kill_process(Pid::from_child(&runner), signal).unwrap();
        runner.wait().unwrap();
        wait_for_its_end(&sandbox);
        assert!(sandbox.vecsweep(&["status"]).stdout.contains("1 interrupted"));
        run(sandbox.script("site/toy", VECTORS), &[]).exits(0);
    }
}

#[test]
fn a_silent_program_has_stalled_only_if_it_is_idle() {
    let sandbox = with_program(IDLE);
    run(&sandbox, &["limits.stall=2s"]).exits(1).says("it stalled");
    wait_for_its_end(&sandbox);
    sandbox.script("site/toy", "sh -c 'while :; do :; done' & echo $! >ids; wait");
    run(&sandbox, &["limits.stall=2s", "limits.time=3s"]).exits(1).says("it reached limits.time");
    wait_for_its_end(&sandbox);
}

#[test]
fn a_search_draws_a_program_s_options_and_leaves_our_model_one_plain_run() {
    // Only a size above 5 puts `b` nearer to `a` than `c` is.
    let sandbox = with_program(r#"printf "4 2\nd -1 0\nc 5 1\nb ${6#--size=} 1\na 1 0\n" >"$2""#);
    let search = "search = { maximize = 'eval.pairs', trials = 9, space.external.options.size = { min = 3, max = 6 } }";
    sandbox.write("e.toml", format!("{SHARED}\n{EXTERNAL}\nword2vec.dim = 2\n{search}"));
    run(&sandbox, &[]).exits(0).says("5 done");
    assert_eq!(sandbox.runs("e").iter().map(|row| row.text("trial")).join(","), ",1,2,3,4");
    assert!(sandbox.text("results/e/best.toml").contains("= 6\n"));
    sandbox.vecsweep(&["run", "results/e/best.toml", RUN[2]]).exits(0);
    assert_eq!(sandbox.runs("best")[0].number("eval.pairs"), 100.0);
}

#[test]
fn the_fasttext_adapter_leaves_no_rubbish_in_new_memory() {
    let script = "import ctypes, train_fasttext
train_fasttext.zero_new_memory()
malloc = ctypes.CDLL(None).malloc
malloc.restype = ctypes.c_void_p
print(set(ctypes.string_at(malloc(50000), 50000)))";
    let sandbox = Sandbox::new();
    let mut python = sandbox.program("python3", &["-B", "-c", script]);
    python.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/adapters")).env("MALLOC_PERTURB_", "128");
    assert_eq!(Outcome::of(python).exits(0).stdout, "{0}\n");
}
