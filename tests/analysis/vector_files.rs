use std::io::Write;
use std::path::Path;

use proptest::prelude::*;
use tempfile::tempdir;
use vecsweep::vectors::{Format, Vectors, Writer, words_path};

use crate::{mutate, seeded, utf16, write};

const FORMATS: [(Format, &str); 3] =
    [(Format::Binary, "v.bin"), (Format::Text, "v.txt"), (Format::Npy, "v.npy")];
const WORDS: [&str; 2] = ["the", "café"];
const MATRIX: [f32; 6] = [0.5, -1.25, 1e-4, 2.0, 0.0, 3.5];

fn encode(format: Format, words: &[impl AsRef<str> + Sync], matrix: &[f32], split: usize) -> Vec<u8> {
    let dim = matrix.len() / words.len();
    let mut writer = Writer::new(Vec::new(), format, words.len(), dim).unwrap();
    for rows in [0..split, split..words.len()] {
        writer.write_rows(rows, |row| (words[row].as_ref(), &matrix[row * dim..][..dim])).unwrap();
    }
    writer.finish().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Reads under a name that says nothing of the format.
fn read(bytes: impl AsRef<[u8]>) -> Result<Vectors, String> {
    let folder = tempdir().unwrap();
    write(folder.path(), "vectors.words.txt", WORDS.join("\r\n"));
    let path = write(folder.path(), "vectors", bytes);
    let whole = Vectors::read(&path).map_err(|error| format!("{error:#}"));
    let content = whole.as_ref().ok().map(|whole| (whole.words().to_vec(), whole.matrix().to_vec()));
    assert_eq!(in_pieces(&path).ok(), content);
    whole
}

fn in_pieces(path: &Path) -> anyhow::Result<(Vec<String>, Vec<f32>)> {
    let mut words = Vec::new();
    let mut matrix = Vec::new();
    let mut rows = 0;
    Vectors::read_pieces(path, |shape, piece| {
        assert!(piece.dim() == shape.dim && size_of_val(piece.matrix()) <= 2 << 20);
        words.extend_from_slice(piece.words());
        matrix.extend_from_slice(piece.matrix());
        rows = shape.rows;
        Ok(())
    })?;
    assert_eq!(words.len(), rows);
    Ok((words, matrix))
}

fn binary(row_end: &str) -> Vec<u8> {
    let row = |row: usize| {
        [WORDS[row].as_bytes(), b" ", bytemuck::cast_slice(&MATRIX[3 * row..][..3]), row_end.as_bytes()]
            .concat()
    };
    [b"2 3\n".to_vec(), row(0), row(1)].concat()
}

fn npy(number: &str, by_column: &str, shape: &str, body: &[u8]) -> Vec<u8> {
    let fields = format!("{{'descr': '{number}', 'fortran_order': {by_column}, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\x00", &(fields.len() as u16).to_le_bytes()[..], fields.as_bytes(), body].concat()
}

fn ordinary_files() -> Vec<Vec<u8>> {
    let clean = "2 3\nthe 0.5 -1.25 0.0001\ncafé 2.0 0.0 3.5\n";
    let texts = [
        clean,
        "2 3\nthe 0.500000 -1.250000 0.000100 \ncafé 2.000000 0.000000 3.500000 \n",
        "the 0.5 -1.25 1e-4\ncafé 2 0 +3.5",
        "\u{feff}2 3\r\nthe 0.5 -1.25 1E-04\r\ncafé 2 0 3.5\r\n\r\n",
        "2 3\rthe .5 -1.25 1e-4\rcafé 2 0 3.5\r",
        "\n 2\t3 \n\n  the\t0.5\t-1.25\t1e-4\n\ncafé  2  0  3.5\n",
        "My vectors, version two\nword x y z\nthe 0.5 -1.25 1e-4\ncafé 2 0 3.5\n",
        "word,1,2,3\nthe,0.5,-1.25,1e-4\ncafé,2,0,3.5\n",
        "the;0,5;-1,25;0,0001\ncafé;2;0;3,5\n",
        ",0,1,2\nthe,0.5,-1.25,1e-4\n,,,\ncafé,2,0,3.5\n",
        "word;d1;d2;d3\n\"the\";0.5;-1.25;1e-4\n\"café\";\"2\";\"0\";\"3.5\"\n",
        "x,y,z,Word\n0.5,-1.25,1e-4,the\n2,0,3.5,café\n",
        ",0,1,2,word\n0,0.5,-1.25,1e-4,the\n1,2,0,3.5,café\n",
        "id\tpos\ttoken\tx\ty\tz\n7\tDET\tthe\t0.5\t-1.25\t1e-4\n9\tNOUN\tcafé\t2\t0\t3.5\n",
        "the,DET,0.5,-1.25,1e-4\ncafé,NOUN,2,0,3.5\n",
        ",0,1,2,count\nthe,0.5,-1.25,1e-4,900\ncafé,2,0,3.5,7\n",
        "word,freq,V1,V2,V3\nthe,0.9,0.5,-1.25,1e-4\ncafé,0.1,2,0,3.5\n",
        "word,0.0,1.0,2.0\nthe,0.5,-1.25,1e-4\ncafé,2,0,3.5\n",
        "2,3,,\nthe, 0.5, -1.25, 1e-4\ncafé, 2, 0, 3.5\n",
    ];
    let by_column = [0, 3, 1, 4, 2, 5].map(|index| f64::from(MATRIX[index]));
    let mut files = Vec::from(texts.map(Vec::from));
    files.extend(["", "\n", "\r\n", " \n"].map(binary));
    files.extend([utf16(clean), gzip(clean.as_bytes()), gzip(&binary("\n"))]);
    files.push(zstd::encode_all(clean.as_bytes(), 1).unwrap());
    files.push(encode(Format::Npy, &WORDS, &MATRIX, 0));
    files.push(npy("<f8", "True", "2, 3", bytemuck::cast_slice(&by_column)));
    files
}

#[test]
fn files_as_people_save_them_read_alike() {
    for file in ordinary_files() {
        let shown = String::from_utf8_lossy(&file);
        let vectors = read(&file).unwrap_or_else(|error| panic!("{error} in {shown:?}"));
        assert_eq!(vectors.words(), WORDS, "{shown:?}");
        assert_eq!(vectors.matrix(), MATRIX, "{shown:?}");
    }
}

#[test]
fn odd_words_survive() {
    let spaced = read(", 1 2\n\" 3 4\n 5 6\n.\u{a0}. 7 8\n9 9 9\n").unwrap();
    assert_eq!(spaced.words(), [",", "\"", "", ".\u{a0}.", "9"]);
    assert_eq!(read("\",\",1,2\n\"a\"\"b\",3,4\nnew york,5,6\n").unwrap().words(), [",", "a\"b", "new york"]);
    assert_eq!(read("a 1 2\nb 3 4\ntotal 4 6\n").unwrap().words(), ["a", "b", "total"]);
    assert_eq!(read(b"1 3\ncaf\xc3 1 2 3\n").unwrap().words(), ["caf\u{fffd}"]);
}

#[test]
fn a_word_may_hold_tabs_as_gensim_writes_it() {
    for word in ["a\tb", "a\t1", "a\t", "\t"] {
        for header in ["3 2\n", ""] {
            let vectors = read(format!("{header}{word} 0.5 1.5\nb 2.5 3.5\nc\t4.5 5.5\n")).unwrap();
            assert_eq!(vectors.words(), [word, "b", "c"]);
            assert_eq!(vectors.matrix(), [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]);
        }
    }
}

#[test]
fn a_column_of_counts_without_a_header_is_refused() {
    let rows = |last: fn(usize) -> usize| {
        (0..10).map(|row| format!("w{row},0.5,1.5,{}\n", last(row))).collect::<String>()
    };
    assert!(read(rows(|row| 90 - row)).err().unwrap().contains("column 4 holds whole numbers"));
    assert_eq!(read(rows(|_| 0)).unwrap().dim(), 3);
}

#[test]
fn faults_are_named_with_their_place() {
    let whole = binary("\n");
    let faults: [(&[u8], &str); 23] = [
        (b"word,x,y\na,1,2\nb,3,4\n,,\nTotal,4,6\n", "`Total`, seems to sum up the others"),
        (b"0.5,1.5,a\n2.5,3.5,b\n", "head the words' column `word`"),
        (b"new york 1 2\nlos angeles 3 4\nsan jose 5 6\n", "line 1: column 2 is \"york\""),
        (b"PK\x03\x04\x14\0\0\0a 1 2\n", "a zip file; unpack it"),
        (b"", "no row of a word"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "the fastText model is cut short"),
        (b"2 3\na 1 2 3\nb 1\n", "line 3: the row has 1 numbers where 3"),
        (b"a 1 2\n\nb 1 2 3\nc 1 2\n", "line 3: the row has 3 numbers where 2"),
        (b"a 1.5 2.5 x\nb 1 2 3\n", "line 1: column 4 is \"x\""),
        (b"a 0,5 1,5\nb 2,5 3,5\n", "line 1: column 2 is \"5 1\""),
        (b"a,1,2\nb,,2\n", "line 2: column 2 is \"\""),
        (b"a 1 2\nb nan 2\n", "row 2 (\"b\") holds NaN"),
        (b"3 2\na 1 2\nb 1 2\n", "announces 3 rows but 2 follow"),
        (b"1 2\na 1 2\nb 1 2\n", "announces 1 rows but 2 follow"),
        (&whole[..whole.len() - 3], "ends in row 2 of 2"),
        (&[b"1", &whole[1..]].concat(), "follow the 1 rows"),
        (&[b"9000000000000000000", &whole[1..]].concat(), "cannot fit"),
        (b"9000000000000000000 2\na 1 2\n", "but 1 follow"),
        (b"99999999999999999999999 2\na 1 2\n", "too large"),
        (b"1 4000000000\na 1 2\n", "1 to 65536 numbers"),
        (&npy("<f4", "False", "4000000000000, 3", &[0; 24]), "cannot fit"),
        (&npy("<f4", "False", "3, 2", &[0; 24]), "lists 2 words"),
        (&npy("<i4", "False", "2, 3", &[0; 24]), "save it as float32"),
    ];
    for (file, message) in faults {
        let error = read(file).err().expect(message);
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_writer_refuses_what_could_not_be_read_back() {
    for (format, _) in FORMATS {
        let writer = || Writer::new(Vec::new(), format, 1, 2).unwrap();
        for row in [("a", &[1.0, f32::NAN][..]), ("a", &[1.0]), ("a b", &[1.0, 2.0]), ("", &[1.0, 2.0])] {
            assert!(writer().write_rows(0..1, |_| row).is_err(), "{row:?}");
        }
        assert!(writer().finish().is_err());
    }
    assert_eq!(encode(Format::Binary, &WORDS, &MATRIX, 1), binary("\n"));
}

#[test]
fn large_files_keep_their_order_and_are_read_only_as_far_as_asked() {
    let folder = tempdir().unwrap();
    let words: Vec<_> = (0..9000).map(|row| format!("w{row}")).collect();
    let matrix: Vec<_> = (0..900_000).map(|index| index as f32 / 7.0).collect();
    write(folder.path(), "v.words.txt", words.join("\n"));
    for (format, name) in FORMATS {
        let bytes = encode(format, &words, &matrix, 1234);
        let path = write(folder.path(), name, &bytes);
        assert!(Vectors::read(&path).unwrap().matrix() == matrix);
        assert!(in_pieces(&path).unwrap() == (words.clone(), matrix.clone()));
        let compressed = gzip(&bytes);
        let intact = if format == Format::Npy { compressed.len() } else { compressed.len() - 100 };
        let path = write(folder.path(), &format!("{name}.gz"), &compressed[..intact]);
        let leading = Vectors::read_leading(&path, 3000).unwrap();
        assert!(leading.words() == &words[..3000] && leading.matrix() == &matrix[..300_000]);
    }
}

#[test]
fn a_fault_in_a_later_piece_is_named_with_its_place_in_the_file() {
    let folder = tempdir().unwrap();
    let rows = format!("w{}\n", " 1".repeat(1024)).repeat(600);
    let faults = [
        (format!("601 1024\n{rows}w{}\n", " nan".repeat(1024)), "row 601 (\"w\") holds NaN"),
        (format!("601 1024\n{rows}w{}\n", " 1".repeat(1025)), "line 602: the row has 1025"),
        (format!("512 1024\n{rows}"), "announces 512 rows but 600 follow"),
        (format!("6000 1024\n{rows}"), "cannot fit"),
    ];
    for (text, message) in faults {
        let error = format!("{:#}", in_pieces(&write(folder.path(), "v.txt", text)).unwrap_err());
        assert!(error.contains(message), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_format_round_trips_bit_for_bit(
        words in prop::collection::vec("[^ \t\r\n\u{0}\u{feff}]{1,6}", 1..8),
        dim in 1..9usize,
        seed: u64,
    ) {
        let mut random = fastrand::Rng::with_seed(seed);
        let finite = std::iter::repeat_with(|| f32::from_bits(random.u32(..))).filter(|value| value.is_finite());
        let matrix: Vec<_> = finite.take(words.len() * dim).collect();
        let folder = tempdir().unwrap();
        for (format, name) in FORMATS {
            let path = write(folder.path(), name, encode(format, &words, &matrix, random.usize(..=words.len())));
            std::fs::write(words_path(&path), words.join("\n")).unwrap();
            let limit = random.usize(1..2 * words.len() + 1);
            let vectors = Vectors::read_leading(&path, limit).unwrap();
            let rows = limit.min(words.len());
            prop_assert_eq!(vectors.words(), &words[..rows]);
            let bits = bytemuck::cast_slice::<f32, u32>;
            prop_assert_eq!(bits(vectors.matrix()), bits(&matrix[..rows * dim]));
        }
    }

    #[test]
    fn damaged_files_are_refused_or_give_finite_rows(seed: u64) {
        for file in ordinary_files() {
            if let Ok(vectors) = read(mutate(&file, seed)) {
                prop_assert_eq!(vectors.matrix().len(), vectors.rows() * vectors.dim());
                prop_assert!(vectors.matrix().iter().all(|value| value.is_finite()));
            }
        }
    }
}
