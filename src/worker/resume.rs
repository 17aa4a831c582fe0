//! Saves a checkpoint, and takes a run and its logs back to it.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::logger::{Recording, RunLogger};
use crate::io::atomic;
use crate::record::checkpoint::{self, Payload};
use crate::record::{CsvFile, Earlier, Log, Totals, eval_digest_cell, is_damaged};

#[derive(Serialize, Deserialize)]
struct Header<State> {
    run_id: String,
    totals: Totals,
    state: State,
}

impl RunLogger<'_> {
    /// Opens the logs, cut back to the checkpoint if there is a sound one, and gives its content.
    pub(super) fn open<State: DeserializeOwned>(&mut self) -> anyhow::Result<Option<(State, Payload)>> {
        let Some(recording) = &self.recording else { return Ok(None) };
        let found = self.read_checkpoint(recording)?;
        let syncs = found.as_ref().map_or(0, |(header, _)| header.totals.syncs);
        let Recording { folder, run_id, .. } = recording;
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

        let Some((header, payload)) = found else { return Ok(None) };
        self.observer.note(&format!("resuming after sync {syncs}"));
        self.totals = header.totals;
        Ok(Some((header.state, payload)))
    }

    fn read_checkpoint<State: DeserializeOwned>(
        &self,
        Recording { folder, run_id, .. }: &Recording,
    ) -> anyhow::Result<Option<(Header<State>, Payload)>> {
        let path = folder.checkpoint();
        let read = || {
            let (header, payload) = checkpoint::read::<Header<State>>(&path)?;
            ensure!(header.run_id == *run_id, "it belongs to run {}", header.run_id);
            Ok((header, payload))
        };
        match path.exists().then(read).transpose() {
            Err(error) if is_damaged(&error) => {
                let kept = folder.damaged_checkpoint();
                Earlier::inside(&folder.0).keep(&kept)?;
                atomic::rename(&path, &kept)?;
                let kept = kept.display();
                self.observer.note(&format!(
                    "the checkpoint is damaged ({error}); it is now {kept}, and the run starts over"
                ));
                Ok(None)
            }
            Err(error) => Err(error.context(format!("cannot resume from {}", path.display()))),
            found => found,
        }
    }

    pub fn save_checkpoint(
        &mut self,
        state: &impl Serialize,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(Recording { run_id, folder, .. }) = &self.recording else { return Ok(()) };
        // The checkpoint must not reach the disk before the rows that it counts.
        self.syncs.iter().chain(&self.scores).try_for_each(Log::sync)?;
        let header = Header { run_id: run_id.clone(), totals: self.totals, state };
        checkpoint::write(&folder.checkpoint(), &header, payload)?;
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
