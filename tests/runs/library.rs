//! The library, as another program would call it.

use std::sync::Mutex;

use vecsweep::io::{Observer, Progress, Silent};
use vecsweep::models::CATALOG;
use vecsweep::spec::{RunSpec, Sweep};
use vecsweep::vectors::Vectors;
use vecsweep::{Error, word_vectors};

use crate::common::Outcome;
use crate::small;

#[test]
fn training_in_process_gives_the_command_s_vectors() {
    let sandbox = small();
    sandbox.run("small", &["cluster.threads=2"]);
    let this = std::env::current_exe().unwrap();
    let arguments = ["--ignored", "--nocapture", "library::sandboxed"];
    let outcome = Outcome::of(sandbox.program(this.to_str().unwrap(), &arguments)).exits(0);
    assert!(outcome.stdout.contains("4 passed"), "{}", outcome.stdout);
    assert_eq!(outcome.stderr, "", "the library prints nothing");
}

/// The test above starts these in one process, with a cache of their own.
mod sandboxed {
    use super::*;

    fn run(pairs: &[(&str, &str)]) -> RunSpec {
        let small = [("corpus.synthetic", "200k words"), ("cluster.threads", "1"), ("word2vec.dim", "16")];
        RunSpec::from_pairs(&CATALOG, "word2vec", &[&small, pairs].concat()).unwrap()
    }

    #[test]
    #[ignore = "it needs a sandbox"]
    fn the_vectors_are_the_command_s() {
        let folder = glob::glob("results/small/r*/").unwrap().next().unwrap().unwrap();
        let saved = Vectors::read(&folder.join("vectors.bin")).unwrap();
        let run = Sweep::load(&CATALOG, &folder.join("spec.toml"), &[]).unwrap().runs.remove(0);
        let trained = word_vectors(run, &Silent).unwrap();
        assert!(trained.words() == saved.words() && trained.matrix() == saved.matrix());
    }

    #[test]
    #[ignore = "it needs a sandbox"]
    fn one_thread_runs_can_be_called_from_any_thread() {
        let train = || word_vectors(run(&[]), &Silent).unwrap();
        let first = train();
        assert!(first.rows() > 512, "smaller matrices are filled without the pool");
        for other in [std::thread::spawn(train), std::thread::spawn(train)] {
            assert!(other.join().unwrap().matrix() == first.matrix());
        }
        assert!(rayon::current_thread_index().is_none(), "the caller's thread joins no pool");
    }

    #[test]
    #[ignore = "it needs a sandbox"]
    fn an_observer_sees_progress_and_can_cancel() {
        #[derive(Default)]
        struct CancelOnceTraining(Mutex<Vec<f64>>);

        impl Observer for CancelOnceTraining {
            fn progress(&self, progress: &Progress) {
                self.0.lock().unwrap().extend(progress.task.is_none().then_some(progress.fraction));
            }

            fn is_cancelled(&self) -> bool {
                !self.0.lock().unwrap().is_empty()
            }
        }

        let observer = CancelOnceTraining::default();
        let endless = run(&[("word2vec.epochs", "1000000"), ("sync.period", "10k words")]);
        assert!(matches!(word_vectors(endless, &observer), Err(Error::Cancelled)));
        assert!(observer.0.into_inner().unwrap()[0] < 1.0);
    }

    #[test]
    #[ignore = "it needs a sandbox"]
    fn each_failure_has_its_type() {
        let failure = |pairs: &[(&str, &str)]| word_vectors(run(pairs), &Silent).err().unwrap();
        assert!(matches!(failure(&[("cluster.ranks", "2")]), Error::Spec(_)));
        assert!(matches!(failure(&[("corpus.path", "absent.txt")]), Error::Data(_)));
        assert!(matches!(failure(&[("word2vec.learning_rate", "100")]), Error::Diverged(_)));
        let senses = RunSpec::from_pairs(&CATALOG, "senses", &[("corpus.synthetic", "1k words")]).unwrap();
        assert!(matches!(word_vectors(senses, &Silent), Err(Error::Spec(_))));
    }
}
