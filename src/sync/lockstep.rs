//! The training loop: a period of training, then a sync, on every rank in step.

use std::io::Read;
use std::time::Instant;

use indicatif::HumanBytes;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::exchange::Exchange;
use super::health::{WATCHED_ROWS, largest_norm};
use super::layout::Layout;
use super::replicas::{Parcel, Replicas};
use super::schedule::{Plan, Schedule};
use super::tally::Tally;
use super::team::{Team, Until};
use super::{RowModel, Workload};
use crate::job::Job;
use crate::math::matrix::Matrix;
use crate::math::random::Stream;
use crate::record::{Requests, SyncKind};
use crate::spec::{Period, Words};

/// All that a checkpoint needs besides the matrices, since randomness is addressed by position.
#[derive(Serialize, Deserialize)]
struct Resume {
    /// By rank and thread.
    positions: Vec<Vec<u64>>,
}

/// Trains `model` on this job's ranks and threads. Every rank gets the final matrices.
pub fn train<M: RowModel>(job: &mut Job, model: &M) -> anyhow::Result<[Matrix; 2]> {
    let (cluster, work, settings) = (job.cluster, model.workload(), job.run.settings.clone());
    let layout = Layout::choose(&settings, work, job.threads, job.hosts.memory_per_rank())?;
    let copies = cluster.size() * layout.replicas;
    let schedule = Schedule::new(&settings.sync, work, cluster.size(), job.threads, copies);
    let (period_s, period_words) = match schedule.period {
        Period::Time(time) => (Some(time.0.as_secs_f64()), None),
        Period::Words(Words(words)) => (None, Some(words)),
    };
    let repeatable = period_words.is_some() && layout.replicas == job.threads;
    job.pin(schedule.pins());
    job.pin([("cluster.replicas", (layout.replicas as i64).into())]);
    job.describe(json!({
        "replicas": layout.replicas,
        "period_s": period_s,
        "period_words": period_words,
        "message_bytes": settings.sync.message_size.0,
        "repeatable": repeatable,
    }));
    job.journal.note(format!(
        "{} x {} threads, {} replicas and {} of memory a rank, a sync every {}",
        cluster.size(),
        job.threads,
        layout.replicas,
        HumanBytes(layout.bytes_per_rank),
        schedule.period
    ));

    let mut team = Team::new(model, cluster, job.threads, Stream::new(settings.seed).branch(u64::MAX))?;
    let mut replicas = Replicas::new(work.rows, work.dim, layout.replicas, copies > 1)?;
    match job.open::<Resume>()? {
        Some((resume, mut payload)) => {
            team.seek(&resume.positions[cluster.rank()]);
            for matrix in replicas.model() {
                if let Some(payload) = &mut payload {
                    payload.read_exact(matrix.bytes_mut())?;
                }
                cluster.broadcast(0, matrix.bytes_mut());
            }
        }
        None => model.initialize(replicas.model()),
    }
    replicas.reset();

    let exchange = Exchange::new(&settings.sync, work.dim, cluster.size(), layout.replicas);
    let (tally, requests) = Default::default();
    let mut run =
        Lockstep { job, model, work, schedule, team, replicas, exchange, repeatable, tally, requests };
    run.run()?;
    Ok(run.replicas.into_model())
}

struct Lockstep<'a, 'job, M: RowModel> {
    job: &'a mut Job<'job>,
    model: &'a M,
    work: &'a Workload,
    schedule: Schedule,
    team: Team<'a, M>,
    replicas: Replicas,
    exchange: Exchange,
    repeatable: bool,
    /// Of the interval under way.
    tally: Tally,
    /// As of the last sync logged.
    requests: Requests,
}

impl<M: RowModel> Lockstep<'_, '_, M> {
    fn run(&mut self) -> anyhow::Result<()> {
        let mut number = self.job.begin().syncs;
        let (mut before, mut in_flight) = (self.progress(number), None);
        loop {
            number += 1;
            self.train_period(number, in_flight.take())?;
            let progress = self.progress(number);
            let marks = self.job.run.settings.eval.during as f64 + 1.0;
            if progress < 1.0 && (progress * marks).floor() > (before * marks).floor() {
                self.score(progress)?;
            }

            let mut plan = self.schedule.plan(number, before..progress);
            // An extra full sync would change a repeatable run's result, so that waits for a scheduled one.
            if self.requests.any() && !self.repeatable && !plan.settles && self.replicas.merges() {
                plan = self.schedule.settling(SyncKind::Full);
            }
            let overlaps = self.job.run.settings.sync.overlap && self.job.cluster.size() > 1 && !plan.settles;
            self.launch(&plan);
            if overlaps {
                in_flight = Some((plan, self.cut_tally(WATCHED_ROWS)));
            } else {
                self.finish(&plan)?;
                if plan.kind == SyncKind::Closing {
                    return Ok(());
                }
                if self.requests.any() && (plan.kind != SyncKind::Partial || !self.replicas.merges()) {
                    self.checkpoint()?;
                }
            }
            before = progress;
        }
    }

