//! `vecsweep report`

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::cli::say;
use crate::models::CATALOG;
use crate::record::Experiment;
use crate::report::{self, Options, Report, Style, find_experiments, join_syncs};
use crate::spec::SpecError;

/// In an experiment's folder, where a report on some of its runs does not replace the one on all.
const SELECTION: &str = "selection";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep report
  vecsweep report results/merging --baseline sync.merge=average --format markdown
  vecsweep report results/scaling --where cluster.threads=1 --out one-thread
  vecsweep report results/scaling --against results/reference/scaling")]
pub struct ReportCommand {
    /// An experiment's folder, or a results folder above several
    #[arg(value_name = "DIR", default_value = "results")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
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

impl ReportCommand {
    pub fn execute(self) -> anyhow::Result<()> {
        let folders: Vec<_> =
            self.folders.iter().map(|place| find_experiments(place)).flatten_ok().try_collect()?;
        if self.format == Style::Csv && folders.len() > 1 {
            let message = "--format csv prints one experiment; name its folder, or read each summary.csv";
            return Err(SpecError(message.into()).into());
        }
        // A dead runner leaves rows that read as running. Any other table is left as it is, since the folder
        // may be a copy without the runs' outputs.
        for folder in &folders {
            if self.out.is_none() && report::lists_running(&CATALOG, folder) {
                let _ = Experiment(folder.clone()).refresh();
            }
        }
        let build = |folder: &PathBuf| Report::build(&CATALOG, folder, &self.options);
        let reports: Vec<_> = folders.iter().map(build).try_collect()?;
        if self.out.is_some()
            && let Some(name) = reports.iter().map(|report| &report.name).duplicates().next()
        {
            let message = format!("--out: two experiments are named {name:?}; report one at a time");
            return Err(SpecError(message).into());
        }
        let write = |(folder, report): (&PathBuf, &Report)| report.write(&self.place(folder, &report.name));
        let pages: Vec<_> = folders.iter().zip(&reports).map(write).try_collect()?;
        if let Some(output) = &self.join_syncs {
            join_syncs(&reports, output)?;
        }
        for (index, (report, page)) in reports.iter().zip(pages).enumerate() {
            if reports.len() > 1 {
                let gap = if index > 0 { "\n" } else { "" };
                super::print(&format!("{gap}{}", self.format.heading(&report.name)))?;
            }
            let summary = if self.format == Style::Csv { &report.tidy_summary } else { &report.summary };
            super::print(&report.comparison.as_ref().unwrap_or(summary).render(self.format))?;
            report.notes.iter().for_each(|note| say!("{}", report::one_line(note)));
            report.warnings.iter().for_each(|warning| say!("warning: {}", report::one_line(warning)));
            say!("Wrote {}", page.display());
        }
        Ok(())
    }

    /// Where the files of the experiment in `folder` go.
    fn place(&self, folder: &Path, name: &str) -> PathBuf {
        match &self.out {
            Some(out) => out.join(name),
            None if self.options.only.is_empty() => folder.into(),
            None => folder.join(SELECTION),
        }
    }
}
