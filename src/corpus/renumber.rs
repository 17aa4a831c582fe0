//! The second pass: rewrites the token file in place, from each counter's ids to the vocabulary's.

use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use itertools::Itertools;

use super::first_pass::{ChunkSpan, FirstPass, TOKEN_BYTES, WorkSizes};
use super::pipeline;
use super::progress::ProgressMeter;
use super::spill::Spill;
use super::tokenise::{DROPPED, LINE_START, Tokens};
use super::vocabulary::Vocabulary;
use crate::io::Observer;

/// The new id for each id of one counter. Whichever thread needs it first works it out.
type Translation = Arc<OnceLock<io::Result<Vec<u32>>>>;

#[derive(Default)]
struct Lane {
    span: ChunkSpan,
    translation: Translation,
    tokens: Tokens,
}

/// What the file holds after the second pass.
pub struct Renumbered {
    pub tokens: u64,
    pub lines: u64,
    /// It has been given the tokens.
    pub content: blake3::Hasher,
}

/// `new_ids_of` translates the ids of one of a spill's counters.
///
/// A span is written only once all before it have been read, and never beyond its own end, so nothing
/// unread is overwritten.
pub fn renumber(
    first_pass: &FirstPass,
    new_ids_of: impl Fn(&Spill, usize) -> io::Result<Vec<u32>> + Sync,
    file: &File,
    sizes: WorkSizes,
    observer: &dyn Observer,
) -> Result<Renumbered> {
    let FirstPass { spans, spills, .. } = first_pass;
    let mut meter = ProgressMeter::new(observer, "numbering words", first_pass.tokens);
    let mut spans = spans.iter();
    // Only the latest counter of each lane of the first pass is still needed.
    let mut latest: Vec<(usize, Translation)> = spills.iter().map(|_| Default::default()).collect();
    let mut content = blake3::Hasher::new();
    let mut kept = 0;
    let mut lines = 0;
    let mut line_ended = true;
    pipeline::run(
        &mut (0..sizes.lanes).map(|_| Lane::default()).collect_vec(),
        |lane| {
            let Some(&span) = spans.next() else { return Ok(false) };
            if latest[span.lane].0 != span.counter {
                latest[span.lane] = (span.counter, Translation::default());
            }
            lane.span = span;
            lane.translation = latest[span.lane].1.clone();
            Ok(true)
        },
        |Lane { span, translation, tokens }| {
            let new_ids = translation.get_or_init(|| new_ids_of(&spills[span.lane], span.counter));
            tokens.ids.resize(span.tokens, 0);
            file.read_exact_at(bytemuck::cast_slice_mut(&mut tokens.ids), span.start * TOKEN_BYTES)?;
            translate(tokens, new_ids.as_ref().map_err(|error| io::Error::other(error.to_string()))?);
            Ok(())
        },
        |Lane { span, tokens, .. }| {
            tokens.link_to_previous(&mut line_ended);
            let bytes = bytemuck::cast_slice(&tokens.ids);
            file.write_all_at(bytes, kept * TOKEN_BYTES)?;
            content.update(bytes);
            kept += tokens.ids.len() as u64;
            lines += tokens.line_starts();
            Ok(meter.advance(span.tokens as u64)?)
        },
    )?;
    Ok(Renumbered { tokens: kept, lines, content })
}

/// A dropped token hands its line start on to the next that is kept. The loop has no branches to mispredict.
fn translate(tokens: &mut Tokens, new_ids: &[u32]) {
    let ids = &mut tokens.ids[..];
    let mut kept = 0;
    let mut flag = 0;
    for place in 0..ids.len() {
        let id = new_ids[(ids[place] & !LINE_START) as usize];
        flag |= ids[place] & LINE_START;
        ids[kept] = id | flag;
        kept += usize::from(id != DROPPED);
        flag &= u32::from(id == DROPPED) * LINE_START;
    }
    tokens.ids.truncate(kept);
    tokens.line_ended = flag != 0;
}

/// Finds a word's id in the vocabulary.
pub struct WordIndex<'a> {
    vocabulary: &'a Vocabulary,
    ids: HashTable<u32>,
    hasher: RandomState,
    seen: Vec<AtomicBool>,
}

impl<'a> WordIndex<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Self {
        let mut ids = HashTable::with_capacity(vocabulary.len());
        let hasher = RandomState::default();
        let hash = |id: &u32| hasher.hash_one(vocabulary.word(*id as usize).as_bytes());
        for id in 0..vocabulary.len() as u32 {
            ids.insert_unique(hash(&id), id, hash);
        }
        Self { vocabulary, ids, hasher, seen: vocabulary.words().map(|_| AtomicBool::new(false)).collect() }
    }

    /// The ids of the words that no counter had.
    pub fn into_unseen(self) -> Vec<usize> {
        self.seen.into_iter().positions(|seen| !seen.into_inner()).collect()
    }

    pub fn translate(&self, spill: &Spill, counter: usize) -> io::Result<Vec<u32>> {
        let new_id = |word: &[u8], _| {
            let is_word = |id: &u32| self.vocabulary.word(*id as usize).as_bytes() == word;
            let id = *self.ids.find(self.hasher.hash_one(word), is_word)?;
            self.seen[id as usize].store(true, Relaxed);
            Some(id)
        };
        spill.translate(counter, |_| new_id)
    }
}
