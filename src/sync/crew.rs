//! The threads that train, and that also run the merges between periods, so that they keep their cores.

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use crate::cluster::Cluster;

/// The job's pool, with the main thread in it, which spares every sync two hand-overs. But a rank with
/// several threads and other ranks to serve gets a pool of its own, or its main thread would fall behind.
pub struct Crew(Option<ThreadPool>);

impl Crew {
    pub fn new(cluster: &Cluster, threads: usize) -> anyhow::Result<Self> {
        let own_fits = rayon::current_thread_index().is_some() && rayon::current_num_threads() == threads;
        let separate = !own_fits || (threads > 1 && cluster.size() > 1);
        Ok(Self(separate.then(|| ThreadPoolBuilder::new().num_threads(threads).build()).transpose()?))
    }

    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Has every thread call `step` with its index until that gives false. The caller does `meanwhile`.
    pub fn repeat<T>(&self, step: &(dyn Fn(usize) -> bool + Sync), meanwhile: impl FnOnce() -> T) -> T {
        fn in_pieces<'a>(scope: &Scope<'a>, step: &'a (dyn Fn(usize) -> bool + Sync)) {
            scope.spawn(move |scope| {
                if step(0) {
                    in_pieces(scope, step);
                }
            });
        }
        fn on_every_thread<'a>(scope: &Scope<'a>, step: &'a (dyn Fn(usize) -> bool + Sync)) {
            scope.spawn_broadcast(move |_, thread| while step(thread.index()) {});
        }
        match &self.0 {
            Some(pool) => pool.in_place_scope(|scope| (on_every_thread(scope, step), meanwhile()).1),
            None if rayon::current_num_threads() > 1 => {
                rayon::in_place_scope(|scope| (on_every_thread(scope, step), meanwhile()).1)
            }
            // A lone thread takes a step whenever `meanwhile` waits for other ranks.
            None => rayon::in_place_scope(|scope| (in_pieces(scope, step), meanwhile()).1),
        }
    }
}
