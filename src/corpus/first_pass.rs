//! The first pass: counts the words, and writes each token under the id that one thread's counter gave it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::chunks::{CHUNK_BYTES, Chunk, Chunks};
use super::counter::WordCounter;
use super::pipeline;
use super::sources::Preparation;
use super::spill::Spill;
use super::tokenise::{Tokeniser, Tokens, TooLong};

pub const TOKEN_BYTES: u64 = size_of::<u32>() as u64;

/// How the work is cut up, which never changes the result.
#[derive(Clone, Copy)]
pub struct WorkSizes {
    pub lanes: usize,
    pub chunk_bytes: usize,
    /// A counter that has grown beyond this is moved to disk.
    pub counter_bytes: usize,
}

impl Default for WorkSizes {
    fn default() -> Self {
        // One reader cannot feed more lanes than this.
        let lanes = rayon::current_num_threads().min(16);
        Self { lanes, chunk_bytes: CHUNK_BYTES, counter_bytes: 22 << 20 }
    }
}

/// Where a chunk's tokens are in the file, and which of which lane's counters their ids belong to.
#[derive(Clone, Copy, Default)]
pub struct ChunkSpan {
    pub start: u64,
    pub tokens: usize,
    pub lane: usize,
    pub counter: usize,
}

pub struct FirstPass {
    pub spans: Vec<ChunkSpan>,
    /// Each lane's counters.
    pub spills: Vec<Spill>,
    pub tokens: u64,
    pub lines: u64,
    pub too_long: TooLong,
    pub digest: blake3::Hash,
    pub warnings: Vec<String>,
}

#[derive(Default)]
struct Buffers {
    chunk: Chunk,
    tokeniser: Tokeniser,
    counter: WordCounter,
    tokens: Tokens,
}

/// Writes the tokens to `file`. Scratch files go in `folder`.
pub fn count(preparation: &Preparation, file: &File, folder: &Path, sizes: WorkSizes) -> Result<FirstPass> {
    let settings = preparation.settings;
    let (mut meter, opened) = preparation.open("counting words");
    let mut chunks = Chunks::new(opened, settings, sizes.chunk_bytes);
    let new_lane = |lane| Ok((lane, Buffers::default(), Spill::new(folder)?));
    let mut lanes = (0..sizes.lanes).map(new_lane).collect::<io::Result<Vec<_>>>()?;
    let mut spans = Vec::new();
    let mut start = 0;
    let mut lines = 0;
    let mut line_ended = true;
    pipeline::run(
        &mut lanes,
        |(_, Buffers { chunk, .. }, _)| chunks.next(chunk),
        |(_, Buffers { chunk, tokeniser, counter, tokens }, spill)| {
            if counter.bytes() > sizes.counter_bytes {
                spill.save(counter)?;
            }
            tokeniser.split(chunk.text()?, settings.tokenize, counter, tokens);
            Ok(())
        },
        |(lane, Buffers { tokens, .. }, spill)| {
            tokens.link_to_previous(&mut line_ended);
            let ids = &tokens.ids;
            file.write_all_at(bytemuck::cast_slice(ids), start * TOKEN_BYTES)?;
            spans.push(ChunkSpan { start, tokens: ids.len(), lane: *lane, counter: spill.counters() });
            start += ids.len() as u64;
            lines += tokens.line_starts();
            // The meter counts a file's bytes by itself, but not generated words.
            Ok(meter.advance(settings.synthetic.map_or(0, |_| ids.len() as u64))?)
        },
    )?;

    let (digest, mut warnings) = chunks.finish();
    let mut too_long = TooLong::default();
    lanes.iter().for_each(|(_, buffers, _)| too_long.merge(buffers.tokeniser.too_long));
    warnings.extend(too_long.warning());
    lanes.par_iter_mut().try_for_each(|(_, buffers, spill)| spill.save(&mut buffers.counter))?;
    let spills = lanes.into_iter().map(|(.., spill)| spill).collect();
    Ok(FirstPass { spans, spills, tokens: start, lines, too_long, digest, warnings })
}
