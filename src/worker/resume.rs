//! Saves a checkpoint, and takes a run and its logs back to it.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::logger::{Recording, RunLogger};
use super::parts::OwnPart;
use crate::cluster::Cluster;
use crate::io::atomic;
use crate::record::checkpoint::{self, Payload};
use crate::record::{CsvFile, Earlier, Log, Parts, Totals, eval_digest_cell, is_damaged};

#[derive(Serialize, Deserialize)]
struct Header<State> {
    run_id: String,
    totals: Totals,
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<Parts>,
}

/// What one rank gets of a checkpoint.
pub struct Resumed<State> {
    pub state: State,
    /// Only rank 0 has it.
    pub payload: Option<Payload>,
    /// Every rank has one if the checkpoint is in parts.
    pub part: Option<OwnPart>,
}

impl RunLogger<'_> {
    /// Opens the logs, and gives the checkpoint if there is a sound one. Every rank takes part.
    pub(super) fn resume<State: Serialize + DeserializeOwned>(
        &mut self,
        cluster: &Cluster,
    ) -> anyhow::Result<Option<Resumed<State>>> {
        let found = self.read_checkpoint::<State>()?;
        let parts = found.as_ref().and_then(|(header, _)| header.parts.as_ref());
        let part = self.unless_damaged(OwnPart::open(cluster, self.folder().zip(parts)))?;
        if let Some(folder) = self.folder() {
            Parts::remove_others(folder, parts).ok();
        }
        let (header, payload) = found.filter(|_| part.is_some()).unzip();
        self.open_logs(header.as_ref().map(|header| header.totals))?;
        let state = cluster.broadcast_json(header.map(|header| header.state));
        Ok(state.map(|state| Resumed { state, payload, part: part.flatten() }))
    }

    /// Cuts the logs back to the checkpoint that has these totals, or else to nothing.
    fn open_logs(&mut self, totals: Option<Totals>) -> anyhow::Result<()> {
        let Some(Recording { folder, run_id, .. }) = &self.recording else { return Ok(()) };
        let syncs = totals.map_or(0, |totals| totals.syncs);
        let mut earlier = Earlier::inside(&folder.0);

        let kept_syncs = rows_before(&folder.syncs(), syncs + 1, run_id, &mut earlier)?;
        if kept_syncs.rows.len() as u64 != syncs {
            let rows = kept_syncs.rows.len();
            self.observer.note(&format!("warning: syncs.csv has {rows} rows for the {syncs} syncs so far"));
        }
        self.syncs = Some(Log::create(&folder.syncs(), kept_syncs)?);

        // A score is logged with the number of the syncs before it.
        let curve = rows_before(&folder.scores(), syncs, run_id, &mut earlier)?;
        let digest = eval_digest_cell(&self.scoring);
        if curve.rows.iter().any(|row| curve.cell(row, "eval_digest") != digest) {
            self.observer.note("the evaluation sets have changed, so scores.csv starts anew");
            earlier.keep(&folder.scores())?;
        } else if curve.rows.is_empty() {
            atomic::remove(&folder.scores())?;
        } else {
            self.scores = Some(Log::create(&folder.scores(), curve)?);
        }
        if let Some(note) = earlier.note() {
            self.observer.note(&note);
        }

        if let Some(totals) = totals {
            self.observer.note(&format!("resuming after sync {syncs}"));
            self.totals = totals;
        }
        Ok(())
    }

    fn read_checkpoint<State: DeserializeOwned>(&self) -> anyhow::Result<Option<(Header<State>, Payload)>> {
        let Some(Recording { folder, run_id, .. }) = &self.recording else { return Ok(None) };
        let read = || {
            let (header, payload) = checkpoint::read::<Header<State>>(&folder.checkpoint())?;
            ensure!(header.run_id == *run_id, "it belongs to run {}", header.run_id);
            Ok((header, payload))
        };
        if folder.checkpoint().exists() { self.unless_damaged(read()) } else { Ok(None) }
    }

    /// Sets the checkpoint aside if `read` found it or a part of it damaged.
    fn unless_damaged<T>(&self, read: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
        let (Some(folder), Err(error)) = (self.folder(), &read) else { return read.map(Some) };
        if !is_damaged(error) {
            return read
                .map(Some)
                .with_context(|| format!("cannot resume from {}", folder.checkpoint().display()));
        }
        let kept = folder.damaged_checkpoint();
        let mut earlier = Earlier::inside(&folder.0);
        earlier.keep(&kept)?;
        earlier.keep(&folder.damaged_checkpoint_parts())?;
        // The parts go first, since a later attempt would remove any that no checkpoint names.
        if folder.checkpoint_parts().exists() {
            atomic::rename(&folder.checkpoint_parts(), &folder.damaged_checkpoint_parts())?;
        }
        atomic::rename(&folder.checkpoint(), &kept)?;
        let kept = kept.display();
        self.observer.note(&format!(
            "the checkpoint is damaged ({error:#}); it is now {kept}, and the run starts over"
        ));
        Ok(None)
    }

    pub fn save_checkpoint(
        &mut self,
        state: &impl Serialize,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.commit_checkpoint(state, None, payload)
    }

    /// Replaces `checkpoint.bin`, which in one step makes `parts` the checkpoint's and frees those before.
    pub(super) fn commit_checkpoint(
        &mut self,
        state: &impl Serialize,
        parts: Option<Parts>,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(Recording { run_id, folder, .. }) = &self.recording else { return Ok(()) };
        // The checkpoint must not reach the disk before the rows that it counts.
        self.syncs.iter().chain(&self.scores).try_for_each(Log::sync)?;
        let header = Header { run_id: run_id.clone(), totals: self.totals, state, parts };
        checkpoint::write(&folder.checkpoint(), &header, payload)?;
        // NFS cannot remove a file that is being read, as by a backup. The next checkpoint tries again.
        Parts::remove_others(folder, header.parts.as_ref()).ok();
        self.last_checkpoint = Instant::now();
        Ok(())
    }
}

/// The rows of a log whose `sync` is below `end`, in order. A log that makes no sense is set aside.
fn rows_before(path: &Path, end: u64, run_id: &str, earlier: &mut Earlier) -> anyhow::Result<CsvFile> {
    let sync = |log: &CsvFile, row: &[String]| {
        log.cell(row, "sync").trim().parse::<f64>().ok().map(|sync| sync as u64)
    };
    let Ok(log) = CsvFile::read(path) else { return earlier.keep(path).map(|()| CsvFile::default()) };
    let mut log = log.unwrap_or_default();
    let rows = std::mem::take(&mut log.rows);
    // A row without a number was added by hand, so the file is kept as it was.
    if rows.iter().any(|row| sync(&log, row).is_none()) {
        earlier.keep(path)?;
    }
    let kept = rows.into_iter().filter(|row| sync(&log, row).is_some_and(|sync| sync < end));
    log.rows = kept.sorted_by_key(|row| sync(&log, row)).collect();
    if log.rows.is_empty() {
        return Ok(CsvFile::default());
    }
    // The rows of a run that an earlier release began carry its old id.
    log.fill("run_id", run_id);
    Ok(log)
}
