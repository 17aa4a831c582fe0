//! A logger's checkpoints: saving one with the logs' lengths, and going back to it.

use std::fs;
use std::io::{self, Write};
use std::time::Instant;

use anyhow::ensure;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::logger::RunLogger;
use crate::io::atomic;
use crate::record::checkpoint::{self, Payload};
use crate::record::{Log, RunFolder, Totals, is_damaged};

#[derive(Serialize, Deserialize)]
struct Header<State> {
    run_id: String,
    totals: Totals,
    syncs_csv_bytes: u64,
    scores_csv_bytes: u64,
    scoring: String,
    state: State,
}

impl RunLogger<'_> {
    /// Opens the logs, cut back to the checkpoint if there is a sound one, and gives its content.
    pub fn open<State: DeserializeOwned>(&mut self) -> anyhow::Result<Option<(State, Payload)>> {
        let Some(folder) = self.folder().cloned() else { return Ok(None) };
        let found = match folder.checkpoint().exists().then(|| self.read_checkpoint::<State>(&folder)) {
            Some(Err(error)) if !is_damaged(&error) => {
                return Err(error.context("cannot resume from the checkpoint"));
            }
            Some(Err(error)) => {
                let kept = folder.damaged_checkpoint();
                fs::rename(folder.checkpoint(), &kept)?;
                self.observer.note(&format!(
                    "the checkpoint is damaged ({error}); it is now {}, and the run starts over",
                    kept.display()
                ));
                None
            }
            found => found.transpose()?,
        };
        let (syncs, scores) =
            found.as_ref().map_or((0, 0), |(at, _)| (at.syncs_csv_bytes, at.scores_csv_bytes));
        self.syncs = Some(Log::open(&folder.syncs(), syncs)?);
        self.scores = (scores > 0).then(|| Log::open(&folder.scores(), scores)).transpose()?;
        if scores == 0 {
            atomic::if_present(fs::remove_file(folder.scores()))?;
        }
        Ok(found.map(|(header, payload)| {
            self.observer.note(&format!("resuming after sync {}", header.totals.syncs));
            self.totals = header.totals;
            (header.state, payload)
        }))
    }

    fn read_checkpoint<State: DeserializeOwned>(
        &self,
        folder: &RunFolder,
    ) -> anyhow::Result<(Header<State>, Payload)> {
        let (mut header, payload) = checkpoint::read::<Header<State>>(&folder.checkpoint())?;
        ensure!(
            header.run_id == self.recording.as_ref().unwrap().run_id,
            "it belongs to run {}",
            header.run_id
        );
        if header.scoring != self.scoring {
            header.scores_csv_bytes = 0;
        }
        for (log, bytes) in
            [(folder.syncs(), header.syncs_csv_bytes), (folder.scores(), header.scores_csv_bytes)]
        {
            ensure!(
                log.metadata().map_or(0, |found| found.len()) >= bytes,
                "{} has lost rows",
                log.display()
            );
        }
        Ok((header, payload))
    }

    pub fn save_checkpoint(
        &mut self,
        state: &impl Serialize,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(super::Recording { run_id, folder, .. }) = &self.recording else { return Ok(()) };
        let secure = |log: &Option<Log>| log.as_ref().map_or(Ok(0), Log::sync);
        let header = Header {
            run_id: run_id.clone(),
            totals: self.totals,
            syncs_csv_bytes: secure(&self.syncs)?,
            scores_csv_bytes: secure(&self.scores)?,
            scoring: self.scoring.clone(),
            state,
        };
        checkpoint::write(&folder.checkpoint(), &header, payload)?;
        self.last_checkpoint = Instant::now();
        Ok(())
    }
}
