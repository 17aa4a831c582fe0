//! Readies a run: resolves every `auto`, allocates the model, and starts or restores it.

use std::io::Read;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::RowModel;
use super::exchange::Exchange;
use super::layout::Layout;
use super::lockstep::Lockstep;
use super::replicas::Replicas;
use super::route::{Alone, Route};
use super::schedule::Schedule;
use super::shards::Shards;
use super::team::Team;
use super::whole::Reader;
use crate::math::random::CounterRng;
use crate::spec::{Period, Words};
use crate::worker::Job;

/// All that a checkpoint needs besides the model, since randomness is addressed by position.
#[derive(Serialize, Deserialize)]
pub struct Resume {
    /// By rank and thread.
    pub positions: Vec<Vec<u64>>,
}

/// Trains `model` on this job's ranks and threads. Rank 0 then calls `conclude` with its rows and counts.
pub fn train<M: RowModel, T>(
    job: &mut Job,
    model: &M,
    conclude: impl FnOnce(&Job, &Reader, &[f32]) -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    let (cluster, work, settings) = (job.cluster, model.workload(), job.run.settings().clone());
    let layout = Layout::choose(&settings, work, job.threads, job.hosts.memory_per_rank());
    job.reserve_memory(layout.bytes_per_rank, layout.remedy())?;
    let schedule = Schedule::new(&settings.sync, work, cluster.size(), job.threads, &layout);
    let repeatable = matches!(schedule.period, Period::Words(_)) && layout.replicas == job.threads;
    announce(job, &layout, &schedule, repeatable);

    let mut team = Team::new(model, cluster, job.threads, CounterRng::new(settings.seed).split(u64::MAX))?;
    let held = if layout.sharded { [0; 2] } else { work.rows };
    let mut replicas = Replicas::new(held, work.dim, layout.replicas, cluster.size() * layout.replicas > 1)?;
    let mut route: Box<dyn Route> = match cluster.size() {
        1 => Box::new(Alone(settings.sync.merge)),
        _ if layout.sharded => {
            Box::new(Shards::new(&settings.sync, cluster, work.rows, work.dim, layout.replicas)?)
        }
        _ => Box::new(Exchange::new(&settings.sync, cluster, work.dim, layout.replicas)),
    };
    match job.open::<Resume>()? {
        Some((resume, mut payload)) => {
            team.seek(&resume.positions[cluster.rank()]);
            let counts = bytemuck::cast_slice_mut(&mut team.counts);
            payload.iter_mut().try_for_each(|payload| payload.read_exact(counts))?;
            cluster.broadcast(0, counts);
            route.whole(&mut replicas).restore(cluster, &mut payload)?;
        }
        None => route.whole(&mut replicas).fill(|matrix, row, values| model.start_row(matrix, row, values)),
    }
    replicas.reset();

    let tally = Default::default();
    let mut run = Lockstep { job, model, schedule, team, replicas, route, repeatable, tally };
    run.run()?;
    run.route.whole(&mut run.replicas).at_root(cluster, |reader| conclude(run.job, reader, &run.team.counts))
}

fn announce(job: &mut Job, layout: &Layout, schedule: &Schedule, repeatable: bool) {
    let (period_s, period_words) = match schedule.period {
        Period::Time(time) => (Some(time.0.as_secs_f64()), None),
        Period::Words(Words(words)) => (None, Some(words)),
    };
    job.record_resolved(schedule.pins());
    job.record_resolved([("cluster.replicas", (layout.replicas as i64).into())]);
    job.add_results(json!({
        "replicas": layout.replicas,
        "period_s": period_s,
        "period_words": period_words,
        "message_bytes": job.run.settings().sync.message_size.0,
        "repeatable": repeatable,
    }));
    job.note(format!("replicas: {}; period: {}", layout.replicas, schedule.period));
}
