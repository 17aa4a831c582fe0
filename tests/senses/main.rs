//! `[senses]`, `vecsweep label` and `vecsweep near`, through the real binary.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/every_model.rs"]
mod every_model;

mod files;
mod training;

use common::{Row, Sandbox};
use itertools::Itertools;

const SPEC: &str = r#"
corpus.path = "text.txt"
cluster.threads = 1

[senses]
dim = 20
sample = 0
epochs = 3
senses = 2
top_words = 0
words = "words.txt"
"#;

/// Lines that each keep to one of six subjects. `bank` is in those on money and, a third as often, on rivers.
fn text(seed: u64, lines: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut line = || {
        let subject = random.choice(["money", "river", "music", "farm", "law", "star"]).unwrap();
        let mut words = (0..8).map(|_| format!("{subject}{}", random.u8(0..10))).collect_vec();
        if subject == "money" || subject == "river" && random.u8(0..3) == 0 {
            words.insert(random.usize(1..8), "bank".into());
        }
        words.join(" ") + "\n"
    };
    (0..lines).map(|_| line()).collect()
}

/// A sandbox with the spec `bank.toml`.
fn bank() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("bank.toml", SPEC).write("text.txt", text(1, 6000)).write("words.txt", "bank\n");
    sandbox.write("new.txt", text(2, 600));
    sandbox
}

fn path(sandbox: &Sandbox, run: &Row, file: &str) -> String {
    sandbox.file("bank", run, file).display().to_string()
}

/// The table that a command prints.
fn table(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Row> {
    let printed = sandbox.vecsweep(&[arguments, &["--format=csv"]].concat()).exits(0).stdout;
    sandbox.write("printed.csv", printed).csv("printed.csv")
}
