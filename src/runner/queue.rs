//! Works through an agenda, with as many runs at once as the machine takes, beside any other runners on the folder.
//!
//! One thread hands out runs and cores. Each run has another, which does all its writing and waiting.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::action::Action;
use super::agenda::{Agenda, Listed, Task};
use super::execution::Execution;
use super::launch::Launcher;
use super::machine::{Demand, Grant, Machine};
use super::pace::Pace;
use super::plan::{Plan, Planner};
use super::planned_run::PlannedRun;
use super::signals::Signals;
use crate::io::{Observer, Silent};
use crate::record::{Experiment, Lease, Manifest, NeedsMemory, RunState, Status};
use crate::spec::Auto;

pub struct Runner<'a> {
    pub launcher: &'a Launcher,
    pub signals: &'a Signals,
    pub observer: &'a dyn Observer,
    /// Hears of each file of a run that has just finished.
    pub on_output: &'a (dyn Fn(&Path) + Sync),
    /// Gets the listed runs each time that the tables have been rebuilt in the course of a sweep.
    pub on_refresh: &'a dyn Fn(&Experiment, &[RunState]),
    pub fail_fast: bool,
    /// `--jobs`, if it was given.
    pub jobs: Option<Auto<usize>>,
}

impl Runner<'_> {
    /// Tells whether every run is done.
    pub fn run_all(&self, experiment: &Experiment, runs: &[PlannedRun]) -> anyhow::Result<bool> {
        let jobs = self.jobs.map_or(1, |jobs| jobs.or_else(|| usize::MAX));
        let machine = Machine::survey(self.launcher, jobs.min(runs.len()))?;
        self.work_through(experiment, &mut Listed::new(runs), machine)
    }

    /// Tells whether the agenda was finished with success.
    pub(super) fn work_through(
        &self,
        experiment: &Experiment,
        agenda: &mut dyn Agenda,
        machine: Machine,
    ) -> anyhow::Result<bool> {
        let queue = Queue {
            runner: self,
            experiment,
            agenda,
            machine,
            waiting: VecDeque::new(),
            taken: Vec::new(),
            running: Vec::new(),
            pace: Pace::new(),
            last_start: Instant::now(),
            tables_are_stale: false,
            success: true,
        };
        std::thread::scope(|scope| queue.run(scope))
    }

    /// Scores again what was scored on a version of an evaluation set that is no longer the file's.
    pub fn follow_edited_sets(&self, plan: &mut Plan) -> anyhow::Result<()> {
        let mut planner = Planner::default();
        for run in &mut plan.runs {
            // A set that is now unreadable leaves the plan as it was.
            if let Ok(scoring) = planner.scoring(&run.spec, &Silent) {
                run.scoring = scoring.digest;
            }
        }
        plan.experiment.add_to_index(plan.entries())?;
        let is_stale = |run: &&PlannedRun| {
            let manifest = Manifest::read(&plan.experiment.folder(&run.id)).ok().flatten();
            let has_other_scores = manifest
                .is_some_and(|found| found.status == Status::Done && found.scores_on(&run.scoring).is_none());
            has_other_scores
                && Action::needed(&plan.experiment, run).is_ok_and(|action| action == Action::Update)
        };
        self.run_all(&plan.experiment, &plan.runs.iter().filter(is_stale).cloned().collect_vec()).map(drop)
    }
}

/// A task that the agenda has given out.
struct Entry {
    task: Task,
    demand: Demand,
    /// Whether another runner has been seen to have it.
    was_taken: bool,
}

struct Running {
    run_id: String,
    grant: Grant,
    concurrent: Arc<AtomicUsize>,
}

/// What a run's thread sends when it ends.
type Ending = (Entry, std::thread::Result<anyhow::Result<Status>>);

struct Queue<'a> {
    runner: &'a Runner<'a>,
    experiment: &'a Experiment,
    agenda: &'a mut dyn Agenda,
    machine: Machine,
    /// They start in this order, so that small runs cannot keep a large one waiting for ever.
    waiting: VecDeque<Entry>,
    /// Other runners have these.
    taken: Vec<Entry>,
    running: Vec<Running>,
    pace: Pace,
    last_start: Instant,
    tables_are_stale: bool,
    success: bool,
}

