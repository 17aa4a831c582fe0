//! Someone else's trainer of word vectors, on the same tokens and with the same scores as ours.
//!
//! | Part | Job |
//! | --- | --- |
//! | `exchange` | The text that a program gets, and the vectors that it gives back |
//! | `supervise` | The running program: its progress, its memory and its end |
//! | `statement` | What a program prints about its own training |

mod exchange;
mod statement;
mod supervise;

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde_json::json;
use signal_hook::consts::SIGTERM;

use exchange::TrainedVectors;
use statement::Statement;
use supervise::Ended;

use super::embeddings::{self, Evaluation, SavedVectors, VECTORS, VOCABULARY};
use super::{Input, Output, SavedModel, Scores, Trainer, register};
use crate::corpus::{Corpus, phrases_output};
use crate::io::{Cancelled, Observer, atomic};
use crate::spec::{Invocation, Metric, Model, ProgramFiles, RunSpec, ValueType, keys};
use crate::vectors::NotFinite;
use crate::worker::{EarlyExit, Job, StepStats};

pub static MODEL: Model = Model {
    name: "external",
    keys: keys! {
        Hashed "external.program": ValueType::Text, "", "The name of a `[programs.NAME]` table in the site file.";
        Hashed "external.options.*": ValueType::Scalar, "", "Any name in place of `*` fills that placeholder of the program's command.";
    },
    shared_keys: &["corpus", "output", "eval"],
    unused_keys: &[
        "cluster.replicas",
        "cluster.ranks_per_host",
        "output.context_vectors",
        "eval.during",
        "checkpoint.every",
    ],
    is_baseline: true,
    metrics: &[Metric::detail("program_s"), Metric::detail("program_version")],
    ..Model::BASE
};

struct External;

register!(External);

impl Trainer for External {
    fn model(&self) -> &'static Model {
        &MODEL
    }

    fn input(&self, run: &RunSpec, observer: &dyn Observer) -> anyhow::Result<Input> {
        Ok(Input::from(&Corpus::for_run(run, observer)?))
    }

    fn outputs(&self, run: &RunSpec, _: &Input) -> Vec<Output> {
        let vectors = embeddings::file_names(&run.settings().output);
        let phrases = phrases_output(&run.settings().corpus).map(String::from);
        vectors.into_iter().chain([VOCABULARY.into()]).chain(phrases).map(Output::from).collect()
    }

    fn saved_model(&self) -> &'static dyn SavedModel {
        &SavedVectors
    }

    fn ignored_keys(&self) -> &'static [&'static str] {
        &["cluster.ranks"]
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Scores> {
        let invocation = Invocation::from_runner()?;
        let folder = job.logger.folder().context("an external program needs a results folder")?.clone();
        let corpus = job.open_corpus()?;
        let evaluation = Evaluation::for_job(job)?;
        job.reserve_unknown_memory();
        job.open::<()>()?;

        let scratch = atomic::temporary_folder_in(&folder.0)?;
        let files = exchange::prepare_files(scratch.path(), &corpus)?;
        let tokens = corpus.token_count();
        let words: Vec<_> = corpus.vocabulary().words().map(String::from).collect();
        job.write_phrases(&corpus)?;
        // The program's peak memory would otherwise start from the size of the mapped corpus.
        drop(corpus);
        run_program(job, &invocation, &files, &folder.log(), tokens)?;

        let trained =
            TrainedVectors::read(&files.output, &words).map_err(|error| match error.is::<NotFinite>() {
                true => EarlyExit::Diverged(format!("the program's {}", error.root_cause())).into(),
                false => error,
            })?;
        if let Some(warning) = trained.warning() {
            job.note(format!("warning: {warning}"));
        }
        job.add_results(json!({ "vocabulary_size": trained.rows(), "repeatable": false }));
        atomic::rename(&files.vocabulary, &folder.0.join(VOCABULARY))?;
        trained.with_embedding(|vectors| {
            vectors.save(&folder, VECTORS, &job.run.settings().output)?;
            Ok(evaluation.scores(vectors.score(&evaluation, None)))
        })
    }
}

/// Runs the program to its end, with its output in `log`, and records its time and memory as the run's only step.
fn run_program(
    job: &mut Job,
    invocation: &Invocation,
    files: &ProgramFiles,
    log: &Path,
    tokens: u64,
) -> anyhow::Result<()> {
    let name = job.run.cell("external.program");
    let command = invocation.command(&job.run, files, job.threads);
    let output = File::options().append(true).open(log).with_context(|| atomic::cannot_write(log))?;
    let logged_before = output.metadata()?.len() as usize;
    let Ended { status, seconds, peak_rss_bytes } = supervise::run(command, &output, job)?;
    // A scheduler signals the program along with this process.
    ensure!(status.signal() != Some(SIGTERM), Cancelled);

    let logged = fs::read(log).with_context(|| format!("cannot read {}", log.display()))?;
    let printed = String::from_utf8_lossy(logged.get(logged_before..).unwrap_or_default());
    let statement = Statement::find_in(&printed)?;
    ensure!(!statement.diverged, EarlyExit::Diverged(format!("{name} says that it diverged")));
    if !status.success() {
        let last_line = printed.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty());
        bail!("{name} ended with {status}; {:.300}; see log.txt", last_line.unwrap_or("it printed nothing"));
    }
    ensure!(files.output.exists(), "{name} ended without writing to {{output}}; see log.txt");

    job.add_results(json!({
        "program_s": seconds,
        "program_version": statement.version,
        "peak_rss_mb": peak_rss_bytes >> 20,
    }));
    job.end_step(StepStats::default(), (), |row, _| {
        row.progress = 1.0;
        row.elapsed_s = statement.train_s.unwrap_or(seconds);
        row.times.compute_s = row.elapsed_s;
        row.words = statement.epochs.map(|epochs| tokens.saturating_mul(epochs));
    })?;
    Ok(())
}
