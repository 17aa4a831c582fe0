//! Vector files, evaluation and reports.

mod evaluation;
mod reports;
mod vector_files;

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use proptest::test_runner::{Config, RngSeed};

fn vecsweep(folder: &Path) -> Command {
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("vecsweep");
    command.current_dir(folder);
    command
}

fn stdout(command: &mut Command) -> String {
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

fn stderr(command: &mut Command, code: i32) -> String {
    String::from_utf8(command.assert().code(code).get_output().stderr.clone()).unwrap()
}

fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path
}

/// `PROPTEST_CASES` raises the number of cases, for fuzzing.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Damages a file in a few places, with bytes that mean something to its parser as well as with any.
fn mutate(original: &[u8], seed: u64) -> Vec<u8> {
    const TOKENS: [&str; 16] = [
        "\n",
        "\r",
        " ",
        "\t",
        ",",
        ";",
        "\"",
        ":",
        "0",
        "-",
        ".",
        "nan",
        "1e308",
        "18446744073709551615",
        "\0",
        "é",
    ];
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..6) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.choice([0, 0, 1, 1, 2, 8, 64]).unwrap());
        let inserted = match random.u8(..4) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            _ => random.choice(TOKENS).unwrap().into(),
        };
        bytes.splice(start..end, inserted);
    }
    bytes
}

fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}
