//! `vecsweep word2vec`: pWord2Vec's command line.
//!
//! | Part | Job |
//! | --- | --- |
//! | `flags` | Turning the flags into a run |

pub mod flags;

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use flags::{Flags, Request, usage};

use super::output::refusal;
use super::terminal::{Terminal, say};
use crate::cluster::{Cluster, NO_SHARED_MEMORY_FILES};
use crate::io::{Observer, Silent, atomic};
use crate::models::word2vec::WordModel;
use crate::spec::SpecError;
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
        let asks_for_help = self.flags.iter().any(|flag| ["-h", "-help", "--help"].contains(&flag.as_str()));
        if self.flags.is_empty() || asks_for_help {
            write!(std::io::stdout(), "{}", usage())?;
            return Ok(ExitCode::from(if self.flags.is_empty() { 2 } else { 0 }));
        }
        if std::env::var_os(NO_SHARED_MEMORY_FILES.0).is_none() {
            #[allow(unsafe_code)]
            // SAFETY: the program has no other thread yet.
            unsafe {
                std::env::set_var(NO_SHARED_MEMORY_FILES.0, NO_SHARED_MEMORY_FILES.1);
            }
        }
        let cluster = Cluster::init_as_launched()?;
        let request = match self.read(&cluster) {
            Ok(request) => request,
            // Every rank has the same flags and so the same complaint.
            Err(error) => {
                let is_root = cluster.is_root();
                cluster.finalize();
                return if is_root { Err(error.into()) } else { Ok(ExitCode::SUCCESS) };
            }
        };
        let in_terms_of_flags = |error: anyhow::Error| match error.downcast_ref::<EarlyExit>() {
            Some(exit) => anyhow::anyhow!(exit.to_string().replace("word2vec.learning_rate", "-alpha")),
            // A pipe that breaks here has lost the vectors, and must not pass for a reader that has seen enough.
            None if error.is::<std::io::Error>() => anyhow::anyhow!("{error:#}"),
            None => error,
        };
        match train(&cluster, request).map_err(in_terms_of_flags) {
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
            say!("warning: ignoring the unknown flag {flag}");
        }
        flags.request(cluster.size())
    }
}

fn train(cluster: &Cluster, request: Request) -> anyhow::Result<()> {
    let Request { run, output, vocabulary, format, verbose } = request;
    let inputs = corpus::input_files(&run.settings().corpus).map_err(refusal)?;
    if cluster.is_root() {
        check_outputs(output.iter().chain(&vocabulary), &inputs).map_err(refusal)?;
    }

    let observer: &dyn Observer = if verbose && cluster.is_root() { &Terminal::default() } else { &Silent };
    let mut job = Job::new(run, cluster, RunLogger::new(observer))?;
    let corpus = job.open_corpus()?;
    job.note(format!("{} words, {} distinct", corpus.tokens().len(), corpus.vocabulary().len()));
    if let Some(path) = vocabulary.filter(|_| cluster.is_root()) {
        atomic::write_through(&path, |mut out| corpus.vocabulary().write(&mut out))?;
    }
    if let Some(path) = output {
        let model = WordModel::new(&mut job, &corpus)?;
        train::run(&mut job, &model, |_, trained, _| {
            model.layout.with_vectors(trained, |vectors| {
                atomic::write_through(&path, |out| vectors.write(out, format))
            })
        })?;
    }
    Ok(())
}

/// Refuses an output that cannot be written, or that is an input or the other output under any name.
fn check_outputs<'a>(outputs: impl Iterator<Item = &'a PathBuf>, inputs: &[PathBuf]) -> anyhow::Result<()> {
    let mut earlier: Option<PathBuf> = None;
    for path in outputs {
        // Writing to a device or a pipe destroys nothing.
        let Some(file) = atomic::resolve(path) else { continue };
        let is_same =
            |other: &PathBuf| *other == file || inode(&file).is_some_and(|own| Some(own) == inode(other));
        ensure!(!inputs.iter().any(is_same), "{} is an input, and is left as it is", path.display());
        ensure!(
            !earlier.iter().any(is_same),
            "-output and -save-vocab are the same file, {}",
            path.display()
        );
        atomic::check_writable(&file)?;
        earlier = Some(file);
    }
    Ok(())
}

fn inode(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}
