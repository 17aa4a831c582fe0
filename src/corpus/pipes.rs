//! Copies standard input and pipes into the cache, where other ranks and later runs can read them again.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::cache::Cache;
use super::sources::is_pipe;
use crate::io::Observer;
use crate::spec::{RunSpec, STANDARD_INPUT};

/// The pipes that have been read, each with its copy. The runs of a sweep share them.
#[derive(Default)]
pub struct Pipes(HashMap<PathBuf, PathBuf>);

impl Pipes {
    /// The same run, with each pipe in `corpus.path` replaced by its copy.
    pub fn replace_in(&mut self, run: &RunSpec, observer: &dyn Observer) -> Result<RunSpec> {
        let mut paths = run.settings().corpus.path.clone();
        for path in paths.iter_mut().filter(|path| is_pipe(path)) {
            if !self.0.contains_key(path) {
                let copy =
                    save(path, observer).with_context(|| format!("corpus.path: {}", path.display()))?;
                self.0.insert(path.clone(), copy);
            }
            *path = self.0[path].clone();
        }
        Ok(if paths == run.settings().corpus.path { run.clone() } else { run.with_corpus_path(&paths) })
    }
}

fn save(pipe: &Path, observer: &dyn Observer) -> Result<PathBuf> {
    observer.note(&format!("reading {}", pipe.display()));
    let input: Box<dyn Read> = if pipe == Path::new(STANDARD_INPUT) {
        ensure!(
            !io::stdin().is_terminal(),
            "standard input is a terminal; pipe the corpus into this command"
        );
        Box::new(io::stdin())
    } else {
        Box::new(File::open(pipe)?)
    };
    let copy = Cache::locate()?.save_input(input, observer)?;
    observer.note(&format!("saved it as {}", copy.display()));
    Ok(copy)
}
