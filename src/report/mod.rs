//! CSV files, to tables and plots.
//!
//! The runs of an experiment are grouped into *points*: one per combination of the settings that vary,
//! holding its seeds. Tables have a row per point, and plots a mark or a curve.

mod baseline;
mod chart;
mod compare;
mod design;
mod excerpt;
mod figures;
mod join;
mod logs;
mod metric;
mod notes;
mod numbers;
mod page;
mod runs;
mod setting;
mod summary;
mod table;

use std::path::{Path, PathBuf};

pub use join::join_syncs;
pub use runs::{find_experiments, lists_running};
pub use setting::Condition;
pub use table::{Style, Table, one_line};

use baseline::Baseline;
use design::Design;
use runs::Runs;

use crate::spec::Catalog;

#[derive(Debug, Default)]
pub struct Options {
    /// Only runs that meet these take part.
    pub only: Vec<Condition>,
    /// What speed-ups are measured against. When empty, the fewest workers or the first value of an axis.
    pub baseline: Vec<Condition>,
    /// An earlier `runs.csv`, or a folder that leads to one.
    pub against: Option<PathBuf>,
}

pub struct Report {
    pub name: String,
    /// A row per point, with each figure as mean ± standard deviation.
    pub summary: Table,
    /// The same, with a column per number and in the units of `runs.csv`.
    pub tidy_summary: Table,
    pub comparison: Option<Table>,
    /// How to read the tables.
    pub notes: Vec<String>,
    /// Why not to trust them.
    pub warnings: Vec<String>,
    excerpt: Option<excerpt::Section>,
    unfinished: Table,
    fixed_settings: Table,
    figures: Vec<figures::Figure>,
}

/// Writes `report.html`, its plots and its tables into the experiment's folder, and returns the page's path.
pub fn write_report(catalog: &'static Catalog, experiment_dir: &Path) -> anyhow::Result<PathBuf> {
    Report::build(catalog, experiment_dir, &Options::default())?.write(experiment_dir)
}

impl Report {
    pub fn build(
        catalog: &'static Catalog,
        experiment_dir: &Path,
        options: &Options,
    ) -> anyhow::Result<Self> {
        let runs = Runs::read(catalog, &experiment_dir.join(runs::FILE_NAME))?.meeting(&options.only)?;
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
        })
    }
}
