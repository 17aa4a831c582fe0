//! Sets a run up and trains it: plans its memory, allocates the model, starts or restores it, and runs the loop.

use serde_json::json;

use super::auto_schedule::resolved_keys;
use super::checkpoint::{self, LoopState, base_shard};
use super::memory_plan::{MemoryPlan, MemoryPlanner};
use super::pool::train_pool;
use super::row_model::RowModel;
use super::train_loop::TrainLoop;
use super::workers::Workers;
use crate::spec::{Period, Words};
use crate::sync::{Activity, ModelReader, RankModel, RankSync, Residency};
use crate::worker::Job;

/// With fewer words than this for each worker, more workers add more to the syncs than they take off the training.
const MIN_WORDS_PER_AUTO_WORKER: u64 = 250_000;

/// Trains `model` on this job's ranks and threads. Rank 0 then calls `conclude` with the trained rows and the
/// auxiliary state, and only rank 0 gets a result.
pub fn run<M: RowModel, T>(
    job: &mut Job,
    model: &M,
    conclude: impl FnOnce(&Job, &ModelReader, &[f32]) -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    let cluster = job.cluster;
    let work = model.workload();
    job.limit_auto_threads((work.words() / cluster.size() as u64 / MIN_WORDS_PER_AUTO_WORKER) as usize);
    let pool = train_pool(job)?;
    let settings = job.run.settings().clone();
    let threads = pool.current_num_threads();
    let planner = MemoryPlanner { settings: &settings, work, workers: job.threads, threads };
    let plan = planner.choose(job.hosts.memory_per_rank());
    job.reserve_memory(plan.bytes_per_rank, planner.remedy())?;
    let repeatable =
        matches!(plan.schedule.period, Period::Words(_)) && plan.residency.replicas == job.threads;
    record_plan(job, &plan, repeatable);

    let mut rank = RankModel::new(
        plan.residency,
        Activity::new(&work.touch_rates, work.dots_per_word, &plan.schedule),
        work.dim,
        settings.sync.merge,
        cluster.size(),
        job.threads,
        threads,
    )?;
    let mut sync = (cluster.size() > 1)
        .then(|| RankSync::new(&settings.sync, cluster, &rank, work.rows()))
        .transpose()?;
    let mut workers = Workers::new(model, job, pool);
    workers.first_touch(&mut rank);
    if let Some(resumed) = job.open_with_parts::<LoopState>()? {
        workers.seek(&resumed.state.positions[cluster.rank()]);
        checkpoint::restore(cluster, resumed, &mut workers.aux, &mut rank, &mut sync)?;
    } else {
        base_shard(&mut rank, &mut sync).fill(|matrix, row, values| model.init_row(matrix, row, values));
        rank.reset();
    }

    let MemoryPlan { schedule, saves_unmerged, .. } = plan;
    let stats = Default::default();
    let mut run = TrainLoop { job, model, schedule, workers, rank, sync, repeatable, saves_unmerged, stats };
    run.run()?;
    // Their memory is then free for the outputs.
    run.rank.replicas.clear();
    run.rank.pools = None;
    base_shard(&mut run.rank, &mut run.sync)
        .read_at_root(cluster, |trained| conclude(run.job, trained, &run.workers.aux))
}

fn record_plan(job: &mut Job, plan: &MemoryPlan, repeatable: bool) {
    let (period_s, period_words) = match plan.schedule.period {
        Period::Time(time) => (Some(time.0.as_secs_f64()), None),
        Period::Words(Words(words)) => (None, Some(words)),
    };
    job.record_resolved(resolved_keys(&plan.schedule));
    let Residency { rank_rows, replica_rows, replicas } = plan.residency;
    job.record_resolved([
        ("cluster.replicas", (replicas as i64).into()),
        ("sync.replica_rows", (replica_rows as i64).into()),
    ]);
    job.add_results(json!({
        "replicas": replicas,
        "period_s": period_s,
        "period_words": period_words,
        "message_bytes": job.run.settings().sync.message_size.0,
        "repeatable": repeatable,
    }));
    let mut parts =
        vec![format!("replicas a rank: {replicas}"), format!("mean period: {}", plan.schedule.period)];
    parts.extend((replicas > 1).then(|| format!("rows that a replica keeps: {replica_rows}")));
    parts.extend((job.cluster.size() > 1).then(|| format!("rows that a rank keeps: {rank_rows}")));
    job.note(parts.join("; "));
    if plan.schedule.cycle.is_none() && plan.schedule.min_interval > 1 {
        job.note("warning: sync.min_interval has no effect unless sync.cycle is a number");
    }
}
