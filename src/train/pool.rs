//! The threads that train. They also run the merges between periods, so that they keep their cores.

use std::sync::Arc;

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use crate::cluster::Affinity;
use crate::spec::{Auto, Period};
use crate::worker::Job;

/// The job's own pool includes the main thread, which spares every sync two hand-overs. But if a rank has several
/// threads and other ranks to serve, its main thread would fall behind, so training gets a separate pool.
pub fn train_pool(job: &Job) -> anyhow::Result<Arc<ThreadPool>> {
    // Workers that train for a time cannot take turns on a thread.
    let is_timed = matches!(job.run.settings().sync.period, Auto::Set(Period::Time(_)));
    let threads = if is_timed { job.threads } else { job.threads.min(job.pool.current_num_threads()) };
    let uses_job_pool =
        threads == job.pool.current_num_threads() && (threads == 1 || job.cluster.size() == 1);
    let pool = if uses_job_pool {
        job.pool.clone()
    } else {
        Arc::new(ThreadPoolBuilder::new().num_threads(threads).build()?)
    };
    if let Some(affinity) = Affinity::for_rank(&job.hosts, job.cluster.rank(), threads) {
        affinity.confine(&job.pool);
        affinity.pin(&pool);
    }
    Ok(pool)
}

/// Does a piece of work on the thread with this index, and tells whether more is left.
type StepFn<'a> = &'a (dyn Fn(usize) -> bool + Sync);

/// Has every thread repeat `step` until it has no work left. The calling thread first runs `meanwhile`.
pub fn run_on_all_threads<T>(pool: &ThreadPool, step: StepFn, meanwhile: impl FnOnce() -> T) -> T {
    pool.in_place_scope(|scope| {
        if pool.current_num_threads() > 1 {
            scope.spawn_broadcast(move |_, thread| while step(thread.index()) {});
        } else {
            spawn_one_step_at_a_time(scope, step);
        }
        meanwhile()
    })
}

/// Each step is a task of its own, so that a lone thread can take one whenever it waits for other ranks.
fn spawn_one_step_at_a_time<'a>(scope: &Scope<'a>, step: StepFn<'a>) {
    scope.spawn(move |scope| {
        if step(0) {
            spawn_one_step_at_a_time(scope, step);
        }
    });
}
