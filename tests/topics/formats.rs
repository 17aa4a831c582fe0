//! The formats of documents.

use std::io::{Write, read_to_string};

use itertools::Itertools;

use crate::{column, sandbox, table, word_counts};

const CONTEXTS: &str = "big dog\tthe very <PHRASE> ran off ||| C=1 ||| a very <PHRASE> ran home ||| C=3 ||| x <PHRASE> y ||| C=2\r\n\
    \r\n=cat\ta very  <PHRASE> ran home|||C=1 ||| once <PHRASE> only ||| C=1";

fn counted(corpus: &str, options: &[&str]) -> String {
    let sandbox = sandbox(corpus);
    let counts = word_counts(&sandbox, &sandbox.run("t", options)[0]);
    counts.iter().map(|(word, count)| format!("{word}={count}")).join(",")
}

#[test]
fn documents_keep_their_line_numbers_in_each_file() {
    for end in ["\n", "\r\n", "\r"] {
        let sandbox = sandbox(["\u{feff}a b a", "", " ", "rare", "b"].join(end));
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(["", "a a", ""].join(end).as_bytes()).unwrap();
        sandbox.write("corpus2.gz", packed.finish().unwrap());
        let run = &sandbox.run("t", &["corpus.path=corpus*", "corpus.min_count=2"])[0];
        let rows = table(&sandbox, run, "document-topics.csv");
        assert_eq!(column(&rows, "line"), ["1", "4", "5", "2"]);
        assert_eq!(column(&rows, "tokens"), ["3", "0", "1", "2"]);
        assert!(
            rows[1].0.iter().all(|(column, cell)| column.contains("topic") == cell.is_empty()),
            "{rows:?}"
        );
        assert!(rows[2].text("file").ends_with("corpus.txt") && rows[3].text("file").ends_with("corpus2.gz"));
    }
}

#[test]
fn a_line_end_may_straddle_two_buffers() {
    // One of three paddings puts a buffer's end between CR and LF.
    for padding in ["", " ", "  "] {
        let sandbox = sandbox(format!("{padding}a{}b c", " \r\n".repeat(60_000)));
        let rows = table(&sandbox, &sandbox.run("t", &[])[0], "document-topics.csv");
        assert_eq!(column(&rows, "line"), ["1", "60001"]);
    }
}

#[test]
fn counts_are_filtered_limited_and_made_binary() {
    let corpus = "3 7:1 20:5 007:2\n0\n3 20:1\t3:1 9:0";
    let ldac = "corpus.format=ldac";
    assert_eq!(counted(corpus, &[ldac]), "20=6,3=1,7=3");
    assert_eq!(counted(corpus, &[ldac, "topics.max_terms=1"]), "20=6");
    assert_eq!(counted(corpus, &[ldac, "topics.binary=true", "corpus.min_count=2"]), "20=2,7=1");
    let options = ["corpus.format=contexts", "corpus.min_count=2"];
    assert_eq!(counted(CONTEXTS, &options), "a very <PHRASE> ran home=4,x <PHRASE> y=2");

    let prepared = sandbox(corpus).vecsweep(&["prepare", "t.toml", "--set", ldac]).exits(0).stdout;
    assert!(prepared.contains("tokens       10\nvocabulary   3\n"), "{prepared}");
}

#[test]
fn a_matrix_gives_its_counts_in_any_order_and_spelling() {
    let mm = ["corpus.format=mm"];
    let by_row = "%%MatrixMarket matrix coordinate integer general\n%\n4 9 4\n1 2 3\n1 9 1\n4 2 2\n4 5 1\n";
    let by_column = "%%MatrixMarket matrix coordinate real general\r\n4 9 4    \r\n\
        4 2 2.0\r\n1\t2\t3.000e+00\r\n4 5 1\r\n1 9 1.0";
    for matrix in [by_row, by_column] {
        assert_eq!(counted(matrix, &mm), "2=5,5=1,9=1");
        let sandbox = sandbox(matrix);
        let rows = table(&sandbox, &sandbox.run("t", &mm)[0], "document-topics.csv");
        assert_eq!((column(&rows, "line"), column(&rows, "tokens")), (vec!["1", "4"], vec!["4", "3"]));
    }
    assert_eq!(
        counted("%%MatrixMarket matrix coordinate pattern general\n1 3 2\n1 1\n1 3\n", &mm),
        "1=1,3=1"
    );

    for (sound, faulty, message) in [
        ("4 5 1\n", "", "announces 4 entries, but there are 3"),
        ("4 5 1", "4 5 0.25", "line 7: `4 5 0.25` is not"),
        ("4 5 1", "0 5 1", "rows from 1 to 4"),
        ("coordinate", "array", "takes a sparse matrix"),
        ("general", "symmetric", "takes a sparse matrix"),
    ] {
        sandbox(by_row.replace(sound, faulty))
            .vecsweep(&["run", "t.toml", "--set", mm[0]])
            .exits(2)
            .says(message);
    }
}

