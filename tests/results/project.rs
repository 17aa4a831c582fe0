//! A tiny project whose runs take a few milliseconds.

use std::process::{Child, Stdio};

use itertools::Itertools;

use crate::common::{BINARY, Sandbox, wait_for};

const SPEC: &str = "
corpus.path = 'corpus.txt'
word2vec = { dim = 8, epochs = 20 }
cluster.threads = 1
sync.period = '2k words'
eval.similarity = 'pairs.txt'
";

/// Makes a run last until it is stopped, with a checkpoint at every sync.
pub const ENDLESS: [&str; 2] = ["word2vec.epochs=1000000", "checkpoint.every=1ms"];

/// Lines of words that come in four groups.
pub fn text(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let line = |_| {
        let group = random.usize(..4);
        (0..10).map(|_| format!("w{}", 10 * group + random.usize(..10))).join(" ") + "\n"
    };
    (0..300).map(line).collect()
}

/// Version 0 rates words of one group as similar, and version 1 says the opposite.
pub fn pairs(version: usize) -> String {
    let pair = |(a, b): (usize, usize)| format!("w{a} w{b} {}\n", usize::from(a / 10 == b / 10) ^ version);
    (0..40).step_by(3).cartesian_product((1..40).step_by(6)).map(pair).collect()
}

/// A sandbox with the spec `e.toml`.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", SPEC).write("corpus.txt", text(0)).write("pairs.txt", pairs(0));
    sandbox
}

pub fn run_arguments<'a>(settings: &[&'a str]) -> Vec<&'a str> {
    ["run", "e.toml"].into_iter().chain(settings.iter().flat_map(|setting| ["--set", setting])).collect()
}

impl Sandbox {
    pub fn start(&self, arguments: &[&str]) -> Child {
        self.program(BINARY, arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Waits until some run has logged this many rows to `log`.
    pub fn wait_for_rows(&self, log: &str, rows: usize) {
        let pattern = format!("{}/*/{log}", self.path("results/e").display());
        let has_them = |path: &_| std::fs::read_to_string(path).is_ok_and(|text| text.lines().count() > rows);
        wait_for(log, || glob::glob(&pattern).unwrap().flatten().find(has_them));
    }

    /// The folder of the first listed run.
    pub fn first_folder(&self) -> String {
        format!("results/e/{}", self.runs("e")[0].text("run_id"))
    }
}

/// Asks a runner to stop at a checkpoint, and waits for it.
pub fn interrupt(mut runner: Child) {
    rustix::process::kill_process(rustix::process::Pid::from_child(&runner), rustix::process::Signal::TERM)
        .unwrap();
    runner.wait().unwrap();
}