    /// Trains up to sync `number`, and meanwhile sees the sync before it home.
    fn train_period(&mut self, number: u64, in_flight: Option<(Plan, Tally)>) -> anyhow::Result<()> {
        let start = Instant::now();
        let until = match self.schedule.period {
            Period::Words(words) => {
                Until::Share { done: self.words_by(number, words), total: self.work.words() }
            }
            Period::Time(time) => Until::Time(start + time.0),
        };
        let (loss, trained, travelled) = self.team.train(&mut self.replicas.copies, until, || {
            in_flight.map(|(plan, mut tally)| {
                let all_arrived = travel(&mut self.exchange, self.job, &mut tally);
                (tally.publish(&plan, self.work, self.job.cluster, &mut self.job.journal), all_arrived)
            })
        });
        self.tally.loss += loss;
        self.tally.times.compute_s += (trained - start).as_secs_f64();
        if let Some((requests, all_arrived)) = travelled {
            self.requests = requests?;
            self.team.pool.install(|| self.exchange.land(&mut self.replicas));
            self.tally.add_standstill(trained.elapsed(), all_arrived.saturating_duration_since(trained));
        }
        Ok(())
    }

    fn words_by(&self, number: u64, Words(period): Words) -> u64 {
        period.saturating_mul(number * self.job.cluster.size() as u64).min(self.work.words())
    }

    /// The share of the run that is trained at sync `number`.
    fn progress(&mut self, number: u64) -> f64 {
        let words = match self.schedule.period {
            Period::Words(words) => self.words_by(number, words),
            Period::Time(_) => {
                let start = Instant::now();
                let words = self.job.cluster.all_gather(self.team.positions().iter().sum::<u64>());
                self.tally.times.wait_s += start.elapsed().as_secs_f64();
                words.iter().sum()
            }
        };
        words as f64 / self.work.words() as f64
    }

    /// The matrices that a sync covers: nothing will read the second after the last.
    fn matrices(&self, plan: &Plan) -> usize {
        if plan.kind == SyncKind::Closing && !self.work.keeps_second { 1 } else { 2 }
    }

    /// Merges this rank's copies, and packs their changes if there are other ranks.
    fn launch(&mut self, plan: &Plan) {
        if !self.replicas.merges() {
            return;
        }
        let start = Instant::now();
        let parcels = Parcel::cover(&plan.ranges, &self.work.rows[..self.matrices(plan)]);
        let (rank, ranks) = (self.job.cluster.rank(), self.job.cluster.size());
        let merge = self.job.run.settings.sync.merge;
        self.team.pool.install(|| match ranks {
            1 => self.replicas.merge(&parcels, merge),
            _ => self.exchange.launch(&mut self.replicas, parcels, rank),
        });
        self.tally.times.transfer_s += start.elapsed().as_secs_f64();
    }

    /// Completes a sync that training waits for.
    fn finish(&mut self, plan: &Plan) -> anyhow::Result<()> {
        if self.job.cluster.size() > 1 {
            let start = Instant::now();
            let all_arrived = travel(&mut self.exchange, self.job, &mut self.tally);
            self.team.pool.install(|| {
                self.exchange.land(&mut self.replicas);
                // Copies still hold what rounding kept back, which a checkpoint would lose.
                if matches!(plan.kind, SyncKind::Full | SyncKind::Forced) {
                    self.replicas.reset();
                }
            });
            self.tally.add_standstill(start.elapsed(), all_arrived - start);
        }
        let tally = self.cut_tally(if plan.kind == SyncKind::Closing { usize::MAX } else { WATCHED_ROWS });
        self.requests = tally.publish(plan, self.work, self.job.cluster, &mut self.job.journal)?;
        Ok(())
    }

    /// Ends the interval, with a look at the norms of the leading `rows`.
    fn cut_tally(&mut self, rows: usize) -> Tally {
        Tally {
            elapsed_s: self.job.journal.elapsed_s(),
            largest_norm: largest_norm(&self.replicas.copies[0], rows),
            words: self.team.positions().iter().sum(),
            ..std::mem::take(&mut self.tally)
        }
    }

    fn score(&mut self, progress: f64) -> anyhow::Result<()> {
        let elapsed_s = self.job.journal.elapsed_s();
        self.job.off_the_clock(|job| match job.cluster.is_root() {
            true => job.journal.log_scores(elapsed_s, progress, &self.model.score(&self.replicas.copies[0])),
            false => Ok(()),
        })
    }

    fn checkpoint(&mut self) -> anyhow::Result<()> {
        let resume = Resume { positions: self.job.cluster.all_describe(&self.team.positions()) };
        let matrices = &*self.replicas.model();
        let requests = std::mem::take(&mut self.requests);
        self.job
            .checkpoint(requests, &resume, |out| matrices.iter().try_for_each(|m| out.write_all(m.bytes())))
    }
}

/// Returns when the slowest rank had arrived.
fn travel(exchange: &mut Exchange, job: &Job, tally: &mut Tally) -> Instant {
    let journey = exchange.travel(job.cluster);
    (tally.rows_sent, tally.messages, tally.bytes_sent) =
        (journey.rows, journey.traffic.messages, journey.traffic.bytes);
    journey.all_arrived
}
