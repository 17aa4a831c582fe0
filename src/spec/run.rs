//! One validated run: a value for every key that its model uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::assignment::Assignment;
use super::catalog::{Catalog, Model};
use super::error::{Origin, SpecError, unknown_key};
use super::keys::{Key, Role, replaces};
use super::relocate::SAVED_IN;
use super::settings::{Auto, OutputFormat, Placement, Settings};
use super::units::Period;

type Values = BTreeMap<&'static str, Value>;

/// One validated run. [`Sweep::load`](super::Sweep::load) reads them from a file, and
/// [`from_pairs`](Self::from_pairs) makes one without. It cannot be changed, so it always matches its id.
#[derive(Clone, Debug)]
pub struct RunSpec {
    catalog: &'static Catalog,
    model: &'static Model,
    settings: Settings,
    /// The values that were written. The rest are defaults.
    written: Values,
    dependent_defaults: Values,
}

impl RunSpec {
    /// Later assignments win. `whole` is blamed for what is missing.
    pub(crate) fn new(
        catalog: &'static Catalog,
        model: &'static Model,
        assignments: &[&Assignment],
        whole: &Origin,
    ) -> Result<Self, SpecError> {
        let mut written = Values::new();
        for assignment @ Assignment { key, value, .. } in assignments {
            assignment.check_applies_to(model)?;
            written.retain(|earlier, _| !replaces(key.name, earlier));
            written.insert(key.name, value.clone());
        }
        let run = Self::from_values(catalog, model, written);
        let Some((name, message)) = run.conflict() else { return Ok(run) };
        let blamed = assignments.iter().rfind(|assignment| assignment.key.name == name);
        Err(blamed.map_or(whole, |assignment| &assignment.origin).error(message))
    }

    fn from_values(catalog: &'static Catalog, model: &'static Model, written: Values) -> Self {
        let value = |key: &Key| written.get(key.name).or_else(|| catalog.default_value(key.name));
        let all = catalog.keys.iter().filter_map(|&key| Some((key, value(key)?)));
        let settings = nest(all).try_into().expect("the key table and the settings types agree");
        let run = Self { catalog, model, settings, written, dependent_defaults: Values::new() };
        let dependent_defaults = (model.dependent_defaults)(&|name| run.cell(name)).into_iter().collect();
        Self { dependent_defaults, ..run }
    }

    pub fn model(&self) -> &'static Model {
        self.model
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The model's own table, as the struct that has a field for each of its keys.
    pub fn model_settings<T: DeserializeOwned>(&self) -> T {
        let field = |key: &Key| Some((key.split().1.to_owned(), self.value(key.name)?.clone()));
        let table: Table = self.model.keys.iter().filter_map(field).collect();
        table.try_into().expect("the model's keys and its settings type agree")
    }

    /// A rule between keys that this run breaks, with the key to blame.
    pub(super) fn conflict(&self) -> Option<(&'static str, String)> {
        let Settings { corpus, cluster, sync, output, eval, .. } = &self.settings;
        if let Some(conflict) = (self.model.conflict)(&|name| self.cell(name)) {
            return Some(conflict);
        }
        if output.format == OutputFormat::Fasttext && !self.model.writes_fasttext {
            return Some(("output.format", format!("[{}] cannot write a fastText model", self.model.name)));
        }
        if self.model.uses("corpus") && corpus.path.is_empty() && corpus.synthetic.is_none() {
            return Some((
                "corpus.path",
                "there is no input: set `corpus.path` or `corpus.synthetic`".into(),
            ));
        }
        if corpus.format.has_counts() && !self.model.reads_documents {
            let readers = self.catalog.models.iter().filter(|model| model.reads_documents);
            let readers = readers.map(|model| model.name).join("] or [");
            let message = format!("only [{readers}] reads counted terms: vectors need the words in order");
            return Some(("corpus.format", message));
        }
        if let (Auto::Set(replicas), Auto::Set(threads)) = (cluster.replicas, cluster.threads)
            && replicas > threads
        {
            let message = format!("cluster.replicas = {replicas} is more than cluster.threads = {threads}");
            return Some(("cluster.replicas", message));
        }
        if sync.placement == Placement::Sharded && matches!(sync.period, Auto::Set(Period::Time(_))) {
            let message =
                "a sharded model requests its rows ahead, so sync.period must be in words or automatic";
            return Some(("sync.period", message.into()));
        }
        if sync.full_syncs > 0 && !sync.full_sync_at.is_empty() {
            return Some((
                "sync.full_sync_at",
                "set `sync.full_syncs` or `sync.full_sync_at`, not both".into(),
            ));
        }
        let unscored = eval.during > 0 && eval.analogies.is_empty() && eval.similarity.is_empty();
        unscored
            .then(|| ("eval.during", "eval.during needs a set to score: `analogies` or `similarity`".into()))
    }

    /// The settings that `pairs` of key and command-line text give, over the defaults.
    pub fn from_pairs(
        catalog: &'static Catalog,
        model: &str,
        pairs: &[(&str, &str)],
    ) -> Result<Self, SpecError> {
        let origin = Origin::new("settings");
        let names = catalog.models.iter().map(|known| known.name);
        let model = catalog.model(model).ok_or_else(|| unknown_key(model, names, &origin))?;
        let assign = |(name, text): &(&str, &str)| catalog.assign_typed(name, text, origin.clone());
        let assignments: Vec<_> = pairs.iter().map(assign).try_collect()?;
        Self::new(catalog, model, &assignments.iter().collect_vec(), &origin)
    }

