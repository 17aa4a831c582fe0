//! One spec's results folder: which runs it asks for, and the state of each.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use itertools::Itertools;
use rayon::prelude::*;

use super::earlier::Earlier;
use super::folder::{RunFolder, is_run_id};
use super::index::{Budget, FILE_NAME as INDEX, Index, RunEntry};
use super::lease::Lease;
use super::manifest::{Manifest, Status};
use super::search::SearchRecord;
use super::state::RunState;
use super::versioned::{TooNew, read_versioned, unless_damaged};
use super::{archive, migrate, table};
use crate::io::atomic;

/// Every running command holds a lease whose name starts with this.
const COMMAND_LEASE: &str = "command-";

#[derive(Clone, Debug)]
pub struct Experiment(pub PathBuf);

impl Experiment {
    /// `folder` itself, or the experiments directly in it.
    pub fn find(folder: &Path) -> anyhow::Result<Vec<Self>> {
        anyhow::ensure!(!folder.is_file(), "{} is a file; name a results folder", folder.display());
        let below = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
        let folders =
            [folder.to_owned()].into_iter().chain(below.flatten().map(|entry| entry.path()).sorted());
        Ok(folders.filter(|folder| folder.join(INDEX).exists()).map(Self).collect())
    }

    /// The run whose folder this is, if it is one, with the folder above it as its experiment.
    pub fn of_run_folder(folder: &Path) -> anyhow::Result<Option<(Self, RunState)>> {
        let real = folder.canonicalize().ok().filter(|real| RunFolder(real.clone()).manifest().exists());
        let Some((parent, name)) = real.as_deref().and_then(|real| real.parent().zip(real.file_name()))
        else {
            return Ok(None);
        };
        let experiment = Self(parent.into());
        let entry = RunEntry { run_id: name.to_string_lossy().into(), ..RunEntry::default() };
        Ok(experiment.states_of(vec![entry])?.pop().map(|state| (experiment, state)))
    }

