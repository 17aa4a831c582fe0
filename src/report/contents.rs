//! Puts together all that a report shows.

use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;

use super::baseline::Baseline;
use super::condition::{self, Condition};
use super::design::Design;
use super::excerpt::{self, ExcerptTable};
use super::figures::{self, Figure};
use super::ledger::Sources;
use super::run_table::{RUNS_CSV, RunTable, SUPERSEDED_CSV};
use super::table::Table;
use super::{compare, notes, pool, summary};
use crate::spec::Catalog;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// Measure speed-up against these settings [default: the fewest workers, or an axis's first value]
    #[arg(long, value_name = "KEY=VALUE")]
    pub baseline: Vec<Condition>,
    /// Use only these runs; values of one key are alternatives. The files go to EXPERIMENT/selection
    #[arg(long = "where", value_name = "KEY=VALUE")]
    pub only: Vec<Condition>,
    /// Compare with an earlier runs.csv, or with the folder that holds it
    #[arg(long, value_name = "PATH")]
    pub against: Option<PathBuf>,
    /// Join the folders into one experiment, by run id. The files go to selection/ in the first
    #[arg(long)]
    pub pool: bool,
    /// Take in the superseded runs too. The files go to EXPERIMENT/selection
    #[arg(long)]
    pub all: bool,
}

/// The template `page.html` reads these fields by name.
#[derive(Serialize)]
pub struct Report {
    pub name: String,
    /// A row per point, with each result as mean ± standard deviation.
    pub summary: Table,
    /// The same, with a column per number and in the units of `runs.csv`.
    pub tidy_summary: Table,
    pub comparison: Option<Table>,
    /// How to read the tables.
    pub notes: Vec<String>,
    /// Why not to trust them.
    pub warnings: Vec<String>,
    excerpt: Option<ExcerptTable>,
    unfinished: Table,
    fixed_settings: Table,
    pub(super) figures: Vec<Figure>,
    #[serde(skip)]
    pub(super) runs: RunTable,
    pub(super) sources: Sources,
    /// The joined table, if the runs may come from several.
    #[serde(skip)]
    pub(super) pooled: Option<Table>,
    /// The folder of the experiment, or of the first one that was pooled.
    #[serde(skip)]
    pub(super) experiment_dir: PathBuf,
    #[serde(skip)]
    pub(super) options: Options,
}

impl Report {
    /// Reports on the runs of all `folders` as one experiment, which takes the name of the first.
    pub fn build(catalog: &'static Catalog, folders: &[PathBuf], options: &Options) -> anyhow::Result<Self> {
        let (mut runs, sources) = read_tables(catalog, folders, options.all)?;
        let read_earlier = |place: &PathBuf| compare::read_earlier(catalog, place, &runs.name);
        let mut earlier = options.against.as_ref().map(read_earlier).transpose()?;
        let earlier_rows = earlier.iter_mut().flat_map(|earlier| &mut earlier.rows);
        pool::unify_paths(catalog, runs.rows.iter_mut().chain(earlier_rows).collect());
        let is_joined = options.pool || options.all || folders.len() > 1;
        if is_joined {
            pool::drop_repeats(&mut runs);
        }
        condition::select(&mut runs, &options.only)?;
        let design = Design::of(&runs);
        let baseline = Baseline::choose(&design, &options.baseline)?;
        let mut notes = notes::notes(&design, baseline.as_ref(), &options.only);
        notes.extend(notes::joined(folders, options.all));
        let mut warnings = notes::warnings(&design);
        let mut comparison = None;
        if let Some(earlier) = &earlier {
            notes.extend(compare::differences(&design, earlier));
            comparison = Some(compare::table(&design, earlier)?);
        }
        let excerpt = excerpt::of_best_run(&design, &mut warnings);
        let figures = figures::all(&design, baseline.as_ref(), &mut warnings);
        Ok(Self {
            name: runs.name.clone(),
            summary: summary::for_reading(&design, baseline.as_ref()),
            tidy_summary: summary::for_programs(&design, baseline.as_ref()),
            comparison,
            notes,
            warnings,
            excerpt,
            unfinished: summary::unfinished(&design),
            fixed_settings: summary::fixed_settings(&design),
            figures,
            pooled: is_joined.then(|| pool::table(&runs)),
            runs,
            sources,
            experiment_dir: folders[0].clone(),
            options: options.clone(),
        })
    }
}

/// Reads every folder's runs into one table. The sources are the tables of the first folder.
fn read_tables(
    catalog: &'static Catalog,
    folders: &[PathBuf],
    with_superseded: bool,
) -> anyhow::Result<(RunTable, Sources)> {
    let first = folders.first().context("a report needs a folder")?;
    let mut runs = RunTable::read(catalog, &first.join(RUNS_CSV))?;
    let mut sources = Sources { runs: runs.digest.clone(), superseded: with_superseded.then(String::new) };
    for folder in &folders[1..] {
        pool::append(&mut runs, RunTable::read(catalog, &folder.join(RUNS_CSV))?);
    }
    for folder in folders.iter().filter(|folder| with_superseded && folder.join(SUPERSEDED_CSV).exists()) {
        let superseded = RunTable::read(catalog, &folder.join(SUPERSEDED_CSV))?;
        if folder == first {
            sources.superseded = Some(superseded.digest.clone());
        }
        pool::append(&mut runs, superseded);
    }
    Ok((runs, sources))
}
