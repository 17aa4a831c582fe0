//! Keeps the replicas of a model together: which rows are merged, when, by what rule, and how they are sent.
//!
//! The method is local SGD. Each replica trains on its own for a *period*. A *sync* then takes each replica's
//! *delta*, its difference from the *base* model that all ranks agree on, merges the deltas, and adds the result
//! to the base and to every replica. A model is two matrices. The loop that drives this module is in `train`.
//!
//! | Part | Job |
//! | --- | --- |
//! | `schedule` | When syncs happen, and which rows each one covers |
//! | `merge` | The rules that turn several deltas of one row into one |
//! | `block` | Blocks of 64 rows, and the rank that owns each |
//! | `replicas` | A rank's replicas and its copy of the base model |
//! | `strategy` | The steps of a sync, and the strategy for one rank |
//! | `replicated` | Every rank holds the whole model: a reduce-scatter and then an all-gather |
//! | `sharded` | Every rank is the parameter server for its own rows |
//! | `deltas` | What those two share: packing deltas, and merging them at their owner |
//! | `wire`, `buffer` | Rows as bytes, and the memory that messages are sent from and received in |
//! | `model_view` | Filling, saving and reading the whole model, wherever its rows are |
//!
//! # The protocol
//!
//! The loop calls the methods of a `SyncStrategy` in one of two orders, the same on every rank. A dash means that
//! the strategy does nothing in that step, and `<=>` marks messages between ranks. With one rank, `pack_deltas`
//! merges in place and no other step does anything.
//!
//! ```text
//! A BLOCKING SYNC n
//!
//! main thread          training threads   Replicated                      Sharded
//! -----------          ----------------   ----------                      -------
//! pull_rows            .                  -                               <=> rows for period n, unless prefetched
//! .                    load_rows          -                               those rows -> replicas and base
//! .                    [train period n]
//! begin_sync           .                  find the bias directions        -
//! for each round:
//!   .                  pack_deltas        scheduled rows -> buffers       the working set -> buffers
//!   exchange           .                  <=> deltas to their owners      <=> deltas to their owners
//!                                         owners merge                    owners merge, and add to their shard
//!                                         <=> merged deltas to all        <=> the next bias directions
//!   .                  apply_merged       add to base and replicas        -
//! .                    reset_replicas     base -> replicas                -
//!
//! AN OVERLAPPED SYNC n
//!
//! pull_rows            .                  -                               as above
//! .                    load_rows          -                               as above
//! prefetch_rows        [train period n]   -                               <=> rows for period n+1
//! begin_sync           .                  as above                        -
//! .                    pack_deltas        as above, in a single round     as above
//! pull_rows            .                  -                               - (they were prefetched)
//! .                    load_rows          -                               those rows + this rank's deltas of sync n
//! exchange             [train             as above                        as above
//! prefetch_rows         period n+1]       -                               <=> rows for period n+2
//! .                    apply_merged       swap own deltas for the merged  -
//! ```
//!
//! `prefetch_rows` is called only in a period whose own sync will overlap, and `reset_replicas` only after a full
//! sync that is not the last. The model's whole state is in `local_shard` only after a blocking full sync, so only
//! then can a checkpoint be written.

mod block;
mod buffer;
mod deltas;
mod merge;
mod model_view;
mod replicas;
mod replicated;
mod schedule;
mod sharded;
mod strategy;
mod wire;

pub(crate) use block::RowBlock;
pub(crate) use buffer::TransferStats;
pub use model_view::ModelReader;
pub(crate) use replicas::Replicas;
pub(crate) use replicated::{Replicated, round_bytes};
pub(crate) use schedule::{RAMP_MEAN, SyncPlan, SyncSchedule, Trigger};
pub(crate) use sharded::Sharded;
pub(crate) use strategy::{Local, SyncStrategy};
pub(crate) use wire::Codec;
