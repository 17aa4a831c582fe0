//! The ranks' side of a checkpoint in parts: all write, all report, and then rank 0 writes the marker.
//!
//! Only rank 0 has to see the results folder. The part of a rank that cannot use the folder passes through rank 0,
//! and is the same file either way. So a run can go on from hosts that see more or less than those before.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use itertools::Itertools;
use serde::de::IgnoredAny;

use crate::cluster::Cluster;
use crate::record::{Parts, Payload, RunFolder, checkpoint};

/// Gives every rank the parts and the folder that rank 0 has.
fn share(cluster: &Cluster, at_root: Option<(&RunFolder, &Parts)>) -> Option<(RunFolder, Parts)> {
    let at_root = at_root.map(|(folder, parts)| (folder.0.clone(), parts.clone()));
    cluster.broadcast_json(at_root).map(|(folder, parts)| (RunFolder(folder), parts))
}

/// Writes a new set into rank 0's `folder`, and returns when all of it is on the disk. `part` must not communicate,
/// and may be called twice.
pub fn write(
    cluster: &Cluster,
    folder: Option<&RunFolder>,
    mut part: impl FnMut(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<Option<Parts>> {
    let begun = folder.map(Parts::begin).transpose()?;
    let Some((folder, mut parts)) = share(cluster, folder.zip(begun.as_ref())) else { return Ok(None) };
    let written = parts.write(&folder, cluster.rank(), &mut part);
    let own_hash = if cluster.is_root() { Some(written?) } else { written.ok() };
    let hashes = cluster.all_gather_json(&own_hash);
    if !cluster.is_root() {
        if own_hash.is_none() {
            cluster.send_stream(0, part)?;
        }
        return Ok(None);
    }
    for (rank, hash) in hashes.into_iter().enumerate() {
        let relay = || parts.write(&folder, rank, |out| cluster.receive_stream(rank).write_all_to(out));
        let hash = hash.map_or_else(relay, Ok)?;
        parts.hashes.push(hash);
    }
    parts.sync(&folder);
    Ok(Some(parts))
}

/// This rank's share of a set, of which every part has been checked.
pub struct OwnPart {
    /// It is `None` if rank 0 has to send it.
    file: Option<Payload>,
    /// On rank 0, the parts of the ranks that cannot read theirs. They may be too many to keep open.
    to_relay: Vec<(usize, PathBuf)>,
}

impl OwnPart {
    /// Each rank checks its own part, and rank 0 any that could not be. So only rank 0 has the verdict.
    pub(super) fn open(
        cluster: &Cluster,
        at_root: Option<(&RunFolder, &Parts)>,
    ) -> anyhow::Result<Option<Self>> {
        let Some((folder, parts)) = share(cluster, at_root) else { return Ok(None) };
        let own = parts.read(&folder, cluster.rank());
        let is_read = cluster.all_gather_json(&own.is_ok());
        if !cluster.is_root() {
            return Ok(Some(Self { file: own.ok(), to_relay: Vec::new() }));
        }
        let file = Some(own?);
        let unread = is_read.into_iter().positions(|is_read| !is_read);
        let to_relay = unread
            .map(|rank| parts.read(&folder, rank).map(|_| (rank, parts.path(&folder, rank))))
            .try_collect()?;
        Ok(Some(Self { file, to_relay }))
    }

    /// Every rank calls this. `read` must not communicate, and need not read to the end.
    pub fn read(
        self,
        cluster: &Cluster,
        read: impl FnOnce(&mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(mut file) = self.file else {
            let mut stream = cluster.receive_stream(0);
            read(&mut stream)?;
            return stream.write_all_to(&mut io::sink());
        };
        read(&mut file)?;
        for (rank, path) in self.to_relay {
            let (IgnoredAny, mut part) = checkpoint::read(&path).map_err(io::Error::other)?;
            cluster.send_stream(rank, |out| io::copy(&mut part, out).map(drop))?;
        }
        Ok(())
    }
}
