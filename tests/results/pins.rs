//! Pins what each revision of each model computes.
//!
//! A run id holds the model's revision and leaves out default values. So a change to a default or to the
//! arithmetic must raise the revision, or old and new results would share an id. `pins/MODEL-REVISION.toml`
//! has the defaults and a hash of each case's outputs. `UPDATE_PINS=1 cargo test pins` adds what is missing,
//! and never changes an entry.

use std::fs;

use itertools::Itertools;
use toml::{Table, Value};
use vecsweep::math::simd;
use vecsweep::models::{CATALOG, allreduce, kmeans, senses, topics, word2vec};
use vecsweep::spec::{Model, Role};

use crate::common::{BINARY, Outcome, Sandbox, shipped};

const TEXT: &str = "corpus = { synthetic = '60k words', synthetic_vocabulary = 5000, min_count = 1 }";
const WORKERS: [&str; 4] = [
    "cluster.threads=1",
    "cluster.threads=3",
    "cluster.threads=1 cluster.ranks=2",
    "cluster.threads=2 cluster.ranks=3",
];
const SYNC_CASES: [&str; 4] = [
    "cluster.threads=2",
    "cluster.threads=16",
    "cluster.threads=1 cluster.ranks=3 sync.placement=sharded",
    "cluster.threads=1 cluster.ranks=2 sync.merge=average sync.min_words=100 sync.wire=bf16",
];

const FAMILY_CASES: [&str; 8] = [
    "word2vec.window=all word2vec.ns_exponent=-0.5",
    "word2vec.architecture=cbow",
    "word2vec.objective=hierarchical",
    "word2vec.subwords=[3,5]",
    "word2vec.architecture=cbow word2vec.objective=hierarchical",
    "word2vec.architecture=cbow word2vec.subwords=[3,5]",
    "word2vec.objective=hierarchical word2vec.subwords=[3,5]",
    "word2vec.architecture=cbow word2vec.objective=hierarchical word2vec.subwords=[3,5]",
];

#[test]
fn word2vec() {
    let spec = format!("{TEXT}\nword2vec = {{ dim = 24, epochs = 2 }}\noutput.context_vectors = true");
    check_pins(&word2vec::MODEL, &spec, &SYNC_CASES, &["vectors.bin", "context_vectors.bin", "vocab.txt"]);
    let family = format!("{TEXT}\nword2vec = {{ dim = 24, epochs = 2 }}\ncluster.threads = 2");
    check_outputs(&word2vec::MODEL, &family, &FAMILY_CASES, &["vectors.bin"]);
}

#[test]
fn senses() {
    let spec = format!("{TEXT}\nsenses = {{ dim = 24, epochs = 2, top_words = 50, sample = 1e-3 }}");
    check_pins(&senses::MODEL, &spec, &SYNC_CASES, &["vectors.bin", "senses.bin", "nodes.bin", "tree.txt"]);
}

#[test]
fn topics() {
    let spec = format!("{TEXT}\ntopics = {{ topics = 6, sweeps = 20, samples = 3 }}");
    let cases = ["cluster.threads=2 topics.topics=600", "cluster.threads=1 topics.backoff=none"];
    check_pins(&topics::MODEL, &spec, &cases, &["topics.csv", "document-topics.csv", "topic-words.csv"]);
}

#[test]
fn kmeans() {
    let spec = "kmeans = { points = 'points.csv', clusters = 40 }";
    let cases = ["cluster.threads=2 kmeans.metric=cosine", "cluster.threads=1 kmeans.clusters=3"];
    check_pins(&kmeans::MODEL, spec, &cases, &["points.cluster_centres", "points.membership"]);
}

/// Its only output is a time, so only its defaults can be pinned.
#[test]
fn allreduce() {
    compare(&allreduce::MODEL, "defaults", defaults(&allreduce::MODEL));
}

fn check_pins(model: &Model, spec: &str, more_cases: &[&str], outputs: &[&str]) {
    compare(model, "defaults", defaults(model));
    check_outputs(model, spec, &[&WORKERS, more_cases].concat(), outputs);
}

fn check_outputs(model: &Model, spec: &str, cases: &[&str], outputs: &[&str]) {
    // All levels with a fused multiply-add must give these hashes.
    let levels =
        simd::levels().into_iter().map(|(name, _)| name).filter(|&name| name != "sse2").collect_vec();
    assert!(!levels.is_empty(), "the hashes need a CPU with a fused multiply-add");
    let can_run = |case: &&&str| cfg!(feature = "mpi") || !case.contains("cluster.ranks");
    for level in levels {
        let cases = cases.iter().filter(can_run);
        let hashes = cases.map(|&case| (case.to_owned(), output_hash(spec, case, level, outputs).into()));
        compare(model, "outputs", hashes.collect());
    }
}

fn defaults(model: &Model) -> Table {
    let keys = CATALOG.keys.iter().filter(|key| model.uses(key.name) && key.role != Role::NotHashed);
    let default = |name| CATALOG.default_value(name).cloned().unwrap_or_else(|| "unset".into());
    keys.map(|key| (key.name.to_owned(), default(key.name))).collect()
}

fn output_hash(spec: &str, case: &str, level: &str, outputs: &[&str]) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("pinned.toml", spec).write("points.csv", points());
    let mut command = sandbox.program(BINARY, &["run", "pinned.toml"]);
    command.args(case.split(' ').flat_map(|setting| ["--set", setting])).env("VECSWEEP_SIMD", level);
    Outcome::of(command).exits(0);

    let run = &sandbox.runs("pinned")[0];
    let mut hasher = blake3::Hasher::new();
    for name in outputs {
        hasher.update(&sandbox.read(sandbox.file("pinned", run, name)));
    }
    format!("{} {:.16}", run.text("run_id"), hasher.finalize().to_hex())
}

/// Scattered by a hash, so that no generator's version can change them.
fn points() -> String {
    let point = |number: u32| blake3::hash(&number.to_le_bytes()).as_bytes()[..20].iter().join(",");
    (0..3000).map(point).join("\n")
}

fn compare(model: &Model, section: &str, found: Table) {
    let path = shipped(&format!("tests/results/pins/{}-{}.toml", model.name, model.revision));
    let mut pins: Table = fs::read_to_string(&path).unwrap_or_default().parse().unwrap();
    let pinned = pins.entry(section).or_insert(Value::Table(Table::new())).as_table_mut().unwrap();
    let updating = std::env::var_os("UPDATE_PINS").is_some();
    for (name, value) in found {
        assert!(updating || pinned.contains_key(&name), "`{name}` has no pin: run with UPDATE_PINS=1");
        let expected = pinned.entry(&name).or_insert(value.clone());
        assert_eq!(*expected, value, "`{name}` changed: raise the revision of [{}]", model.name);
    }
    if updating {
        fs::write(path, pins.to_string()).unwrap();
    }
}
