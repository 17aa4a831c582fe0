//! `vecsweep word2vec`: pWord2Vec's command line.

pub mod flags;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use flags::{Flags, Request, usage};

use super::{Terminal, say};
use crate::cluster::Cluster;
use crate::io::{Observer, Silent, atomic};
use crate::models::word2vec::SkipGram;
use crate::spec::{CorpusSettings, SpecError};
use crate::worker::{EarlyExit, Job, RunLogger};
use crate::{corpus, train};

#[derive(clap::Args)]
#[command(disable_help_flag = true, override_help = usage())]
pub struct Word2vec {
    /// pWord2Vec's flags and their values
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    pub flags: Vec<String>,
}

impl Word2vec {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        if self.flags.is_empty()
            || self.flags.iter().any(|flag| ["-h", "-help", "--help"].contains(&flag.as_str()))
        {
            write!(std::io::stdout(), "{}", usage())?;
            return Ok(ExitCode::from(if self.flags.is_empty() { 2 } else { 0 }));
        }
        let cluster = Cluster::init(Cluster::launched_size())?;
        let request = match self.read(&cluster) {
            Ok(request) => request,
            // Every rank has the same flags and so the same complaint.
            Err(error) => {
                let speaks = cluster.is_root();
                cluster.finalize();
                return if speaks { Err(error.into()) } else { Ok(ExitCode::SUCCESS) };
            }
        };
        let in_own_terms = |error: anyhow::Error| match error.downcast_ref::<EarlyExit>() {
            Some(halt) => anyhow::anyhow!(halt.to_string().replace("word2vec.learning_rate", "-alpha")),
            // A pipe that breaks here has lost the vectors, and must not pass for a reader that has seen enough.
            None if error.is::<std::io::Error>() => anyhow::anyhow!("{error:#}"),
            None => error,
        };
        match train(&cluster, request).map_err(in_own_terms) {
            Err(error) if cluster.size() > 1 => {
                // If rank 0 fails too, it says why and ends this rank first.
                std::thread::sleep(Duration::from_secs(if cluster.is_root() { 0 } else { 2 }));
                say!("error: {error:#}");
                cluster.abort();
                std::process::exit(1)
            }
            result => {
                cluster.finalize();
                result.map(|()| ExitCode::SUCCESS)
            }
        }
    }

    fn read(&self, cluster: &Cluster) -> Result<Request, SpecError> {
        let flags = Flags::parse(&self.flags)?;
        for flag in flags.unknown.iter().filter(|_| cluster.is_root()) {
            let is_mode = ["-cbow", "-hs"].contains(flag);
            let why = if is_mode { ": training is always skip-gram with negative sampling" } else { "" };
            say!("warning: ignoring the unknown flag {flag}{why}");
        }
        flags.request(cluster.size())
    }
}

fn train(
    cluster: &Cluster,
    Request { run, output, vocabulary, format, verbose }: Request,
) -> anyhow::Result<()> {
    if let Some(problem) = corpus::missing_input(&run.settings().corpus) {
        return Err(SpecError(problem).into());
    }
    let own = |path: &Option<String>| path.clone().filter(|_| cluster.is_root()).map(PathBuf::from);
    let (vectors_file, vocabulary_file) = (own(&output), own(&vocabulary));
    let CorpusSettings { path: text, vocabulary: counts, .. } = &run.settings().corpus;
    if let Some(path) = &vectors_file {
        check_output(path, text.iter().chain(counts)).map_err(super::refusal)?;
    }
    // A vocabulary may be saved over the one that was read.
    if let Some(path) = &vocabulary_file {
        check_output(path, text).map_err(super::refusal)?;
    }

    let observer: &dyn Observer = if verbose && cluster.is_root() { &Terminal::default() } else { &Silent };
    let mut job = Job::new(run, cluster, RunLogger::new(observer))?;
    let corpus = job.open_corpus()?;
    job.note(format!("{} words, {} distinct", corpus.tokens().len(), corpus.vocabulary().len()));
    if let Some(path) = vocabulary_file {
        atomic::write_through(&path, |mut out| corpus.vocabulary().write(&mut out))?;
    }
    if output.is_some() {
        let model = SkipGram::new(&mut job, &corpus)?;
        train::run(&mut job, &model, |_, trained, _| {
            let path = vectors_file.expect("rank 0 has the path");
            model.with_embedding(trained, 0, |vectors| {
                atomic::write_through(&path, |out| vectors.write(out, format))
            })
        })?;
    }
    Ok(())
}

fn check_output<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> anyhow::Result<()> {
    let mut inputs = inputs.into_iter().filter_map(|input| input.canonicalize().ok());
    let is_input = path.canonicalize().is_ok_and(|path| inputs.any(|input| input == path));
    anyhow::ensure!(!is_input, "{} is an input, and is left as it is", path.display());
    atomic::resolve(path).map_or(Ok(()), |file| atomic::check_writable(&file))
}
