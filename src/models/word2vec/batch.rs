//! Draws the minibatches of skip-gram ahead of the kernel: each centre word's dynamic window, and the negatives.
//!
//! One draw serves as a negative in a few batches. They lie a window apart, so that their contexts differ, and so
//! near that the row stays in cache. Each batch still sees independent draws from the noise distribution.

use crate::math::alias::AliasTable;
use crate::math::random::{CounterRng, below};
use crate::models::windows::ContextWindows;

/// One centre word against some of its context words. All fields are positions in `ContextWindows::words`.
///
/// The window starts at `first`. The word there stands in at `centre`, so that the context is one unbroken run of
/// positions after `first`. The batch is `start..end` of that run.
#[derive(Clone, Copy)]
pub struct Minibatch {
    pub first: u32,
    pub centre: u32,
    pub start: u32,
    pub end: u32,
}

#[derive(Default)]
pub struct Minibatches {
    pub batches: Vec<Minibatch>,
    /// Each batch adds `ids_per_batch` words: its centre word, and the negatives that it is the first to use. Some ids
    /// that belong to no batch come first, for the early batches to reuse.
    pub output_ids: Vec<u32>,
    /// Batch n finds its centre word and then each negative at these offsets from n × `ids_per_batch`.
    pub offsets: Vec<usize>,
    bits: Vec<u64>,
    /// For each position that the centres reach, how often its word occurs in a batch's length up to there.
    occurrences: Vec<u32>,
}

pub struct BatchSampler {
    pub window: u32,
    batch_size: u32,
    noise: AliasTable,
    negative: usize,
    /// The number of batches that a draw serves.
    uses: usize,
}

/// This many words are drawn at a time: enough to overlap the table's cache misses, and few enough to stay in cache.
const DRAWN_AHEAD: usize = 4096;
/// The most batches between two uses of a draw. After many more its row would have left the cache.
const LONGEST_GAP: usize = 128;

/// A word that occurs n times in a batch takes n steps along one stale gradient, which acts as n times the learning
/// rate. Beyond this rate it overshoots, and its row can grow without bound.
const MAX_RATE_OF_A_WORD: f32 = 0.25;
/// `auto` is a whole window up to this. A much larger batch overshoots even without repeats.
const MAX_AUTO_BATCH_SIZE: usize = 30;

pub fn auto_batch_size(window: usize) -> usize {
    (2 * window).min(MAX_AUTO_BATCH_SIZE)
}

/// Sets `occurrences` to how often each word occurs among itself and the `reach` words before it.
#[inline(always)]
fn count_occurrences(words: &[u32], reach: usize, occurrences: &mut Vec<u32>) {
    occurrences.clear();
    occurrences.resize(words.len(), 1);
    for back in 1..words.len().min(reach + 1) {
        for ((count, word), earlier) in occurrences[back..].iter_mut().zip(&words[back..]).zip(words) {
            *count += u32::from(word == earlier);
        }
    }
}

/// The fewest uses of each draw that take no more draws than `reuse` would.
pub fn uses_of_a_draw(negative: usize, reuse: usize) -> usize {
    negative.div_ceil(negative.div_ceil(reuse))
}

impl BatchSampler {
    pub fn new(window: u32, batch_size: u32, negative: usize, reuse: usize, noise: AliasTable) -> Self {
        Self { window, batch_size, noise, negative, uses: uses_of_a_draw(negative, reuse) }
    }

    pub fn ids_per_batch(&self) -> usize {
        1 + self.negative.div_ceil(self.uses)
    }

    pub fn batches_per_centre(&self) -> usize {
        (2 * self.window).div_ceil(self.batch_size) as usize
    }

