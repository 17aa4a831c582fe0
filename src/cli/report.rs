//! `vecsweep report`

use std::path::PathBuf;

use itertools::Itertools;

use super::terminal::say;
use crate::models::CATALOG;
use crate::record::Experiment;
use crate::report::{self, Options, Report, Style, find_experiments};
use crate::spec::SpecError;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep report
  vecsweep report results/merging --baseline sync.merge=average --format markdown
  vecsweep report results/merging --x cluster.ranks --y words_per_s
  vecsweep report results/scaling --where cluster.threads=1 --out one-thread
  vecsweep report results/scaling laptop/results/scaling --pool --all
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
        // A folder that cannot be written to is reported as its table stands.
        let experiments = self.folders.iter().filter_map(|place| Experiment::find(place).ok()).flatten();
        experiments.filter(|_| self.out.is_none()).for_each(|experiment| _ = experiment.refresh());
        let folders: Vec<_> =
            self.folders.iter().map(|place| find_experiments(place)).flatten_ok().try_collect()?;
        if self.format == Style::Csv && folders.len() > 1 && !self.options.pool {
            let message = "--format csv prints one experiment; name its folder, or read each summary.csv";
            return Err(SpecError(message.into()).into());
        }
        let groups = folders.chunks(if self.options.pool { folders.len() } else { 1 });
        let reports: Vec<_> =
            groups.clone().map(|group| Report::build(&CATALOG, group, &self.options)).try_collect()?;
        let pages = report::write_all(&reports, self.out.as_deref(), self.join_syncs.as_deref())?;
        if self.out.is_none() {
            // The full report and the selection must not disagree, whichever of them was asked for.
            for group in groups {
                report::renew_if_stale(&CATALOG, &group[0])?;
            }
        }
        for (index, (report, page)) in reports.iter().zip(pages).enumerate() {
            if reports.len() > 1 {
                let gap = if index > 0 { "\n" } else { "" };
                super::output::print(&format!("{gap}{}", self.format.heading(&report.name)))?;
            }
            super::output::print(&report.table(self.format))?;
            report.notes.iter().for_each(|note| say!("{}", report::one_line(note)));
            report.warnings.iter().for_each(|warning| say!("warning: {}", report::one_line(warning)));
            report.conclusion.iter().for_each(|line| say!("{}", report::one_line(line)));
            say!("Wrote {}", page.display());
        }
        Ok(())
    }
}