#[test]
fn counts_are_not_taken_for_text_and_init_writes_their_format() {
    let matrix = "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 6\n2 2 7\n";
    for (counts, line) in [(matrix, "format = \"mm\""), ("2 0:6 1:2\n0\n1 1:5\n", "format = \"ldac\"")] {
        let sandbox = sandbox(counts);
        sandbox.vecsweep(&["run", "t.toml"]).exits(2).says(line);
        sandbox.vecsweep(&["init", "corpus.txt"]).exits(0);
        assert_eq!(sandbox.run("experiment", &["topics.sweeps=5"])[0].number("vocabulary_size"), 2.0);
    }
}

#[test]
fn a_row_is_one_document_for_training_and_for_infer() {
    let sandbox = sandbox("id,body\n7,\"a b\nc\"\n8,\n9,a c\n");
    let run = &sandbox.run("t", &["corpus.format=table", "corpus.text_column=body"])[0];
    let expected = (vec!["1", "3"], vec!["3", "2"]);
    let rows = table(&sandbox, run, "document-topics.csv");
    assert_eq!((column(&rows, "line"), column(&rows, "tokens")), expected);

    let infer = |file, options: &[&str]| sandbox.vecsweep(&[&["infer", "results/t", file], options].concat());
    sandbox.write("new.jsonl", "{\"body\": \"a b\\nc\"}\n{\"body\": null}\n{\"body\": \"a c\"}\n");
    sandbox.write("new.txt", "a b c\n\na c\n");
    let from_table = infer("corpus.txt", &[]).exits(0).stdout;
    let rows = sandbox.write("inferred.csv", &from_table).csv("inferred.csv");
    assert_eq!((column(&rows, "line"), column(&rows, "tokens")), expected);
    assert_eq!(infer("new.jsonl", &["--set", "corpus.format=jsonl"]).exits(0).stdout, from_table);
    assert_eq!(infer("new.txt", &["--set", "corpus.format=lines"]).exits(0).stdout, from_table);
    infer("new.txt", &[]).exits(1).says("corpus.format = \"lines\"");
}

#[test]
fn contexts_are_labelled_in_their_own_layout() {
    let sandbox = sandbox(CONTEXTS);
    let run = &sandbox.run("t", &["corpus.format=contexts", "topics.backoff=simple"])[0];
    let rows = table(&sandbox, run, "document-topics.csv");
    assert_eq!(column(&rows, "key"), ["big dog", "'=cat"]);

    let packed = sandbox.read(sandbox.file("t", run, "document-topics.txt.gz"));
    let text = read_to_string(flate2::read::GzDecoder::new(&packed[..])).unwrap();
    let [first, second] = text.lines().map(|line| line.split(" ||| ").collect_vec()).collect_array().unwrap();
    assert_eq!(first[0], format!("big dog\t{} 6", rows[0].text("topic")));
    assert_eq!((first.len(), first[1], second.len()), (7, "a very <PHRASE> ran home", 5));
    let (topic, joint) = first[2].strip_prefix("C=").unwrap().split_once(" P=").unwrap();
    let words = table(&sandbox, run, "topic-words.csv");
    let word = words.iter().find(|row| (row.text("topic"), row.text("word")) == (topic, first[1])).unwrap();
    let expected = word.number("probability") * rows[0].number(&format!("topic_{topic}"));
    assert!((joint.parse::<f64>().unwrap() - expected).abs() < 1e-5);
}

#[test]
fn a_faulty_line_is_named() {
    for (format, corpus, message) in [
        ("ldac", "1 1:1\n\n1 2:-1", "\"2:-1\" is not `id:count`"),
        ("ldac", "\n\nsome prose", "\"some\" is not `id:count`"),
        ("ldac", "\n\n2 1:18446744073709551615 1:18446744073709551615", "a document may have"),
        ("contexts", "\n\nkey a b c ||| C=1", "no tab after the key"),
        ("contexts", "\n\nkey\t", "a context is missing"),
        ("contexts", "\n\nkey\ta b c ||| C=1 ||| d e f", "\"d e f\" has no count"),
        ("contexts", "\n\nkey\ta b c ||| C=-2", "\"C=-2\" is not"),
    ] {
        let outcome =
            sandbox(corpus).vecsweep(&["run", "t.toml", "--set", &format!("corpus.format={format}")]);
        outcome.exits(2).says("corpus.txt: line 3").says(message);
    }
}
