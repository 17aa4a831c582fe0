//! Decides which words enter the vocabulary, and in what order.

use std::cmp::{Ordering, Reverse};
use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::bucket_file::BUCKETS;
use super::counter::WordCounter;
use super::spill::Spill;
use super::tokenise::TooLong;
use super::unsegmented::TokenBytes;
use super::word_lists::{self, WordCount};
use crate::io::Observer;
use crate::spec::CorpusSettings;

const MAX_VOCABULARY: usize = 100_000_000;

pub struct Selection {
    min_count: u64,
    max_words: usize,
    stop_words: HashSet<String>,
    /// The words of `corpus.vocabulary`, already selected.
    given: Option<Vec<WordCount>>,
}

impl Selection {
    /// Reads the word lists, so that a fault in them shows before the corpus is read.
    pub fn new(settings: &CorpusSettings, observer: &dyn Observer) -> Result<Self> {
        let mut selection = Self {
            min_count: settings.min_count,
            max_words: settings.max_vocabulary.unwrap_or(usize::MAX),
            stop_words: word_lists::stop_words(settings)?,
            given: None,
        };
        if let Some(path) = &settings.vocabulary {
            let words = word_lists::vocabulary(path, settings, observer);
            let given = words.and_then(|words| selection.select_given(words));
            selection.given = Some(given.with_context(|| format!("corpus.vocabulary: {}", path.display()))?);
        }
        Ok(selection)
    }

    /// The vocabulary's words, in falling frequency.
    pub fn choose(mut self, spills: &[Spill], too_long: TooLong) -> Result<Vec<WordCount>> {
        if let Some(given) = self.given.take() {
            return Ok(given);
        }
        let chosen = Mutex::new(Vec::new());
        let all_bytes = Mutex::new(too_long.bytes);
        let highest = AtomicU64::new(0);
        (0..BUCKETS).into_par_iter().try_for_each_init(WordCounter::default, |totals, bucket| {
            totals.clear();
            for spill in spills {
                for counter in 0..spill.counters() {
                    spill.read(counter, bucket, |word, header| _ = totals.add(word, header.count))?;
                }
            }
            let mut words = Vec::new();
            let mut top = 0;
            let mut bytes = TokenBytes::default();
            for (word, count) in totals.words() {
                bytes.add(word, count, count < self.min_count.max(2));
                if count > top || count >= self.min_count {
                    let word = str::from_utf8(word)?;
                    if !self.stop_words.contains(word) {
                        top = top.max(count);
                        words.extend((count >= self.min_count).then(|| (word.into(), count)));
                    }
                }
            }
            all_bytes.lock().expect("no holder panics").merge(bytes);
            highest.fetch_max(top, Relaxed);
            let mut chosen = chosen.lock().expect("no holder panics");
            chosen.append(&mut words);
            if chosen.len() / 2 > self.max_words {
                chosen.select_nth_unstable_by(self.max_words, by_rank);
                chosen.truncate(self.max_words);
            }
            self.check_limit(&chosen)
        })?;
        all_bytes.into_inner().expect("no holder panics").check_segmented()?;
        self.check_any_kept(highest.into_inner())?;
        let mut chosen = chosen.into_inner().expect("no holder panics");
        chosen.par_sort_unstable_by(by_rank);
        chosen.truncate(self.max_words);
        Ok(chosen)
    }

    fn select_given(&self, mut words: Vec<WordCount>) -> Result<Vec<WordCount>> {
        words.retain(|(word, _)| !self.stop_words.contains(&**word));
        words.par_sort_by_key(|&(_, count)| Reverse(count));
        self.check_any_kept(words.first().map_or(0, |&(_, count)| count))?;
        words.truncate(words.partition_point(|&(_, count)| count >= self.min_count).min(self.max_words));
        self.check_limit(&words)?;
        Ok(words)
    }

    fn check_limit(&self, words: &[WordCount]) -> Result<()> {
        ensure!(
            words.len().min(self.max_words) <= MAX_VOCABULARY,
            "the vocabulary would pass the limit of {MAX_VOCABULARY} words; \
             raise corpus.min_count or set corpus.max_vocabulary"
        );
        Ok(())
    }

    fn check_any_kept(&self, highest_count: u64) -> Result<()> {
        let all_stopped = highest_count == 0 && !self.stop_words.is_empty();
        ensure!(!all_stopped, "there is nothing to train on: corpus.stop_words drops every word");
        ensure!(
            highest_count >= self.min_count,
            "there is nothing to train on: no word reaches corpus.min_count = {} (the highest count is \
             {highest_count}); lower it, or add text",
            self.min_count
        );
        Ok(())
    }
}

fn by_rank(a: &WordCount, b: &WordCount) -> Ordering {
    b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0))
}
