//! The checkpoint file: `vecsweep checkpoint VERSION`, a line of JSON, the model's own bytes, and a BLAKE3 hash
//! of all that.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::versioned::{FORMAT_VERSION, TooNew};
use crate::io::atomic;
use crate::io::heartbeat;

const MAGIC: &str = "vecsweep checkpoint ";

/// The model's own bytes, already checked against the hash.
pub type Payload = BufReader<Take<File>>;

struct Hashing<'a>(blake3::Hasher, &'a mut dyn Write);

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // In pieces that are still in cache when they are hashed.
        let written = self.1.write(&bytes[..bytes.len().min(1 << 20)])?;
        self.0.update(&bytes[..written]);
        heartbeat();
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}

/// Gives the file's hash.
pub fn write(
    path: &Path,
    header: &impl Serialize,
    payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<String> {
    let mut hash = String::new();
    atomic::write(path, |out| {
        let mut out = Hashing(blake3::Hasher::new(), out);
        writeln!(out, "{MAGIC}{FORMAT_VERSION}\n{}", serde_json::to_string(header)?)?;
        payload(&mut out)?;
        hash = out.0.finalize().to_string();
        out.1.write_all(out.0.finalize().as_bytes())
    })?;
    Ok(hash)
}

pub fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<(T, Payload)> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len().checked_sub(blake3::OUT_LEN as u64).context("it is cut short")?;
    let mut stored = [0; blake3::OUT_LEN];
    let computed = blake3::Hasher::new().update_reader((&file).take(length))?.finalize();
    file.read_exact(&mut stored)?;
    ensure!(computed == stored, "its checksum is wrong");

    file.rewind()?;
    let mut payload = BufReader::new(file.take(length));
    Ok((read_header(path, &mut payload)?, payload))
}

/// The header alone, unchecked.
pub fn peek<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    read_header(path, &mut BufReader::new(File::open(path)?))
}

/// The hash that the file ends in.
pub fn stored_hash(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut stored = [0; blake3::OUT_LEN];
    file.seek(SeekFrom::End(-(blake3::OUT_LEN as i64)))?;
    file.read_exact(&mut stored)?;
    Ok(blake3::Hash::from(stored).to_string())
}

fn read_header<T: DeserializeOwned>(path: &Path, source: &mut impl BufRead) -> anyhow::Result<T> {
    let mut line = || source.by_ref().lines().next().context("it has no header");
    let version =
        line()??.strip_prefix(MAGIC).and_then(|version| version.parse().ok()).context("it has no version")?;
    ensure!(version <= FORMAT_VERSION, TooNew(path.to_owned(), version));
    Ok(serde_json::from_str(&line()??)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_back_whole_and_no_damage_goes_unnoticed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("checkpoint");
        write(&path, &vec![1, 2], |out| out.write_all(b"\nrows\n")).unwrap();
        let (header, payload) = read::<Vec<u8>>(&path).unwrap();
        assert_eq!((header, io::read_to_string(payload).unwrap().as_str()), (vec![1, 2], "\nrows\n"));

        let whole = std::fs::read(&path).unwrap();
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 2;
            for damaged in [&flipped[..], &whole[..place]] {
                std::fs::write(&path, damaged).unwrap();
                assert!(!read::<Vec<u8>>(&path).unwrap_err().is::<TooNew>());
            }
        }
    }
}
