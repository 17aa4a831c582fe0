//! Sets a run up and trains it: plans its memory, allocates the model, starts or restores it, and runs the loop.

use std::io::Read;

use serde_json::json;

use super::auto_schedule::resolved_keys;
use super::memory_plan::MemoryPlan;
use super::row_model::RowModel;
use super::train_loop::{LoopState, TrainLoop};
use super::workers::Workers;
use crate::spec::{Period, Words};
use crate::sync::{Local, ModelReader, Replicas, Replicated, Sharded, SyncStrategy};
use crate::worker::Job;

/// Trains `model` on this job's ranks and threads. Rank 0 then calls `conclude` with the trained rows and the
/// auxiliary state, and only rank 0 gets a result.
pub fn run<M: RowModel, T>(
    job: &mut Job,
    model: &M,
    conclude: impl FnOnce(&Job, &ModelReader, &[f32]) -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    let cluster = job.cluster;
    let work = model.workload();
    let plan = MemoryPlan::choose(job.run.settings(), work, job.threads, job.hosts.memory_per_rank());
    job.reserve_memory(plan.bytes_per_rank, plan.remedy())?;
    let repeatable = matches!(plan.schedule.period, Period::Words(_)) && plan.replicas == job.threads;
    record_plan(job, &plan, repeatable);

    let mut workers = Workers::new(model, job)?;
    // A sharded model's replicas grow to hold each period's working set.
    let rows = if plan.sharded { [0; 2] } else { work.rows };
    let mut replicas = Replicas::new(rows, work.dim, plan.replicas, cluster.size() * plan.replicas > 1)?;
    let sync = &job.run.settings().sync;
    let mut strategy: Box<dyn SyncStrategy> = match cluster.size() {
        1 => Box::new(Local(sync.merge)),
        _ if plan.sharded => Box::new(Sharded::new(sync, cluster, work.rows, work.dim, plan.replicas)?),
        _ => Box::new(Replicated::new(sync, cluster, work.dim, plan.replicas)),
    };
    let shard = strategy.local_shard(replicas.base());
    match job.open::<LoopState>()? {
        Some((state, mut payload)) => {
            workers.seek(&state.positions[cluster.rank()]);
            let aux = bytemuck::cast_slice_mut(&mut workers.aux);
            payload.iter_mut().try_for_each(|payload| payload.read_exact(aux))?;
            cluster.broadcast(0, aux);
            shard.restore(cluster, &mut payload)?;
        }
        None => shard.fill(|matrix, row, values| model.init_row(matrix, row, values)),
    }
    replicas.reset();

    let MemoryPlan { schedule, sharded, .. } = plan;
    let stats = Default::default();
    let mut run = TrainLoop { job, model, schedule, workers, replicas, strategy, sharded, repeatable, stats };
    run.run()?;
    let shard = run.strategy.local_shard(run.replicas.base());
    shard.read_at_root(cluster, |trained| conclude(run.job, trained, &run.workers.aux))
}

fn record_plan(job: &mut Job, plan: &MemoryPlan, repeatable: bool) {
    let (period_s, period_words) = match plan.schedule.period {
        Period::Time(time) => (Some(time.0.as_secs_f64()), None),
        Period::Words(Words(words)) => (None, Some(words)),
    };
    job.record_resolved(resolved_keys(&plan.schedule));
    job.record_resolved([("cluster.replicas", (plan.replicas as i64).into())]);
    job.add_results(json!({
        "replicas": plan.replicas,
        "period_s": period_s,
        "period_words": period_words,
        "message_bytes": job.run.settings().sync.message_size.0,
        "repeatable": repeatable,
    }));
    job.note(format!("replicas: {}; period: {}", plan.replicas, plan.schedule.period));
}
