//! `vecsweep run`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::bulletin::Bulletin;
use super::output::{exit_code, print_json, print_line, refresh, refusal, summary};
use super::terminal::{Terminal, say};
use crate::models::CATALOG;
use crate::record::Experiment;
use crate::report;
use crate::runner::slurm::{self, Array, Submission};
use crate::runner::{
    Action, Launcher, Plan, Planner, Runner, Searcher, Share, Signals, Site, check_expectations,
};
use crate::spec::{Auto, SpecError, Sweep};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  vecsweep run experiment.toml
  vecsweep run experiment.toml --set cluster.ranks=4 --set 'sweep.grid.seed=[1,2,3]'
  vecsweep run experiment.toml --jobs auto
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
    /// Train up to N runs at once, each on its own cores; `auto` is as many as fit [default: 1, or auto for a search that times nothing]
    #[arg(long, short, value_name = "N", value_parser = parse_jobs)]
    jobs: Option<Auto<usize>>,
    /// List the runs and their launch lines, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Train again what is done, keeping each old result until its new one is complete
    #[arg(long)]
    force: bool,
    /// Stop at the first run that fails
    #[arg(long)]
    fail_fast: bool,
    /// In place of paths, print a JSON object a line for each run: its columns of runs.csv, and its folder as `dir`
    #[arg(long, conflicts_with = "dry_run")]
    json: bool,
}

/// One spec's runs. Those of a search are the ones that it has drawn so far.
type Work = (Plan, Option<Searcher>);

fn parse_jobs(text: &str) -> Result<Auto<usize>, &'static str> {
    if text.eq_ignore_ascii_case("auto") {
        return Ok(Auto::Auto);
    }
    text.parse().ok().filter(|&jobs| jobs > 0).map(Auto::Set).ok_or("use a whole number from 1, or auto")
}

impl Run {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let launcher = Launcher::new(Site::read(self.site.as_deref())?);
        let mut planner = Planner::new(&launcher.site);
        let mut plans = self.plan(&launcher, &mut planner).map_err(refusal)?;
        for (plan, _) in &plans {
            plan.revision_note().inspect(|note| say!("{}: {note}", plan.name));
        }
        if self.dry_run {
            plans.iter().try_for_each(|(plan, _)| self.show(plan, &launcher))?;
            return Ok(ExitCode::SUCCESS);
        }
        let register = |(plan, searcher): &Work| {
            plan.experiment
                .register(plan.entries(), searcher.as_ref().map(|searcher| searcher.record().clone()))
        };
        let _leases: Vec<_> = plans.iter().map(register).try_collect().map_err(refusal)?;
        for (plan, _) in plans.iter().filter(|_| self.force) {
            plan.runs.iter().try_for_each(|run| Action::force(&plan.experiment, run))?;
        }

