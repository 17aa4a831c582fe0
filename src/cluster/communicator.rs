//! The ranks of a job, and the calls that pass data between them.

use std::time::{Duration, Instant};

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::launched::Launched;
use super::message::{MAX_MESSAGE_BYTES, ReceiveBuffer, Traffic};
use super::world::{World, library};

pub const WITHOUT_MPI: &str =
    "this build has no MPI: use one rank, or install it again without --no-default-features";

/// This variable makes Open MPI prefer System V shared memory, which the kernel frees with the last rank. Its
/// default is a file in `/dev/shm` for each rank, which a killed job leaves behind.
pub const NO_SHARED_MEMORY_FILES: (&str, &str) = ("OMPI_MCA_shmem_sysv_priority", "100");

/// This process's place among the ranks. With one rank, it works without MPI.
pub struct Cluster {
    pub(super) world: Option<World>,
    rank: usize,
    size: usize,
}

impl Cluster {
    pub fn single_process() -> Self {
        Self { world: None, rank: 0, size: 1 }
    }

    /// Joins the `ranks` processes that a launcher started. A single rank does not start MPI.
    pub fn init(ranks: usize) -> anyhow::Result<Self> {
        Self::join(Launched::Exactly(ranks))
    }

    /// Joins however many processes the user's own launcher started, if there is one.
    pub fn init_as_launched() -> anyhow::Result<Self> {
        Self::join(Launched::here())
    }

    fn join(launched: Launched) -> anyhow::Result<Self> {
        if launched == Launched::Exactly(1) {
            return Ok(Self::single_process());
        }
        anyhow::ensure!(cfg!(feature = "mpi"), WITHOUT_MPI);
        let world = World::init()?;
        let size = world.size();
        let (agrees, ranks) = match launched {
            Launched::Exactly(ranks) => (size == ranks, ranks.to_string()),
            Launched::AtLeast(ranks) => (size >= ranks, format!("{ranks} or more")),
        };
        anyhow::ensure!(
            agrees,
            "{ranks} ranks were launched, and MPI sees {size}: the launcher does not belong to this build's library, {}. \
             Use one that does (`launcher` in a site file); srun may need --mpi=pmix",
            library().unwrap_or_default()
        );
        Ok(Self { rank: world.rank(), size, world: Some(world) })
    }

    /// Ends MPI in good order. A rank that fails must exit without this, or it would wait for the others.
    pub fn finalize(self) {
        if let Some(world) = self.world {
            world.finalize();
        }
    }

    /// Ends every rank. One rank calls it.
    pub fn abort(&self) {
        self.world().abort();
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_root(&self) -> bool {
        self.rank == 0
    }

    /// Sends `outgoing[r]` to rank `r` and receives `incoming[r]` from it, in messages of at most `max_bytes`.
    /// A rank's own entries are left alone. Also tells when the slowest rank had arrived.
    pub fn all_to_all_v(
        &self,
        outgoing: &[&[u8]],
        incoming: &mut [impl ReceiveBuffer],
        max_bytes: usize,
    ) -> (Traffic, Instant) {
        assert!(outgoing.len() == self.size && incoming.len() == self.size);
        let Some(world) = &self.world else { return (Traffic::default(), Instant::now()) };
        let lengths = world.all_to_all(&outgoing.iter().map(|bytes| bytes.len() as u64).collect::<Vec<_>>());
        let all_arrived = Instant::now();

        let mut receives = Vec::new();
        for (rank, buffer) in incoming.iter_mut().enumerate().filter(|(rank, _)| *rank != self.rank) {
            buffer.resize_for_overwrite(lengths[rank] as usize);
            receives.push((rank, &mut buffer[..]));
        }
        // Each rank starts with its neighbour, so that all do not send to rank 0 at once.
        let peers = (1..self.size).map(|distance| (self.rank + distance) % self.size);
        let traffic = world.transfer(peers.map(|rank| (rank, outgoing[rank])).collect(), receives, max_bytes);
        (traffic, all_arrived)
    }

    /// Every rank's `value`, in rank order.
    pub fn all_gather<T: Pod>(&self, value: T) -> Vec<T> {
        let mut all = vec![value; self.size];
        if let Some(world) = &self.world {
            world.all_gather(bytemuck::bytes_of(&value), bytemuck::cast_slice_mut(&mut all));
        }
        all
    }

    /// As `all_gather`, for small values of varying size.
    pub fn all_gather_json<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        let mut all = vec![serde_json::to_vec(value).expect("plain data"); self.size];
        let own = all[self.rank].clone();
        self.all_to_all_v(&vec![&own[..]; self.size], &mut all, MAX_MESSAGE_BYTES);
        all.iter().map(|json| serde_json::from_slice(json).expect("ranks run one build")).collect()
    }

    /// Returns how long this rank waited.
    pub fn barrier(&self) -> Duration {
        let start = Instant::now();
        self.all_gather(0u8);
        start.elapsed()
    }

    /// Only the two ranks take part.
    pub fn send(&self, to: usize, bytes: &[u8]) -> Traffic {
        self.world().transfer(vec![(to, bytes)], Vec::new(), MAX_MESSAGE_BYTES)
    }

    pub fn receive(&self, from: usize, bytes: &mut [u8]) {
        self.world().transfer(Vec::new(), vec![(from, bytes)], MAX_MESSAGE_BYTES);
    }

    /// MPI's own all-reduce, which promises no order of summation.
    pub fn mpi_all_reduce(&self, values: &[f32], sums: &mut [f32]) {
        match &self.world {
            Some(world) => world.all_reduce(values, sums),
            None => sums.copy_from_slice(values),
        }
    }

    /// Waits by spinning from now on, which is quickest when no training needs the core.
    pub fn spin_when_waiting(&self) {
        self.world.iter().for_each(World::spin_when_waiting);
    }

    fn world(&self) -> &World {
        self.world.as_ref().expect("a single rank has no peer")
    }
}
