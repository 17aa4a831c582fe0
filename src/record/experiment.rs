//! One spec's results folder: which runs it asks for, and the state of each.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::versioned::{TooNew, unless_damaged};
use super::{Columns, Lease, Manifest, RunFolder, Status, table};
use crate::io::atomic::{self, if_present};

#[derive(Clone, Debug)]
pub struct Experiment(pub PathBuf);

/// A run that the spec asked for when it was last run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub run_id: String,
    pub label: String,
    pub settings: Columns,
    /// What its scores must have been made with.
    pub scoring: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Index {
    runs: Vec<Listing>,
}

pub struct RunState {
    pub listing: Listing,
    pub status: Status,
    pub error: Option<String>,
    /// The measured columns of `runs.csv`.
    pub results: Columns,
}

const INDEX: &str = "sweep.json";

impl Experiment {
    /// `folder` itself, or the experiments directly in it.
    pub fn find(folder: &Path) -> anyhow::Result<Vec<Self>> {
        anyhow::ensure!(!folder.is_file(), "{} is a file; name a results folder", folder.display());
        let below = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
        let folders =
            [folder.to_owned()].into_iter().chain(below.flatten().map(|entry| entry.path()).sorted());
        Ok(folders.filter(|folder| folder.join(INDEX).exists()).map(Self).collect())
    }

    /// The folder of the only run, if `path` is an experiment's; otherwise `path` itself.
    pub fn only_run_or(path: &Path) -> anyhow::Result<PathBuf> {
        if !path.join(INDEX).exists() {
            return Ok(path.into());
        }
        let runs = Self(path.into()).states()?.0;
        let folders = runs.iter().map(|run| (path.join(&run.listing.run_id), &run.listing.label));
        folders.exactly_one().map(|(folder, _)| folder).map_err(|folders| {
            let listed =
                folders.take(10).map(|(folder, label)| format!("\n  {}  {label}", folder.display())).join("");
            anyhow::anyhow!("{} has {} runs; name one of them:{listed}", path.display(), runs.len())
        })
    }

    /// Makes the folder, and fails now if results could not be saved later.
    pub fn create(&self) -> anyhow::Result<()> {
        fs::create_dir_all(&self.0).with_context(|| format!("cannot create {}", self.0.display()))?;
        atomic::check_writable(&self.runs_csv())
    }

    pub fn runs_csv(&self) -> PathBuf {
        self.0.join("runs.csv")
    }

    pub fn superseded_csv(&self) -> PathBuf {
        self.0.join("superseded.csv")
    }

    pub fn folder(&self, run_id: &str) -> RunFolder {
        RunFolder(self.0.join(run_id))
    }

    /// Where a run is trained again while its old result stays in place. While it exists, that is still to do.
    pub fn redo_folder(&self, run_id: &str) -> RunFolder {
        RunFolder(self.0.join(format!("{run_id}.redo")))
    }

    /// Puts a finished redo in the old result's place. It is safe to call again after a crash at any point.
    pub fn adopt_redo(&self, run_id: &str) -> anyhow::Result<()> {
        let (redo, current) = (self.redo_folder(run_id), self.folder(run_id));
        let retired = self.0.join(format!("{run_id}.old"));
        if Manifest::read(&redo).ok().flatten().is_some_and(|manifest| manifest.status == Status::Done) {
            if current.0.exists() {
                if_present(fs::remove_dir_all(&retired))?;
                fs::rename(&current.0, &retired)?;
            }
            fs::rename(&redo.0, &current.0)?;
        }
        Ok(if_present(fs::remove_dir_all(&retired)).map(drop)?)
    }

    pub fn claim(&self, name: &str) -> anyhow::Result<Option<Lease>> {
        Lease::try_take(&self.0.join(".claims"), name)
            .with_context(|| format!("cannot write to {}", self.0.display()))
    }

    /// The runs that live runners are working on.
    pub fn claimed(&self) -> HashSet<String> {
        Lease::live(&self.0.join(".claims"))
    }

    /// Makes `runs` the ones that the spec asks for. Any others become superseded.
    pub fn register(&self, runs: Vec<Listing>) -> anyhow::Result<()> {
        unless_damaged(crate::record::read_json::<serde::de::IgnoredAny>(&self.0.join(INDEX)))?;
        crate::record::write_json(&self.0.join(INDEX), &Index { runs })
    }

    /// The listed runs, then the superseded ones.
    pub fn states(&self) -> anyhow::Result<(Vec<RunState>, Vec<RunState>)> {
        let index: Index =
            crate::record::read_json(&self.0.join(INDEX))?.context("the sweep's index is gone")?;
        let listed: HashSet<&str> = index.runs.iter().map(|run| run.run_id.as_str()).collect();
        let names = fs::read_dir(&self.0)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let others = names.filter(|name| !name.contains('.') && !listed.contains(name.as_str()));
        let others = others.filter(|name| self.folder(name).manifest().exists()).sorted();
        let others = others.map(|run_id| Listing {
            run_id,
            label: String::new(),
            settings: Columns::new(),
            scoring: None,
        });

        let claimed = self.claimed();
        let states = |runs: Vec<Listing>| -> anyhow::Result<Vec<_>> {
            runs.into_par_iter().with_min_len(64).map(|run| self.state(run, &claimed)).collect()
        };
        let superseded = states(others.collect())?;
        Ok((states(index.runs)?, superseded))
    }

    fn state(&self, mut listing: Listing, claimed: &HashSet<String>) -> anyhow::Result<RunState> {
        let folder = self.folder(&listing.run_id);
        let manifest = match Manifest::read(&folder) {
            Err(error) if error.is::<TooNew>() => return Err(error),
            Err(error) => {
                Manifest { status: Status::Failed, error: Some(format!("{error:#}")), ..Manifest::default() }
            }
            Ok(manifest) => manifest.unwrap_or_default(),
        };
        let stale = listing.scoring.as_ref().is_some_and(|scoring| *scoring != manifest.scored_with);
        let lost = manifest.outputs.iter().find(|name| folder.lacks(name));
        let lack = lost
            .map(|name| format!("{name} is missing"))
            .or(stale.then(|| "it is yet to be scored anew".into()));
        let (status, error) = match (manifest.status, lack) {
            (Status::Done, None) => (Status::Done, None),
            _ if claimed.contains(&listing.run_id) => (Status::Running, None),
            (Status::Done, lack) => (Status::Pending, lack),
            (Status::Running, _) => (Status::Interrupted, Some("its runner died".into())),
            (status, _) => (status, manifest.error),
        };
        if listing.settings.is_empty() {
            listing.settings = manifest.settings;
        }
        let results =
            manifest.results.into_iter().chain(manifest.scores.into_iter().filter(|_| !stale)).collect();
        Ok(RunState { listing, status, error, results })
    }

    /// Rebuilds `runs.csv` and `superseded.csv` from the run folders, and gives the listed runs.
    pub fn refresh(&self) -> anyhow::Result<Vec<RunState>> {
        // Another runner may finish, or write an older table, meanwhile: go on until the files are as they should be.
        let mut attempts = 0;
        loop {
            let (runs, superseded) = self.states()?;
            let changed =
                table::update(&self.runs_csv(), &runs)? | table::update(&self.superseded_csv(), &superseded)?;
            attempts += 1;
            if !changed || attempts == 4 {
                return Ok(runs);
            }
        }
    }
}
