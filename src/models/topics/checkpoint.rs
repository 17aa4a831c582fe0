//! One checkpoint for all ranks: the topics once, and then each rank's shards.

use std::io::{self, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::chain::Chain;
use super::lists::{read_list, write_list};
use super::priors::Priors;
use super::relay;
use crate::job::Job;
use crate::record::Requests;

#[derive(Serialize, Deserialize)]
struct State {
    sweeps: u64,
    priors: Priors,
}

fn bytes(save: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    save(&mut bytes).map(|()| bytes)
}

pub fn save(job: &mut Job, requests: Requests, chain: &Chain, sweeps: u64) -> Result<()> {
    let (cluster, state) = (job.cluster, State { sweeps, priors: chain.shared.priors.clone() });
    let own = |out: &mut dyn Write| write_list(out, &bytes(|out| chain.save_shards(out))?);
    job.checkpoint_with(requests, |job| {
        if !cluster.is_root() {
            return Ok(relay::contribute(cluster, own)?);
        }
        job.journal.save_checkpoint(&state, |out| {
            write_list(out, &bytes(|out| chain.save_topics(out))?)?;
            own(out)?;
            relay::collect(cluster, out)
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
            relay::send(cluster, rank, &topics);
            relay::send(cluster, rank, &read_list(&mut payload)?);
        }
    } else {
        chain.restore_topics(&relay::receive(cluster, 0))?;
        chain.restore_shards(&relay::receive(cluster, 0))?;
    }
    Ok(Some(sweeps))
}