    /// As written, or else the default.
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.written.get(name).or_else(|| self.default_value(name))
    }

    fn default_value(&self, name: &str) -> Option<&Value> {
        self.dependent_defaults.get(name).or_else(|| self.catalog.default_value(name))
    }

    pub(crate) fn has(&self, values: &[Assignment]) -> bool {
        values.iter().all(|wanted| self.value(wanted.key.name) == Some(&wanted.value))
    }

    /// The keys that this run's model uses, in the reference's order. An open key gives those that were written.
    pub fn keys(&self) -> impl Iterator<Item = &'static Key> + use<> {
        let mut keys = Vec::new();
        for &key in self.catalog.keys.iter().filter(|key| self.model.uses(key.name)) {
            match key.open_prefix() {
                Some(prefix) => {
                    let names = self.written.keys().filter(|name| name.starts_with(prefix));
                    keys.extend(names.filter_map(|name| self.catalog.key(name)));
                }
                None => keys.push(key),
            }
        }
        keys.into_iter()
    }

    /// Why `key` has no effect on this run, if its condition does not hold.
    pub fn inapplicable_reason(&self, key: &Key) -> Option<String> {
        let unmet = key.condition.filter(|condition| !(condition.holds)(&|name| self.cell(name)))?;
        Some(format!("it applies only {}", unmet.text))
    }

    /// The same run with other values, which must be canonical.
    pub(crate) fn with(&self, values: impl IntoIterator<Item = (&'static str, Value)>) -> Self {
        let mut written = self.written.clone();
        written.extend(values);
        Self::from_values(self.catalog, self.model, written)
    }

    /// The same run on other files, whose paths must be absolute.
    pub(crate) fn with_corpus_path(&self, paths: &[PathBuf]) -> Self {
        let paths = paths.iter().map(|path| Value::from(&*path.to_string_lossy()));
        self.with([("corpus.path", Value::Array(paths.collect()))])
    }

    /// The same run with `name` unset.
    pub(crate) fn without(mut self, name: &str) -> Self {
        self.written.remove(name);
        Self::from_values(self.catalog, self.model, self.written)
    }

    /// A key's value as a table cell.
    pub fn cell(&self, name: &str) -> String {
        self.value(name).map(to_cell).unwrap_or_default()
    }

    /// Those of these keys that it has, as in `seed=2 sync.merge=average`.
    pub fn label<'a>(&self, names: impl Iterator<Item = &'a str>) -> String {
        let own = self.keys().map(|key| key.name).collect_vec();
        names.filter(|name| own.contains(name)).map(|name| format!("{name}={}", self.cell(name))).join(" ")
    }

    /// What the id of this `revision` hashes of the settings. Leaving out defaults keeps ids stable when a release adds a key.
    pub fn identity(&self, revision: u32) -> String {
        let decides = |name: &str| self.catalog.key(name).is_some_and(|key| key.role == Role::Hashed);
        let is_default = |name: &str, value: &Value| match self
            .model
            .former_defaults
            .iter()
            .find(|&&(last, key, _)| key == name && revision <= last)
        {
            Some(&(.., former)) => *value == former.into(),
            None => self.default_value(name) == Some(value),
        };
        let changed = self.written.iter().filter(|(name, value)| !is_default(name, value));
        let lines = changed.filter(|(name, _)| decides(name)).map(|(name, value)| format!("{name}={value}"));
        format!("{}\n{}", self.model.name, lines.format("\n"))
    }

    /// A spec of this run alone, with every default written out.
    pub fn to_toml(&self) -> String {
        nest(self.keys().filter_map(|key| Some((key, self.value(key.name)?)))).to_string()
    }

    /// As `to_toml`, for a file in `folder` that should still find its inputs after a move.
    pub(crate) fn to_toml_saved_in(&self, folder: &Path) -> String {
        format!("{SAVED_IN} = {}\n{}", Value::from(&*folder.to_string_lossy()), self.to_toml())
    }

    /// Every file, folder or glob that it names, with its key.
    pub(crate) fn paths(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        self.written.iter().flat_map(|(&name, value)| {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            // Canonical paths are absolute, and no other value looks like one.
            items
                .iter()
                .filter_map(Value::as_str)
                .map(Path::new)
                .filter(|path| path.is_absolute())
                .map(move |path| (name, path))
        })
    }
}

/// Text has no quotes in a table's cell, and a list of one is its item.
pub(crate) fn to_cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(to_cell).join(";"),
        other => other.to_string(),
    }
}

fn nest<'a>(values: impl Iterator<Item = (&'static Key, &'a Value)>) -> Table {
    let mut root = Table::new();
    for (table, members) in &values.chunk_by(|(key, _)| key.split().0) {
        let members = members.map(|(key, value)| (key.split().1.to_owned(), value.clone()));
        match table {
            "" => root.extend(members),
            _ => root.extend([(table.to_owned(), Value::Table(members.collect()))]),
        }
    }
    root
}
