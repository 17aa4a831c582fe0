//! Puts together all that a report shows.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::baseline::Baseline;
use super::condition::{self, Condition};
use super::design::Design;
use super::excerpt::{self, ExcerptTable};
use super::figures::{self, Figure};
use super::run_table::{RUNS_CSV, RunTable};
use super::table::Table;
use super::{compare, notes, summary};
use crate::spec::Catalog;

#[derive(Debug, Default, clap::Args)]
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
}

impl Report {
    pub fn build(catalog: &'static Catalog, folder: &Path, options: &Options) -> anyhow::Result<Self> {
        let mut runs = RunTable::read(catalog, &folder.join(RUNS_CSV))?;
        condition::select(&mut runs, &options.only)?;
        let design = Design::of(&runs);
        let baseline = Baseline::choose(&design, &options.baseline)?;
        let mut notes = notes::notes(&design, baseline.as_ref(), &options.only);
        let mut warnings = notes::warnings(&design);
        let mut comparison = None;
        if let Some(place) = &options.against {
            let earlier = compare::read_earlier(catalog, place, &runs.name)?;
            notes.extend(compare::differences(&design, &earlier));
            comparison = Some(compare::table(&design, &earlier)?);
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
            runs,
        })
    }
}