    /// The folder of the only run, if `path` is an experiment's; otherwise `path` itself.
    pub fn only_run_or(path: &Path) -> anyhow::Result<PathBuf> {
        if !path.join(INDEX).exists() {
            return Ok(path.into());
        }
        let runs = Self(path.into()).states()?.0;
        let folders = runs.iter().map(|run| (path.join(&run.entry.run_id), &run.entry.label));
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

    /// Whether the run's results are known only from its row, since its folder has been removed.
    pub fn is_archived(&self, run_id: &str) -> bool {
        !self.folder(run_id).manifest().exists() && archive::path(&self.0, run_id).exists()
    }

    pub fn is_pruned(&self, run_id: &str) -> bool {
        Manifest::read(&self.folder(run_id))
            .is_ok_and(|found| found.is_some_and(|found| found.status == Status::Pruned))
    }

    /// Gives `None` if a live runner holds `name`.
    pub fn lease(&self, name: &str) -> anyhow::Result<Option<Lease>> {
        let folder = self.0.join(".claims");
        atomic::create_folder(&folder)?;
        Lease::try_take(&folder, name).with_context(|| atomic::cannot_write(&folder))
    }

    /// Waits for a lease that others hold only for a moment.
    fn wait_for_lease(&self, name: &str) -> anyhow::Result<Lease> {
        loop {
            if let Some(lease) = self.lease(name)? {
                return Ok(lease);
            }
            // Unequal pauses keep two that stepped back together from meeting again.
            std::thread::sleep(Duration::from_millis(fastrand::u64(2..40)));
        }
    }

    /// The names that live runners hold, among them the ids of the runs that they work on.
    pub fn leased(&self) -> HashSet<String> {
        Lease::live(&self.0.join(".claims"))
    }

    /// Lists `runs` for as long as the returned lease is held, at least.
    ///
    /// Other runs become superseded, unless another command is at work here, whose runs they may be.
    pub fn register(&self, runs: Vec<RunEntry>, search: Option<SearchRecord>) -> anyhow::Result<Lease> {
        let own_name = format!("{COMMAND_LEASE}{}", fastrand::u64(..));
        let lease = self.wait_for_lease(&own_name)?;
        let mut is_best_stale = false;
        self.edit_index(|index| {
            if !self.leased().iter().any(|name| name.starts_with(COMMAND_LEASE) && *name != own_name) {
                is_best_stale = std::mem::take(index).search.is_some() && search.is_none();
            }
            index.search = search.or(index.search.take());
            index.merge(runs);
        })?;
        if is_best_stale {
            self.set_best_spec(None)?;
        }
        Ok(lease)
    }

    /// Lists the runs of a search's new trials.
    pub fn add_trials(&self, runs: Vec<RunEntry>, left: Budget) -> anyhow::Result<()> {
        self.edit_index(|index| {
            index.merge(runs);
            index.budget = Some(left);
        })
    }

    pub fn budget(&self) -> Option<Budget> {
        self.index().ok()?.budget
    }

    pub fn best_spec(&self) -> PathBuf {
        self.0.join("best.toml")
    }

    /// Writes or removes `best.toml`. A version that somebody else saved is kept.
    pub fn set_best_spec(&self, text: Option<String>) -> anyhow::Result<()> {
        let _lock = self.wait_for_lease("index")?;
        table::replace_own(&self.best_spec(), text.map(String::into_bytes), &mut Earlier::inside(&self.0))
    }

    /// Lists `runs` beside those that are listed already.
    pub fn add_to_index(&self, runs: Vec<RunEntry>) -> anyhow::Result<()> {
        self.edit_index(|index| index.merge(runs))
    }

    fn edit_index(&self, edit: impl FnOnce(&mut Index)) -> anyhow::Result<()> {
        let _lock = self.wait_for_lease("index")?;
        let path = self.0.join(INDEX);
        let mut index = match unless_damaged(Index::read(&self.0))? {
            Some(index) => index,
            None => Earlier::inside(&self.0).keep(&path).map(|()| Index::default())?,
        };
        // Both of these need what the index said until now.
        self.archive_rows(&index)?;
        if read_versioned(&path)?.is_some_and(|(version, _)| version == 1) {
            for run in &index.runs {
                let folder = self.folder(&run.run_id);
                if folder.checkpoint().exists()
                    && !folder.0.is_symlink()
                    && !self.leased().contains(&run.run_id)
                {
                    migrate::score_curve(&folder.scores(), run.scoring.as_deref().unwrap_or_default())?;
                }
            }
        }
        edit(&mut index);
        index.write(&self.0)
    }

    fn index(&self) -> anyhow::Result<Index> {
        Index::read(&self.0)?.with_context(|| format!("{} is gone", self.0.join(INDEX).display()))
    }

    /// The listed runs, then the superseded ones.
    pub fn states(&self) -> anyhow::Result<(Vec<RunState>, Vec<RunState>)> {
        let index = self.index()?;
        let listed: HashSet<_> = index.runs.iter().map(|run| run.run_id.clone()).collect();
        let in_folders =
            atomic::list(&self.0)?.into_iter().filter(|name| is_run_id(name) && !listed.contains(name));
        let in_folders = in_folders.filter(|name| self.folder(name).manifest().exists());
        let others =
            in_folders.chain(archive::run_ids(&self.0)?).filter(|id| !listed.contains(id)).sorted().dedup();
        let others = others.map(|run_id| RunEntry { run_id, ..RunEntry::default() });
        Ok((self.states_of(index.runs)?, self.states_of(others.collect())?))
    }

    /// The listed runs, and any in progress that a search has yet to list.
    pub fn current_states(&self) -> anyhow::Result<Vec<RunState>> {
        let mut runs = self.index()?.runs;
        let mut unlisted = self.leased();
        runs.iter().for_each(|run| _ = unlisted.remove(&run.run_id));
        let unlisted = unlisted.into_iter().filter(|name| is_run_id(name)).sorted();
        runs.extend(unlisted.map(|run_id| RunEntry { run_id, ..RunEntry::default() }));
        self.states_of(runs)
    }

    pub fn states_of(&self, runs: Vec<RunEntry>) -> anyhow::Result<Vec<RunState>> {
        let leased = self.leased();
        let state = |run: RunEntry| {
            let folder = self.folder(&run.run_id);
            let archived = || Manifest::read_file(&archive::path(&self.0, &run.run_id));
            let manifest = match Manifest::read(&folder).transpose().or_else(|| archived().transpose()) {
                Some(Err(error)) if error.is::<TooNew>() => return Err(error),
                Some(Err(error)) => Manifest {
                    status: Status::Failed,
                    error: Some(format!("{error:#}")),
                    ..Manifest::default()
                },
                Some(Ok(manifest)) => manifest,
                None => Manifest::default(),
            };
            let is_leased = leased.contains(&run.run_id);
            Ok(RunState::new(run, manifest, &folder, is_leased))
        };
        runs.into_par_iter().with_min_len(64).map(state).collect()
    }

    /// Saves the rows that only the two tables hold, since those are about to be rebuilt.
    fn archive_rows(&self, index: &Index) -> anyhow::Result<()> {
        let mut tables = [self.runs_csv(), self.superseded_csv()]
            .into_iter()
            .filter_map(|path| table::read_as_written(&path));
        tables.try_for_each(|table| archive::save_rows_without_folder(&self.0, &table, index))
    }

    /// Moves a run's archived row aside, once the run has a folder again.
    pub fn retire_archive(&self, run_id: &str) -> anyhow::Result<()> {
        let folder = self.folder(run_id);
        if !folder.manifest().exists() || self.0.join(archive::FOLDER).is_symlink() {
            return Ok(());
        }
        Earlier::inside(&folder.0).keep(&archive::path(&self.0, run_id))
    }

    /// Rebuilds `runs.csv` and `superseded.csv` from the run folders, and gives the listed runs.
    pub fn refresh(&self) -> anyhow::Result<Vec<RunState>> {
        self.index()?;
        // Under the lock, no runner can replace these tables by ones that it built earlier.
        let _lock = self.wait_for_lease("index")?;
        self.archive_rows(&self.index()?)?;
        let (runs, superseded) = self.states()?;
        let mut earlier = Earlier::inside(&self.0);
        table::update(&self.superseded_csv(), &superseded, &mut earlier)?;
        table::update(&self.runs_csv(), &runs, &mut earlier)?;
        Ok(runs)
    }
}
