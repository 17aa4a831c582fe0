//! Going on from an earlier model.

use itertools::Itertools;
use vecsweep::models::embeddings::read_vectors;
use vecsweep::vectors::{Vectors, cosine};

use crate::common::{Row, Sandbox};

const SETTINGS: &str = "cluster.threads = 1\nword2vec = { dim = 20, sample = 0, epochs = 3, buckets = 9000 }";

/// Lines that each keep to one of the subjects, and have its words with these numbers.
fn text(seed: u64, lines: usize, subjects: &[&str], numbers: std::ops::Range<u8>) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let line = |_| {
        let subject = random.choice(subjects).unwrap();
        (0..8).map(|_| format!("{subject}{}", random.u8(numbers.clone()))).join(" ") + "\n"
    };
    (0..lines).map(line).collect()
}

/// The new text is a tenth of the old. It lacks two subjects, and has two new words for each of the others.
fn two_texts() -> Sandbox {
    let sandbox = Sandbox::new();
    let subjects = ["money", "river", "music", "farm", "law", "star"];
    sandbox
        .write("old.txt", text(1, 4000, &subjects, 0..8))
        .write("new.txt", text(2, 400, &subjects[..4], 0..10));
    for name in ["old", "new"] {
        sandbox.write(&format!("{name}.toml"), format!("corpus.path = '{name}.txt'\n{SETTINGS}"));
    }
    sandbox
}

fn vectors(sandbox: &Sandbox, name: &str, run: &Row) -> Vectors {
    read_vectors(&sandbox.file(name, run, "vectors.bin"), usize::MAX).unwrap()
}

#[track_caller]
fn assert_updated(old: &Vectors, new: &Vectors) {
    let subject = |row: usize| new.words()[row].trim_end_matches(char::is_numeric);
    assert_eq!(new.rows(), old.rows() + 8);
    for (row, word) in new.words().iter().enumerate() {
        match old.find(word).map(|row| old.row(row)) {
            Some(before) if ["law", "star"].contains(&subject(row)) => {
                // A fastText model holds a word in parts, whose mean is rounded anew.
                assert!(before.iter().zip(new.row(row)).all(|(a, b)| (a - b).abs() < 1e-6), "{word}")
            }
            Some(before) => assert!(before != new.row(row) && cosine(before, new.row(row)) > 0.98, "{word}"),
            None => assert!(
                new.nearest(&[row], &[], 5).iter().all(|near| subject(near.row) == subject(row)),
                "{word}"
            ),
        }
    }
}

#[test]
fn old_words_stay_and_new_ones_join_them_from_every_kind_of_source() {
    for kind in [
        &[][..],
        &["word2vec.architecture=cbow"],
        &["word2vec.objective=hierarchical"],
        &["word2vec.subwords=[3, 5]"],
    ] {
        let sandbox = two_texts();
        let first = &sandbox.run("old", &[kind, &["output.format=fasttext"]].concat())[0];
        let old = vectors(&sandbox, "old", first);
        sandbox.shell("cp results/old/r*/vectors.bin results/old/r*/fasttext.bin .");
        let sources = ["results/old", "fasttext.bin", "vectors.bin"];
        for source in &sources[..if old.subwords.is_some() { 2 } else { 3 }] {
            let run = &sandbox.run("new", &[kind, &[&format!("word2vec.warm_start={source}")]].concat())[0];
            let new = vectors(&sandbox, "new", run);
            assert_updated(&old, &new);
            for unseen in ["law99", "money99"].iter().filter(|_| old.subwords.is_some()) {
                let [before, after] = [&old, &new].map(|vectors| vectors.of_unseen(unseen).unwrap());
                assert!(cosine(&before, &after) > 0.98, "{unseen}");
            }
        }
    }
}

#[test]
fn a_word_whose_use_the_new_text_changes_moves() {
    let sandbox = two_texts();
    sandbox.run("old", &[]);
    sandbox.write("new.txt", text(2, 4000, &["music"], 0..8).replace("music0", "law0"));
    let new = vectors(&sandbox, "new", &sandbox.run("new", &["word2vec.warm_start=results/old"])[0]);
    let nearest = new.nearest(&[new.find("law0").unwrap()], &[], 1)[0];
    assert!(new.words()[nearest.row].starts_with("music"));
}

