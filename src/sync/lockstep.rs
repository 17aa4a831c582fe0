//! The training loop: a period of training, then a sync, on every rank in step.

use std::time::Instant;

use super::RowModel;
use super::health::{WATCHED_ROWS, largest_norm};
use super::replicas::{Parcel, Replicas};
use super::route::Route;
use super::schedule::{Plan, Schedule};
use super::setup::Resume;
use super::tally::Tally;
use super::team::{Team, Until};
use crate::record::SyncKind;
use crate::spec::Period;
use crate::worker::Job;

pub struct Lockstep<'a, 'job, M: RowModel> {
    pub job: &'a mut Job<'job>,
    pub model: &'a M,
    pub schedule: Schedule,
    pub team: Team<'a, M>,
    pub replicas: Replicas,
    pub route: Box<dyn Route>,
    pub repeatable: bool,
    /// Of the interval under way.
    pub tally: Tally,
}

/// A sync that travels while the next period trains.
struct Flight {
    plan: Plan,
    tally: Tally,
    added_counts: Vec<f32>,
}

impl<M: RowModel> Lockstep<'_, '_, M> {
    pub fn run(&mut self) -> anyhow::Result<()> {
        let mut number = self.job.start_clock().syncs;
        let (mut before, mut flight) = (self.progress(number), None);
        loop {
            number += 1;
            self.stock(number, before);
            self.train_period(number, flight.take())?;
            let progress = self.progress(number);
            let marks = self.job.run.settings().eval.during as f64 + 1.0;
            if progress < 1.0 && (progress * marks).floor() > (before * marks).floor() {
                self.score(progress)?;
            }

            let mut plan = self.schedule.plan(number, before..progress);
            // An extra full sync would change a repeatable run's result, so that waits for a scheduled one.
            if self.job.checkpoint_is_due() && !self.repeatable && !plan.settles && self.replicas.merges() {
                plan = self.schedule.settling(SyncKind::Full);
            }
            let start = Instant::now();
            self.route.begin(&mut self.replicas);
            self.tally.add_standstill(start, None);
            if self.overlaps(&plan) {
                self.launch(&self.parcels(&plan));
                flight = Some(Flight {
                    tally: self.cut_tally(&plan),
                    added_counts: self.team.take_added_counts(),
                    plan,
                });
            } else {
                self.sync_now(&plan)?;
                if plan.kind == SyncKind::Closing {
                    return Ok(());
                }
                if self.job.checkpoint_is_due() && (plan.kind != SyncKind::Partial || !self.replicas.merges())
                {
                    self.checkpoint()?;
                }
            }
            before = progress;
        }
    }

    fn overlaps(&self, plan: &Plan) -> bool {
        self.job.run.settings().sync.overlap && self.job.cluster.size() > 1 && !plan.settles
    }

    /// Where training stands at sync `number`, when the period is in words.
    fn mark(&self, number: u64) -> Option<Until> {
        Some(Until::Share { done: self.schedule.words_by(number)?, total: self.model.workload().words() })
    }

    /// The share of the run that is trained at sync `number`. With a period in time, that is now.
    fn progress(&mut self, number: u64) -> f64 {
        let total = self.model.workload().words();
        if let Some(done) = self.schedule.words_by(number) {
            return done as f64 / total as f64;
        }
        let start = Instant::now();
        let words = self.job.cluster.all_gather(self.team.positions().iter().sum::<u64>());
        self.tally.step.times.wait_s += start.elapsed().as_secs_f64();
        words.iter().sum::<u64>() as f64 / total as f64
    }

    /// Gets the rows for the period before sync `number`. Only a period in words lets them be known ahead.
    fn stock(&mut self, number: u64, before: f64) {
        let Some(marks) = (number - 1..=number + 1).map(|at| self.mark(at)).collect::<Option<Vec<_>>>()
        else {
            return;
        };
        let (start, progress) = (Instant::now(), self.progress(number));
        let overlaps = self.overlaps(&self.schedule.plan(number, before..progress));
        let needs = |ahead: u64| self.team.needs(marks[ahead as usize], marks[ahead as usize + 1]);
        let journey =
            self.route.stock(&mut self.replicas, self.job.cluster, &self.team.crew, &needs, overlaps);
        self.tally.add_traffic(journey);
        self.tally.add_standstill(start, journey);
        self.tally.rows_requested =
            self.replicas.borrowed().map_or(0, |[first, second]| (first.len + second.len) as u64);
    }

