//! Runs the shipped specs, and the manual's examples as they are written, on small stand-ins for their files.
//!
//! `docs/architecture.md` says how to mark a block that is not to be run.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use vecsweep::spec::Sweep;

use crate::common::{BINARY, Outcome, Sandbox, shipped};

const TEXTS: [&str; 4] = ["corpus.txt", "text.txt", "text8", "news.txt"];
const SENTENCE: &str = "he drew his money from the bank in paris man king woman queen violin\n";
const FILES: [(&str, &str); 5] = [
    ("new.txt", SENTENCE),
    ("stop.txt", "the\nof\n"),
    ("ambiguous.txt", "bank\n"),
    ("questions-words.txt", ": family\nman king woman queen\n"),
    ("men.txt", "man\twoman\t8\nking\tviolin\t1\nbank\tmoney\t7\n"),
];
/// Specs on `corpus.txt` that pages name.
const SPECS: [(&str, &str); 5] = [
    ("experiment", "[word2vec]"),
    ("scaling", "sweep.grid.cluster.threads = [1, 2]\n[word2vec]"),
    ("merge", "sweep.grid.sync.merge = ['average', 'adaptive']\n[word2vec]"),
    ("senses", "corpus.tokenize = 'words'\n[senses]"),
    ("news", "topics.sweeps = 10"),
];
/// How the commands begin that install, build or benchmark.
const NOT_RUN: [&str; 4] = ["cargo", "python", "scripts/", "benches/"];

/// A folder with what `examples` take for granted.
fn furnished(examples: &str) -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let line = |_| (0..50).map(|_| format!("w{} ", random.u32(..900))).join("") + SENTENCE;
    let text = (0..400).map(line).join("");
    for (name, content) in TEXTS.map(|name| (name, &*text)).into_iter().chain(FILES) {
        sandbox.write(name, content);
    }
    for (name, spec) in SPECS {
        sandbox.write(&format!("{name}.toml"), format!("corpus.path = 'corpus.txt'\n{spec}"));
        if examples.contains(&format!("results/{name}")) && !examples.contains(&format!("run {name}.toml")) {
            sandbox.run(name, &[]);
        }
    }
    if examples.contains("vecsweep init") {
        fs::remove_file(sandbox.path("experiment.toml")).unwrap();
    }
    if examples.contains("vectors.bin") {
        shell(&sandbox, "vecsweep word2vec -train text8 -output vectors.bin -binary 1 -threads 1").exits(0);
    }
    sandbox
}

fn shell(sandbox: &Sandbox, script: &str) -> Outcome {
    let mut command = sandbox.program("bash", &["-euxo", "pipefail", "-c", script]);
    let binaries = Path::new(BINARY).parent().unwrap().display();
    command.env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
    command.envs(crate::common::MPIRUN_VARIABLES);
    Outcome::of(command)
}

