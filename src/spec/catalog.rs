//! What each model declares about itself, and the catalog of all declarations.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use toml::Value;

use super::condition::CellOf;
use super::keys::{INPUT_KEYS, Key, RUNNING_KEYS, is_open_name};
use super::metric::{Metric, MetricKind};

/// All that specs, the runner and reports need to know of a model.
#[derive(Debug)]
pub struct Model {
    /// The name of its table in a spec.
    pub name: &'static str,
    /// Part of the run id. Raise it by one when a release changes what the same settings compute.
    pub revision: u32,
    /// The earliest revision whose checkpoints it can continue.
    pub oldest_checkpoint: u32,
    /// Defaults that it has since changed, each with the last revision that had it. Ids leave defaults out, so
    /// these are needed to find an earlier revision's runs.
    pub former_defaults: &'static [(u32, &'static str, &'static str)],
    /// The keys of its own table.
    pub keys: &'static [Key],
    /// The shared tables and single keys that apply to it, besides those that apply to every model.
    pub shared_keys: &'static [&'static str],
    /// The keys of those tables that do not apply to it.
    pub unused_keys: &'static [&'static str],
    /// Whether a program of the site's trains it, by its keys `program` and `options.*`. It may then share a spec
    /// with another model, to be compared with it.
    pub is_baseline: bool,
    /// Whether it reads its corpus as bags of words, so that it can also take counted terms.
    pub reads_documents: bool,
    /// Whether it can write `output.format = "fasttext"`.
    pub writes_fasttext: bool,
    /// Defaults of its own keys that depend on a run's other settings. They take the place of those in `keys`.
    pub dependent_defaults: fn(CellOf) -> Vec<(&'static str, Value)>,
    /// A rule between its keys that a run breaks, with the key to blame.
    pub conflict: fn(CellOf) -> Option<(&'static str, String)>,
    /// The columns that it adds to `runs.csv`.
    pub metrics: &'static [Metric],
    pub excerpt: Option<Excerpt>,
}

/// A table from the outputs of a sweep's best run, which the report shows.
#[derive(Debug)]
pub struct Excerpt {
    pub title: &'static str,
    /// The output that the table is made from.
    pub file: &'static str,
    /// The best run has the lowest value in this column.
    pub best_by: &'static str,
    /// What the rows are, as in "topics, largest first".
    pub row_name: &'static str,
    pub header: &'static [&'static str],
    /// Makes the rows from the text of `file`.
    pub rows: fn(&str) -> anyhow::Result<Vec<Vec<String>>>,
}

impl Model {
    /// A declaration names what differs from this one, and ends in `..Model::BASE`.
    pub const BASE: Self = Self {
        name: "",
        revision: 1,
        oldest_checkpoint: 1,
        former_defaults: &[],
        keys: &[],
        shared_keys: &[],
        unused_keys: &[],
        is_baseline: false,
        reads_documents: false,
        writes_fasttext: false,
        dependent_defaults: |_| Vec::new(),
        conflict: |_| None,
        metrics: &[],
        excerpt: None,
    };

    /// Whether a table or a key means anything to this model.
    pub fn uses(&self, name: &str) -> bool {
        let table = name.split('.').next().unwrap_or(name);
        let always = [self.name, "seed", "cluster", "checkpoint", "limits"];
        let is_listed = always.iter().chain(self.shared_keys).any(|&used| used == table || used == name);
        is_listed && !self.unused_keys.contains(&name)
    }
}

/// The models that a spec may name, and every key that it may set.
#[derive(Debug)]
pub struct Catalog {
    pub models: Vec<&'static Model>,
    /// In the order of the reference page.
    pub keys: Vec<&'static Key>,
    defaults: BTreeMap<&'static str, Value>,
    /// The keys that have been made from open ones. Like all others, they last as long as the program.
    named_keys: Mutex<BTreeMap<String, &'static Key>>,
}

impl Catalog {
    pub fn new(models: Vec<&'static Model>) -> Self {
        let model_keys = models.iter().flat_map(|model| model.keys);
        let keys: Vec<_> = INPUT_KEYS.iter().chain(model_keys).chain(RUNNING_KEYS).collect();
        let default = |key: &&Key| {
            let value =
                key.default.parse().ok().and_then(|value| key.value_type.canonical(&value, Path::new(".")));
            (key.name, value.unwrap_or_else(|| panic!("the default of `{}` is not valid", key.name)))
        };
        let defaults = keys.iter().filter(|key| !key.default.is_empty()).map(default).collect();
        Self { models, keys, defaults, named_keys: Mutex::default() }
    }

    pub fn model(&self, name: &str) -> Option<&'static Model> {
        self.models.iter().copied().find(|model| model.name == name)
    }

    pub fn key(&self, name: &str) -> Option<&'static Key> {
        let is_for_name = |key: &&Key| match key.open_prefix() {
            Some(prefix) => name.strip_prefix(prefix).is_some_and(is_open_name),
            None => key.name == name,
        };
        let key = self.keys.iter().copied().find(is_for_name)?;
        if key.open_prefix().is_none() {
            return Some(key);
        }
        let make = || &*Box::leak(Box::new(Key { name: name.to_owned().leak(), ..key.clone() }));
        Some(self.named_keys.lock().expect("nothing panics under it").entry(name.into()).or_insert_with(make))
    }

    /// Which way a result column is better. It gives `None` for a column that measures no merit.
    pub fn higher_is_better(&self, column: &str) -> Option<bool> {
        let mut metrics = self.models.iter().flat_map(|model| model.metrics).chain(&Metric::SHARED);
        let metric = metrics.find(|metric| metric.column == column && metric.kind != MetricKind::Detail);
        let is_score = column.starts_with("eval.") && self.key(column).is_none();
        metric.map(|metric| metric.higher_is_better).or(is_score.then_some(true))
    }

    pub fn default_value(&self, name: &str) -> Option<&Value> {
        self.defaults.get(name)
    }
}
