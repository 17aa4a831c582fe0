//! One run as a rank sees it: its settings, its fellow ranks, and the services that every model shares.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::ensure;
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::cluster::{Cluster, Hosts, peak_rss_bytes};
use crate::corpus::{Corpus, Prepare};
use crate::math::simd;
use crate::record::{self, Columns, Event, Halt, Journal, Payload, Requests, Started, Totals, files};
use crate::spec::RunSpec;

/// What a model trains with. Every rank makes one, and calls its methods in the same order.
pub struct Job<'a> {
    pub run: RunSpec,
    pub cluster: &'a Cluster,
    pub hosts: Hosts,
    pub threads: usize,
    pub journal: Journal,
    /// The fingerprint of the input that the run id stands for.
    pub(crate) expected_input: Option<String>,
    pinned: BTreeMap<String, toml::Value>,
    results: Columns,
}

impl<'a> Job<'a> {
    /// Also gives rayon's global pool the run's threads, this one among them, unless the program has set it up.
    pub fn new(run: RunSpec, cluster: &'a Cluster, journal: Journal) -> Self {
        let hosts = Hosts::survey(cluster);
        let threads = run.settings.cluster.threads.or_else(|| hosts.cores_per_rank().max(1));
        rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global().ok();

        let (pinned, results) = Default::default();
        let mut job = Self { run, cluster, hosts, threads, journal, expected_input: None, pinned, results };
        if let Some(warning) = job.hosts.squeeze(job.run.settings.cluster.threads.get()) {
            job.journal.note(format!("warning: {warning}"));
        }
        job.pin([("cluster.threads", (threads as i64).into())]);
        let cpus = job.hosts.0.iter().map(|seat| &seat.cpu).unique().join(";");
        job.describe(json!({ "threads": threads, "hosts": job.hosts.names().join(";"), "cpu": cpus }));
        job
    }

    /// Records what an `auto` became, for `spec.toml` and for a resumed run.
    pub fn pin(&mut self, values: impl IntoIterator<Item = (&'static str, toml::Value)>) {
        self.pinned.extend(values.into_iter().map(|(key, value)| (key.to_owned(), value)));
    }

    /// Adds columns to `runs.csv`.
    pub fn describe(&mut self, fields: impl Serialize) {
        self.results.extend(record::columns(fields));
    }

    /// Prepares the run's corpus or finds it in the cache, and checks that all ranks see the same.
    pub fn open_corpus(&mut self) -> anyhow::Result<Corpus> {
        self.open_corpus_by(Corpus::prepare)
    }

    /// As `open_corpus`, for a model that prepares its corpus in its own way.
    pub fn open_corpus_by(&mut self, prepare: Prepare) -> anyhow::Result<Corpus> {
        let settings = &self.run.settings.corpus;
        // Rank 0 goes first, so that ranks which share a cache fill it once.
        let first = self.cluster.is_root().then(|| prepare(settings)).transpose()?;
        self.cluster.barrier();
        let corpus = first.map_or_else(|| prepare(settings), Ok)?;
        self.check_input(corpus.fingerprint())?;
        self.pin([("corpus.digest", corpus.digest().into())]);
        self.describe(
            json!({ "vocabulary_size": corpus.vocabulary().len(), "corpus_digest": corpus.digest() }),
        );
        Ok(corpus)
    }

    /// Fails unless all ranks have this fingerprint, and the run was planned with it.
    pub fn check_input(&self, fingerprint: &str) -> anyhow::Result<()> {
        let all = self.cluster.all_describe(&fingerprint.to_owned());
        if let Some(rank) = all.iter().position(|theirs| *theirs != all[0]) {
            let [theirs, ours] = [rank, 0].map(|rank| &self.hosts.0[rank].host);
            anyhow::bail!(
                "rank {rank} on {theirs} sees other data than rank 0 on {ours}: give every host the same input"
            );
        }
        let expected = self.expected_input.as_ref().is_none_or(|expected| expected == fingerprint);
        ensure!(
            expected,
            "the ranks see other data than the sweep was planned with: did the input change since?"
        );
        Ok(())
    }

    /// Announces the run and opens its logs. If it resumes, every rank gets the state and rank 0 the payload.
    /// `begin` follows once the model is ready.
    pub fn open<State: Serialize + DeserializeOwned>(
        &mut self,
    ) -> anyhow::Result<Option<(State, Option<Payload>)>> {
        self.journal.tell(Event::Started(Started {
            pinned: self.pinned.clone(),
            ranks: self.hosts.0.clone(),
            simd: simd::level_name().into(),
            results: self.results.clone(),
        }));
        let (state, payload) = self.journal.open::<State>()?.unzip();
        Ok(self.cluster.follow_root(state).map(|state| (state, payload)))
    }

    /// Starts the clock on all ranks together, and gives the totals of the syncs already logged.
    pub fn begin(&mut self) -> Totals {
        let totals = self.cluster.follow_root(Some(self.journal.totals())).expect("rank 0 sent them");
        self.journal.begin(totals);
        totals
    }

    /// Does something that is not training. No sync may be in flight.
    pub fn off_the_clock<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let elapsed_s = self.journal.elapsed_s();
        let result = work(self)?;
        self.cluster.barrier();
        self.journal.set_clock(elapsed_s);
        Ok(result)
    }

    /// Saves a checkpoint, and halts if `requests` say so. Only rank 0 calls `payload`.
    pub fn checkpoint(
        &mut self,
        requests: Requests,
        state: &impl Serialize,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.checkpoint_with(requests, |job| job.journal.save_checkpoint(state, payload))
    }

    /// As `checkpoint`, where all ranks have a part in `save`.
    pub fn checkpoint_with(
        &mut self,
        requests: Requests,
        save: impl FnOnce(&mut Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.off_the_clock(save)?;
        if requests.stop() { Err(Halt::Interrupted.into()) } else { Ok(()) }
    }

    /// Writes a file of the run's folder, on rank 0.
    pub fn output(
        &self,
        name: &str,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.journal.folder().map_or(Ok(()), |folder| files::write(&folder.0.join(name), content))
    }

    /// Reports the finished run.
    pub fn finish(mut self, scores: Columns) {
        let peaks = self.cluster.all_describe(&peak_rss_bytes());
        self.describe(self.journal.totals());
        self.describe(json!({ "peak_rss_mb": peaks.into_iter().max().flatten().map(|bytes| bytes >> 20) }));
        self.journal.tell(Event::Finished { results: self.results, scores });
    }
}
