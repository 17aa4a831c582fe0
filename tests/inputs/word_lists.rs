use super::*;

const CORPUS: &str = "the cat , the \"dog\" 1,000 the";

/// The vocabulary that a file with this content gives, as it is written again.
fn given(content: impl AsRef<[u8]>, pairs: &[(&str, &str)]) -> Result<String, String> {
    let sandbox = Sandbox::new();
    sandbox.write("corpus", CORPUS);
    let file = sandbox.saved("vocab.txt", content);
    let corpus = sandbox.prepare(&["corpus"], &[&[("corpus.vocabulary", file.as_str())], pairs].concat())?;
    let mut written = Vec::new();
    corpus.vocabulary().write(&mut written).unwrap();
    Ok(String::from_utf8(written).unwrap())
}

#[test]
fn a_written_vocabulary_gives_the_same_corpus() {
    let sandbox = Sandbox::new();
    sandbox.write("corpus", format!("{TEXT}{CORPUS}"));
    let counted = sandbox.prepare(&["corpus"], &[]).unwrap();
    let mut written = Vec::new();
    counted.vocabulary().write(&mut written).unwrap();
    assert!(written.starts_with(b"</s> 5\nthe 6\ncat 2\nsat 2\n"));
    for content in [&written[..], &written[7..]] {
        let again = sandbox.prepare(&["corpus"], &[("corpus.vocabulary", &sandbox.saved("vocab", content))]);
        assert_eq!(again.unwrap().fingerprint(), counted.fingerprint());
    }
}

#[test]
fn vocabulary_files_as_people_save_them() {
    let clean = "the 1200\n, 30\n\"dog\" 7\n1,000 7\n";
    let variants = [
        clean.into(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \n\n"),
        clean.replace(' ', "\t"),
        clean.replace(' ', "   "),
        clean.replace("1200", "1.2E+03").replace("30", "30.0"),
        clean.replace("1200", "1,200"),
        clean.replace("1200", "1\u{a0}200"),
        format!("\u{feff}{}", clean.trim_end()),
        format!("Vocabulary 2024\n\nWord Count\n{clean}"),
        format!("{clean}Total 1244\n"),
        format!("Words of the corpus\n{clean}"),
        "word,count\nthe,\"1,200\"\n\",\",30\n,\n\"\"\"dog\"\"\",7\n\"1,000\",7,\n".into(),
        "   1200 the\n     30 ,\n      7 \"dog\"\n      7 1,000\n".into(),
        ";count;token;note\n0;1200;the;x\n1;30;,;\n2;7;\"\"\"dog\"\"\";\n3;7;1,000\n".into(),
        "word\tcount\n1\tthe\t1200\n2\t,\t30\n3\t\"dog\"\t7\n4\t1,000\t7\n".into(),
        "Wort;Anzahl\n\"\"\"dog\"\"\";7\n1,000;7\n,;30\n;\nthe;1200\n".into(),
        "\"the\" 1200\n\",\" 30\n\"\"\"dog\"\"\" 7\n\"1,000\" 7\n".into(),
    ];
    for variant in variants {
        assert_eq!(given(&variant, &[]), Ok(format!("</s> 1\n{clean}")), "{variant:?}");
    }
}

#[test]
fn the_word_total_stays_in_a_vocabulary() {
    assert_eq!(given("the 5\ncat 4\ntotal 3\n", &[]).unwrap(), "</s> 1\nthe 5\ncat 4\ntotal 3\n");
}

#[test]
fn faulty_vocabulary_files_are_placed() {
    let faults = [
        ("the 5\ncat\n", "line 2"),
        ("word,count\nthe,NA\ncat,4\n", "line 2"),
        ("the -5\ncat 4\n", "line 1"),
        ("the 5\ncat 1.000\n", "line 2"),
        ("the 5\n4 cat\ndog 3\n", "line 2"),
        ("the 5\ncat 4\nthe 3\n", "also on line 1"),
        ("the,5\nnew york,4\n", "not one word"),
        ("the 5 0\ncat 4 1\n", "need a header"),
        ("the 5 0\ncat 4\n", "line 1"),
        ("the 18446744073709551615\ncat 1\n", "2^64"),
        ("", "no `word count` lines"),
        ("the 0\n", "corpus.min_count"),
    ];
    for (content, cause) in faults {
        assert_refused(given(content, &[]), &["vocab.txt", cause]);
    }
    assert_refused(given("zebra 9\n", &[]), &["no word of corpus.vocabulary"]);
}

#[test]
fn a_given_vocabulary_is_selected_like_a_counted_one() {
    let pairs = [("corpus.min_count", "3"), ("corpus.max_vocabulary", "2")];
    assert_eq!(given("a 2\nzebra 4\nthe 4\ncat 4\n", &pairs).unwrap(), "</s> 1\nzebra 4\nthe 4\n");
}

#[test]
fn words_that_pword2vec_cut_inside_a_character_are_merged() {
    let vocabulary = given(b"the 9\nx\xc3 2\nx\xc4 1\n", &[("corpus.on_invalid", "replace")]);
    assert_eq!(vocabulary.unwrap(), "</s> 1\nthe 9\nx\u{fffd} 3\n");
}

#[test]
fn stop_words_in_any_layout_are_dropped() {
    let sandbox = Sandbox::new();
    let without = |text, list, mode| {
        read(text, &[("corpus.stop_words", &sandbox.saved("stop", list)), ("corpus.tokenize", mode)])
    };
    for list in [
        "the\non\n",
        "\u{feff}the\r\n\r\non",
        "the, on",
        "\"the\",\"on\"",
        "# cat words\nthe on",
        "\"the\";\"on\"",
        "\",the;on",
    ] {
        assert_eq!(without("the cat on\nthe\non mat", list, "whitespace").unwrap(), "cat\nmat\n", "{list:?}");
    }
    assert_eq!(without("The cat DON'T", "THE\ndon’t", "words").unwrap(), "cat\n");
    assert_refused(without("the the", "the", "whitespace"), &["corpus.stop_words"]);
}
