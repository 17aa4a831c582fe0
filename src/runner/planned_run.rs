//! A run whose input has been read, so that it has an id.

use anyhow::Context;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::io::atomic;
use crate::models::{CATALOG, Input, Output, Trainer, trainer_of};
use crate::record::{Columns, Earlier, Manifest, RunEntry, RunFolder, SavedFile, Status};
use crate::spec::{Invocation, RunSpec};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedRun {
    pub id: String,
    pub label: String,
    #[serde(serialize_with = "serialize_spec", deserialize_with = "deserialize_spec")]
    pub spec: RunSpec,
    pub input: Input,
    /// The digest of its evaluation sets. It is empty if it has none.
    pub scoring: String,
    /// The site file's command, for an external run.
    pub invocation: Option<Invocation>,
    /// In a search, the number of its trial.
    pub trial: Option<usize>,
}

fn serialize_spec<S: Serializer>(spec: &RunSpec, serializer: S) -> Result<S::Ok, S::Error> {
    spec.to_toml().serialize(serializer)
}

fn deserialize_spec<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RunSpec, D::Error> {
    RunSpec::from_toml(&CATALOG, &String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl PlannedRun {
    pub fn new(
        spec: RunSpec,
        label: String,
        input: Input,
        scoring: String,
        invocation: Option<Invocation>,
    ) -> Self {
        let mut run = Self { id: String::new(), label, spec, input, scoring, invocation, trial: None };
        run.id = run.id_at(run.spec.model().revision);
        run
    }

    /// The id that it has under this revision of its model.
    pub fn id_at(&self, revision: u32) -> String {
        let mut identity =
            format!("{revision}\n{}\n{}", self.input.fingerprint, self.spec.identity(revision));
        if let Some(Invocation { arguments, .. }) = &self.invocation {
            // Another command under the same name is another trainer.
            identity += &format!("\n{}", serde_json::json!(arguments));
        }
        // The letter keeps an id such as 0123e456 from being read as a number.
        format!("r{}", &blake3::hash(identity.as_bytes()).to_hex()[..12])
    }

    /// The `input_digest` column, which is empty for a model without input.
    pub fn input_digest(&self) -> Option<String> {
        let fingerprint = Some(&self.input.fingerprint).filter(|fingerprint| !fingerprint.is_empty())?;
        Some(format!("i{:.16}", blake3::hash(fingerprint.as_bytes()).to_hex()))
    }

    /// Its settings as columns of `runs.csv`.
    pub fn settings(&self) -> Columns {
        let keys = self.spec.keys().map(|key| (key.name.to_owned(), self.spec.cell(key.name).into()));
        [("model".to_owned(), self.spec.model().name.into())].into_iter().chain(keys).collect()
    }

    pub fn entry(&self) -> RunEntry {
        RunEntry {
            run_id: self.id.clone(),
            label: self.label.clone(),
            settings: self.settings(),
            scoring: Some(self.scoring.clone()),
            trial: self.trial,
        }
    }

    pub fn trainer(&self) -> &'static dyn Trainer {
        trainer_of(&self.spec)
    }

    pub fn outputs(&self) -> Vec<Output> {
        self.trainer().outputs(&self.spec, &self.input)
    }

    pub fn output_names(&self) -> Vec<String> {
        self.outputs().into_iter().map(|output| output.name).collect()
    }

    /// Its id and label, for messages.
    pub fn name(&self) -> String {
        format!("{} {}", self.id, self.label).trim_end().to_owned()
    }

    /// A search expects some of its trials to be bad, so those fail nothing.
    pub fn may_end_as(&self, status: Status) -> bool {
        status == Status::Done
            || (self.trial.is_some() && matches!(status, Status::Pruned | Status::Diverged))
    }

    /// Its spec with what each `auto` became.
    pub fn pinned_spec(&self, manifest: &Manifest) -> RunSpec {
        let pins =
            manifest.pinned.iter().filter_map(|(name, value)| Some((CATALOG.key(name)?.name, value.clone())));
        self.spec.with(pins)
    }

    /// Writes `spec.toml` with the manifest's pinned values, and then the manifest.
    pub fn save(&self, folder: &RunFolder, manifest: &mut Manifest) -> anyhow::Result<()> {
        let real = folder.0.canonicalize().with_context(|| atomic::cannot_write(&folder.spec()))?;
        // A redo folder's files end up in the run's own.
        let text = self.pinned_spec(manifest).to_toml_saved_in(&real.with_file_name(&self.id));
        if manifest.spec_is_edited(folder)? {
            Earlier::inside(&folder.0).keep(&folder.spec())?;
        }
        atomic::write(&folder.spec(), |out| out.write_all(text.as_bytes()))?;
        manifest.spec = Some(SavedFile::of(&folder.spec(), "")?);
        manifest.write(folder)
    }
}
