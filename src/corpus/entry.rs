//! A cache entry: one file of tokens, then the vocabulary, a summary and a footer that vouches for them.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use super::Vocabulary;

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The input as the settings name it.
    pub source: String,
    /// The state of the source files when they were read.
    pub stamp: String,
    pub digest: String,
    pub fingerprint: String,
    pub lines: u64,
    pub tokens: u64,
}

/// Tokens come first, so they are aligned as the mapping is.
const PARTS: usize = 5;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Footer {
    part_bytes: [u64; PARTS],
    /// Of every part but the tokens, which would take too long to check.
    hash: [u8; 32],
}

pub struct Entry {
    map: Mmap,
    token_bytes: usize,
    pub vocabulary: Vocabulary,
    pub summary: Summary,
}

impl Entry {
    /// Completes a file that holds only tokens.
    pub fn finish(mut file: &File, vocabulary: &Vocabulary, summary: &Summary) -> io::Result<()> {
        let token_bytes = file.seek(SeekFrom::End(0))?;
        let ([counts, ends, text], summary) = (vocabulary.parts(), serde_json::to_vec(summary)?);
        let parts = [counts, ends, text, &summary];
        let [a, b, c, d] = parts.map(|part| part.len() as u64);
        let footer = Footer { part_bytes: [token_bytes, a, b, c, d], hash: hash(parts) };
        parts.into_iter().chain([bytemuck::bytes_of(&footer)]).try_for_each(|part| file.write_all(part))?;
        // Or a power cut could leave a sound footer after tokens that never reached the disk.
        file.sync_data()
    }

    /// `None` if the file is torn.
    pub fn open(file: &File) -> io::Result<Option<Self>> {
        // SAFETY: a finished entry is never written again. It is replaced by renaming or removed by unlinking,
        // and neither changes a mapping.
        Ok(Self::parse(unsafe { Mmap::map(file) }?))
    }

    pub fn tokens(&self) -> &[u32] {
        bytemuck::cast_slice(&self.map[..self.token_bytes])
    }

    fn parse(map: Mmap) -> Option<Self> {
        let (mut rest, footer) = map.split_at(map.len().checked_sub(size_of::<Footer>())?);
        let footer: Footer = bytemuck::pod_read_unaligned(footer);
        let [tokens, counts, ends, text, summary] =
            footer.part_bytes.map(|bytes| rest.split_off(..usize::try_from(bytes).ok()?));
        let (token_bytes, parts) = (tokens?.len(), [counts?, ends?, text?, summary?]);
        if !rest.is_empty() || !token_bytes.is_multiple_of(size_of::<u32>()) || hash(parts) != footer.hash {
            return None;
        }
        let [counts, ends, text, summary] = parts;
        let summary: Summary = serde_json::from_slice(summary).ok()?;
        let vocabulary = Vocabulary::from_parts([counts, ends, text], summary.lines)?;
        Some(Self { map, token_bytes, vocabulary, summary })
    }
}

fn hash(parts: [&[u8]; PARTS - 1]) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new();
    parts.iter().for_each(|part| _ = hasher.update(part));
    hasher.finalize().into()
}