/// Plans every point of `spec` and trains the last, under the first `--set` options that make the spec whole.
fn run_spec(sandbox: &Sandbox, spec: &Path, completions: &[&[&str]]) {
    let load = |options: &[&str]| {
        Sweep::load(&vecsweep::models::CATALOG, spec, &options.iter().map(|&set| set.into()).collect_vec())
    };
    let Some((options, sweep)) = completions.iter().find_map(|options| Some((options, load(options).ok()?)))
    else {
        panic!("{}", load(completions[0]).err().unwrap())
    };
    let mut planning = sandbox.program(BINARY, &["run", "--dry-run"]);
    planning.arg(spec).args(options.iter().map(|set| format!("--set={set}")));
    planning.arg("--site").arg(shipped("adapters/site.toml"));
    Outcome::of(planning).exits(0);

    // Other people's trainers are not installed.
    let last = sweep.runs.iter().rfind(|run| !run.model().is_baseline).unwrap();
    sandbox.write("point.toml", last.to_toml());
    sandbox.run("point", &[&format!("cluster.ranks={}", last.settings().cluster.ranks.min(2))]);
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(shipped(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    all.filter(|path| path.extension().is_some_and(|own| own == extension)).sorted().collect()
}

#[test]
fn every_shipped_spec_runs() {
    let sandbox = furnished("vectors.bin");
    let [text, points] = [("corpus.path", "corpus.txt"), ("kmeans.points", "vectors.bin")]
        .map(|(key, file)| format!("{key}={}", sandbox.path(file).display()));
    let specs = [files("configs", "toml"), files("experiments", "toml"), files("benches", "toml")].concat();
    assert!(specs.len() > 10);
    for spec in specs {
        println!("{}", spec.display());
        run_spec(&sandbox, &spec, &[&[&text], &[&points], &[], &[&text, "word2vec.dim=8"]]);
    }
}

#[derive(Debug, PartialEq)]
enum Example {
    Toml(String),
    Shell(String),
}

/// What there is to run in a page's fenced blocks.
fn examples(page: &str) -> Result<Vec<Example>, String> {
    let (mut lines, mut found) = (page.lines().map(str::trim_start), Vec::new());
    while let Some(label) = lines.find_map(|line| line.strip_prefix("```")) {
        let block = lines.by_ref().take_while(|line| *line != "```").join("\n").replace("\\\n", " ");
        let script = |prompt| {
            let commands = block.lines().filter_map(|line| line.strip_prefix(prompt));
            Example::Shell(commands.filter(|command| !is_exempt(command)).join("\n"))
        };
        found.push(match label {
            "toml" => Example::Toml(block),
            "sh" | "" => script(""),
            "console" => script("$ "),
            _ if label == "text" || label.ends_with(" no-run") => continue,
            _ => return Err(format!("a `{label}` block is not run: mark it `{label} no-run`")),
        });
    }
    Ok(found)
}

/// A command that is not run must at least name scripts that exist.
fn is_exempt(command: &str) -> bool {
    let words = command.split_whitespace().skip_while(|word| word.contains('=')).collect_vec();
    for script in words.iter().filter(|word| word.starts_with("scripts/") || word.starts_with("benches/")) {
        assert!(shipped(script).exists(), "there is no {script}");
    }
    words.first().is_some_and(|program| NOT_RUN.iter().any(|start| program.starts_with(start)))
}

fn run_page(page: &str) -> usize {
    let examples = examples(page).unwrap();
    let sandbox = furnished(&format!("{examples:?}"));
    let text = format!("corpus.path={}", sandbox.path("corpus.txt").display());
    for example in &examples {
        println!("{example:?}");
        match example {
            Example::Shell(script) => {
                let said = shell(&sandbox, &script.replace("RUN_ID", "r????????????")).exits(0).stderr;
                assert!(!said.contains("unknown flag"), "{said}");
            }
            Example::Toml(site)
                if site.starts_with("launcher")
                    || site.contains("[slurm]")
                    || site.starts_with("[programs") =>
            {
                sandbox.write("site.toml", site);
                shell(&sandbox, "vecsweep run scaling.toml --site site.toml --dry-run").exits(0);
            }
            // An example may leave out the input and the model.
            Example::Toml(spec) => run_spec(
                &sandbox,
                &sandbox.write("example.toml", spec).path("example.toml"),
                &[&[], &["word2vec.dim=8"], &[&text], &[&text, "word2vec.dim=8"]],
            ),
        }
    }
    examples.len()
}

#[test]
fn the_manual_s_examples_run() {
    let pages = [shipped("README.md")].into_iter().chain(files("docs", "md"));
    let pages = pages.inspect(|page| println!("{}", page.display()));
    assert!(pages.map(|page| run_page(&fs::read_to_string(page).unwrap())).sum::<usize>() > 15);
}

#[test]
fn a_stale_or_unmarked_example_fails() {
    for (label, block) in [
        ("sh", "vecsweep status --gone\nvecsweep schema"),
        ("console", "$ vecsweep run absent.toml | cat\noutput"),
        ("", "not a command"),
        ("sh", "python benches/gone.py"),
        ("toml", "word2vec.gone = 1"),
        ("toml", "[[expect]]\ncolumn = 'gone'\nmin = 1"),
        ("json", "{}"),
    ] {
        let passes =
            |label: &str| std::panic::catch_unwind(|| run_page(&format!("```{label}\n{block}\n```"))).is_ok();
        assert!(!passes(label) && passes(&format!("{label} no-run")), "{block}");
    }
}