#[test]
fn the_counts_add_up_so_that_warm_starts_can_follow_each_other() {
    let sandbox = two_texts();
    sandbox.run("old", &[]);
    let run = &sandbox.run("new", &["word2vec.warm_start=results/old"])[0];
    let all = sandbox.text("old.txt") + &sandbox.text("new.txt");
    let counts = all.split_whitespace().counts();
    let vocabulary = sandbox.text(sandbox.file("new", run, "vocab.txt"));
    let expected = vectors(&sandbox, "new", run)
        .words()
        .iter()
        .map(|word| format!("{word} {}", counts[&**word]))
        .collect_vec();
    assert_eq!(vocabulary.lines().skip(1).collect_vec(), expected);
    assert!(
        vocabulary
            .lines()
            .skip(1)
            .map(|line| counts[line.split(' ').next().unwrap()])
            .is_sorted_by(|a, b| a >= b)
    );
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_that_shard_the_model_start_from_the_source_too() {
    let sandbox = two_texts();
    let subwords = "word2vec.subwords=[3, 5]";
    let old = vectors(&sandbox, "old", &sandbox.run("old", &[subwords])[0]);
    let ranks = ["word2vec.warm_start=results/old", "cluster.ranks=2", "sync.placement=sharded", subwords];
    assert_updated(&old, &vectors(&sandbox, "new", &sandbox.run("new", &ranks)[0]));
}

#[test]
fn the_id_follows_the_source_s_content_and_not_its_place_or_format() {
    let sandbox = two_texts();
    let id_from = |source: &str| {
        sandbox.run("new", &[&format!("word2vec.warm_start={source}")])[0].text("run_id").to_owned()
    };
    sandbox.run("old", &[]);
    let first = id_from("results/old");
    sandbox.shell("mv results/old moved");
    sandbox.run("old", &["output.format=npy"]);
    assert_eq!([id_from("moved"), id_from("results/old")], [&*first; 2]);
    sandbox.shell("rm -r results/old");
    sandbox.run("old", &["seed=2"]);
    assert_ne!(id_from("results/old"), first);
}

#[test]
fn a_source_that_does_not_suit_is_refused_with_the_setting_that_would() {
    let sandbox = two_texts();
    sandbox.run("old", &["word2vec.subwords=[3, 5]"]);
    sandbox.shell("cp results/old/r*/vectors.bin .");
    for (source, setting, cause) in [
        ("results/old", "word2vec.dim=8", "set word2vec.dim = 20"),
        ("results/old", "word2vec.subwords=[3, 6]", "word2vec.subwords = [3, 5] and word2vec.buckets = 9000"),
        ("results/old", "seed=1", "it has subwords, so set"),
        ("vectors.bin", "sweep.grid.word2vec.dim=[20, 8]", "set word2vec.dim = 20"),
        ("vectors.bin", "word2vec.subwords=[3, 5]", "it has no subwords"),
        ("absent.bin", "seed=1", "absent.bin"),
        ("old.txt", "seed=1", "cannot read vectors"),
    ] {
        let source = format!("word2vec.warm_start={source}");
        sandbox.vecsweep(&["run", "new.toml", "--set", &source, "--set", setting]).exits(2).says(cause);
    }
}

#[test]
fn one_source_serves_a_sweep_over_the_objective() {
    let sandbox = two_texts();
    sandbox.run("old", &[]);
    let ids = ["['negative', 'hierarchical']", "['hierarchical', 'negative']"].map(|order| {
        let runs = sandbox.run(
            "new",
            &["word2vec.warm_start=results/old", &format!("sweep.grid.word2vec.objective={order}")],
        );
        runs.iter().map(|run| run.text("run_id").to_owned()).sorted().collect_vec()
    });
    assert_eq!(ids[0], ids[1]);
}

#[test]
fn the_old_phrases_are_still_joined() {
    let sandbox = two_texts();
    sandbox.write("old.txt", sandbox.text("old.txt") + &"law1 hong kong law2\n".repeat(10));
    let kind = ["word2vec.subwords=[3, 5]", "corpus.phrases=1"];
    sandbox.run("old", &kind);
    let source = "word2vec.warm_start=results/old";
    sandbox
        .vecsweep(&["run", "new.toml", "--set", source, "--set", kind[0]])
        .exits(2)
        .says("corpus.phrases = 1");
    sandbox.run("new", &[&kind[..], &[source]].concat());
    sandbox.write("query.txt", "hong kong\n");
    let [old, new] = ["results/old", "results/new"]
        .map(|run| sandbox.vecsweep(&["infer", run, "query.txt"]).exits(0).stdout);
    assert!(old.starts_with("hong_kong ") && old == new, "{old}{new}");
}

#[test]
fn buckets_that_no_word_uses_take_no_room_after_a_warm_start() {
    let sandbox = two_texts();
    let subwords = "word2vec.subwords=[3, 5]";
    let old = &sandbox.run("old", &[subwords, "output.format=fasttext"])[0];
    sandbox.shell("cp results/old/r*/fasttext.bin .");
    let size = |name, run: &Row| sandbox.read(sandbox.file(name, run, "subwords.bin")).len();
    for (source, most) in [("results/old", 2), ("fasttext.bin", 10)] {
        let new = &sandbox.run("new", &[subwords, &format!("word2vec.warm_start={source}")])[0];
        assert!(size("new", new) < most * size("old", old), "{source}");
    }
}

#[test]
fn a_source_that_has_lost_a_file_is_refused() {
    let sandbox = two_texts();
    sandbox.run("old", &[]);
    let warm_start =
        || sandbox.vecsweep(&["run", "new.toml", "--set=word2vec.warm_start=results/old"]).exits(2);
    sandbox.shell("rm results/old/r*/vocab.txt");
    warm_start().says("vocab.txt");
    sandbox.vecsweep(&["clean", "results/old"]).exits(0);
    warm_start().says("`vecsweep clean` has removed them");
}
