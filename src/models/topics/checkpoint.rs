//! One checkpoint for all ranks: the topics once, and then each rank's shards.

use std::io::{self, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::chain::Chain;
use super::lists::{read_list, write_list};
use super::priors::Priors;
use crate::worker::Job;

#[derive(Serialize, Deserialize)]
struct State {
    sweeps: u64,
    priors: Priors,
}

fn bytes(save: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    save(&mut bytes).map(|()| bytes)
}

pub fn save_if_due(job: &mut Job, chain: &Chain, sweeps: u64) -> Result<()> {
    let cluster = job.cluster;
    let own = |out: &mut dyn Write| write_list(out, &bytes(|out| chain.save_shards(out))?);
    job.checkpoint_together_if_due(|job| {
        if !cluster.is_root() {
            return Ok(cluster.gather_stream(&mut io::sink(), own)?);
        }
        job.logger.save_checkpoint(&State { sweeps, priors: chain.shared.priors.clone() }, |out| {
            write_list(out, &bytes(|out| chain.save_topics(out))?)?;
            cluster.gather_stream(out, own)
        })
    })
}

/// Opens the run, and gives the sweeps that are done if it resumes.
pub fn resume(job: &mut Job, chain: &mut Chain) -> Result<Option<u64>> {
    let cluster = job.cluster;
    let Some((State { sweeps, priors }, payload)) = job.open()? else { return Ok(None) };
    chain.set_priors(priors);
    if let Some(mut payload) = payload {
        let topics = read_list(&mut payload)?;
        chain.restore_topics(&topics)?;
        chain.restore_shards(&read_list(&mut payload)?)?;
        for rank in 1..cluster.size() {
            cluster.send_sized(rank, &topics);
            cluster.send_sized(rank, &read_list(&mut payload)?);
        }
    } else {
        chain.restore_topics(&cluster.receive_sized(0))?;
        chain.restore_shards(&cluster.receive_sized(0))?;
    }
    Ok(Some(sweeps))
}
