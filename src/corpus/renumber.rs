//! The second pass over the token file: from each tally's ids to the vocabulary's, in place.

use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use itertools::Itertools;

use super::fill::{FirstPass, Stretch, TOKEN_BYTES};
use super::progress::Progress;
use super::spill::{BUCKETS, Spill};
use super::tokenise::Tokens;
use super::{LINE_START, Vocabulary, pipeline};
use crate::io::Observer;

const DROPPED: u32 = !LINE_START;

/// One tally's ids, to the vocabulary's. Whichever thread needs it first works it out.
type Translation = Arc<Mutex<Option<Arc<[u32]>>>>;

#[derive(Default)]
struct Renumberer {
    stretch: Stretch,
    translation: Translation,
    tokens: Tokens,
}

/// Returns the number of tokens kept. A stretch is written only once all before it have been read, and never
/// beyond its own end, so nothing unread is overwritten.
pub fn renumber(
    first_pass: &FirstPass,
    index: &Index,
    file: &File,
    lanes: usize,
    fingerprint: &mut blake3::Hasher,
    observer: &dyn Observer,
) -> Result<u64> {
    let mut progress = Progress::new(observer, "numbering words", first_pass.tokens);
    let mut stretches = first_pass.stretches.iter();
    let mut current: Vec<(usize, Translation)> =
        first_pass.spills.iter().map(|_| Default::default()).collect();
    let mut lanes: Vec<_> = (0..lanes).map(|_| Renumberer::default()).collect();
    let (mut kept, mut line_ended) = (0, true);
    pipeline::run(
        &mut lanes,
        |lane| {
            let Some(&stretch) = stretches.next() else { return Ok(false) };
            if current[stretch.lane].0 != stretch.tally {
                current[stretch.lane] = (stretch.tally, Translation::default());
            }
            (lane.stretch, lane.translation) = (stretch, current[stretch.lane].1.clone());
            Ok(true)
        },
        |Renumberer { stretch, translation, tokens }| {
            let ids = match &mut *translation.lock().expect("no holder panics") {
                Some(ids) => ids.clone(),
                unknown => {
                    unknown.insert(index.translate(&first_pass.spills[stretch.lane], stretch.tally)?).clone()
                }
            };
            tokens.ids.resize(stretch.tokens, 0);
            file.read_exact_at(bytemuck::cast_slice_mut(&mut tokens.ids), stretch.start * TOKEN_BYTES)?;
            translate(tokens, &ids);
            Ok(())
        },
        |Renumberer { stretch, tokens, .. }| {
            tokens.follow(&mut line_ended);
            let bytes = bytemuck::cast_slice(&tokens.ids);
            file.write_all_at(bytes, kept * TOKEN_BYTES)?;
            fingerprint.update(bytes);
            kept += tokens.ids.len() as u64;
            progress.advance(stretch.tokens as u64)?;
            Ok(())
        },
    )?;
    Ok(kept)
}

/// A dropped token hands its line start on to the next that is kept.
fn translate(tokens: &mut Tokens, new_ids: &[u32]) {
    let (ids, mut kept, mut flag) = (&mut tokens.ids[..], 0, 0);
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
pub struct Index<'a> {
    vocabulary: &'a Vocabulary,
    ids: HashTable<u32>,
    hasher: RandomState,
    seen: Vec<AtomicBool>,
}

impl<'a> Index<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Self {
        let (mut ids, hasher) = (HashTable::with_capacity(vocabulary.len()), RandomState::default());
        let hash = |id: &u32| hasher.hash_one(vocabulary.word(*id as usize).as_bytes());
        (0..vocabulary.len() as u32).for_each(|id| _ = ids.insert_unique(hash(&id), id, hash));
        Self { vocabulary, ids, hasher, seen: vocabulary.words().map(|_| AtomicBool::new(false)).collect() }
    }

    /// The ids of the words that no tally had.
    pub fn into_unseen(self) -> Vec<usize> {
        self.seen.into_iter().positions(|seen| !seen.into_inner()).collect()
    }

    fn translate(&self, spill: &Spill, tally: usize) -> io::Result<Arc<[u32]>> {
        let mut ids = vec![DROPPED; spill.words_in(tally)];
        for bucket in 0..BUCKETS {
            spill.read(tally, bucket, |word, record| {
                let is_word = |id: &u32| self.vocabulary.word(*id as usize).as_bytes() == word;
                if let Some(&id) = self.ids.find(self.hasher.hash_one(word), is_word) {
                    ids[record.id as usize] = id;
                    self.seen[id as usize].store(true, Relaxed);
                }
            })?;
        }
        Ok(ids.into())
    }
}