        let signals = Signals::listen()?;
        let terminal = Terminal::default();
        let bulletin = Bulletin::new(&terminal);
        let runner = Runner {
            launcher: &launcher,
            signals: &signals,
            observer: &terminal,
            on_output: &|path| self.print(path.display()),
            on_refresh: &|experiment, states| bulletin.publish(experiment, states),
            fail_fast: self.fail_fast,
            jobs: self.jobs,
        };
        let mut success = true;
        for (plan, searcher) in &mut plans {
            let is_skipped = signals.want_stop() || (self.fail_fast && !success);
            let outcome = match searcher {
                _ if is_skipped => Ok(false),
                Some(searcher) => self.search(plan, searcher, &mut planner, &runner),
                None => self.carry_out(plan, &runner),
            };
            // However it ended, the tables are left true.
            let refreshed = refresh(&plan.experiment);
            if self.json {
                print_json(&plan.experiment, &plan.experiment.states_of(plan.entries())?);
            }
            success &= outcome?;
            refreshed?;
        }
        Ok(exit_code(success))
    }

    /// Does or submits what is left of one spec, and tells whether nothing failed.
    fn carry_out(&self, plan: &mut Plan, runner: &Runner) -> anyhow::Result<bool> {
        let site = &runner.launcher.site;
        let Submission { local, is_whole } = match slurm::submits(site) {
            true => slurm::submit(plan, site, runner.observer, |job| self.print(job))?,
            false => Submission { local: plan.runs.clone(), is_whole: true },
        };
        let all_done = runner.run_all(&plan.experiment, &local)?;
        if local.len() < plan.runs.len() {
            return Ok(all_done && is_whole);
        }
        runner.follow_edited_sets(plan)?;
        Ok(self.conclude(plan, None, runner)? && all_done)
    }

    /// Goes on with a search until its budget is spent, and tells whether nothing failed.
    fn search(
        &self,
        plan: &mut Plan,
        searcher: &mut Searcher,
        planner: &mut Planner,
        runner: &Runner,
    ) -> anyhow::Result<bool> {
        let outcome = searcher.run(runner, planner, self.force);
        plan.runs = searcher.runs();
        let success = outcome? & self.conclude(plan, Some(searcher), runner)?;
        if plan.experiment.best_spec().exists() {
            self.print(plan.experiment.best_spec().display());
        }
        Ok(success)
    }

    /// Writes the report, and tells whether all runs ended well and as expected.
    fn conclude(&self, plan: &Plan, searcher: Option<&Searcher>, runner: &Runner) -> anyhow::Result<bool> {
        // The folder may also list another command's runs, which are not this one's to answer for.
        plan.experiment.refresh()?;
        let states = plan.experiment.states_of(plan.entries())?;
        say!("{}: {}", plan.name, summary(&states));
        if plan.experiment.superseded_csv().exists() {
            say!("{}: runs of earlier settings, inputs or releases are kept in superseded.csv", plan.name);
        }
        let report = report::write_report(&CATALOG, &plan.experiment.0)?;
        self.print(plan.experiment.runs_csv().display());
        self.print(report.display());
        // Only a search's best trials are meant to be good.
        let winners = searcher.map(Searcher::winners);
        let judged = winners.as_ref().unwrap_or(&plan.runs);
        let as_expected = runner.signals.want_stop() || check_expectations(plan, judged, runner.observer)?;
        Ok(as_expected && plan.runs.iter().zip(&states).all(|(run, state)| run.may_end_as(state.status)))
    }

    /// Prints a path or a job id, unless standard output is for JSON.
    fn print(&self, line: impl std::fmt::Display) {
        if !self.json {
            print_line(line);
        }
    }

    /// Checks all that can be checked, cheapest first.
    fn plan(&self, launcher: &Launcher, planner: &mut Planner) -> anyhow::Result<Vec<Work>> {
        let files = self.spec_files()?;
        let sweeps: Vec<_> = files.iter().map(|file| Sweep::load(&CATALOG, file, &self.set)).try_collect()?;
        if let Some(name) = sweeps.iter().map(|sweep| &sweep.name).duplicates().next() {
            bail!("two specs are called `{name}`, and would share one results folder: rename one");
        }
        for sweep in &sweeps {
            ensure!(
                sweep.search.is_none() || !slurm::submits(&launcher.site),
                "{}: a search draws each trial from the last ones, so it cannot be queued as an array. \
                 Give this command to sbatch --wrap, or run it under salloc",
                sweep.name
            );
            if !self.dry_run {
                Experiment(self.results.join(&sweep.name)).create()?;
            }
            // A job finds its launcher on the compute node, once its modules are loaded.
            for run in sweep.runs.iter().filter(|_| !slurm::submits(&launcher.site)) {
                launcher.launch(&run.settings().cluster, &[])?;
            }
        }
        let plan = |(sweep, file): (Sweep, PathBuf)| {
            self.plan_one(sweep, planner).map_err(|error| match error.is::<SpecError>() {
                true => error,
                false => error.context(file.display().to_string()),
            })
        };
        sweeps.into_iter().zip(files).map(plan).collect()
    }

    fn plan_one(&self, sweep: Sweep, planner: &mut Planner) -> anyhow::Result<Work> {
        let terminal = Terminal::default();
        let search = sweep.search.clone();
        let mut plan = planner.plan(sweep, &self.results, &terminal)?;
        let Some(search) = search else { return Ok((plan, None)) };
        let mut searcher = Searcher::resume(search, &plan, planner, &terminal)?;
        if self.dry_run {
            searcher.draw_first_trials(planner, &terminal)?;
            say!(
                "{}: a search's later trials depend on results, so only its first ones are listed",
                plan.name
            );
        }
        plan.runs = searcher.runs();
        Ok((plan, Some(searcher)))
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
        let experiment = &plan.experiment;
        let mut out = stdout().lock();
        writeln!(out, "{}, runs: {}", experiment.0.display(), plan.runs.len())?;
        let busy = slurm::busy(experiment, &launcher.site)?;
        let mut unqueued = Vec::new();
        for run in &plan.runs {
            let action = Action::needed(experiment, run)?;
            let action = if self.force { action.forced() } else { action };
            let state = match action {
                Action::UpToDate => "done",
                _ if busy.contains(&run.id) => "started",
                Action::Diverged(_) => "diverged",
                Action::Update => "rescore",
                Action::Train if run.trial.is_some() && !self.force && experiment.is_pruned(&run.id) => {
                    "pruned"
                }
                Action::Train if experiment.folder(&run.id).checkpoint().exists() => "resume",
                Action::Train => "to run",
                Action::Redo => "redo",
            };
            writeln!(out, "{state:8}  {}", run.name())?;
            match action.trains() && state != "pruned" && !busy.contains(&run.id) {
                true if slurm::submits(&launcher.site) => unqueued.push(run.clone()),
                true => writeln!(
                    out,
                    "    {}",
                    launcher.launch_run(run, &action.folder(experiment, run), &Share::default())?
                )?,
                false => {}
            }
        }
        for array in Array::split(&launcher.site, unqueued) {
            writeln!(out, "    {}", array.submit_line(experiment))?;
        }
        plan.axes_without_effect().iter().for_each(|note| say!("note: {note}"));
        Ok(())
    }
}
