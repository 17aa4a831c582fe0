//! The library, as another program would call it.

use vecsweep::spec::{Model, RunSpec, Sweep};
use vecsweep::vectors::Vectors;
use vecsweep::word_vectors;

use crate::common::Outcome;
use crate::small;

#[test]
fn training_in_process_gives_the_command_s_vectors() {
    let sandbox = small();
    sandbox.run("small", &["cluster.threads=2"]);
    let this = std::env::current_exe().unwrap();
    let test = sandbox.program(this.to_str().unwrap(), &["--ignored", "--exact", "library::in_the_sandbox"]);
    assert!(Outcome::of(test).exits(0).stdout.contains("1 passed"));
}

#[test]
#[ignore = "the test above starts it, with a cache of its own"]
fn in_the_sandbox() {
    let folder = glob::glob("results/small/r*/").unwrap().next().unwrap().unwrap();
    let saved = Vectors::read(&folder.join("vectors.bin")).unwrap();
    let run = Sweep::load(&folder.join("spec.toml"), &[]).unwrap().runs.remove(0);
    // Another thread than the first call's must do as well.
    let twice = [word_vectors(run.clone()), std::thread::spawn(|| word_vectors(run)).join().unwrap()];
    for trained in twice.map(Result::unwrap) {
        assert!(trained.words() == saved.words() && trained.matrix() == saved.matrix());
    }
}

#[test]
fn a_run_that_one_process_cannot_do_is_refused() {
    for (model, ranks, reason) in [(Model::Senses, "1", "not [senses]"), (Model::Word2Vec, "2", "one rank")] {
        let run = RunSpec::from_pairs(model, &[("corpus.synthetic", "1k words"), ("cluster.ranks", ranks)]);
        assert!(word_vectors(run.unwrap()).err().unwrap().to_string().contains(reason));
    }
}
