//! `vecsweep word2vec`

use std::os::unix::fs::FileTypeExt;

use vecsweep::vectors::Vectors;

use crate::common::{BINARY, Outcome, Sandbox};

fn with_text() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("text", [&b"the cat the dog the caf\xe9\n".repeat(5)[..], b"cat rare"].concat());
    sandbox
}

fn word2vec(sandbox: &Sandbox, flags: &str) -> Outcome {
    sandbox.vecsweep(&["word2vec"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
}

#[test]
fn without_an_output_it_only_counts() {
    let sandbox = with_text();
    word2vec(&sandbox, "-train text -save-vocab vocab").exits(0);
    assert_eq!(sandbox.text("vocab"), "</s> 6\nthe 15\ncat 6\ncaf\u{fffd} 5\ndog 5\n");
}

#[test]
fn it_takes_every_flag_and_warns_of_others() {
    let sandbox = with_text();
    sandbox.write("vocab", "</s> 6\nthe 15\ncat 6\n");
    let flags = "-train text -read-vocab vocab -output out -size 7 -window 2 -sample 0 -negative 3 -threads 2 -iter 2 \
                 -min-count 1 -alpha 0.02 -debug 2 -binary 1 -batch-size 3 -disk -sync-period 0.1 -min-sync-words 1 \
                 -full-sync-times 1 -message-size 4096 -classes 0";
    let outcome = word2vec(&sandbox, flags).exits(0).says("ignoring the unknown flag -classes");
    assert_eq!(outcome.stderr.matches("unknown flag").count(), 1);
    assert_eq!(sandbox.read("out").len(), "2 7\n".len() + 2 * ("the \n".len() + 7 * 4));
}

#[test]
fn its_output_is_text_unless_asked_and_repeats() {
    let sandbox = with_text();
    for output in ["first", "second"] {
        word2vec(&sandbox, &format!("-train text -output {output} -sample 0")).exits(0);
    }
    assert_eq!(sandbox.text("first"), sandbox.text("second"));
    let vectors = Vectors::read(&sandbox.path("first")).unwrap();
    assert_eq!((vectors.rows(), vectors.dim()), (4, 100));
}

#[test]
fn mistakes_are_refused_before_training_and_harm_no_file() {
    let sandbox = with_text();
    word2vec(&sandbox, "-train text -output out -size 0").exits(2).says("-size 0: ");
    word2vec(&sandbox, "-train text -output").exits(2).says("needs a value");
    word2vec(&sandbox, "-train nothing -output out").exits(2).says("nothing");
    word2vec(&sandbox, "-train text -output no/such/folder").exits(2).says("cannot write");
    word2vec(&sandbox, "-train text -output ./text").exits(2).says("is an input");
    sandbox.write("vocab", "the 15\n");
    word2vec(&sandbox, "-train text -read-vocab vocab -output vocab").exits(2).says("is an input");

    rustix::fs::mkfifoat(rustix::fs::CWD, sandbox.path("pipe"), 0o600.into()).unwrap();
    let read = std::thread::scope(|scope| {
        let reader = scope.spawn(|| sandbox.text("pipe"));
        word2vec(&sandbox, "-train text -output pipe").exits(0);
        reader.join().unwrap()
    });
    assert!(read.starts_with("4 100\n") && sandbox.path("pipe").metadata().unwrap().file_type().is_fifo());
}

#[test]
fn no_output_lands_on_an_input_or_on_the_other_output() {
    let sandbox = Sandbox::new();
    sandbox.write("texts/a", "the cat").write("vocab", "the 15\n");
    std::fs::hard_link(sandbox.path("texts/a"), sandbox.path("hard")).unwrap();
    std::os::unix::fs::symlink("texts", sandbox.path("soft")).unwrap();
    for flags in [
        "-train texts -output texts/a",
        "-train t*/* -save-vocab texts/a",
        "-train texts -output hard",
        "-train texts -output soft/a",
        "-train texts -read-vocab vocab -save-vocab vocab",
    ] {
        word2vec(&sandbox, flags).exits(2).says("is an input");
    }
    word2vec(&sandbox, "-train hard -output texts/new -save-vocab soft/new").exits(2).says("the same file");
    assert_eq!([sandbox.text("texts/a"), sandbox.text("vocab")], ["the cat", "the 15\n"]);
}

#[test]
fn a_model_beyond_a_ulimit_is_refused_before_it_is_allocated() {
    let sandbox = Sandbox::new();
    sandbox.write("text", (0..20_000).map(|word| format!("w{word} ")).collect::<String>());
    for limit in ["-v", "-d"] {
        let train = |dim| {
            let flags = format!("-train text -output out -min-count 1 -iter 1 -threads 1 -size {dim}");
            let script = format!("ulimit {limit} 500000; exec \"$0\" word2vec {flags}");
            Outcome::of(sandbox.program("sh", &["-c", &script, BINARY]))
        };
        train(4000).exits(1).says("a rank can have");
        train(4).exits(0);
    }
}

#[test]
fn vectors_that_a_pipe_did_not_take_are_a_failure() {
    let sandbox = with_text();
    rustix::fs::mkfifoat(rustix::fs::CWD, sandbox.path("pipe"), 0o600.into()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| drop(std::fs::File::open(sandbox.path("pipe")).unwrap()));
        word2vec(&sandbox, "-train text -output pipe -size 16000 -threads 1")
            .exits(1)
            .says("cannot write pipe");
    });
}
