//! `runs.csv`, as text cells under their column names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use foldhash::HashMap;
use itertools::{Itertools, chain};

use crate::io::table::{DecimalMark, PROSE_DELIMITERS, Row, Table, plain_name};
use crate::io::text::unguard;
use crate::record::{RESULT_COLUMNS, SearchRecord};
use crate::spec::{Catalog, Key, Metric, MetricKind, Model, Role, SpecError};

pub const RUNS_CSV: &str = "runs.csv";
pub const SUPERSEDED_CSV: &str = "superseded.csv";

/// The folder itself if it holds a `runs.csv`, or else those below it that do.
pub fn find_experiments(place: &Path) -> Result<Vec<PathBuf>, SpecError> {
    if place.ends_with(RUNS_CSV) && place.is_file() {
        return Ok(vec![place.with_file_name(".").components().collect()]);
    }
    let mut found = Vec::new();
    let mut walk =
        walkdir::WalkDir::new(place).follow_links(true).max_depth(3).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        if let Some(entry) = entry.ok().filter(|entry| entry.path().join(RUNS_CSV).is_file()) {
            found.push(entry.into_path());
            walk.skip_current_dir();
        }
    }
    if found.is_empty() {
        let place = place.display();
        return Err(SpecError(format!("there is no {RUNS_CSV} in or below {place}; name a results folder")));
    }
    Ok(found)
}

pub fn digest(content: &[u8]) -> String {
    blake3::hash(content).to_hex()[..32].to_owned()
}

/// The name that vecsweep gives a column, if this one differs from it only in case, spaces or underscores.
fn own_name(catalog: &Catalog, name: &str) -> String {
    let metrics = catalog.models.iter().flat_map(|model| model.metrics).chain(&Metric::SHARED);
    let keys = catalog.keys.iter().map(|key| key.name);
    let mut known =
        chain!(["run_id", "status", "error"], RESULT_COLUMNS, keys, metrics.map(|metric| metric.column));
    let plain = plain_name(name);
    match (known.find(|known| plain_name(known) == plain), name.split_once('.')) {
        (Some(known), _) => known.into(),
        // A set's name keeps its case.
        (None, Some((table, rest))) => format!("{}.{rest}", table.to_lowercase()),
        (None, None) => name.into(),
    }
}

/// Whether no release could have written this name.
fn is_strange(name: &str) -> bool {
    let is_own = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_.".contains(c);
    !(name.starts_with("eval.") || name.starts_with("coverage.") || name.chars().all(is_own))
}

/// The place of each column's cell. The rows of one table share it.
pub type Places = Arc<HashMap<String, usize>>;

pub fn places(columns: &[String]) -> Places {
    Arc::new(columns.iter().cloned().zip(0..).collect())
}

pub struct RunRow {
    places: Places,
    cells: Vec<String>,
    /// The folder of the table that lists it.
    pub experiment_dir: PathBuf,
    /// Whether its speed is comparable with that of the other timed runs.
    pub is_timed: bool,
}

impl RunRow {
    pub fn new(places: Places, cells: Vec<String>, experiment_dir: PathBuf) -> Self {
        Self { places, cells, experiment_dir, is_timed: true }
    }

    /// An empty cell is unknown.
    pub fn text(&self, column: &str) -> &str {
        self.places.get(column).and_then(|&place| self.cells.get(place)).map_or("", String::as_str)
    }

