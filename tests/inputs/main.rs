//! Corpora, word lists and the cache, on real files.

mod cache;
mod corpora;
mod synthetic;
mod word_lists;

use std::path::PathBuf;

use itertools::Itertools;
use vecsweep::corpus::{Cache, Corpus, LINE_START};
use vecsweep::spec::{CorpusSettings, RunSpec};

const TEXT: &str = "the cat sat on the mat\nle café est là\nthe dog sat\n猫 が 座った\n";

/// A folder for inputs and a cache. Its name would be a glob if it were not taken literally.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("desk [1] ").tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }

    fn cache(&self) -> Cache {
        Cache::at(self.path("cache"))
    }

    fn settings(&self, paths: &[&str], pairs: &[(&str, &str)]) -> CorpusSettings {
        let pairs = [&[("corpus.path", "/unset"), ("corpus.min_count", "1")], pairs].concat();
        let corpus = RunSpec::from_pairs(&vecsweep::models::CATALOG, "word2vec", &pairs)
            .unwrap()
            .settings()
            .corpus
            .clone();
        CorpusSettings { path: paths.iter().map(|path| self.path(path)).collect(), ..corpus }
    }

    fn prepare(&self, paths: &[&str], pairs: &[(&str, &str)]) -> Result<Corpus, String> {
        Corpus::prepare_in(&self.cache(), &self.settings(paths, pairs), &vecsweep::io::Silent)
            .map_err(|error| format!("{error:#}"))
    }
}

/// What training would see of a file with this content, or the error.
fn read(content: impl AsRef<[u8]>, pairs: &[(&str, &str)]) -> Result<String, String> {
    let desk = Desk::new();
    desk.write("corpus.txt", content);
    desk.prepare(&["corpus.txt"], pairs).map(|corpus| spelled(&corpus))
}

fn lines(corpus: &Corpus) -> impl Iterator<Item = Vec<&str>> {
    let word = |token: &u32| corpus.vocabulary().word((token & !LINE_START) as usize);
    corpus
        .tokens()
        .chunk_by(|_, next| next & LINE_START == 0)
        .map(move |line| line.iter().map(word).collect())
}

fn spelled(corpus: &Corpus) -> String {
    lines(corpus).map(|line| line.join(" ")).join("\n") + "\n"
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, String>, parts: &[&str]) {
    let message = outcome.err().expect("a refusal");
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
