//! Keeps the replicas of a model together: which rows are merged, when, by what rule, and how they are sent.
//!
//! The method is local SGD. Each replica trains on its own for a *period*. A *sync* then takes each replica's
//! *delta*, its difference from a *base* model, merges the deltas, and adds the result to the base. A model is two
//! matrices whose rows are in order of falling frequency. The loop that drives this module is in `train`.
//!
//! This happens at two levels, among a rank's workers and then among the ranks, and both treat rows in the same two
//! ways. `train::cost_model` decides where the leading rows end.
//!
//! | | Leading rows: kept, and merged on a schedule | Other rows: fetched when needed, and merged at every sync |
//! | --- | --- | --- |
//! | Within a rank | Each replica has a copy (`rank_model`) | A worker copies them into a pool (`pools`) |
//! | Between ranks | Each rank has a copy (`replicated`) | A rank pulls them from their owners (`sharded`) |
//!
//! | Part | Job |
//! | --- | --- |
//! | `schedule` | When syncs happen, and which leading rows each one covers |
//! | `merge` | The rules that turn several deltas of one row into one |
//! | `activity` | How much a row is trained between merges, which the adaptive rule takes into account |
//! | `rank_sync` | The steps between ranks, over both kinds of rows |
//! | `block`, `views` | Blocks of 64 rows, the rank that owns each, and parallel work on them |
//! | `row_groups` | Grouping the fetched copies of each row |
//! | `wire`, `buffer` | Rows as bytes, and the memory that messages are sent from and received in |
//! | `model_view` | Filling, saving and reading the whole model, wherever its rows are |
//! | `own_rows` | The rows in one rank's part of a checkpoint |
//!
//! # The protocol
//!
//! Every rank makes these calls in the same order, and `<=>` marks messages between ranks. A run on one rank has only
//! the steps with a `*`.
//!
//! ```text
//! A BLOCKING SYNC n
//!
//! main thread       training threads    leading rows                      other rows
//! -----------       ----------------    ------------                      ----------
//! pull_rows         .                                                     <=> rows for period n, unless prefetched
//! .                 load_rows                                             those rows -> the rank's model
//! .               * [train period n]                                      first touch: the rank's model -> a pool
//! .               * merge_pools                                           pools -> the rank's model
//! .               * merge_replicas      replicas -> the rank's model
//! .                 begin                                                 pulled rows' deltas -> buffers
//! for each round:
//!   .               pack_deltas         scheduled rows' deltas -> buffers
//!   exchange        .                   <=> deltas to their owners        <=> deltas to their owners
//!                                       owners merge                      owners merge into their shards
//!                                       <=> merged deltas to all
//!   .               apply_merged        add to every copy
//!
//! AN OVERLAPPED SYNC n
//!
//! pull_rows         [train period n]                                      <=> rows for period n+1, as a prefetch
//! .                 merge_pools, merge_replicas, begin and pack_deltas, as above
//! .                 load_rows                                             those rows + this rank's deltas of sync n
//! exchange          [train              as above                          as above
//! pull_rows          period n+1]                                          <=> rows for period n+2
//! .                 merge_pools                                           pools of period n+1 -> the rank's model
//! .                 apply_merged        swap own deltas for the merged
//! ```
//!
//! Rows are prefetched only in a period whose own sync will overlap. After a blocking sync nothing is in flight and
//! nothing is fetched, so a checkpoint can be written.

mod activity;
mod block;
mod buffer;
mod merge;
mod model_view;
mod own_rows;
mod pools;
mod rank_model;
mod rank_sync;
mod replicated;
mod row_groups;
mod schedule;
mod sharded;
mod views;
mod wire;

pub(crate) use activity::Activity;
pub(crate) use block::{BLOCK_ROWS, RowBlock};
pub(crate) use buffer::TransferStats;
pub(crate) use merge::BIAS_ROWS;
pub(crate) use model_view::LocalShard;
pub use model_view::ModelReader;
pub(crate) use pools::ThreadPools;
pub(crate) use rank_model::{RankModel, Residency};
pub(crate) use rank_sync::RankSync;
pub(crate) use replicated::round_bytes;
pub(crate) use schedule::{RAMP_MEAN, RAMP_START, SyncPlan, SyncSchedule, Trigger};
pub(crate) use wire::Codec;
