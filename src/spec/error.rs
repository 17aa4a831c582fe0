//! Errors in what the user wrote, each with the place where it stands.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

/// A fault in a spec, a site file or a command line. Nothing has been started.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(pub String);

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

/// Names from other trainers, and the keys that they may mean here.
const SYNONYMS: [(&[&str], &[&str]); 7] = [
    (&["size", "vector_size"], &["dim"]),
    (&["alpha", "lr"], &["learning_rate"]),
    (&["iter", "iterations", "passes"], &["epochs", "sweeps", "max_iterations"]),
    (&["k"], &["clusters", "topics"]),
    (&["lda"], &["topics"]),
    (&["workers"], &["threads"]),
    (&["train"], &["path"]),
];

/// Suggests the nearest of `known`, also for a right name in the wrong table.
pub fn unknown_key<'a>(name: &str, known: impl IntoIterator<Item = &'a str>, origin: &Origin) -> SpecError {
    let last = |name: &str| name.rsplit('.').next().unwrap_or_default().to_lowercase().replace('-', "_");
    let written = last(name);
    let synonyms = SYNONYMS.iter().filter(|(foreign, _)| foreign.contains(&&*written));
    let meanings = synonyms.flat_map(|(_, ours)| ours.iter().copied()).chain([&*written]);
    let likeness = |key: &str| {
        let of_name =
            meanings.clone().map(|meant| strsim::jaro_winkler(meant, &last(key))).fold(0.0, f64::max);
        of_name + 0.1 * strsim::normalized_levenshtein(name, key)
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
