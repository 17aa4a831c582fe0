//! One run as a rank sees it: its settings, its fellow ranks, and the services that every model shares.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{bail, ensure};
use indicatif::HumanBytes;
use itertools::Itertools;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::allowance::Allowance;
use super::logger::RunLogger;
use super::parts;
use super::resume::Resumed;
use crate::cluster::{Cluster, Hosts, peak_rss_bytes};
use crate::corpus::{Corpus, Pipes, Verify, phrases_output};
use crate::io::{Observer, atomic};
use crate::math::simd;
use crate::record::{self, Columns, Payload, Pruning, RESULT_COLUMNS, Started, Totals};
use crate::spec::RunSpec;

/// What a model trains with. Every rank makes one, and calls its methods in the same order:
///
/// 1. `open_corpus` or `check_input`, if the model has an input, and `reserve_memory`.
/// 2. `open`, which gives the checkpoint if there is one, and then `start_clock`.
/// 3. For each step, `end_step` and then `checkpoint_if_due`.
/// 4. `add_results` and `write_output`.
pub struct Job<'a> {
    pub run: RunSpec,
    pub cluster: &'a Cluster,
    pub hosts: Hosts,
    /// The number of workers on this rank, which decides results. The pool has no more threads than there are cores.
    pub threads: usize,
    /// The calling thread is one of this pool's, so parallel iterators use it without being told.
    pub pool: Arc<ThreadPool>,
    pub logger: RunLogger<'a>,
    /// The fingerprint of the input that the run id stands for.
    pub(crate) expected_input: Option<String>,
    /// The terms of its search, if it is a trial that may be stopped early.
    pub(crate) pruning: Option<Pruning>,
    allowance: Allowance,
    memory_reserved: bool,
    resolved: BTreeMap<String, toml::Value>,
    results: Columns,
}

/// The error of a run that would not fit in memory.
#[derive(Debug, thiserror::Error)]
#[error("the run needs {needed} a rank, and a rank can have {available}: {remedy}")]
pub struct NotEnoughMemory {
    needed: HumanBytes,
    available: HumanBytes,
    remedy: String,
}

impl<'a> Job<'a> {
    /// The calling thread joins the job's pool for the rest of its life, so each job needs a thread of its own.
    pub fn new(run: RunSpec, cluster: &'a Cluster, logger: RunLogger<'a>) -> anyhow::Result<Self> {
        Self::within(Allowance::default(), run, cluster, logger)
    }

    pub(crate) fn within(
        allowance: Allowance,
        run: RunSpec,
        cluster: &'a Cluster,
        logger: RunLogger<'a>,
    ) -> anyhow::Result<Self> {
        let mut hosts = Hosts::gather(cluster);
        let wanted_threads = run.settings().cluster.threads.get();
        if let Some(warning) = hosts.binding_warning(wanted_threads).filter(|_| allowance.threads.is_none()) {
            logger.observer.note(&format!("warning: {warning}"));
        }
        let cores = hosts.cores_per_rank().clamp(1, allowance.threads.unwrap_or(usize::MAX));
        let threads = wanted_threads.unwrap_or(cores);
        let pool =
            Arc::new(ThreadPoolBuilder::new().num_threads(threads.min(cores)).use_current_thread().build()?);
        hosts.measure_headroom(cluster);
        let cpus = hosts.0.iter().map(|rank| &rank.cpu).unique().join(";");
        Ok(Self {
            resolved: BTreeMap::from([("cluster.threads".into(), (threads as i64).into())]),
            results: record::columns(
                json!({ "threads": threads, "hosts": hosts.names().join(";"), "cpu": cpus }),
            ),
            run,
            cluster,
            hosts,
            threads,
            pool,
            logger,
            expected_input: None,
            pruning: None,
            allowance,
            memory_reserved: false,
        })
    }

