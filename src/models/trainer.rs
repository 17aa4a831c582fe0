//! What the runner asks of a model, and the registry of models.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::corpus::Corpus;
use crate::io::Observer;
use crate::record::{Columns, RunFolder};
use crate::spec::{Catalog, Model, RunSpec};
use crate::worker::Job;

/// A model, as the runner sees it.
pub trait Trainer: Sync {
    /// Its name, keys and metrics.
    fn model(&self) -> &'static Model;

    /// Trains on every rank and writes the outputs. Rank 0 gives the scores, if the model uses `[eval]`.
    fn train(&self, job: &mut Job) -> anyhow::Result<Scores>;

    /// Checks and prepares the input, before any run starts.
    fn input(&self, _run: &RunSpec, _observer: &dyn Observer) -> anyhow::Result<Input> {
        Ok(Input::default())
    }

    /// The keys that `input` reads for this run, besides those of `[corpus]` and those that name inputs. It is not
    /// called again for a run that agrees in all of them.
    fn checked_by_input(&self, _run: &RunSpec) -> Vec<&'static str> {
        Vec::new()
    }

    /// The files that `train` writes, with the main one first.
    fn outputs(&self, _run: &RunSpec, _input: &Input) -> Vec<Output> {
        Vec::new()
    }

    /// Keys of the shared tables that it does not read. A new run must leave them at their defaults.
    fn ignored_keys(&self) -> &'static [&'static str] {
        &["cluster.replicas"]
    }

    /// Why this run's value of `key` acts as some other values do, if it does. Those give the same reason.
    fn no_effect_reason(&self, _key: &str, _run: &RunSpec, _input: &Input) -> Option<String> {
        None
    }

    /// What can be made from a finished run's files, without training again.
    fn saved_model(&self) -> &'static dyn SavedModel {
        &NothingDerived
    }
}

/// Makes further files and scores from those of a finished run.
pub trait SavedModel: Sync {
    fn can_remake(&self, _saved: &SavedFiles, _output: &str) -> bool {
        false
    }

    /// Writes `output` into the folder `target`, as training `run` would. Files that go with it may be written too.
    fn remake(
        &self,
        _saved: &SavedFiles,
        _run: &RunSpec,
        output: &str,
        _target: &RunFolder,
    ) -> anyhow::Result<()> {
        anyhow::bail!("only training makes {output}")
    }

    /// Whether a finished run that never had `output` may stay without it.
    fn is_optional(&self, _run: &RunSpec, _output: &str) -> bool {
        false
    }

    /// Reads and checks the run's evaluation sets.
    fn scoring(&self, _run: &RunSpec, _observer: &dyn Observer) -> anyhow::Result<Scoring> {
        Ok(Scoring::default())
    }

    fn can_rescore(&self, _saved: &SavedFiles) -> bool {
        false
    }

    fn rescore(&self, _saved: &SavedFiles, _run: &RunSpec) -> anyhow::Result<Scores> {
        Ok(Scores::default())
    }
}

struct NothingDerived;

impl SavedModel for NothingDerived {}

/// What planning needs to know of a run's input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Input {
    /// A hash of all that training will see. It is part of the run id.
    pub fingerprint: String,
    /// The number of words in the vocabulary, or of points.
    pub rows: usize,
    /// A hash of any names that outputs quote and training ignores, such as those of the corpus's files.
    #[serde(default)]
    pub names: String,
}

impl From<&Corpus> for Input {
    fn from(corpus: &Corpus) -> Self {
        Self {
            fingerprint: corpus.fingerprint().into(),
            rows: corpus.vocabulary().len(),
            names: String::new(),
        }
    }
}

/// A file of a finished run.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub name: String,
    /// Whatever decides its content besides its name and the run id. The file is made again when this changes.
    pub variant: String,
}

impl<Name: Into<String>> From<Name> for Output {
    fn from(name: Name) -> Self {
        Self { name: name.into(), variant: String::new() }
    }
}

/// The files of a finished run that are still as they were written.
pub struct SavedFiles {
    pub folder: RunFolder,
    pub names: BTreeSet<String>,
}

impl SavedFiles {
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.names.contains(name).then(|| self.folder.0.join(name))
    }
}

/// How a run is to be scored.
#[derive(Clone, Debug, Default)]
pub struct Scoring {
    /// A hash of the evaluation sets' content and settings. It is empty when there are no sets.
    pub digest: String,
    pub columns: Vec<String>,
}

/// Columns of `runs.csv`, with the digest of the scoring that they came from.
#[derive(Clone, Debug, Default)]
pub struct Scores {
    pub digest: String,
    pub columns: Columns,
}

pub(crate) struct Registration(pub &'static dyn Trainer);

inventory::collect!(Registration);

/// Adds a model to the registry. The model's own module calls it once, with its [`Trainer`].
macro_rules! register {
    ($trainer:expr) => {
        ::inventory::submit!($crate::models::Registration(&$trainer));
    };
}

pub(crate) use register;

fn trainers() -> impl Iterator<Item = &'static dyn Trainer> {
    inventory::iter::<Registration>.into_iter().map(|registration| registration.0)
}

/// Every registered model with its keys, for reading specs.
pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    // The linker decides the order of registration, so they are sorted. This order puts word2vec first.
    let models = trainers().map(Trainer::model).sorted_by_key(|model| std::cmp::Reverse(model.name));
    Catalog::new(models.collect())
});

pub fn trainer_of(run: &RunSpec) -> &'static dyn Trainer {
    trainers()
        .find(|trainer| trainer.model().name == run.model().name)
        .expect("the run came from the catalog")
}