impl<'a> Queue<'a> {
    fn run<'scope>(mut self, scope: &'scope Scope<'scope, 'a>) -> anyhow::Result<bool> {
        let (sender, endings) = mpsc::channel();
        loop {
            while let Some((entry, lease, grant)) = self.next_to_start()? {
                // Between two runs, rebuilding disturbs no timing.
                if self.pace.is_due() {
                    self.refresh()?;
                } else {
                    self.tables_are_stale = true;
                }
                self.start(scope, entry, lease, grant, sender.clone());
            }
            if self.running.is_empty() && self.is_stopping() {
                let is_finished =
                    self.waiting.is_empty() && self.taken.is_empty() && self.agenda.is_finished();
                return Ok(self.success && is_finished);
            }
            if self.running.is_empty() && self.taken.is_empty() {
                return Ok(self.success);
            }
            // Unequal pauses keep two runners that stepped back together from meeting again.
            match endings.recv_timeout(Duration::from_millis(fastrand::u64(20..200))) {
                Ok(ending) => self.end(ending)?,
                Err(_) if self.should_refresh_meanwhile() => self.refresh()?,
                Err(_) => {}
            }
            self.waiting.extend(self.taken.drain(..));
        }
    }

    fn is_stopping(&self) -> bool {
        self.runner.signals.want_stop() || (self.runner.fail_fast && !self.success)
    }

    /// A run that has the machine to itself may be a timing, so it is disturbed only once, and only if it is long.
    fn should_refresh_meanwhile(&self) -> bool {
        let is_long = self.pace.has_paused_since(self.last_start);
        self.pace.is_due() && (self.machine.jobs() > 1 || (self.tables_are_stale && is_long))
    }

    fn refresh(&mut self) -> anyhow::Result<()> {
        let start = Instant::now();
        self.agenda.save()?;
        let states = self.experiment.refresh()?;
        (self.runner.on_refresh)(self.experiment, &states);
        self.pace.note_done(start);
        self.tables_are_stale = false;
        Ok(())
    }

    /// The next run that has work to do, if there is room for it.
    fn next_to_start(&mut self) -> anyhow::Result<Option<(Entry, Lease, Grant)>> {
        while !self.is_stopping() && self.running.len() < self.machine.jobs() {
            let Some(mut entry) = self.next_entry()? else { break };
            let Task { run, heading, .. } = &entry.task;
            // Most of a resumed sweep is done, and needs neither cores nor a lease.
            match Action::needed(self.experiment, run)? {
                Action::UpToDate => {
                    self.success &= self.agenda.ended(run, Status::Done)?;
                    continue;
                }
                Action::Diverged(error) => {
                    self.runner
                        .observer
                        .note(&format!("{heading} diverged: {error} (--force tries it again)"));
                    self.success &= self.agenda.ended(run, Status::Diverged)?;
                    continue;
                }
                Action::Train if entry.task.stays_pruned(self.experiment) => {
                    self.success &= self.agenda.ended(run, Status::Pruned)?;
                    continue;
                }
                Action::Update | Action::Train | Action::Redo => {}
            }
            let Some(grant) = self.machine.take(entry.demand) else {
                self.waiting.push_front(entry);
                break;
            };
            if let Some(lease) = self.experiment.lease(&run.id)? {
                return Ok(Some((entry, lease, grant)));
            }
            self.machine.give_back(&grant);
            if !std::mem::replace(&mut entry.was_taken, true) {
                self.runner.observer.note(&format!("{heading}: another runner has it"));
            }
            self.taken.push(entry);
        }
        Ok(None)
    }

    fn next_entry(&mut self) -> anyhow::Result<Option<Entry>> {
        if let Some(entry) = self.waiting.pop_front() {
            return Ok(Some(entry));
        }
        let Some(task) = self.agenda.next()? else { return Ok(None) };
        let demand = self.machine.demand(self.runner.launcher, &task.run.spec.settings().cluster)?;
        Ok(Some(Entry { task, demand, was_taken: false }))
    }

    fn start<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, 'a>,
        entry: Entry,
        lease: Lease,
        grant: Grant,
        sender: Sender<Ending>,
    ) {
        let neighbours = self.running.iter().filter(|other| other.grant.shares_a_host_with(&grant));
        let on_host = neighbours.clone().count() + 1;
        for neighbour in neighbours {
            neighbour.concurrent.fetch_max(on_host, Ordering::Relaxed);
        }
        let concurrent = Arc::new(AtomicUsize::new(on_host));
        let share = self.machine.share(&grant);
        self.running.push(Running {
            run_id: entry.task.run.id.clone(),
            grant,
            concurrent: concurrent.clone(),
        });
        self.last_start = Instant::now();

        let Runner { launcher, signals, observer, on_output, .. } = *self.runner;
        let experiment = self.experiment;
        let has_company = self.machine.jobs() > 1;
        scope.spawn(move || {
            let task = &entry.task;
            let concurrent = has_company.then_some(&*concurrent);
            let execution = Execution {
                experiment,
                launcher,
                signals,
                observer,
                on_output,
                task,
                lease,
                share,
                concurrent,
            };
            // The queue would wait for ever for a thread that had panicked.
            let outcome = catch_unwind(AssertUnwindSafe(|| execution.carry_out()));
            sender.send((entry, outcome)).ok();
        });
    }

    fn end(&mut self, (mut entry, outcome): Ending) -> anyhow::Result<()> {
        let run = &entry.task.run;
        for Running { grant, .. } in self.running.extract_if(.., |running| running.run_id == run.id) {
            self.machine.give_back(&grant);
        }
        self.tables_are_stale = true;
        match outcome.unwrap_or_else(|panic| resume_unwind(panic)) {
            Ok(status) => self.success &= self.agenda.ended(run, status)?,
            Err(error) => {
                let need = error.downcast::<NeedsMemory>()?;
                self.runner
                    .observer
                    .note(&format!("{}: {need}, and waits for more room", entry.task.heading));
                entry.demand = self.machine.with_memory(entry.demand, need.fraction_of_host);
                self.waiting.push_front(entry);
            }
        }
        Ok(())
    }
}
