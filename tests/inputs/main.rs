//! Corpora, word lists and the cache, on real files.

mod cache;
#[path = "../common/mod.rs"]
mod common;
mod corpora;
mod nothing_to_learn;
mod phrases;
mod pipes;
mod structured;
mod synthetic;
mod word_lists;

use common::Sandbox;
use itertools::Itertools;
use vecsweep::corpus::{Cache, Corpus, LINE_START};
use vecsweep::spec::{CorpusSettings, RunSpec};

const TEXT: &str = "the cat sat on the mat\nle café est là\nthe dog sat\n猫 が 座った\n";

/// These tests also call the library on the files of a sandbox.
impl Sandbox {
    fn cache(&self) -> Cache {
        Cache { folder: self.path("cache") }
    }

    /// Writes a file, and gives its path as the value of a key.
    fn saved(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        self.write(name, content).path(name).display().to_string()
    }

    fn settings(&self, paths: &[&str], pairs: &[(&str, &str)]) -> CorpusSettings {
        let pairs = [&[("corpus.path", "/unset"), ("corpus.min_count", "1")], pairs].concat();
        let run = RunSpec::from_pairs(&vecsweep::models::CATALOG, "word2vec", &pairs).unwrap();
        let path = paths.iter().map(|path| self.path(path)).collect();
        CorpusSettings { path, ..run.settings().corpus.clone() }
    }

    fn prepare(&self, paths: &[&str], pairs: &[(&str, &str)]) -> Result<Corpus, String> {
        Corpus::prepare_in(&self.cache(), &self.settings(paths, pairs), &vecsweep::io::Silent)
            .map_err(|error| format!("{error:#}"))
    }
}

/// What training would see of a file with this content, or the error.
fn read(content: impl AsRef<[u8]>, pairs: &[(&str, &str)]) -> Result<String, String> {
    Sandbox::new().write("corpus.txt", content).prepare(&["corpus.txt"], pairs).map(|corpus| spelled(&corpus))
}

fn lines(corpus: &Corpus) -> impl Iterator<Item = Vec<&str>> {
    let word = |token: &u32| corpus.vocabulary().word((token & !LINE_START) as usize);
    let lines = corpus.tokens().chunk_by(|_, next| next & LINE_START == 0);
    lines.map(move |line| line.iter().map(word).collect())
}

fn spelled(corpus: &Corpus) -> String {
    lines(corpus).map(|line| line.join(" ")).join("\n") + "\n"
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, String>, parts: &[&str]) {
    let message = outcome.err().expect("a refusal");
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
