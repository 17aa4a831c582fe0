//! Vectors for unseen words, and fastText's model file.

use std::path::Path;

use itertools::Itertools;
use vecsweep::corpus::synthetic::group_of;
use vecsweep::vectors::{NGrams, Vectors};

use crate::common::{Row, Sandbox};
use crate::small;

const SUBWORDS: [&str; 3] = ["word2vec.subwords=[3, 5]", "word2vec.buckets=5000", "word2vec.epochs=2"];
const DIM: usize = 24;

fn trained(format: &str) -> (Sandbox, Row) {
    let sandbox = small();
    let run =
        sandbox.run("small", &[&SUBWORDS[..], &[&format!("output.format={format}")]].concat()).remove(0);
    (sandbox, run)
}

/// Reads a fastText model as fastText does, and gives the vector of `word`.
fn as_fasttext_computes(file: &[u8], word: &str) -> Vec<f32> {
    let number = |index: usize| u32::from_le_bytes(file[4 * index..][..4].try_into().unwrap());
    assert_eq!([number(0), number(1), number(2)], [793_712_314, 12, DIM as u32]);
    let ngrams = NGrams { buckets: number(10), shortest: number(11), longest: number(12) };
    let words = number(17) as usize;
    let mut rest = &file[92..];
    let mut rows = Vec::new();
    for row in 0..words {
        let end = rest.iter().position(|&byte| byte == 0).unwrap();
        rows.extend((&rest[..end] == word.as_bytes()).then_some(row));
        rest = &rest[end + 10..];
    }
    assert_eq!(rest.len(), 2 * 17 + 4 * DIM * (2 * words + ngrams.buckets as usize));
    ngrams.for_each_bucket(word, |bucket| rows.push(words + bucket as usize));
    let value =
        |row: usize, d: usize| f32::from_le_bytes(rest[17 + 4 * (row * DIM + d)..][..4].try_into().unwrap());
    (0..DIM).map(|d| rows.iter().map(|&row| value(row, d)).sum::<f32>() / rows.len() as f32).collect()
}

fn inferred(sandbox: &Sandbox, model: &Path, text: &str) -> Vectors {
    sandbox.write("new.txt", text);
    let printed = sandbox.vecsweep(&["infer", model.to_str().unwrap(), "new.txt"]).exits(0).stdout;
    Vectors::read(&sandbox.write("inferred.txt", printed).path("inferred.txt")).unwrap()
}

#[test]
fn the_run_and_its_fasttext_model_give_every_word_the_same_vector() {
    let (sandbox, run) = trained("fasttext");
    let model = sandbox.read(sandbox.file("small", &run, "fasttext.bin"));
    sandbox.write("elsewhere.bin", &model).shell("gzip -k elsewhere.bin");
    let text = "ocean1 ocean77777ing\nocéan1 海洋s music2ed ocean1\n";
    for source in [sandbox.file("small", &run, "."), "elsewhere.bin".into(), "elsewhere.bin.gz".into()] {
        let vectors = inferred(&sandbox, &source, text);
        itertools::assert_equal(vectors.words(), text.split_whitespace());
        for (row, word) in vectors.words().iter().enumerate() {
            let expected = as_fasttext_computes(&model, word);
            assert!(vectors.row(row).iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{word}");
        }
    }
}

#[test]
fn a_fasttext_model_that_is_asked_for_later_is_the_same_and_takes_no_training() {
    let (at_once, run) = trained("fasttext");
    let (later, _) = trained("text");
    let syncs = later.read(later.file("small", &run, "syncs.csv"));
    later.run("small", &[&SUBWORDS[..], &["output.format=fasttext"]].concat());
    assert!(later.read(later.file("small", &run, "syncs.csv")) == syncs);
    let [a, b] = [at_once, later].map(|sandbox| sandbox.read(sandbox.file("small", &run, "fasttext.bin")));
    assert!(a == b);
}

#[test]
fn near_and_eval_take_unseen_words() {
    let (sandbox, run) = trained("fasttext");
    sandbox.write(
        "unseen.txt",
        "ocean9999 ocean1 9\nocean9999 music1 1\nmusic9999s music2 8\nfarm1 music9999s 2\n",
    );
    let scored = sandbox.run("small", &[&SUBWORDS[..], &["eval.similarity=unseen.txt"]].concat()).remove(0);
    assert!(scored.number("coverage.unseen") == 100.0 && scored.number("eval.unseen") >= 60.0, "{scored:?}");
    for name in [".", "vectors.bin", "fasttext.bin"] {
        let source = sandbox.file("small", &run, name).display().to_string();
        let table = |arguments: &[&str]| {
            let printed =
                sandbox.vecsweep(&[&[arguments[0], &source, "--format=csv"], &arguments[1..]].concat());
            sandbox.write("table.csv", printed.exits(0).stdout).csv("table.csv")
        };
        let near = table(&["near", "ocean9999", "--top=3"]);
        assert_eq!(near.iter().map(|row| group_of(row.text("word"))).collect_vec(), [Some(0); 3]);
        let scores = table(&["eval", "--similarity=unseen.txt"]);
        assert!((scores[0].number("score") - scored.number("eval.unseen")).abs() < 0.01);
    }
}

#[test]
fn without_subwords_a_fasttext_model_has_only_the_words() {
    let sandbox = small();
    let run = &sandbox.run("small", &["corpus.synthetic=20k words", "output.format=fasttext"])[0];
    let [ours, theirs] =
        ["vectors.bin", "fasttext.bin"].map(|name| Vectors::read(&sandbox.file("small", run, name)).unwrap());
    assert!(ours.words() == theirs.words() && ours.matrix() == theirs.matrix());
    sandbox.vecsweep(&["infer", "results/small", "small.toml"]).exits(1).says("has no subwords");
    sandbox.vecsweep(&["near", "results/small", "ocean9999"]).exits(1).says("is not among");
}

#[test]
fn a_damaged_model_or_file_of_subwords_never_panics() {
    let (sandbox, run) = trained("fasttext");
    let mut random = fastrand::Rng::with_seed(1);
    for (name, read) in [("fasttext.bin", "fasttext.bin"), ("subwords.bin", "vectors.bin")] {
        let path = sandbox.file("small", &run, name);
        let whole = sandbox.read(&path);
        let read =
            || vecsweep::models::embeddings::read_vectors(&sandbox.file("small", &run, read), usize::MAX);
        for _ in 0..150 {
            let mut damaged = whole.clone();
            damaged[random.usize(..120)] = random.u8(..);
            std::fs::write(&path, &damaged).unwrap();
            if let Ok(vectors) = read() {
                assert!(vectors.of_unseen("ocean9999").is_none_or(|vector| vector.len() == DIM));
            }
        }
        std::fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        assert!(format!("{:#}", read().err().unwrap()).contains("damaged"));
    }
}