    /// Trains up to sync `number`, and meanwhile sees the sync before it home.
    fn train_period(&mut self, number: u64, mut flight: Option<Flight>) -> anyhow::Result<()> {
        let (start, cluster) = (Instant::now(), self.job.cluster);
        let until = match self.schedule.period {
            Period::Words(_) => self.mark(number).expect("it is in words"),
            Period::Time(time) => Until::Time(start + time.0),
        };
        let (loss, trained, journey) =
            self.team.train(&self.replicas.share(), until, || -> anyhow::Result<_> {
                let mut journey = None;
                if let Some(Flight { plan, tally, added_counts }) = &mut flight {
                    journey = self.route.travel(cluster);
                    tally.add_traffic(journey);
                    tally.add_sent(cluster.tree_all_reduce(0, added_counts, &mut Vec::new()));
                    tally.publish(plan, self.model.workload(), self.job)?;
                }
                self.tally.add_traffic(self.route.look_ahead(cluster));
                Ok(journey)
            });
        let journey = journey?;
        self.tally.loss += loss;
        self.tally.step.times.compute_s += (trained - start).as_secs_f64();
        if let Some(flight) = flight {
            self.team.crew.install(|| self.route.land(&mut self.replicas));
            self.model.update_counts(&mut self.team.counts, &flight.added_counts);
        }
        self.tally.add_standstill(trained, journey);
        Ok(())
    }

    fn parcels(&self, plan: &Plan) -> Vec<Parcel> {
        let work = self.model.workload();
        // Nothing will read the second matrix after the last sync, unless it is saved.
        let matrices = if plan.kind == SyncKind::Closing && !work.keeps_second { 1 } else { 2 };
        Parcel::cover(&plan.ranges, &work.rows[..matrices])
    }

    fn launch(&mut self, parcels: &[Parcel]) {
        let start = Instant::now();
        self.team.crew.install(|| self.route.launch(&mut self.replicas, parcels));
        self.tally.add_standstill(start, None);
    }

    /// Makes a sync that training waits for.
    fn sync_now(&mut self, plan: &Plan) -> anyhow::Result<()> {
        let cluster = self.job.cluster;
        let per_round = if plan.settles { self.route.parcels_per_round() } else { usize::MAX };
        for parcels in self.parcels(plan).chunks(per_round) {
            self.launch(parcels);
            let (start, journey) = (Instant::now(), self.route.travel(cluster));
            self.team.crew.install(|| self.route.land(&mut self.replicas));
            self.tally.add_traffic(journey);
            self.tally.add_standstill(start, journey);
        }
        let start = Instant::now();
        if matches!(plan.kind, SyncKind::Full | SyncKind::Forced) {
            self.team.crew.install(|| self.route.settle(&mut self.replicas));
        }
        let mut added = self.team.take_added_counts();
        self.tally.add_sent(cluster.tree_all_reduce(0, &mut added, &mut Vec::new()));
        self.model.update_counts(&mut self.team.counts, &added);
        self.tally.add_standstill(start, None);
        self.cut_tally(plan).publish(plan, self.model.workload(), self.job)?;
        Ok(())
    }

    /// Ends the interval, with a look at the rows' norms.
    fn cut_tally(&mut self, plan: &Plan) -> Tally {
        let elapsed_s = self.job.logger.elapsed_s();
        let largest_norm = match plan.kind {
            SyncKind::Closing => largest_norm(self.route.whole(&mut self.replicas).matrices, usize::MAX),
            _ => largest_norm(&self.replicas.copies[0], WATCHED_ROWS),
        };
        Tally {
            elapsed_s,
            largest_norm,
            words: self.team.positions().iter().sum(),
            ..std::mem::take(&mut self.tally)
        }
    }

    fn score(&mut self, progress: f64) -> anyhow::Result<()> {
        let (elapsed_s, latest) = (self.job.logger.elapsed_s(), self.route.latest(&mut self.replicas));
        self.job.untimed(|job| {
            let scores =
                latest.at_root(job.cluster, |reader| Ok(self.model.score(reader, &self.team.counts)))?;
            scores.map_or(Ok(()), |scores| job.logger.log_scores(elapsed_s, progress, &scores))
        })
    }

    fn checkpoint(&mut self) -> anyhow::Result<()> {
        let resume = Resume { positions: self.job.cluster.all_gather_json(&self.team.positions()) };
        let (whole, counts) = (self.route.whole(&mut self.replicas), bytemuck::cast_slice(&self.team.counts));
        self.job.checkpoint_together_if_due(|job| {
            let save = |reader: &super::Reader| {
                job.logger
                    .save_checkpoint(&resume, |out| out.write_all(counts).and_then(|()| reader.save(out)))
            };
            whole.at_root(job.cluster, save).map(drop)
        })
    }
}
