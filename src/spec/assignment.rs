//! One `key = value`, checked, with the place where it was written.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use toml::Value;

use super::Model;
use super::keys::{KEYS, Key};

/// A fault in a spec, a site file or a command line. Nothing has been started.
#[derive(Debug)]
pub struct SpecError(pub String);

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SpecError {}

/// `file:line`, or the command-line option.
#[derive(Clone, Debug)]
pub struct Origin(Arc<str>);

impl Origin {
    pub fn new(place: impl fmt::Display) -> Self {
        Self(place.to_string().into())
    }

    pub fn error(&self, message: impl fmt::Display) -> SpecError {
        SpecError(format!("{}: {message}", self.0))
    }
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub key: &'static Key,
    /// In canonical form.
    pub value: Value,
    pub origin: Origin,
}

impl Assignment {
    pub(super) fn check_applies_to(&self, model: Model) -> Result<(), SpecError> {
        let refusal =
            || self.origin.error(format!("`{}` does not apply to [{}]", self.key.name, model.table()));
        model.uses(self.key.name).then_some(()).ok_or_else(refusal)
    }

    pub fn new(name: &str, written: &Value, folder: &Path, origin: Origin) -> Result<Self, SpecError> {
        let key = known_key(name, &origin)?;
        Ok(Self { key, value: key.form.check(name, written, folder, &origin)?, origin })
    }

    /// From a command line, where text needs no quotes and paths are relative to the working folder.
    pub fn typed(name: &str, text: &str, origin: Origin) -> Result<Self, SpecError> {
        let textual = known_key(name, &origin)?.form.is_textual();
        let value = text.parse().ok().filter(|value: &Value| !textual || value.is_str() || value.is_array());
        Self::new(name, &value.unwrap_or_else(|| text.into()), Path::new("."), origin)
    }
}

pub(super) fn known_key(name: &str, origin: &Origin) -> Result<&'static Key, SpecError> {
    let unknown = |remedy: String| origin.error(format!("unknown key `{name}`; {remedy}"));
    Key::named(name).ok_or_else(|| match (name.strip_prefix("sweep."), name.rsplit('.').next()) {
        (Some(axis), _) => unknown(format!("an axis is written `sweep.grid.{axis}`")),
        (_, Some("launcher" | "launcher_options" | "hosts")) => {
            unknown("it belongs in a site file, given by --site".into())
        }
        _ => unknown_key(name, KEYS.iter().map(|key| key.name), origin),
    })
}

/// Suggests the nearest of `known`, also for a right name in the wrong table.
pub fn unknown_key<'a>(name: &str, known: impl IntoIterator<Item = &'a str>, origin: &Origin) -> SpecError {
    let last = |name: &str| name.rsplit('.').next().unwrap_or_default().to_lowercase().replace('-', "_");
    let meant = match last(name).as_str() {
        // What pWord2Vec and gensim call them.
        "size" | "vector_size" if !name.starts_with("allreduce") => "dim".into(),
        "alpha" | "lr" => "learning_rate".into(),
        "iter" | "iterations" | "passes" if name.starts_with("topics") => "sweeps".into(),
        "iter" => "epochs".into(),
        "k" if name.starts_with("topics") => "topics".into(),
        "k" => "clusters".into(),
        "lda" => "topics".into(),
        "workers" => "threads".into(),
        "train" => "path".into(),
        other => other.to_owned(),
    };
    let likeness = |key: &str| {
        strsim::jaro_winkler(&meant, &last(key)) + 0.1 * strsim::normalized_levenshtein(name, key)
    };
    let known = known.into_iter().collect_vec();
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let Some(nearest) = nearest.filter(|key| likeness(key) > 0.85) else {
        return origin.error(format!("unknown key `{name}`"));
    };
    // Several models have a `dim`, and only the table that was written can tell which is meant.
    let in_its_table = nearest.split('.').next() == name.split('.').next();
    let alike = known.iter().filter(|key| *key == nearest || (!in_its_table && last(key) == last(nearest)));
    origin.error(format!("unknown key `{name}`; did you mean `{}`?", alike.unique().join("` or `")))
}
