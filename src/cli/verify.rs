//! `vecsweep verify`

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{exit_code, print_line};
use super::selection;
use super::terminal::{Terminal, say};
use crate::record::{Manifest, RunFolder, Status};
use crate::runner::verify::{Retrainer, check_files};
use crate::runner::{Launcher, Planner, Signals, Site};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep verify results
  vecsweep verify results/experiment/RUN_ID --retrain")]
pub struct Verify {
    /// A results folder, an experiment's folder or one run's folder
    dir: PathBuf,
    /// Also train each run again from its spec.toml, in a scratch folder under TMPDIR, and compare the bytes
    #[arg(long)]
    retrain: bool,
    /// How jobs start here: launcher, hosts
    #[arg(long, value_name = "FILE", env = "VECSWEEP_SITE")]
    site: Option<PathBuf>,
}

impl Verify {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let terminal = Terminal::default();
        let mut retrainer = None;
        if self.retrain {
            let launcher = Launcher::new(Site::read(self.site.as_deref())?);
            retrainer = Some(Retrainer {
                planner: Planner::default(),
                launcher,
                signals: Signals::listen()?,
                observer: &terminal,
            });
        }
        let mut checked = 0;
        let mut failed = 0;
        for (experiment, runs) in selection::runs(&self.dir)? {
            for run in runs {
                if retrainer.as_ref().is_some_and(|retrainer| retrainer.signals.want_stop()) {
                    return Ok(ExitCode::FAILURE);
                }
                let folder = experiment.folder(&run.entry.run_id);
                let place = folder.0.display();
                match verify(&folder, retrainer.as_mut()) {
                    Ok(None) => continue,
                    Ok(Some(verdict)) => print_line(format!("{place}  {verdict}")),
                    Err(error) => {
                        failed += 1;
                        print_line(format!("{place}  FAILED: {error:#}"));
                    }
                }
                checked += 1;
            }
        }
        say!("{checked} finished runs checked, {failed} failed");
        Ok(exit_code(failed == 0))
    }
}

/// Gives the verdict on a sound run, and `None` if there is no finished run to check.
fn verify(folder: &RunFolder, retrainer: Option<&mut Retrainer>) -> anyhow::Result<Option<&'static str>> {
    let Some(manifest) = Manifest::read(folder)?.filter(|manifest| manifest.status == Status::Done) else {
        return Ok(None);
    };
    let problems = check_files(folder, &manifest)?;
    anyhow::ensure!(problems.is_empty(), problems.join("; "));
    Ok(Some(match retrainer {
        _ if manifest.outputs.is_empty() => "ok: it has no outputs",
        Some(retrainer) => {
            retrainer.compare(folder, &manifest).map(|()| "ok: training again gives the same bytes")?
        }
        None if manifest.cleaned => "ok: cleaned",
        None if manifest.files.values().any(|file| file.checksum.is_none()) => {
            "unchecked: its release recorded no checksums; try --retrain"
        }
        None => "ok",
    }))
}
