//! Counts the pairs of neighbours in a token file. They go to scratch files, and are added up bucket by bucket.
//!
//! gensim counts by spelling, so `new_york city`, `new york_city` and the word `new_york_city` share one count. Here
//! all that is spelled alike falls into one bucket, and only the pairs that could have such a twin are spelled out.

use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use itertools::Itertools;

use super::dictionary::Dictionary;
use super::joiner::Pair;
use super::score::Scorer;
use super::spelling::{DELIMITER, spell};
use super::token_file::TokenFile;
use crate::corpus::bucket_file::{BUCKETS, BucketFile};
use crate::corpus::counter::WordCounter;
use crate::corpus::first_pass::TOKEN_BYTES;
use crate::corpus::pipeline;
use crate::corpus::progress::ProgressMeter;
use crate::corpus::tokenise::LINE_START;

#[derive(Default)]
pub struct PairCounts {
    /// The number of distinct spellings among all words and pairs.
    pub types: u64,
    /// The pairs that may be phrases, with their counts.
    pub candidates: Vec<(Pair, u64)>,
    /// The counts of the words that have a delimiter, with those of the pairs that are spelled like them.
    pub compounds: HashMap<usize, u64>,
}

/// What the spellings of the words mean for their pairs.
struct Spellings {
    /// A word's bucket is the sum of its parts' hashes. So a pair's is the sum of its words'.
    buckets: Vec<u8>,
    /// Whether a pair with this word may be spelled like a word or another pair.
    is_ambiguous: Vec<bool>,
    /// The words of each bucket that have a delimiter.
    compounds: [Vec<usize>; BUCKETS],
    simple_words: u64,
}

impl Spellings {
    fn of(words: &Dictionary) -> Self {
        let mut spellings = Self {
            buckets: vec![0; words.id_limit()],
            is_ambiguous: vec![false; words.id_limit()],
            compounds: [const { Vec::new() }; BUCKETS],
            simple_words: 0,
        };
        for (id, word, _) in words.words() {
            let id = id as usize;
            let parts = word.split(|&byte| byte == DELIMITER);
            let hashes = parts.map(|part| FixedState::default().hash_one(part) as u8);
            let bucket = hashes.fold(0, u8::wrapping_add);
            spellings.buckets[id] = bucket;
            let Some(delimiter) = word.iter().position(|&byte| byte == DELIMITER) else {
                spellings.simple_words += 1;
                continue;
            };
            spellings.compounds[usize::from(bucket)].push(id);
            spellings.is_ambiguous[id] = true;
            if let Some(tail) = words.find(&word[delimiter + 1..]) {
                spellings.is_ambiguous[tail as usize] = true;
            }
        }
        spellings
    }

    fn bucket_of(&self, pair: Pair) -> usize {
        let [first, second] = pair.ids().map(|id| self.buckets[id]);
        first.wrapping_add(second).into()
    }
}

pub fn count(tokens: &TokenFile, scorer: &Scorer) -> Result<PairCounts> {
    let spellings = Spellings::of(&tokens.words);
    let files = write_pairs(tokens, &spellings)?;
    let mut meter = ProgressMeter::new(tokens.observer, "counting pairs", BUCKETS as u64);
    let mut buckets = 0..BUCKETS;
    let mut all = PairCounts { types: spellings.simple_words, ..PairCounts::default() };
    pipeline::run(
        &mut files.iter().map(|_| BucketCounter::default()).collect_vec(),
        |lane| Ok(buckets.next().map(|bucket| lane.bucket = bucket).is_some()),
        |lane| {
            lane.add_up(&files)?;
            lane.select(&tokens.words, &spellings, scorer);
            Ok(())
        },
        |lane| {
            let PairCounts { types, candidates, compounds } = std::mem::take(&mut lane.found);
            all.types += types;
            all.candidates.extend(candidates);
            all.compounds.extend(compounds);
            Ok(meter.advance(1)?)
        },
    )?;
    Ok(all)
}

struct PairWriter {
    /// The place of the first of `tokens` in the token file.
    start: u64,
    tokens: Vec<u32>,
    buckets: [Vec<Pair>; BUCKETS],
    file: BucketFile,
}

/// Gives each lane's file.
fn write_pairs(tokens: &TokenFile, spellings: &Spellings) -> Result<Vec<BucketFile>> {
    let new_lane = |_| {
        let file = BucketFile::new(tokens.folder)?;
        Ok(PairWriter { start: 0, tokens: Vec::new(), buckets: [const { Vec::new() }; BUCKETS], file })
    };
    let mut lanes = (0..tokens.sizes.lanes).map(new_lane).collect::<io::Result<Vec<_>>>()?;
    let mut meter = ProgressMeter::new(tokens.observer, "listing pairs", tokens.length);
    let mut blocks = tokens.blocks();
    pipeline::run(
        &mut lanes,
        |lane| {
            let Some(block) = blocks.next() else { return Ok(false) };
            // The token before the block makes a pair with its first.
            lane.start = block.start.saturating_sub(1);
            lane.tokens.resize((block.end - lane.start) as usize, 0);
            Ok(true)
        },
        |lane| {
            tokens
                .file
                .read_exact_at(bytemuck::cast_slice_mut(&mut lane.tokens), lane.start * TOKEN_BYTES)?;
            lane.buckets.iter_mut().for_each(Vec::clear);
            for neighbours in lane.tokens.windows(2).filter(|neighbours| neighbours[1] & LINE_START == 0) {
                let pair = Pair::new(neighbours[0], neighbours[1]);
                lane.buckets[spellings.bucket_of(pair)].push(pair);
            }
            Ok(lane.file.append(&lane.buckets)?)
        },
        |lane| Ok(meter.advance(lane.tokens.len() as u64)?),
    )?;
    Ok(lanes.into_iter().map(|lane| lane.file).collect())
}

#[derive(Default)]
struct BucketCounter {
    bucket: usize,
    by_ids: HashMap<Pair, u64>,
    by_spelling: WordCounter,
    found: PairCounts,
}

impl BucketCounter {
    fn add_up(&mut self, files: &[BucketFile]) -> io::Result<()> {
        for file in files {
            for batch in 0..file.batches() {
                for pair in file.read(batch, self.bucket)? {
                    *self.by_ids.entry(pair).or_default() += 1;
                }
            }
        }
        Ok(())
    }

    /// Empties the counts into `found`.
    fn select(&mut self, words: &Dictionary, spellings: &Spellings, scorer: &Scorer) {
        let Self { bucket, by_ids, by_spelling, found } = self;
        let mut consider = |pair: Pair, count: u64| {
            if count >= scorer.min_count && scorer.may_be_phrase(count, pair.ids().map(|id| words.count(id)))
            {
                found.candidates.push((pair, count));
            }
        };
        by_spelling.clear();
        let compounds = &spellings.compounds[*bucket];
        for &id in compounds {
            by_spelling.add(words.word(id), words.count(id));
        }
        let mut spelled = Vec::new();
        let mut spelling = Vec::new();
        for (pair, count) in by_ids.drain() {
            let [first, second] = pair.ids();
            if spellings.is_ambiguous[first] || spellings.is_ambiguous[second] {
                spell(words.word(first), words.word(second), &mut spelling);
                spelled.push((pair, by_spelling.add(&spelling, count)));
            } else {
                found.types += 1;
                consider(pair, count);
            }
        }
        for (pair, id) in spelled {
            consider(pair, by_spelling.count(id as usize));
        }
        found.types += by_spelling.len() as u64;
        // The words were added first.
        found.compounds.extend(compounds.iter().copied().zip(by_spelling.words().map(|(_, count)| count)));
    }
}
