//! One checkpoint for all ranks: the topics once, and then each rank's workers.

use std::io::{self, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::chain::Chain;
use super::counts::{TopicTotals, WordRows};
use super::priors::Priors;
use super::serialize::{read_list, read_lists, write_list, write_lists};
use crate::worker::Job;

#[derive(Serialize, Deserialize)]
struct State {
    sweeps: u64,
    priors: Priors,
}

pub fn save_if_due(job: &mut Job, chain: &Chain, sweeps: u64) -> Result<()> {
    let cluster = job.cluster;
    let own = |out: &mut dyn Write| {
        let mut bytes = Vec::new();
        chain.workers.iter().try_for_each(|worker| worker.save(&mut bytes))?;
        write_list(out, &bytes)
    };
    job.checkpoint_together_if_due(|job| {
        if !cluster.is_root() {
            return Ok(cluster.gather_stream(&mut io::sink(), own)?);
        }
        job.logger.save_checkpoint(&State { sweeps, priors: chain.shared.priors.clone() }, |out| {
            write_list(out, &save_topics(chain)?)?;
            cluster.gather_stream(out, own)
        })
    })
}

/// What all ranks have in common, except for the priors.
fn save_topics(chain: &Chain) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write_list(&mut bytes, &chain.root_sums)?;
    write_lists(&mut bytes, &chain.row_sums)?;
    write_list(&mut bytes, &chain.totals.root)?;
    for node in 0..chain.row_sums.len() as u32 {
        write_list(&mut bytes, &chain.shared.rows.get(node))?;
    }
    Ok(bytes)
}

/// Opens the run, and gives the sweeps that are done if it resumes.
pub fn resume(job: &mut Job, chain: &mut Chain) -> Result<Option<u64>> {
    let cluster = job.cluster;
    let Some((State { sweeps, priors }, payload)) = job.open()? else { return Ok(None) };
    chain.set_priors(priors);
    if let Some(mut payload) = payload {
        let topics = read_list(&mut payload)?;
        restore(chain, &topics, &read_list(&mut payload)?)?;
        for rank in 1..cluster.size() {
            cluster.send_sized(rank, &topics);
            cluster.send_sized(rank, &read_list(&mut payload)?);
        }
    } else {
        let topics = cluster.receive_sized(0);
        restore(chain, &topics, &cluster.receive_sized(0))?;
    }
    Ok(Some(sweeps))
}

fn restore(chain: &mut Chain, mut topics: &[u8], mut workers: &[u8]) -> io::Result<()> {
    let nodes = chain.row_sums.len();
    chain.root_sums = read_list(&mut topics)?;
    chain.row_sums = read_lists(&mut topics, nodes)?;
    let root = read_list(&mut topics)?;
    let rows = read_lists(&mut topics, nodes)?;
    chain.totals = TopicTotals::of(&chain.shared.tree, &rows, root);
    chain.shared.rows = WordRows::new(rows);
    chain.workers.iter_mut().try_for_each(|worker| worker.restore(&mut workers))
}
