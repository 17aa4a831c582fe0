//! The calls into MPI. All are non-blocking and polled, because a blocking call spins on a core.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::request::{self, Request, Scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use super::message::{MAX_MESSAGE_BYTES, Traffic};

/// The first line of the linked library's description of itself.
pub fn library() -> Option<String> {
    let version = mpi::environment::library_version().ok()?;
    let name = version.split([',', '\n', '\0']).next()?;
    Some(name.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub struct World {
    /// Dropping it finalises MPI, which a failing rank must not do.
    universe: ManuallyDrop<Universe>,
    ranks: SimpleCommunicator,
    spins: Cell<bool>,
}

/// This many messages may be in flight to or from one rank. MPI's queues slow down when they grow long.
const MESSAGES_AT_ONCE: usize = 256;

impl World {
    pub fn init() -> anyhow::Result<Self> {
        let (universe, granted) =
            mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI was started twice")?;
        let universe = ManuallyDrop::new(universe);
        ensure!(granted >= mpi::Threading::Funneled, "this MPI library allows no threads beside it");
        Ok(Self { ranks: universe.world(), universe, spins: Cell::new(false) })
    }

    pub fn finalize(self) {
        drop(self.ranks);
        drop(ManuallyDrop::into_inner(self.universe));
    }

    pub fn abort(&self) {
        self.ranks.abort(1)
    }

    pub fn rank(&self) -> usize {
        self.ranks.rank() as usize
    }

    pub fn size(&self) -> usize {
        self.ranks.size() as usize
    }

    pub fn thread_level(&self) -> String {
        format!("{:?}", mpi::environment::threading_support()).to_lowercase()
    }

    pub fn spin_when_waiting(&self) {
        self.spins.set(true);
    }

    pub fn all_to_all(&self, values: &[u64]) -> Vec<u64> {
        let mut received = vec![0; values.len()];
        request::scope(|scope| {
            self.wait(self.ranks.immediate_all_to_all_into(scope, values, &mut received[..]))
        });
        received
    }

    pub fn all_gather(&self, own: &[u8], all: &mut [u8]) {
        assert_eq!(own.len() * self.size(), all.len());
        request::scope(|scope| self.wait(self.ranks.immediate_all_gather_into(scope, own, all)));
    }

    /// This uses the blocking form, since that is the one that MPI libraries tune.
    pub fn all_reduce(&self, values: &[f32], sums: &mut [f32]) {
        assert_eq!(values.len(), sums.len());
        let most = MAX_MESSAGE_BYTES / size_of::<f32>();
        for (values, sums) in values.chunks(most).zip(sums.chunks_mut(most)) {
            self.ranks.all_reduce_into(values, sums, SystemOperation::sum());
        }
    }

    pub fn transfer(
        &self,
        sends: Vec<(usize, &[u8])>,
        receives: Vec<(usize, &mut [u8])>,
        max_bytes: usize,
    ) -> Traffic {
        let max_bytes = max_bytes.min(MAX_MESSAGE_BYTES);
        let peer = |rank: usize| self.ranks.process_at_rank(rank as i32);
        let mut sends: Vec<_> =
            sends.into_iter().map(|(rank, all)| (peer(rank), all.chunks(max_bytes))).collect();
        let mut receives: Vec<_> =
            receives.into_iter().map(|(rank, all)| (peer(rank), all.chunks_mut(max_bytes))).collect();
        let mut traffic = Traffic::default();
        let counts = sends.iter().map(|(_, messages)| messages.len());
        let most = counts.chain(receives.iter().map(|(_, messages)| messages.len())).max().unwrap_or(0);
        for _ in (0..most).step_by(MESSAGES_AT_ONCE) {
            request::scope(|scope| {
                let mut requests = Vec::new();
                for (peer, left) in &mut receives {
                    let next = left.take(MESSAGES_AT_ONCE);
                    requests.extend(next.map(|message| peer.immediate_receive_into(scope, message)));
                }
                for (peer, left) in &mut sends {
                    for message in left.take(MESSAGES_AT_ONCE) {
                        traffic += Traffic { messages: 1, bytes: message.len() as u64 };
                        requests.push(peer.immediate_send(scope, message));
                    }
                }
                requests.into_iter().for_each(|request| self.wait(request));
            });
        }
        traffic
    }

    /// Between polls it runs a job that this thread has queued with rayon. With none, it soon sleeps, for a
    /// fraction of the time already waited: prompt for short waits, and cheap for long ones.
    fn wait<'a, D: ?Sized, S: Scope<'a>>(&self, mut request: Request<'a, D, S>) {
        const TESTS_PER_WAKE: usize = 16;
        const YIELD_FOR: Duration = Duration::from_micros(500);
        if self.spins.get() {
            return request.wait_without_status();
        }
        let mut start = Instant::now();
        loop {
            for _ in 0..TESTS_PER_WAKE {
                match request.test() {
                    Ok(_) => return,
                    Err(pending) => request = pending,
                }
            }
            let waited = start.elapsed();
            match rayon::yield_local() {
                Some(rayon::Yield::Executed) => start = Instant::now(),
                // A lone thread with no work takes its core from nobody, and the shortest sleep outlasts most replies.
                Some(_) if rayon::current_num_threads() == 1 && waited < YIELD_FOR => thread::yield_now(),
                _ => thread::sleep((waited / 16).clamp(Duration::from_micros(20), Duration::from_millis(1))),
            }
        }
    }
}