    /// Replaces a cell, and gives what it held.
    pub fn set(&mut self, column: &str, cell: String) -> String {
        if !self.places.contains_key(column) && !cell.is_empty() {
            Arc::make_mut(&mut self.places).insert(column.into(), self.cells.len());
            self.cells.push(String::new());
        }
        let place = self.places.get(column).and_then(|&place| self.cells.get_mut(place));
        place.map(|place| std::mem::replace(place, cell)).unwrap_or_default()
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.text(column).parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn is_done(&self) -> bool {
        self.text("status") == "done"
    }

    pub fn is_trial(&self) -> bool {
        self.number("trial").is_some()
    }

    /// A file in the run's folder. An id cannot lead outside the experiment's.
    pub fn file(&self, name: &str) -> PathBuf {
        self.experiment_dir.join(Path::new(self.text("run_id")).file_name().unwrap_or_default()).join(name)
    }

    /// Counts the training threads over all ranks.
    pub fn workers(&self) -> Option<f64> {
        let threads = self.number("threads").or(self.number("cluster.threads"))?;
        Some(self.number("cluster.ranks").unwrap_or(1.0) * threads)
    }
}

pub struct RunTable {
    /// The name of the experiment, which is that of its folder.
    pub name: String,
    pub columns: Vec<String>,
    pub rows: Vec<RunRow>,
    pub catalog: &'static Catalog,
    /// The digest of the text that it was read from.
    pub digest: String,
    /// The models that the runs name. A table without that column may be of any model.
    pub models: Vec<&'static Model>,
    /// What the folder records of the search that made these runs.
    pub search: Option<SearchRecord>,
}

impl RunTable {
    pub fn read(catalog: &'static Catalog, path: &Path) -> anyhow::Result<Self> {
        Self::parse(catalog, path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(catalog: &'static Catalog, path: &Path) -> anyhow::Result<Self> {
        let text = crate::io::text::read(path)?;
        let mut table = Table::new(text.as_bytes(), PROSE_DELIMITERS)?;
        let header = table.take_header(|row| row.column(&["run_id"]).and(row.column(&["status"])).is_some());
        let header = header.context("a line must name the columns, with run_id and status among them")?;
        let columns = header.texts().take(header.width()).map(|name| own_name(catalog, &name)).collect_vec();
        let folder = path.with_file_name(".").canonicalize()?;
        let records: Vec<_> = table.rows.filter_ok(|row| !row.is_blank()).try_collect()?;
        let mark = DecimalMark::of(records.iter().flat_map(Row::cells))?;
        let places = places(&columns);
        let mut rows = Vec::new();
        for record in records {
            let cells = record.plain_texts(mark).take(columns.len()).map(|cell| unguard(&cell)).collect();
            let run = RunRow::new(places.clone(), cells, folder.clone());
            ensure!(
                (record.width()..=record.cells().count()).contains(&columns.len())
                    && !run.text("status").is_empty(),
                "line {} is not a run: it needs a status, and a cell for each column",
                record.line
            );
            rows.push(run);
        }
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let named = rows.iter().map(|run| run.text("model")).unique().collect_vec();
        let is_named = |model: &&Model| named.contains(&model.name) || named.contains(&"");
        let models = catalog.models.iter().copied().filter(is_named).collect();
        let runs =
            Self { name, columns, rows, catalog, models, digest: digest(text.as_bytes()), search: None };
        runs.check_for_renamed_columns()?;
        Ok(runs)
    }

    /// Numbers under a strange name are somebody's notes only if no metric is missing.
    fn check_for_renamed_columns(&self) -> anyhow::Result<()> {
        let has_numbers = |column: &str| self.finished().any(|run| run.number(column).is_some());
        let strange = self.columns.iter().find(|name| is_strange(name) && has_numbers(name));
        let metrics = self.models.iter().flat_map(|model| model.metrics).chain(&Metric::SHARED);
        let shown = metrics.filter(|metric| metric.kind != MetricKind::Detail).map(|metric| metric.column);
        let missing = shown.unique().filter(|name| !self.columns.iter().any(|own| own == name)).join(", ");
        if let Some(name) = strange.filter(|_| !missing.is_empty()) {
            bail!(
                "vecsweep writes no column `{name:.40}`, and these are missing: {missing}; \
                 give the column its name back, or remove it"
            );
        }
        Ok(())
    }

    pub fn is_search(&self) -> bool {
        self.rows.iter().any(RunRow::is_trial)
    }

    pub fn finished(&self) -> impl Iterator<Item = &RunRow> {
        self.rows.iter().filter(|run| run.is_done())
    }

    /// The columns that hold settings, `seed` aside. A dotted name may be a key of another release.
    pub fn settings(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(String::as_str).filter(|&column| {
            let is_result = column.starts_with("eval.") || column.starts_with("coverage.");
            column == "model" || column.contains('.') && (!is_result || self.catalog.key(column).is_some())
        })
    }

    /// The settings that can change a number in a report. What is saved and when a run stops cannot.
    pub fn decisive_settings(&self) -> impl Iterator<Item = &str> {
        let is_housekeeping = |key: &Key| {
            key.role == Role::NotHashed
                && ["output", "checkpoint", "limits", "corpus"].contains(&key.split().0)
        };
        self.settings().filter(move |name| !self.catalog.key(name).is_some_and(is_housekeeping))
    }

    /// A column's distinct cells, in order of appearance.
    pub fn values(&self, column: &str) -> Vec<&str> {
        self.rows.iter().map(|run| run.text(column)).unique().collect()
    }

    /// A column's distinct known cells among the finished runs.
    pub fn finished_values(&self, column: &str) -> Vec<&str> {
        self.finished().map(|run| run.text(column)).filter(|cell| !cell.is_empty()).unique().collect()
    }
}
