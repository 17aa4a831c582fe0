use std::io::Read;

use vecsweep::corpus::{Opened, StoredBytes, missing_input, read_lines};

use super::*;

fn drain(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

type Compress = fn(&[u8]) -> Vec<u8>;

const COMPRESSORS: [Compress; 4] = [
    |text| drain(flate2::read::GzEncoder::new(text, Default::default())),
    |text| zstd::encode_all(text, 1).unwrap(),
    |text| drain(bzip2::read::BzEncoder::new(text, bzip2::Compression::fast())),
    |text| drain(liblzma::read::XzEncoder::new(text, 0)),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn text_as_people_save_it_gives_the_clean_result() {
    let marked = format!("\u{feff}{TEXT}");
    let variants = [
        TEXT.replace('\n', "\r\n").into_bytes(),
        TEXT.replace('\n', "\r").into(),
        TEXT.replace('\n', " \n\n\t\n").into(),
        TEXT.replace('\n', " </s> ").into(),
        TEXT.replace('\n', "\n\u{feff}").into(),
        TEXT.replace(' ', "\t ").into(),
        TEXT.replace(' ', "\u{a0}").into(),
        TEXT.trim_end().into(),
        format!("{TEXT}\u{1a}").into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        marked.into(),
    ];
    let sandbox = Sandbox::new();
    let clean = sandbox.write("clean", TEXT).prepare(&["clean"], &[]).unwrap();
    assert_eq!(spelled(&clean), TEXT);
    for variant in variants {
        let corpus = sandbox.write("variant", &variant).prepare(&["variant"], &[]).unwrap();
        assert_eq!(corpus.vocabulary(), clean.vocabulary());
        assert_eq!(corpus.fingerprint(), clean.fingerprint(), "{variant:?}");
    }
}

#[test]
fn every_member_of_a_compressed_file_is_read() {
    let sandbox = Sandbox::new();
    let plain = sandbox.write("plain", TEXT).prepare(&["plain"], &[]).unwrap();
    for compress in COMPRESSORS {
        sandbox.write("packed", TEXT.as_bytes().chunks(30).flat_map(compress).collect_vec());
        let packed = sandbox.prepare(&["packed"], &[]).unwrap();
        assert_eq!((spelled(&packed).as_str(), packed.digest()), (TEXT, plain.digest()));
    }
}

#[test]
fn gzip_may_be_padded_with_zeros_but_with_nothing_else() {
    let padded = [COMPRESSORS[0](TEXT.as_bytes()), vec![0; 100_000]].concat();
    assert_eq!(read(&padded, &[]).unwrap(), TEXT);
    assert_eq!(read(padded.repeat(2), &[]).unwrap(), TEXT.repeat(2));
    assert_refused(read([&padded[..], b"and some more text"].concat(), &[]), &["damaged"]);
}

#[test]
fn a_compressed_file_that_is_cut_short_is_refused() {
    let mut rng = fastrand::Rng::with_seed(1);
    for compress in COMPRESSORS {
        let packed = compress(TEXT.as_bytes());
        assert_refused(read(&packed[..packed.len() - 9], &[]), &["corpus.txt", "cut short"]);
        for _ in 0..20 {
            let cut = read(&packed[..rng.usize(10..packed.len())], &[]);
            assert!(cut.is_err(), "{cut:?}");
        }
    }
}

#[test]
fn binary_files_are_never_text() {
    let mut tar = vec![0; 512];
    tar[..5].copy_from_slice(b"a.txt");
    tar[257..262].copy_from_slice(b"ustar");
    tar.extend(TEXT.repeat(200).bytes());
    let mut rng = fastrand::Rng::with_seed(1);
    let files = [
        (COMPRESSORS[0](&tar), "tar file"),
        (tar, "tar file"),
        ([b"PK\x03\x04\x14\0\0\0", TEXT.repeat(200).as_bytes()].concat(), "zip file"),
        (b"%PDF-1.4\n1 0 obj\n".into(), "pdf file"),
        ((0..5000).map(|_| rng.u8(..)).collect(), "not text"),
        (utf16(TEXT, u16::to_le_bytes), "utf-16le"),
    ];
    for (content, cause) in files {
        assert_refused(read(content, &[("corpus.on_invalid", "replace")]), &["corpus.txt", cause]);
    }
    for prose in ["BMW makes cars\n", "MZ made bikes\n", "BZh is text\n", "<html> tags\n"] {
        assert_eq!(read(prose, &[]).unwrap(), prose);
    }
    assert_eq!(read("one stray\0byte", &[]).unwrap(), "one stray byte\n");
}

#[test]
fn bytes_that_do_not_decode_are_placed_or_handled() {
    let latin = b"un\ncaf\xe9 noir";
    let place_and_remedies = ["corpus.txt", "line 2 (byte 7)", "corpus.encoding", "corpus.on_invalid"];
    assert_refused(read(latin, &[]), &place_and_remedies);
    let long = [&b"ab\n".repeat(900_000)[..], b"\xc3"].concat();
    assert_refused(read(long, &[]), &["line 900001 (byte 2700001)"]);
    assert_eq!(read(latin, &[("corpus.encoding", "latin1")]).unwrap(), "un\ncafé noir\n");
    assert_eq!(read(latin, &[("corpus.on_invalid", "skip")]).unwrap(), "un\ncaf noir\n");
    assert_eq!(read(latin, &[("corpus.on_invalid", "replace")]).unwrap(), "un\ncaf\u{fffd} noir\n");
    assert_eq!(read(utf16(TEXT, u16::to_be_bytes), &[("corpus.encoding", "utf-16be")]).unwrap(), TEXT);
}

#[test]
fn long_lines_are_kept_and_long_tokens_dropped() {
    let line = "word ".repeat(600_000) + &"é".repeat(500) + "\n";
    assert_eq!(read(&line, &[]).unwrap(), line);
    assert_eq!(read(format!("a {} b", "x".repeat(1001)), &[]).unwrap(), "a b\n");
    let unbroken = format!("a\n{} b", "é".repeat(9 << 20));
    assert_refused(read(&unbroken, &[]), &["line 2", "without whitespace"]);
    assert_eq!(read(&unbroken, &[("corpus.on_invalid", "skip")]).unwrap(), "a\nb\n");
}

#[test]
fn a_source_has_as_many_lines_as_an_editor_shows() {
    let settings = Sandbox::new().settings(&[], &[]);
    let cases: [(&str, &[&str]); 5] =
        [("", &[]), ("\n", &[""]), ("a", &["a"]), ("a\n", &["a"]), ("a\n\nb\n\n", &["a", "", "b", ""])];
    for ((text, expected), line_end) in cases.into_iter().cartesian_product(["\n", "\r\n", "\r"]) {
        let bytes = std::io::Cursor::new(text.replace('\n', line_end));
        let source: Opened = ("text".into(), Ok(StoredBytes::of_stream(bytes)));
        let mut lines = Vec::new();
        let visit = |_: &str, _, tokens: &[&str]| {
            lines.push(tokens.join(" "));
            Ok(())
        };
        read_lines([source].into_iter(), &settings, &Default::default(), visit).unwrap();
        assert_eq!(lines, expected, "{text:?} with {line_end:?}");
    }
}

#[test]
fn prose_becomes_lower_case_words() {
    let prose = "“Don’t,” said _Ann_—it's 3.5 km/h!\r\nCAFE\u{301}, café; ΟΔΟΣ. hy\u{ad}phen </s> New_York";
    let words = "don't said ann it's 3.5 km h\ncafé café οδος hyphen\nnew_york\n";
    assert_eq!(read(prose, &[("corpus.tokenize", "words")]).unwrap(), words);
}

#[test]
fn spaced_words_stay_whole_in_every_script() {
    let words = [("corpus.tokenize", "words")];
    let lines = [
        "แมว กิน ปลา วิ่ง เร็วๆ",
        "ແມວ ກິນ ປາ",
        "ឆ្មា ស៊ី ត្រី",
        "ကြောင် ငါး စား",
        "བོད་སྐད ཞི་མི",
        "我们 喜欢 t恤 3月 北京_大学",
        "猫 が 座った 食べる コーヒー 人々",
        "고양이가 생선을 먹는다",
        "बिल्ली मछली खाती",
        "می\u{200c}خواهم ماهی",
    ];
    for line in lines {
        assert_eq!(read(line, &words).unwrap(), format!("{line}\n"));
        let punctuated = line.split(' ').map(|word| format!("「{word}」，")).join("");
        assert_eq!(read(punctuated, &words).unwrap(), format!("{line}\n"));
    }
    assert_eq!(read("ឆ្មា\u{200b}ស៊ី\u{200b}ត្រី។", &words).unwrap(), "ឆ្មា ស៊ី ត្រី\n");
}

#[test]
fn folders_globs_and_lists_give_each_file_once_in_order() {
    let sandbox = Sandbox::new();
    // The folder's name would be a glob if it were not taken literally.
    let path = |name: &&str| format!("texts [1]/{name}");
    sandbox.write(&path(&"b.txt"), "three").write(&path(&"a/1.txt"), "one");
    sandbox.write(&path(&"a/[2].txt"), "two").write(&path(&".hidden.txt"), "no");
    std::os::unix::fs::symlink("b.txt", sandbox.path(path(&"link.txt"))).unwrap();
    for names in [&[""][..], &["**/*.txt"], &["b.txt", "a/[2].txt", "a/1.txt"], &["*", "b.txt", ""]] {
        let paths = names.iter().map(path).collect_vec();
        let corpus = sandbox.prepare(&paths.iter().map(String::as_str).collect_vec(), &[]).unwrap();
        assert_eq!((spelled(&corpus).as_str(), corpus.files().len()), ("one\ntwo\nthree\n", 3), "{paths:?}");
    }
}

#[test]
fn folders_and_globs_pass_over_specs_results_and_the_cache() {
    let sandbox = Sandbox::new();
    sandbox.write("data/text.txt", TEXT);
    for name in ["data/spec.toml", "results/e/sweep.json", "results/e/r1/vocab.txt"] {
        sandbox.write(name, "own");
    }
    // From the second on, the cache has entries.
    for path in ["data", "", "*", "**/*", "**/*.txt", "*/*"] {
        assert_eq!(spelled(&sandbox.prepare(&[path], &[]).unwrap()), TEXT, "{path}");
    }
    for path in ["results", "results/e", "results/e/*/*.txt"] {
        assert_refused(sandbox.prepare(&[path], &[]), &["no files"]);
    }
    for path in ["data/spec.toml", "results/e/r1/vocab.txt"] {
        assert_eq!(spelled(&sandbox.prepare(&[path], &[]).unwrap()), "own\n");
    }
}

#[test]
fn missing_inputs_are_found_without_reading() {
    let sandbox = Sandbox::new();
    sandbox.write("text", TEXT);
    std::fs::create_dir(sandbox.path("empty")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(sandbox.path("fifo")).status().unwrap().success());
    let check = |path, pairs| missing_input(&sandbox.settings(&[path], pairs)).map_or(Ok(()), Err);
    assert_eq!(check("text", &[]), Ok(()));
    assert_refused(check("txet", &[]), &["corpus.path", "txet"]);
    assert_refused(check("*.gz", &[]), &["no file matches"]);
    assert_refused(check("empty", &[]), &["no files"]);
    assert_eq!(check("fifo", &[]), Ok(()));
    assert_refused(check("fif?", &[]), &["is a pipe"]);
    assert_refused(check("text", &[("corpus.stop_words", "absent")]), &["corpus.stop_words", "absent"]);
    assert_refused(check("text", &[("corpus.stop_words", "/dev/zero")]), &["corpus.stop_words", "device"]);
    assert_refused(check("text", &[("corpus.vocabulary", "/dev/zero")]), &["corpus.vocabulary", "device"]);
}

#[test]
fn nothing_to_train_on_names_the_setting() {
    assert_refused(read("", &[]), &["nothing to train on", "corpus.path"]);
    assert_refused(read(" \r\n</s>\n", &[]), &["nothing to train on", "corpus.path"]);
    assert_refused(read(TEXT, &[("corpus.min_count", "4")]), &["corpus.min_count = 4", "highest count is 3"]);
}

#[test]
fn the_vocabulary_is_cut_by_count_and_by_size() {
    assert_eq!(read(TEXT, &[("corpus.min_count", "2")]).unwrap(), "the sat the\nthe sat\n");
    assert_eq!(read(TEXT, &[("corpus.max_vocabulary", "3")]).unwrap(), "the sat the\ncafé\nthe sat\n");
}

#[test]
fn the_digest_pins_the_content_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("a", TEXT).write("b", TEXT).write("c", TEXT.replace("cat", "cow"));
    let first = sandbox.prepare(&["a"], &[]).unwrap();
    let pinned = [("corpus.digest", first.digest()), ("corpus.min_count", "2")];
    assert_ne!(sandbox.prepare(&["b"], &pinned).unwrap().fingerprint(), first.fingerprint());
    assert_refused(sandbox.prepare(&["c"], &pinned), &["corpus.digest", first.digest()]);
}
