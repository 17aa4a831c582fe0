//! Puts together all that a report shows.

use std::path::PathBuf;

use anyhow::Context;
use itertools::Itertools;

use super::baseline::Baseline;
use super::compare::{self, Comparison};
use super::condition::{self, Condition};
use super::design::Design;
use super::figures::{self, Figure};
use super::finding::{Conclusion, Finding};
use super::ledger::Sources;
use super::page::Page;
use super::run_table::{RUNS_CSV, RunTable, SUPERSEDED_CSV};
use super::table::{Style, Table};
use super::timing::{self, Timing};
use super::{excerpt, notes, pool, search, summary, trainers};
use crate::spec::Catalog;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// Lead with a plot against this setting, or with the front against this cost [default: train_s]
    #[arg(long, value_name = "KEY")]
    pub x: Option<String>,
    /// Rank by this result [default: a search's objective, or the first score]
    #[arg(long, value_name = "COLUMN")]
    pub y: Option<String>,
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

pub struct Report {
    pub name: String,
    /// What the experiment found, a line for each part.
    pub conclusion: Vec<String>,
    /// A row per point, with each result as mean ± standard deviation.
    pub summary: Table,
    /// The same, with a column per number and in the units of `runs.csv`.
    pub tidy_summary: Table,
    /// How to read the tables.
    pub notes: Vec<String>,
    /// Why not to trust them.
    pub warnings: Vec<String>,
    comparison: Option<Comparison>,
    pub(super) figures: Vec<Figure>,
    pub(super) html: String,
    pub(super) runs: RunTable,
    pub(super) sources: Sources,
    /// The joined table, if the runs may come from several.
    pub(super) pooled: Option<Table>,
    /// The folder of the experiment, or of the first one that was pooled.
    pub(super) experiment_dir: PathBuf,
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
        let pooled = is_joined.then(|| pool::table(&runs));

        let lacks_its_record = !search::attach_record(&mut runs, &folders[0]);
        let alignment = trainers::align(&mut runs);
        let timing = Timing::commonest(&runs);
        timing.apply(&mut runs);
        if let Some(earlier) = &mut earlier {
            trainers::align(earlier);
            timing.apply(earlier);
        }

        let design = Design::of(&runs);
        let baseline =
            Baseline::choose(&design, &options.baseline.iter().map(trainers::aligned).collect_vec())?;
        let finding = Finding::of(&design, options.x.as_deref(), options.y.as_deref())?;
        let conclusion = finding.as_ref().map(|Finding { ranking, importance, front, .. }| {
            Conclusion::of(&design, ranking, importance.as_ref(), front.as_ref())
        });
        let mut notes = notes::notes(&design, baseline.as_ref(), &options.only);
        notes.extend(notes::joined(folders, options.all).chain(alignment).chain(timing.note(&runs)));
        let mut warnings = notes::warnings(&design);
        warnings.extend(
            timing
                .warning(&runs, "finished runs")
                .map(|warning| format!("{warning} {}", timing::advice(&runs))),
        );
        if lacks_its_record && options.y.is_none() {
            warnings.push(
                "No sweep.json says what this search optimised, so name its objective with --y.".into(),
            );
        }
        let mut comparison = None;
        if let Some(earlier) = &earlier {
            notes.extend(compare::differences(&design, earlier));
            warnings.extend(timing.warning(earlier, "earlier runs"));
            comparison = Some(compare::tables(&design, earlier)?);
        }
        let excerpt = excerpt::of_best_run(&design, &mut warnings);
        let figures = figures::all(&design, baseline.as_ref(), finding.as_ref(), &mut warnings);
        let page = Page {
            conclusion: conclusion.as_ref(),
            comparison: comparison.as_ref().map(|comparison| &comparison.for_reading),
            notes: &notes,
            warnings: &warnings,
            figures: &figures,
            excerpt,
            ..Page::of(&design, baseline.as_ref(), finding.as_ref())
        };
        Ok(Self {
            html: page.render()?,
            name: runs.name.clone(),
            conclusion: conclusion.iter().flat_map(Conclusion::lines).collect(),
            summary: summary::for_reading(&design, baseline.as_ref()),
            tidy_summary: summary::for_programs(
                &design,
                baseline.as_ref(),
                finding.as_ref().map(|finding| &finding.ranking),
            ),
            comparison,
            notes,
            warnings,
            figures,
            pooled,
            runs,
            sources,
            experiment_dir: folders[0].clone(),
            options: options.clone(),
        })
    }

    /// The comparison with earlier runs if there is one, and otherwise the summary.
    pub fn table(&self, style: Style) -> String {
        let table = match (&self.comparison, style) {
            (Some(comparison), Style::Csv) => &comparison.for_programs,
            (Some(comparison), _) => &comparison.for_reading,
            (None, Style::Csv) => &self.tidy_summary,
            (None, _) => &self.summary,
        };
        table.render(style)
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
