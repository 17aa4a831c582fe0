//! `vecsweep report`

use std::path::PathBuf;

use itertools::Itertools;

use crate::record::Experiment;
use crate::report::{self, Condition, Options, Style, find_experiments, join_syncs};
use crate::spec::SpecError;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep report results
  vecsweep report results/merging --baseline sync.merge=average --format markdown
  vecsweep report results/scaling --where cluster.threads=1 --out one-thread
  vecsweep report results/scaling --against results/reference/scaling")]
pub struct Report {
    /// An experiment's folder, or a results folder above several
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Measure speed-up against these settings [default: the fewest workers, or an axis's first value]
    #[arg(long, value_name = "KEY=VALUE")]
    baseline: Vec<Condition>,
    /// Use only these runs; values of one key are alternatives
    #[arg(long = "where", value_name = "KEY=VALUE")]
    only: Vec<Condition>,
    /// Compare with an earlier runs.csv, or with the folder that holds it
    #[arg(long, value_name = "PATH")]
    against: Option<PathBuf>,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Style,
    /// Write the files to DIR/EXPERIMENT, and leave the experiment's folder as it is
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write every syncs.csv row, with its run's settings, to one CSV file
    #[arg(long, value_name = "FILE")]
    join_syncs: Option<PathBuf>,
}

impl Report {
    pub fn execute(self) -> anyhow::Result<()> {
        let folders: Vec<_> =
            self.folders.iter().map(|place| find_experiments(place)).flatten_ok().try_collect()?;
        if self.format == Style::Csv && folders.len() > 1 {
            let message = "--format csv prints one experiment; name its folder, or read each summary.csv";
            return Err(SpecError(message.into()).into());
        }
        // A dead runner leaves rows that read as running. Any other table is left as it is, since the folder
        // may be a copy without the runs' outputs.
        for folder in folders.iter().filter(|folder| self.out.is_none() && report::lists_running(folder)) {
            let _ = Experiment(folder.clone()).refresh();
        }
        let options = Options { only: self.only, baseline: self.baseline, against: self.against };
        let reports: Vec<_> =
            folders.iter().map(|folder| report::Report::build(folder, &options)).try_collect()?;
        if let Some(name) =
            reports.iter().map(|report| &report.name).duplicates().find(|_| self.out.is_some())
        {
            return Err(SpecError(format!(
                "--out: two experiments are named {name:?}; report one at a time"
            ))
            .into());
        }
        let place = |folder: &PathBuf, name| self.out.as_ref().map_or(folder.clone(), |out| out.join(name));
        let written =
            folders.iter().zip(&reports).map(|(folder, report)| report.write(&place(folder, &report.name)));
        let pages: Vec<_> = written.try_collect()?;
        if let Some(output) = &self.join_syncs {
            join_syncs(&folders, &options.only, output)?;
        }
        for (index, (report, page)) in reports.iter().zip(pages).enumerate() {
            let summary = if self.format == Style::Csv { &report.tidy_summary } else { &report.summary };
            if reports.len() > 1 {
                super::print(&format!(
                    "{}{}",
                    if index > 0 { "\n" } else { "" },
                    self.format.heading(&report.name)
                ))?;
            }
            super::print(&report.comparison.as_ref().unwrap_or(summary).render(self.format))?;
            report.notes.iter().for_each(|note| eprintln!("{}", report::one_line(note)));
            report.warnings.iter().for_each(|warning| eprintln!("warning: {}", report::one_line(warning)));
            eprintln!("Wrote {}", page.display());
        }
        Ok(())
    }
}
