//! `vecsweep run`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::{Terminal, exit_code, print_line, refusal, say, status};
use crate::models::CATALOG;
use crate::record::Experiment;
use crate::report;
use crate::runner::slurm::{self, Array};
use crate::runner::{Launcher, Plan, Planner, Runner, Signals, Site, Work, check_expectations};
use crate::spec::{SpecError, Sweep};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep run experiment.toml
  vecsweep run experiment.toml --set cluster.ranks=4 --set 'sweep.grid.seed=[1,2,3]'
  vecsweep run experiments/ --site cluster.toml --dry-run")]
pub struct Run {
    /// Spec files, or folders of them
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<PathBuf>,
    /// Override a key of every spec
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Where each spec gets its folder
    #[arg(long, value_name = "DIR", default_value = "results")]
    results: PathBuf,
    /// How jobs start here: launcher, hosts, Slurm
    #[arg(long, value_name = "FILE", env = "VECSWEEP_SITE")]
    site: Option<PathBuf>,
    /// List the runs and their launch lines, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Train again what is done, keeping each old result until its new one is complete
    #[arg(long)]
    force: bool,
    /// Stop at the first run that fails
    #[arg(long)]
    fail_fast: bool,
}

impl Run {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let launcher = Launcher::new(Site::read(self.site.as_deref())?);
        let plans = self.plan(&launcher).map_err(refusal)?;
        for plan in &plans {
            plan.revision_note().inspect(|note| say!("{}: {note}", plan.name));
        }
        if self.dry_run {
            plans.iter().try_for_each(|plan| self.show(plan, &launcher))?;
            return Ok(ExitCode::SUCCESS);
        }
        plans.iter().try_for_each(Plan::register).map_err(refusal)?;

        for plan in plans.iter().filter(|_| self.force) {
            plan.runs.iter().try_for_each(|run| Work::force(&plan.experiment, run))?;
        }

        let signals = Signals::listen()?;
        let runner = Runner {
            observer: &Terminal::default(),
            on_output: &|path| print_line(path.display()),
            launcher: &launcher,
            signals: &signals,
            fail_fast: self.fail_fast,
        };
        let mut success = true;
        for plan in &plans {
            if signals.want_stop() || (self.fail_fast && !success) {
                plan.experiment.refresh()?;
                success = false;
            } else {
                success &= carry_out(plan, &runner).inspect_err(|_| drop(plan.experiment.refresh()))?;
            }
        }
        Ok(exit_code(success))
    }

    /// Checks all that can be checked, cheapest first.
    fn plan(&self, launcher: &Launcher) -> anyhow::Result<Vec<Plan>> {
        let files = self.spec_files()?;
        let sweeps: Vec<_> = files.iter().map(|file| Sweep::load(&CATALOG, file, &self.set)).try_collect()?;
        if let Some(name) = sweeps.iter().map(|sweep| &sweep.name).duplicates().next() {
            bail!("two specs are called `{name}`, and would share one results folder: rename one");
        }
        for sweep in &sweeps {
            if !self.dry_run {
                Experiment(self.results.join(&sweep.name)).create()?;
            }
            // A job finds its launcher on the compute node, once its modules are loaded.
            for run in sweep.runs.iter().filter(|_| !slurm::submits(&launcher.site)) {
                launcher.launch(&run.settings().cluster, &[])?;
            }
        }
        let mut planner = Planner::default();
        let plan = |(sweep, file): (Sweep, PathBuf)| {
            planner.plan(sweep, &self.results, &Terminal::default()).map_err(|error| {
                match error.is::<SpecError>() {
                    true => error,
                    false => error.context(file.display().to_string()),
                }
            })
        };
        sweeps.into_iter().zip(files).map(plan).collect()
    }

    fn spec_files(&self) -> anyhow::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.specs {
            let Ok(folder) = path.read_dir() else {
                files.push(path.clone());
                continue;
            };
            let visible =
                folder.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
            let specs = visible
                .map(|entry| entry.path())
                .filter(|file| file.extension().is_some_and(|e| e == "toml"));
            let specs = specs.sorted().collect_vec();
            ensure!(!specs.is_empty(), "{} holds no .toml file", path.display());
            files.extend(specs);
        }
        Ok(files.into_iter().unique().collect())
    }

    /// What `--dry-run` prints.
    fn show(&self, plan: &Plan, launcher: &Launcher) -> anyhow::Result<()> {
        let (experiment, mut out) = (&plan.experiment, stdout().lock());
        writeln!(out, "{}, runs: {}", experiment.0.display(), plan.runs.len())?;
        let (busy, mut unqueued) = (slurm::busy(experiment, &launcher.site)?, Vec::new());
        for run in &plan.runs {
            let work = Work::needed(experiment, run)?;
            let work = if self.force { work.forced() } else { work };
            let state = match work {
                Work::Nothing => "done",
                _ if busy.contains(&run.id) => "started",
                Work::Diverged(_) => "diverged",
                Work::Complete => "rescore",
                Work::Train if experiment.folder(&run.id).checkpoint().exists() => "resume",
                Work::Train => "to run",
                Work::Redo => "redo",
            };
            writeln!(out, "{state:8}  {}", run.name())?;
            match work.trains() && !busy.contains(&run.id) {
                true if slurm::submits(&launcher.site) => unqueued.push(run.clone()),
                true => writeln!(out, "    {}", launcher.launch_run(run, &work.folder(experiment, run))?)?,
                false => {}
            }
        }
        for array in Array::split(&launcher.site, unqueued) {
            writeln!(out, "    {}", array.submit_line(experiment))?;
        }
        plan.inert_axes().iter().for_each(|note| say!("note: {note}"));
        Ok(())
    }
}

/// Does or submits what is left of one spec, and tells whether nothing failed.
fn carry_out(plan: &Plan, runner: &Runner) -> anyhow::Result<bool> {
    let site = &runner.launcher.site;
    let own = if slurm::submits(site) {
        &slurm::submit(plan, site, runner.observer, |job| print_line(job))?
    } else {
        &plan.runs
    };
    let all_done = runner.run_all(&plan.experiment, own)?;
    if own.len() < plan.runs.len() {
        return plan.experiment.refresh().map(|_| all_done);
    }
    Ok(conclude(plan, !runner.signals.want_stop())? && all_done)
}

/// Writes the tables and the report, and tells whether the expectations hold.
fn conclude(plan: &Plan, judge: bool) -> anyhow::Result<bool> {
    let states = plan.experiment.refresh()?;
    say!("{}: {}", plan.name, status::summary(&states));
    if plan.experiment.superseded_csv().exists() {
        say!("{}: runs of earlier settings, inputs or releases are kept in superseded.csv", plan.name);
    }
    let report = report::write_report(&CATALOG, &plan.experiment.0)?;
    writeln!(stdout(), "{}\n{}", plan.experiment.runs_csv().display(), report.display()).ok();
    Ok(!judge || check_expectations(plan, &states, &Terminal::default()))
}
