//! What a checkpoint of the training loop holds: the auxiliary state, the base model, and then each rank's copies of
//! the leading rows if those have deltas that are not yet merged.
//!
//! If the model is sharded, only the auxiliary state is in `checkpoint.bin`. Each rank has a part of its own, with the
//! rows that it owns and then its copies.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::sync::{LocalShard, RankModel, RankSync, Residency};
use crate::worker::{Job, Resumed};

/// The random generator is counter-based, so it has no state to save.
#[derive(Serialize, Deserialize)]
pub struct LoopState {
    /// The words that each worker has trained on, by rank and worker.
    pub positions: Vec<Vec<u64>>,
    /// The shape of the ranks' copies, if the checkpoint has them.
    pub unmerged: Option<Residency>,
}

/// This rank's part of the base model.
pub fn base_shard<'a>(rank: &'a mut RankModel, sync: &'a mut Option<RankSync>) -> LocalShard<'a> {
    let kept = rank.residency.rank_rows;
    match sync.as_mut().and_then(|sync| sync.sharded.as_mut()) {
        Some(sharded) => LocalShard {
            matrices: &mut sharded.shard,
            ownership: sharded.ownership,
            leading: Some((rank.base(), kept)),
        },
        None => LocalShard::whole(rank.base()),
    }
}

/// Every rank takes part. Nothing may be in flight.
pub fn save(
    job: &mut Job,
    state: &LoopState,
    aux: &[f32],
    rank: &mut RankModel,
    sync: &mut Option<RankSync>,
) -> anyhow::Result<()> {
    let cluster = job.cluster;
    if sync.as_ref().is_some_and(|sync| sync.sharded.is_some()) {
        let part = |out: &mut dyn Write| {
            base_shard(rank, sync).save_own_rows(cluster, out)?;
            state.unmerged.map_or(Ok(()), |_| rank.save_unmerged(out))
        };
        return job.save_checkpoint_in_parts(state, |out| out.write_all(bytemuck::cast_slice(aux)), part);
    }
    let mut write = |out: &mut dyn Write| -> io::Result<()> {
        out.write_all(bytemuck::cast_slice(aux))?;
        base_shard(rank, sync)
            .read_at_root(cluster, |model| Ok(model.save(out)?))
            .map_err(io::Error::other)?;
        state.unmerged.map_or(Ok(()), |_| cluster.gather_stream(out, |out| rank.save_unmerged(out)))
    };
    if cluster.is_root() { job.logger.save_checkpoint(state, write) } else { Ok(write(&mut io::sink())?) }
}

/// Every rank takes part.
pub fn restore(
    cluster: &Cluster,
    Resumed { state, mut payload, part }: Resumed<LoopState>,
    aux: &mut [f32],
    rank: &mut RankModel,
    sync: &mut Option<RankSync>,
) -> io::Result<()> {
    let aux = bytemuck::cast_slice_mut(aux);
    payload.iter_mut().try_for_each(|payload| payload.read_exact(aux))?;
    cluster.broadcast(0, aux);
    // A release that keeps other rows than the one that saved them goes on from the base model alone.
    let has_unmerged = state.unmerged == Some(rank.residency);
    if let Some(part) = part {
        part.read(cluster, |source| {
            base_shard(rank, sync).restore_own_rows(cluster, source)?;
            if has_unmerged { rank.restore_unmerged(source) } else { Ok(()) }
        })?;
        base_shard(rank, sync).share_kept_rows(cluster);
        if !has_unmerged {
            rank.reset();
        }
        return Ok(());
    }
    base_shard(rank, sync).restore(cluster, &mut payload)?;
    rank.reset();
    if !has_unmerged {
        return Ok(());
    }
    let Some(mut payload) = payload else { return rank.restore_unmerged(&mut &cluster.receive_sized(0)[..]) };
    rank.restore_unmerged(&mut payload)?;
    let mut part = vec![0; if cluster.size() > 1 { rank.unmerged_bytes() as usize } else { 0 }];
    for other in 1..cluster.size() {
        payload.read_exact(&mut part)?;
        cluster.send_sized(other, &part);
    }
    Ok(())
}
