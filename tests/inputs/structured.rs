//! JSON Lines, CSV, TSV and Parquet.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use serde_json::json;

use super::*;

const JSONL: (&str, &str) = ("corpus.format", "jsonl");
const TABLE: (&str, &str) = ("corpus.format", "table");
const BODY: (&str, &str) = ("corpus.text_column", "body");

fn jsonl(texts: &[Option<String>]) -> Vec<u8> {
    let line = |(id, text)| json!({ "id": id, "meta": { "body": "not this" }, "body": text }).to_string();
    texts.iter().enumerate().map(line).join("\n").into()
}

fn delimited(texts: &[Option<String>], delimiter: u8) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(["id", "body", "year"]).unwrap();
    texts.iter().enumerate().for_each(|(id, text)| writer.serialize((id, text, 1999)).unwrap());
    writer.into_inner().unwrap()
}

/// It has the columns `id`, `body`, and `words` with the same text as a list.
fn parquet(texts: &[Option<String>], compression: Compression) -> Vec<u8> {
    let schema = "message m { required int64 id; optional binary body (UTF8); \
        optional group words (LIST) { repeated group list { optional binary element (UTF8); } } }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let properties = WriterProperties::builder().set_compression(compression);
    let properties = properties.set_write_batch_size(7).set_data_page_row_count_limit(7).build();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties)).unwrap();
    for texts in texts.chunks(100) {
        let mut group = writer.next_row_group().unwrap();
        let mut ids = group.next_column().unwrap().unwrap();
        ids.typed::<Int64Type>().write_batch(&vec![1; texts.len()], None, None).unwrap();
        ids.close().unwrap();
        for (is_list, present) in [(false, 1), (true, 3)] {
            let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
            for text in texts {
                let parts = text.iter().flat_map(|text| text.split(|c| is_list && c == ' ')).collect_vec();
                values.extend(parts.iter().map(|&part| ByteArray::from(part)));
                let entries = 0..parts.len().max(1);
                definitions.extend(entries.clone().map(|_| if text.is_some() { present } else { 0 }));
                repetitions.extend(entries.map(|entry| i16::from(entry > 0)));
            }
            let mut column = group.next_column().unwrap().unwrap();
            let repetitions = is_list.then_some(&repetitions[..]);
            column.typed::<ByteArrayType>().write_batch(&values, Some(&definitions), repetitions).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

fn awkward_texts(seed: u64) -> Vec<Option<String>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let parts = ["cat", "é", "😀", "\"", "\\", ",", ";", "|", "\t", "\n", "\r\n", " ", " ", " ", "{", "null"];
    let mut text = |_| {
        let text = (0..rng.usize(..12)).map(|_| rng.choice(parts).unwrap()).join("");
        (rng.usize(..10) > 0).then_some(text)
    };
    [Some("a first text".into())].into_iter().chain((0..250).map(&mut text)).collect()
}

fn plain_texts() -> Vec<Option<String>> {
    TEXT.repeat(5).lines().map(|line| Some(line.into())).collect()
}

#[test]
fn every_format_gives_the_plain_text_s_tokens() {
    let codecs =
        [Compression::SNAPPY, Compression::ZSTD(Default::default()), Compression::GZIP(Default::default())];
    for seed in 0..9 {
        let texts = awkward_texts(seed);
        let expected = read(texts.iter().flatten().join("\n"), &[]);
        let delimiter = b",\t;"[seed as usize % 3];
        let columnar = parquet(&texts, codecs[seed as usize % 3]);
        assert_eq!(read(jsonl(&texts), &[JSONL, BODY]), expected, "seed {seed}");
        assert_eq!(read(delimited(&texts, delimiter), &[TABLE, BODY]), expected, "seed {seed}");
        assert_eq!(read(&columnar, &[TABLE, BODY]), expected, "seed {seed}");
        assert_eq!(read(&columnar, &[TABLE, ("corpus.text_column", "words")]), expected, "seed {seed}");
    }
}

#[test]
fn rows_keep_their_order_and_their_numbers_over_many_batches() {
    let texts = (0..3000).map(|row| Some(format!("r{row} \"x\",\n{}", "y".repeat(900)))).collect_vec();
    let expected = read(texts.iter().flatten().join("\n"), &[]);
    assert!(read(jsonl(&texts), &[JSONL, BODY]) == expected);
    assert!(read(delimited(&texts, b','), &[TABLE, BODY]) == expected);
    assert!(read(parquet(&texts, Compression::SNAPPY), &[TABLE, BODY]) == expected);
    assert_refused(
        read([jsonl(&texts), b"\n{".into()].concat(), &[JSONL, BODY]),
        &["corpus.txt", "line 3001"],
    );
    assert_refused(read([delimited(&texts, b','), b"7".into()].concat(), &[TABLE, BODY]), &["line 6002"]);
}

#[test]
fn a_column_goes_by_name_or_number_in_a_file_that_may_be_compressed() {
    let texts = plain_texts();
    let files = [
        (jsonl(&texts), JSONL, "3"),
        (delimited(&texts, b','), TABLE, "2"),
        (parquet(&texts, Compression::SNAPPY), TABLE, "2"),
    ];
    for (file, format, number) in files {
        let packed = zstd::encode_all(&file[..], 1).unwrap();
        assert_eq!(read(&packed, &[format, ("corpus.text_column", number)]).unwrap(), TEXT.repeat(5));
        assert_eq!(read(&file, &[format, ("corpus.text_column", "Body")]).unwrap(), TEXT.repeat(5));
        assert_refused(read(&file, &[format]), &["corpus.txt", "corpus.text_column", "`id`", "`body`"]);
        assert_refused(read(&file, &[BODY]), &["corpus.text_column needs corpus.format"]);
        let sandbox = Sandbox::new();
        let digest = |content: &[u8]| {
            sandbox.write("file", content).prepare(&["file"], &[format, BODY]).unwrap().digest().to_owned()
        };
        assert_eq!(digest(&file), digest(&packed));
    }
}

#[test]
fn tables_as_people_save_them_give_the_clean_result() {
    let second = ("corpus.text_column", "2");
    for (table, options) in [
        (",text\n0,\"a, b\"\n1,c d\n", &[TABLE][..]),
        ("\u{feff}Text\r\n\"a, b\"\r\n\r\nc d", &[TABLE]),
        ("My reviews\n\nid;text;\n1;a, b;\n;;\n2;c d;\n", &[TABLE]),
        ("1\ta, b\n2\tc d\n", &[TABLE, second]),
        ("good\ta, b\nbad\tc d\n", &[TABLE, second]),
        ("stars,review text\n5,\"a, b\"\n4,c d\n", &[TABLE, second]),
    ] {
        assert_eq!(read(table, options).as_deref(), Ok("a, b\nc d\n"), "{table:?}");
    }
    assert_eq!(
        read(b"id,text\n1,caf\xe9 noir", &[TABLE, ("corpus.encoding", "latin1")]).unwrap(),
        "café noir\n"
    );
    assert_refused(read("id,text\n1,a b\n2,a, b\n3,c\n", &[TABLE]), &["line 3 has 3 cells", "quotes"]);
    assert_refused(read("id,text\n1,a b\n2,a\nb\n3,c\n", &[TABLE]), &["line 4", "quotes"]);
}

#[test]
fn json_s_escapes_lists_and_gaps_are_read_and_its_faults_named() {
    let lines =
        "\u{feff}{\"id\": 1}\r\n\n{\"text\": \"caf\\u00e9\\n\\ud83d\\ude00\"}\n{\"text\": [\"a\", \"b\"]}";
    assert_eq!(read(lines, &[JSONL]).unwrap(), "café\n😀\na b\n");
    let with = |second: &str| format!("{{\"text\": \"a b\"}}\n{second}\n");
    assert_refused(read(with("{\"text\": \"cut"), &[JSONL]), &["corpus.txt", "line 2"]);
    assert_refused(read(with("{\"text\": 7}"), &[JSONL]), &["line 2", "corpus.text_column"]);
    let half_a_pair = with("{\"text\": \"c \\ud83d\"}");
    assert_refused(read(&half_a_pair, &[JSONL]), &["row 2", "corpus.on_invalid"]);
    assert_eq!(read(&half_a_pair, &[JSONL, ("corpus.on_invalid", "skip")]).unwrap(), "a b\nc\n");
    assert_refused(read(TEXT, &[JSONL]), &["line 1", "\"lines\""]);
    for format in [JSONL, ("corpus.format", "lines")] {
        assert_refused(
            read("[\n  {\"text\": \"a b\"},\n  {\"text\": \"c\"}\n]", &[format]),
            &["one JSON document"],
        );
    }
}

#[test]
fn a_damaged_parquet_file_is_an_error() {
    let file = parquet(&plain_texts(), Compression::SNAPPY);
    assert_refused(read(&file[..file.len() - 1], &[TABLE, BODY]), &["corpus.txt", "cut short"]);
    assert_refused(read(&file, &[TABLE, ("corpus.text_column", "id")]), &["`id` holds no text"]);
}

#[test]
fn the_default_format_refuses_them_with_the_lines_that_init_writes() {
    let texts = plain_texts();
    let long = format!("{{\"text\": \"{}\"}}\n", "a b ".repeat(300_000));
    let numbered = TEXT.lines().enumerate().map(|(number, line)| format!("{number}\t{line}\n")).join("");
    for (name, content, lines) in [
        ("a", jsonl(&texts), "format = \"jsonl\"\ntext_column = \"body\""),
        ("b", delimited(&texts, b','), "format = \"table\"\ntext_column = \"body\""),
        ("c", delimited(&texts, b'\t'), "format = \"table\"\ntext_column = \"body\""),
        ("d", parquet(&texts, Compression::SNAPPY), "format = \"table\"\ntext_column = \"words\""),
        ("e", long.into(), "format = \"jsonl\""),
        ("f.csv", format!("text\n{TEXT}").into(), "format = \"table\""),
        ("g.tsv", numbered.into(), "format = \"table\"\ntext_column = 2"),
    ] {
        let sandbox = Sandbox::new();
        assert_refused(sandbox.write(name, content).prepare(&[name], &[]), &[&lines.replace('\n', "\n    ")]);
        sandbox.vecsweep(&["init", name]).exits(0);
        assert!(sandbox.text("experiment.toml").contains(&format!("{lines}\nmin_count")), "{name}");
        sandbox.vecsweep(&["prepare", "experiment.toml", "--set", "corpus.min_count=1"]).exits(0);
    }
}

#[test]
fn prose_is_never_taken_for_another_format() {
    let texts = [
        "Well, said he\nno, said she\n".repeat(9),
        "Friends,Romans\n".to_owned() + &"lend me, your ears\n".repeat(9),
        "text\n".to_owned() + TEXT,
        "a\tb\tc\n".repeat(9),
        "{{Infobox}} a page\n{ braces }\n".into(),
        "[1] A note\n[2] Another\n".into(),
        "{\"a\": 1}\nis JSON, and\nthis is a manual\n".into(),
        "1 1:1 In the beginning\n2 1:2 And the earth\n".into(),
        "3 10:30\n4 11:45\n".into(),
        "% a comment\nand TeX\n".into(),
        "PAR1 is a receptor\n".into(),
    ];
    let sandbox = Sandbox::new();
    for text in texts {
        let corpus = sandbox.write("prose.txt", &text).prepare(&["prose.txt"], &[]);
        assert_eq!(corpus.map(|corpus| spelled(&corpus)), Ok(text.replace('\t', " ")));
    }
    assert!(sandbox.write("prose.csv", TEXT).prepare(&["prose.csv"], &[]).is_ok());
}

#[test]
fn label_gives_a_line_for_each_row() {
    let sandbox = Sandbox::new();
    sandbox
        .write("text", TEXT.repeat(20))
        .write("new", jsonl(&[Some("the\ncat".into()), None, Some("sat".into())]));
    sandbox.write("plain", "the cat\n\nsat\n");
    sandbox.write("s.toml", "[corpus]\npath = 'text'\n[senses]\ndim = 4\nepochs = 1\n").run("s", &[]);
    let options =
        ["label", "results/s", "new", "--set", "corpus.format=jsonl", "--set", "corpus.text_column=body"];
    sandbox.vecsweep(&options[..3]).exits(1).says("format = \"jsonl\"");
    assert_eq!(
        sandbox.vecsweep(&options).exits(0).stdout,
        sandbox.vecsweep(&["label", "results/s", "plain"]).stdout
    );
}