    pub fn observer(&self) -> &'a dyn Observer {
        self.logger.observer
    }

    /// Shows a line to the user. Only rank 0's lines are shown.
    pub fn note(&self, text: impl AsRef<str>) {
        self.observer().note(text.as_ref());
    }

    /// Lowers `cluster.threads = "auto"` to this, for a run that is too small to use more.
    pub fn limit_auto_threads(&mut self, most: usize) {
        if self.run.settings().cluster.threads.get().is_none() {
            self.threads = self.threads.min(most.max(1));
            self.record_resolved([("cluster.threads", (self.threads as i64).into())]);
            self.add_results(json!({ "threads": self.threads }));
        }
    }

    /// Records what an `auto` became, for `spec.toml` and for a resumed run.
    pub fn record_resolved(&mut self, values: impl IntoIterator<Item = (&'static str, toml::Value)>) {
        self.resolved.extend(values.into_iter().map(|(key, value)| (key.to_owned(), value)));
    }

    /// Fills columns of `runs.csv` from a `json!` object. Each must be a shared column or one of the model's metrics.
    pub fn add_results(&mut self, fields: impl Serialize) {
        for (column, value) in record::columns(fields) {
            let declared = self.run.model().metrics.iter().any(|metric| metric.column == column);
            assert!(declared || RESULT_COLUMNS.contains(&&*column), "add `{column}` to the model's metrics");
            self.results.insert(column, value);
        }
    }

    /// Prepares the run's corpus or finds it in the cache, and checks it as `check_input` does.
    pub fn open_corpus(&mut self) -> anyhow::Result<Corpus> {
        let corpus = self.open_corpus_unchecked()?;
        self.check_input(corpus.fingerprint())?;
        Ok(corpus)
    }

    /// For a model whose input is more than its corpus, and which therefore calls `check_input` itself.
    pub fn open_corpus_unchecked(&mut self) -> anyhow::Result<Corpus> {
        self.replace_pipes()?;
        // One full check of the cache is enough: the planner's, or else rank 0's.
        let checks = self.expected_input.is_none() && self.cluster.is_root();
        let verify = if checks { Verify::Always } else { Verify::IfStale };
        let prepare = || Corpus::unchecked(&self.run, verify, self.observer());
        // Rank 0 goes first, so that ranks which share a cache fill it once.
        let first = self.cluster.is_root().then(prepare).transpose()?;
        self.cluster.barrier();
        let corpus = first.map_or_else(prepare, Ok)?;
        self.hosts.measure_headroom(self.cluster);
        self.record_resolved([("corpus.digest", corpus.digest().into())]);
        self.add_results(
            json!({ "vocabulary_size": corpus.vocabulary().len(), "corpus_digest": corpus.digest() }),
        );
        Ok(corpus)
    }

    /// Without a runner, no pipe has been read yet. A launcher gives its standard input to rank 0 alone.
    fn replace_pipes(&mut self) -> anyhow::Result<()> {
        let replace = || Pipes::default().replace_in(&self.run, self.observer());
        let replaced = self.cluster.is_root().then(replace).transpose()?;
        let paths = replaced.map(|run| run.settings().corpus.path.clone());
        // Where there is no pipe, each rank keeps its own paths.
        let changed = paths.filter(|paths| *paths != self.run.settings().corpus.path);
        if let Some(paths) = self.cluster.broadcast_json(changed) {
            self.run = self.run.with_corpus_path(&paths);
        }
        Ok(())
    }

    /// Fails unless all ranks have this fingerprint, and the run was planned with it.
    pub fn check_input(&self, fingerprint: &str) -> anyhow::Result<()> {
        let all = self.cluster.all_gather_json(&fingerprint.to_owned());
        if let Some(rank) = all.iter().position(|theirs| *theirs != all[0]) {
            let [theirs, ours] = [rank, 0].map(|rank| &self.hosts.0[rank].host);
            bail!(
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

    /// States the most memory that this rank will need, and refuses the run if that does not fit.
    pub fn reserve_memory(&mut self, bytes: u64, remedy: &str) -> anyhow::Result<()> {
        let needed = HumanBytes(bytes);
        let available = HumanBytes(self.hosts.memory_per_rank());
        if needed.0 > available.0 {
            return Err(NotEnoughMemory { needed, available, remedy: remedy.into() }.into());
        }
        self.allowance.check_memory(bytes * self.cluster.size() as u64, self.hosts.0[0].memory_bytes)?;
        self.note(format!(
            "ranks x threads: {} x {}; memory: {needed} a rank",
            self.cluster.size(),
            self.threads
        ));
        self.memory_reserved = true;
        Ok(())
    }

    /// Takes the place of `reserve_memory` where another program trains.
    pub fn reserve_unknown_memory(&mut self) {
        self.memory_reserved = true;
    }

    /// Announces the run and opens its logs. If it resumes, every rank gets the checkpoint's state.
    /// Rank 0 also gets its payload, which is the bulk bytes such as the model.
    pub fn open<State: Serialize + DeserializeOwned>(
        &mut self,
    ) -> anyhow::Result<Option<(State, Option<Payload>)>> {
        Ok(self.open_with_parts()?.map(|Resumed { state, payload, .. }| (state, payload)))
    }

    /// As `open`, for a model that may have called `save_checkpoint_in_parts`.
    pub fn open_with_parts<State: Serialize + DeserializeOwned>(
        &mut self,
    ) -> anyhow::Result<Option<Resumed<State>>> {
        assert!(self.memory_reserved, "a model calls `reserve_memory` before `open`");
        self.logger.announce(Started {
            pinned: self.resolved.clone(),
            ranks: self.hosts.0.iter().map(record::columns).collect(),
            simd: simd::level_name().into(),
            results: self.results.clone(),
        });
        self.logger.resume(self.cluster)
    }

    /// Every rank writes its own `part`, which must not communicate, and only rank 0 calls `payload`.
    pub fn save_checkpoint_in_parts(
        &mut self,
        state: &impl Serialize,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
        part: impl FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let parts = parts::write(self.cluster, self.logger.folder(), part)?;
        self.logger.commit_checkpoint(state, parts, payload)
    }

    /// Starts the clock on all ranks together, and gives the totals of the steps already logged.
    pub fn start_clock(&mut self) -> Totals {
        let totals = self.cluster.broadcast_json(Some(self.logger.totals)).expect("rank 0 sent them");
        self.cluster.barrier();
        self.logger.totals = totals;
        self.logger.set_clock(totals.train_s);
        totals
    }

    /// Stops the clock for something that is not training. No sync may be in flight.
    pub fn untimed<T>(&mut self, work: impl FnOnce(&mut Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let elapsed_s = self.logger.elapsed_s();
        let result = work(self)?;
        self.cluster.barrier();
        self.logger.set_clock(elapsed_s);
        Ok(result)
    }

    /// Writes a file of the run's folder. Only rank 0 calls `content`.
    pub fn write_output(
        &self,
        name: &str,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.logger.folder().map_or(Ok(()), |folder| atomic::write(&folder.0.join(name), content))
    }

    /// Saves the corpus's phrases with the run, if it has any passes.
    pub fn write_phrases(&self, corpus: &Corpus) -> anyhow::Result<()> {
        let name = phrases_output(&self.run.settings().corpus);
        name.map_or(Ok(()), |name| self.write_output(name, |out| out.write_all(corpus.phrases())))
    }

    /// Writes a file of the run's folder that holds every rank's `part`, in rank order.
    pub fn write_gathered(
        &self,
        name: &str,
        part: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        match self.logger.folder() {
            Some(_) => self.write_output(name, |out| self.cluster.gather_stream(out, part)),
            None => Ok(self.cluster.gather_stream(&mut io::sink(), part)?),
        }
    }

    /// The finished run's columns of `runs.csv`.
    pub fn finish(mut self) -> Columns {
        let peak = self.cluster.all_gather_json(&peak_rss_bytes()).into_iter().max().flatten();
        self.add_results(self.logger.totals);
        // A model that starts another program has measured that one.
        self.results.entry("peak_rss_mb").or_insert(peak.map(|bytes| bytes >> 20).into());
        self.results
    }
}