    /// Replaces `out` by the batches of some centres from `from` on, and returns the first centre that is left.
    ///
    /// A window in which a word repeats too often for the learning rate `lr` is cut into smaller batches.
    #[inline(always)]
    pub fn draw(
        &self,
        text: &ContextWindows,
        from: u32,
        lr: f32,
        rng: &mut CounterRng,
        out: &mut Minibatches,
    ) -> u32 {
        let Minibatches { batches, output_ids, offsets, bits, occurrences } = out;
        let ids_per_batch = self.ids_per_batch();
        let gap = LONGEST_GAP.min((2 * self.window as usize + 1) * self.batches_per_centre());
        let most = (DRAWN_AHEAD / ids_per_batch).max(4 * self.uses * gap).div_ceil(self.batches_per_centre());
        let centres = from..text.centres.end.min(from + most as u32);

        let first_reached = from.saturating_sub(self.window);
        let reached =
            &text.words[first_reached as usize..text.words.len().min((centres.end + self.window) as usize)];
        count_occurrences(reached, self.batch_size.min(2 * self.window) as usize, occurrences);
        let max_repeats = ((MAX_RATE_OF_A_WORD / lr) as u32).max(1);
        let repeats_too_often =
            |counts: &[u32]| counts.iter().fold(0, |most, &count| most.max(count)) > max_repeats;
        // Prose hardly ever does, and is spared the check of each window.
        let may_need_cuts = repeats_too_often(occurrences);

        batches.clear();
        rng.fill(bits, centres.len());
        for (centre, &bits) in centres.clone().zip(bits.iter()) {
            let window = text.window(centre, 1 + below(bits, self.window.into()) as u32);
            let in_window = (window.start - first_reached) as usize..(window.end - first_reached) as usize;
            let needs_cuts = may_need_cuts && repeats_too_often(&occurrences[in_window]);
            let batch_size = if needs_cuts { max_repeats.min(self.batch_size) } else { self.batch_size };
            let mut start = window.start + 1;
            while start < window.end {
                let end = window.end.min(start + batch_size);
                batches.push(Minibatch { first: window.start, centre, start, end });
                start = end;
            }
        }

        // With fewer batches than the gap nothing is reused, and no more ids are needed than that takes.
        let gap_ids = gap.min(batches.len()) * ids_per_batch;
        let lead = (self.uses - 1) * gap_ids;
        offsets.clear();
        offsets.push(lead);
        offsets.extend((0..self.negative).map(|k| lead - k % self.uses * gap_ids + 1 + k / self.uses));

        rng.fill(bits, lead + batches.len() * ids_per_batch);
        self.noise.sample(bits, output_ids);
        // The ids before the first batch have no centre word. Those slots must not name rows that nothing trains.
        for ids in output_ids[..lead].chunks_exact_mut(ids_per_batch) {
            ids[0] = ids[1];
        }
        for (batch, ids) in batches.iter().zip(output_ids[lead..].chunks_exact_mut(ids_per_batch)) {
            ids[0] = text.words[batch.centre as usize];
        }
        centres.end
    }
}

