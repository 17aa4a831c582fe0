//! Ranks and what passes between them. No other module names MPI, and a single rank never starts it. Start at
//! [`Cluster`].
//!
//! Unless it says otherwise, every rank must call each method, in the same order, from its main thread.
//!
//! | Part | Job |
//! | --- | --- |
//! | `communicator`, `message` | Starting and ending MPI, sends and receives, all-gather and all-to-all |
//! | `tree` | Broadcast, and sums in a fixed order |
//! | `stream` | Bytes of unknown length, to and from rank 0 |
//! | `file`, `mpi_io` | Files that all ranks read or write together |
//! | `hosts` | Each rank's host, cores and memory |
//! | `launched` | What the launcher's variables say of the number of ranks |
//! | `affinity`, `cores` | Which CPUs a rank's threads run on, and the cores that runs can share out |
//! | `world`, `without_mpi` | The calls into MPI, and their stand-in for a build without it |

mod affinity;
mod communicator;
mod cores;
pub mod file;
mod hosts;
mod launched;
mod message;
#[cfg(feature = "mpi")]
mod mpi_io;
mod stream;
mod tree;
#[cfg_attr(not(feature = "mpi"), path = "without_mpi.rs")]
mod world;

pub use affinity::{Affinity, run_on};
pub use communicator::{Cluster, NO_SHARED_MEMORY_FILES, WITHOUT_MPI};
pub use cores::{Core, allowed_cores};
pub use hosts::{Hosts, RankInfo, peak_rss_bytes, usable_cores};
pub use message::{MAX_MESSAGE_BYTES, ReceiveBuffer, Traffic};
pub use world::library;

/// Part `index` of `0..total` in `parts` parts, whose sizes differ by one at most.
pub fn partition_range(total: u64, parts: usize, index: usize) -> std::ops::Range<u64> {
    let size = total / parts as u64;
    let longer = total % parts as u64;
    let start = |index: u64| index * size + index.min(longer);
    start(index as u64)..start(index as u64 + 1)
}
