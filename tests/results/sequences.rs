//! Random sequences of commands and user actions, with two rules checked after every step.
//!
//! 1. Only `--force` and `clean` destroy anything, and never a file that the user made or changed.
//! 2. What is shown as current equals what the same settings give in an empty folder.
//!
//! `SEQUENCES=200 cargo test sequences` tries more of them.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use itertools::Itertools;

use crate::common::{Row, Sandbox};
use crate::project::{pairs, project, run_arguments, text};

const STEPS: usize = 40;
const OUTPUTS: [&str; 6] =
    ["vectors.bin", "vectors.txt", "vectors.npy", "vectors.words.txt", "context_vectors.bin", "vocab.txt"];
const CHOICES: [&[&str]; 5] = [
    &["seed=1", "seed=2", "sweep.grid.seed=[1, 2]"],
    &["output.format=binary", "output.format=text", "output.format=npy", "output.format=none"],
    &["output.context_vectors=false", "output.context_vectors=true"],
    &["eval.during=0", "eval.during=2"],
    &["checkpoint.every=5ms"],
];

/// The real folder, and what must be true of it.
struct Simulation {
    sandbox: Sandbox,
    random: Rng,
    settings: Vec<&'static str>,
    corpus_name: String,
    corpus_version: u64,
    pairs_version: usize,
    /// Contents that the user wrote, which no command may lose.
    users_contents: BTreeSet<Vec<u8>>,
    /// The runs that a table has shown as done.
    finished: BTreeSet<String>,
    /// A `--force` that was killed is seen through by a later command.
    force_is_pending: bool,
    /// Folders with the same inputs and settings and no past.
    references: HashMap<String, Sandbox>,
    history: Vec<String>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        Self {
            sandbox: project(),
            random: Rng::with_seed(seed),
            settings: CHOICES.map(|choices| choices[0]).into(),
            corpus_name: "corpus.txt".into(),
            corpus_version: 0,
            pairs_version: 0,
            users_contents: BTreeSet::new(),
            finished: BTreeSet::new(),
            force_is_pending: false,
            references: HashMap::new(),
            history: vec![format!("seed {seed}")],
        }
    }

    fn step(&mut self) {
        match self.random.usize(..20) {
            0..=3 => self.run(false),
            4 => self.run(true),
            5 | 6 => self.kill_a_run(),
            7..=10 => {
                let key = self.random.usize(..CHOICES.len());
                self.settings[key] = self.random.choice(CHOICES[key]).unwrap();
            }
            11 | 12 => self.change_an_input(),
            13..=16 => self.meddle(),
            _ => {
                let command = self.random.choice(["status", "status", "report", "verify", "clean"]).unwrap();
                self.command(&[command, "results"], command == "clean", |simulation, arguments| {
                    let stderr = simulation.sandbox.vecsweep(arguments).stderr;
                    assert!(!stderr.contains("panicked"), "{stderr}");
                });
            }
        }
    }

    fn files(&self, pattern: &str) -> Vec<PathBuf> {
        glob::glob(&format!("{}/{pattern}", self.sandbox.path("results/e").display()))
            .unwrap()
            .flatten()
            .collect()
    }

    fn change_an_input(&mut self) {
        match self.random.usize(..4) {
            0 => self.corpus_version ^= 1,
            1 => {
                fs::remove_file(self.sandbox.path(&self.corpus_name)).unwrap();
                self.corpus_name = format!("corpus-{}.txt", self.history.len());
            }
            _ => self.pairs_version ^= 1,
        }
        self.history.push(format!(
            "{}: version {}, pairs {}",
            self.corpus_name, self.corpus_version, self.pairs_version
        ));
        self.sandbox
            .write(&self.corpus_name, text(self.corpus_version))
            .write("pairs.txt", pairs(self.pairs_version));
    }

    /// Does to a run's folder what people do.
    fn meddle(&mut self) {
        let folders = self.files("r????????????");
        let Some(folder) = self.random.choice(folders) else { return };
        let file = folder
            .join(self.random.choice(["vectors.bin", "vectors.txt", "vocab.txt", "notes.txt"]).unwrap());
        // The tables know every finished run before the user judges what can go.
        self.sandbox.vecsweep(&["status"]);
        let action = self
            .random
            .choice([
                "write",
                "write",
                "cut",
                "delete",
                "delete folder",
                "set folder aside",
                "delete manifest",
            ])
            .unwrap();
        self.history.push(format!("{action} {}", file.display()));
        let content = match action {
            "write" => Some(format!("written at step {}", self.history.len()).into_bytes()),
            "cut" => fs::read(&file).ok().map(|bytes| bytes[..bytes.len() / 2].to_vec()),
            _ => None,
        };
        match action {
            "delete" => _ = fs::remove_file(&file),
            "delete manifest" => _ = fs::remove_file(folder.join("manifest.json")),
            "delete folder" => fs::remove_dir_all(&folder).unwrap(),
            "set folder aside" => _ = fs::rename(&folder, folder.with_extension("old")),
            _ => content.iter().for_each(|content| fs::write(&file, content).unwrap()),
        }
        self.users_contents.extend(content);
        self.users_contents = &self.users_contents & &contents(self.files("**/*"));
    }

    fn run_arguments(&self, force: bool) -> Vec<String> {
        let corpus = format!("corpus.path={}", self.corpus_name);
        let arguments = run_arguments(&[&self.settings[..], &[&corpus]].concat());
        arguments.into_iter().chain(force.then_some("--force")).map_into().collect()
    }

    fn kill_a_run(&mut self) {
        let force = self.random.usize(..4) == 0;
        let delay = Duration::from_millis(self.random.u64(..60));
        self.history.push(format!("the next is killed after {delay:?}"));
        self.command(&self.run_arguments(force), force, |simulation, arguments| {
            let mut runner = simulation.sandbox.start(arguments);
            std::thread::sleep(delay);
            runner.kill().and_then(|()| runner.wait()).unwrap();
            // The kernel ends its worker too, which takes a moment.
            std::thread::sleep(Duration::from_millis(20));
        });
    }

    fn run(&mut self, force: bool) {
        self.command(&self.run_arguments(force), force, |simulation, arguments| {
            simulation.sandbox.vecsweep(arguments).exits(0);
        });
        self.check_nothing_is_stale();
    }

    /// Runs a command, and checks the first rule.
    fn command(
        &mut self,
        arguments: &[impl AsRef<str>],
        destroys: bool,
        execute: impl FnOnce(&Self, &[&str]),
    ) {
        let arguments = arguments.iter().map(AsRef::as_ref).collect_vec();
        self.history.push(arguments.join(" "));
        let mut protected = &contents(self.files("*.old/**/*")) | &self.users_contents;
        if !destroys && !self.force_is_pending {
            let done = self
                .files("r????????????/manifest.json")
                .into_iter()
                .filter(|path| self.sandbox.text(path).contains(r#""done""#));
            let names = OUTPUTS.into_iter().chain(["syncs.csv", "scores.csv"]);
            protected.extend(contents(
                done.cartesian_product(names).map(|(manifest, name)| manifest.with_file_name(name)),
            ));
        }

        execute(self, &arguments);
        self.force_is_pending = !self.files("*.redo/forced").is_empty();
        assert!(protected.is_subset(&contents(self.files("**/*"))), "a file was lost");
        self.sandbox.vecsweep(&["status"]);
        let rows = self
            .files("*.csv")
            .into_iter()
            .filter(|path| !path.ends_with("summary.csv"))
            .flat_map(|path| self.sandbox.csv(path));
        let trained: BTreeSet<_> = rows
            .filter(|row| !row.text("train_s").is_empty())
            .map(|row| row.text("run_id").to_owned())
            .collect();
        assert!(self.finished.is_subset(&trained), "a row was lost");
        self.finished = trained;
    }

    /// Checks the second rule, after a `run` that succeeded.
    fn check_nothing_is_stale(&mut self) {
        let key = format!("{} {} {:?}", self.corpus_version, self.pairs_version, self.settings);
        let reference = self.references.entry(key).or_insert_with(|| {
            let fresh = project();
            fresh
                .write("corpus.txt", text(self.corpus_version))
                .write("pairs.txt", pairs(self.pairs_version));
            fresh.run("e", &self.settings);
            fresh
        });
        let sandbox = &self.sandbox;
        for (run, expected) in sandbox.runs("e").iter().zip_eq(reference.runs("e")) {
            let cells = |row: &Row| {
                ["run_id", "status", "loss", "eval.pairs", "eval_digest"]
                    .map(|column| row.text(column).to_owned())
            };
            assert_eq!(cells(run), cells(&expected));
            let is_cleaned =
                sandbox.text(sandbox.file("e", run, "manifest.json")).contains(r#""cleaned": true"#);
            for name in OUTPUTS {
                let Ok(wanted) = fs::read(reference.file("e", &expected, name)) else { continue };
                let found = fs::read(sandbox.file("e", run, name));
                assert!(found.map_or(is_cleaned, |found| found == wanted), "{name} is stale");
            }
            let curve = sandbox.file("e", run, "scores.csv");
            if curve.exists() {
                let rows = sandbox.csv(curve);
                assert!(
                    rows.iter().all(|row| row.text("eval_digest") == run.text("eval_digest")),
                    "the curve is stale"
                );
            }
            assert!(sandbox.text(sandbox.file("e", run, "spec.toml")).contains(&self.corpus_name));
        }
        let mean =
            |sandbox: &Sandbox| sandbox.csv("results/e/summary.csv")[0].text("eval.pairs_mean").to_owned();
        assert_eq!(mean(sandbox), mean(reference));
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{}", self.history.join("\n"), self.sandbox.shell("find results -type f | sort"));
        }
    }
}

fn contents(paths: impl IntoIterator<Item = PathBuf>) -> BTreeSet<Vec<u8>> {
    paths.into_iter().filter_map(|path| fs::read(path).ok()).collect()
}

#[test]
fn no_sequence_loses_a_result_or_shows_a_stale_one() {
    let sequences = std::env::var("SEQUENCES").map_or(12, |count| count.parse().unwrap());
    for seed in 0..sequences {
        let mut simulation = Simulation::new(seed);
        simulation.run(false);
        (0..STEPS).for_each(|_| simulation.step());
        simulation.run(false);
    }
}
