//! A cache entry: one file that holds the tokens, the vocabulary, any phrases, a summary, and a footer with their checksums.
//!
//! Checking the tokens means reading them all, which would not scale if every rank of a large job did it. So an
//! entry that has passed is *sealed*: its modification time is set to the one in its footer. Any write to the
//! file breaks the seal, and setting it renews the file's change time, which dates the check.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, UNIX_EPOCH};

use memmap2::Mmap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::vocabulary::Vocabulary;
use crate::io::heartbeat;

/// A disk can decay without any write, so a seal is trusted only for this long.
const SEAL_LASTS_S: i64 = 24 * 3600;
const CHECKSUM_BLOCK_BYTES: usize = 2 << 20;

/// When an entry's tokens are compared with their checksum. Its other parts always are.
#[derive(Clone, Copy, PartialEq)]
pub enum Verify {
    Always,
    /// Only if the file has been written to since its last check, or that was more than a day ago.
    IfStale,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The input as the settings name it.
    pub source: String,
    /// Where it was prepared.
    pub host: String,
    pub digest: String,
    pub fingerprint: String,
    pub lines: u64,
    /// The tokens that are in the vocabulary.
    pub tokens: u64,
    /// All tokens, including those that were dropped.
    pub tokens_read: u64,
    /// The kept tokens that follow another in their line or document.
    pub pairs: u64,
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Footer {
    /// The length and checksum of each part. The tokens come first, so they are aligned as the mapping is.
    parts: [[u64; 2]; 6],
    sealed_mtime_s: i64,
}

pub struct Entry {
    map: Mmap,
    token_bytes: usize,
    phrase_bytes: Range<usize>,
    pub vocabulary: Vocabulary,
    pub summary: Summary,
}

impl Entry {
    /// Completes and seals a file that holds only tokens.
    pub fn finish(
        mut file: &File,
        vocabulary: &Vocabulary,
        phrases: &str,
        summary: &Summary,
    ) -> io::Result<()> {
        let [counts, ends, text] = vocabulary.parts();
        let parts: [&[u8]; 6] =
            [&map(file)?, phrases.as_bytes(), counts, ends, text, &serde_json::to_vec(summary)?];
        let footer = Footer {
            parts: parts.map(|part| [part.len() as u64, checksum(part)]),
            // It lies in the past, so that even a write within this second gives another time.
            sealed_mtime_s: file.metadata()?.mtime() - 2,
        };
        file.seek(SeekFrom::End(0))?;
        parts[1..].iter().try_for_each(|part| file.write_all(part))?;
        file.write_all(bytemuck::bytes_of(&footer))?;
        // Or a power cut could leave a sealed file whose tokens never reached the disk.
        file.sync_data()?;
        footer.seal(file);
        Ok(())
    }

    /// Gives `None` if the file is damaged.
    pub fn open(file: &File, verify: Verify) -> io::Result<Option<Self>> {
        Ok(Self::parse(map(file)?, file, verify))
    }

    fn parse(map: Mmap, file: &File, verify: Verify) -> Option<Self> {
        let (mut rest, footer) = map.split_at(map.len().checked_sub(size_of::<Footer>())?);
        let footer: Footer = bytemuck::pod_read_unaligned(footer);
        let [tokens, phrases, counts, ends, text, summary] =
            footer.parts.map(|[length, _]| rest.split_off(..usize::try_from(length).ok()?));
        let parts = [tokens?, phrases?, counts?, ends?, text?, summary?];

        let sealed = footer.is_sealed(file);
        let trusted_parts = usize::from(sealed && verify == Verify::IfStale);
        let mut to_check = parts.iter().zip(footer.parts).skip(trusted_parts);
        if !rest.is_empty() || to_check.any(|(part, [_, expected])| checksum(part) != expected) {
            return None;
        }
        if !sealed {
            footer.seal(file);
        }
        let [tokens, phrases, counts, ends, text, summary] = parts;
        let summary: Summary = serde_json::from_slice(summary).ok()?;
        let vocabulary = Vocabulary::from_parts([counts, ends, text], summary.lines)?;
        let phrase_bytes = tokens.len()..tokens.len() + phrases.len();
        Some(Self { token_bytes: tokens.len(), phrase_bytes, map, vocabulary, summary })
    }

    pub fn tokens(&self) -> &[u32] {
        bytemuck::cast_slice(&self.map[..self.token_bytes])
    }

    pub fn phrases(&self) -> &[u8] {
        &self.map[self.phrase_bytes.clone()]
    }
}

impl Footer {
    /// A file that cannot be sealed is just checked every time.
    fn seal(&self, file: &File) {
        _ = file.set_modified(UNIX_EPOCH + Duration::from_secs(self.sealed_mtime_s.max(0) as u64));
    }

    fn is_sealed(&self, file: &File) -> bool {
        let now_s = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        file.metadata()
            .is_ok_and(|found| found.mtime() == self.sealed_mtime_s && now_s - found.ctime() < SEAL_LASTS_S)
    }
}

fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: bytes that have been mapped are never written again. An entry is replaced by renaming or removed by
    // unlinking, and neither changes a mapping.
    unsafe { Mmap::map(file) }
}

/// Hashes blocks in parallel, and then the list of their hashes.
fn checksum(bytes: &[u8]) -> u64 {
    let blocks = bytes.par_chunks(CHECKSUM_BLOCK_BYTES).inspect(|_| heartbeat());
    let hashes: Vec<u64> = blocks.map(XxHash3_64::oneshot).collect();
    XxHash3_64::oneshot(bytemuck::cast_slice(&hashes))
}