#[cfg(test)]
pub(super) mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::models::windows::tests::read_all;

    pub fn uniform(words: usize) -> AliasTable {
        AliasTable::new(vec![1.0; words]).unwrap()
    }

    pub fn draw_once(sampler: &BatchSampler, text: &ContextWindows, seed: u64) -> Minibatches {
        let mut drawn = Minibatches::default();
        sampler.draw(text, text.centres.start, 0.01, &mut CounterRng::new(seed), &mut drawn);
        drawn
    }

    pub fn context(words: &[u32], batch: &Minibatch) -> Vec<usize> {
        let positions = (batch.start..batch.end).map(|at| if at == batch.centre { batch.first } else { at });
        positions.map(|at| words[at as usize] as usize).collect()
    }

    /// The centre word and the negatives of batch `number`.
    pub fn outputs(sampler: &BatchSampler, drawn: &Minibatches, number: usize) -> Vec<u32> {
        drawn.offsets.iter().map(|at| drawn.output_ids[number * sampler.ids_per_batch() + at]).collect()
    }

    #[test]
    fn batches_cover_each_window_once_and_its_radius_is_uniform() {
        let sampler = BatchSampler::new(4, 3, 1, 1, uniform(1));
        let mut text = read_all(&(0..20_000).collect_vec(), 10..19_990, 4);
        let mut radii = [0; 5];
        while !text.centres.is_empty() {
            let drawn = draw_once(&sampler, &text, text.centres.start.into());
            for batches in drawn.batches.chunk_by(|a, b| a.centre == b.centre) {
                assert!(batches.iter().all(|batch| batch.end - batch.start <= 3));
                let seen = batches.iter().flat_map(|batch| context(&text.words, batch)).sorted();
                let word = text.words[batches[0].centre as usize] as usize;
                let radius = seen.len() / 2;
                itertools::assert_equal(seen, (word - radius..=word + radius).filter(|&other| other != word));
                radii[radius] += 1;
                text.centres.start += 1;
            }
        }
        assert_eq!(radii.iter().sum::<i32>(), 19_980);
        assert!(radii[1..].iter().all(|count| (count - 4995).abs() < 250), "{radii:?}");
    }

    #[test]
    fn no_batch_holds_a_word_much_more_often_than_its_rate_allows() {
        let mut random = fastrand::Rng::with_seed(1);
        for (window, (lr, allowed)) in iproduct!([5, 15, 200], [(0.04, 6), (0.1, 2), (1.0, 1)]) {
            let runs = (0..60).flat_map(|_| std::iter::repeat_n(random.u32(..40), random.usize(1..20)));
            let words = runs.collect_vec();
            let text = read_all(&words, 0..words.len(), window);
            let sampler =
                BatchSampler::new(window, auto_batch_size(window as usize) as u32, 1, 1, uniform(1));
            let mut drawn = Minibatches::default();
            sampler.draw(&text, 0, lr, &mut CounterRng::new(1), &mut drawn);
            let most = drawn
                .batches
                .iter()
                .flat_map(|batch| context(&text.words, batch).into_iter().counts().into_values());
            // The word that stands in for the centre can add one.
            assert!((allowed..=allowed + 1).contains(&most.max().unwrap()), "window {window} at {lr}");
        }
    }

    #[test]
    fn a_draw_serves_only_batches_that_share_no_context_and_no_more_than_asked() {
        let text = read_all(&(0..400).collect_vec(), 0..400, 3);
        for (negative, reuse, batch_size) in iproduct!([1, 2, 5, 7, 15], [1, 2, 5, 8], [2, 6]) {
            let sampler = BatchSampler::new(3, batch_size, negative, reuse, uniform(1));
            let mut drawn = draw_once(&sampler, &text, 2);
            // Each slot now names itself.
            drawn.output_ids = (0..drawn.output_ids.len() as u32).collect();
            let uses = drawn.batches.iter().enumerate().flat_map(|(number, batch)| {
                outputs(&sampler, &drawn, number).into_iter().map(|slot| (slot as usize, batch.centre))
            });
            let uses = uses.into_group_map();
            for (slot, centres) in &uses {
                assert!(centres.len() <= if slot % sampler.ids_per_batch() == 0 { 1 } else { reuse });
                assert!(centres.iter().tuple_windows().all(|(a, b)| b - a > 6), "{centres:?}");
            }
            let most = uses.values().map(Vec::len).max();
            assert_eq!(most, Some(negative.div_ceil(negative.div_ceil(reuse))));
        }
    }

    #[test]
    fn a_few_batches_name_no_row_that_they_leave_alone() {
        let sampler = BatchSampler::new(10, 20, 15, 5, uniform(100_000));
        for centres in [0, 1, 5, 21, 60] {
            let drawn = draw_once(&sampler, &read_all(&(0..99).collect_vec(), 0..centres, 10), 2);
            let used = (0..centres).flat_map(|number| outputs(&sampler, &drawn, number)).sorted().dedup();
            assert!(used.eq(drawn.output_ids.iter().copied().sorted().dedup()), "{centres} centres");
        }
    }
}
