//! Draws the minibatches ahead of the kernel: each centre word's window, and the outputs that it is trained against.

use super::objective::{Objective, Outputs};
use super::reach::Reach;
use super::settings::Architecture;
use crate::math::random::{CounterRng, below};
use crate::models::windows::ContextWindows;

/// One centre word against some of its context words. The positions are in `ContextWindows::words`.
///
/// The window starts at `first`. The word there stands in at `centre`, so that the context is one unbroken run of
/// positions after `first`. The batch is `start..end` of that run. For CBOW it is always the whole run.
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
    /// For each batch of CBOW, the share of the mean's change that its words take. It is 1 unless they repeat often.
    pub shares: Vec<f32>,
    pub outputs: Outputs,
    bits: Vec<u64>,
    /// For each position that the centres reach, how often its word occurs in a batch's length up to there.
    occurrences: Vec<u32>,
}

pub struct BatchSampler {
    pub architecture: Architecture,
    pub reach: Reach,
    /// The most context words in a batch of skip-gram, and for CBOW the distance within which repeats are counted.
    pub batch_size: u32,
    pub objective: Objective,
    /// The input rows that a word has beyond its own, on average.
    pub extra_rows_per_word: usize,
}

/// This many rows are drawn at a time: enough to overlap the table's cache misses, and few enough to stay in cache.
const DRAWN_AHEAD: usize = 4096;
/// A line that is far longer than the typical one is drawn in parts of this many batches.
const MAX_BATCHES: usize = 1 << 17;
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

impl BatchSampler {
    pub fn batches_per_centre(&self) -> usize {
        match self.architecture {
            Architecture::Skipgram => (2 * self.reach.typical).div_ceil(self.batch_size) as usize,
            Architecture::Cbow => 1,
        }
    }

    /// Replaces `out` by the batches of some centres from `from` on, and returns the first centre that is left.
    #[inline(always)]
    pub fn draw(
        &self,
        text: &ContextWindows,
        from: u32,
        lr: f32,
        rng: &mut CounterRng,
        out: &mut Minibatches,
    ) -> u32 {
        let Reach { most: radius, typical, shrinks } = self.reach;
        let gap = LONGEST_GAP.min((2 * typical as usize + 1) * self.batches_per_centre());
        let rows_per_batch = self.objective.new_rows_per_batch() + self.extra_rows_per_word;
        let batches = (DRAWN_AHEAD / rows_per_batch).max(4 * self.objective.uses_of_a_row() * gap);
        let end = text.centres.end.min(from + batches.div_ceil(self.batches_per_centre()) as u32);

        let first_reached = from.saturating_sub(radius);
        let reached = &text.words[first_reached as usize..text.words.len().min((end + radius) as usize)];
        count_occurrences(reached, self.repeat_distance(), &mut out.occurrences);
        rng.fill(&mut out.bits, (end - from) as usize);
        let Minibatches { batches, shares, outputs, bits, occurrences } = out;
        let windows = (from..end).zip(bits.iter()).map(|(centre, &bits)| {
            let window =
                text.window(centre, if shrinks { 1 + below(bits, radius.into()) as u32 } else { radius });
            Minibatch { first: window.start, centre, start: window.start + 1, end: window.end }
        });

        batches.clear();
        let mut next_centre = end;
        if self.architecture == Architecture::Cbow {
            batches.extend(windows);
            batches.retain(|window| window.start < window.end);
            self.find_shares(batches, occurrences, first_reached, lr, shares);
        } else if let Some(centre) = self.cut_windows(windows, occurrences, first_reached, lr, batches) {
            next_centre = centre;
        }
        self.objective.draw(batches.iter().map(|batch| text.words[batch.centre as usize]), gap, rng, outputs);
        next_centre
    }

    fn repeat_distance(&self) -> usize {
        self.batch_size.min(2 * self.reach.most) as usize
    }

    /// Cuts skip-gram's windows into batches, which are smaller where a word repeats too often for the rate `lr`.
    /// If it stops early, it gives the first centre that is left.
    #[inline(always)]
    fn cut_windows(
        &self,
        windows: impl Iterator<Item = Minibatch>,
        occurrences: &[u32],
        first_reached: u32,
        lr: f32,
        batches: &mut Vec<Minibatch>,
    ) -> Option<u32> {
        let max_repeats = ((MAX_RATE_OF_A_WORD / lr) as u32).max(1);
        let repeats_too_often =
            |counts: &[u32]| counts.iter().fold(0, |most, &count| most.max(count)) > max_repeats;
        // Prose hardly ever does, and is spared the check of each window.
        let may_need_cuts = repeats_too_often(occurrences);
        for window in windows {
            if batches.len() >= MAX_BATCHES {
                return Some(window.centre);
            }
            let in_window = (window.first - first_reached) as usize..(window.end - first_reached) as usize;
            let needs_cuts = may_need_cuts && repeats_too_often(&occurrences[in_window]);
            let batch_size = if needs_cuts { max_repeats.min(self.batch_size) } else { self.batch_size };
            let mut start = window.start;
            while start < window.end {
                let end = window.end.min(start + batch_size);
                batches.push(Minibatch { start, end, ..window });
                start = end;
            }
        }
        None
    }

    /// CBOW cannot cut a window, so it takes a smaller step where words repeat too often for the rate `lr`.
    ///
    /// If two of m context words are equal with probability p, a step moves their mean 1 + (m - 1) p times as far as
    /// it should.
    #[inline(always)]
    fn find_shares(
        &self,
        batches: &[Minibatch],
        occurrences: &mut [u32],
        first_reached: u32,
        lr: f32,
        shares: &mut Vec<f32>,
    ) {
        let mut repeats = 0;
        for count in occurrences.iter_mut() {
            repeats += *count - 1;
            *count = repeats;
        }
        let repeats_to = |position: u32| occurrences[(position - first_reached) as usize];
        let allowed = (MAX_RATE_OF_A_WORD / lr).max(2.0);
        let distance = self.repeat_distance() as f32;
        shares.clear();
        shares.extend(batches.iter().map(|batch| {
            let overshoot = 1.0 + (repeats_to(batch.end - 1) - repeats_to(batch.first)) as f32 / distance;
            (allowed / overshoot).min(1.0)
        }));
    }
}

#[cfg(test)]
pub(super) mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::models::windows::tests::read_all;
    use crate::models::word2vec::objective::tests::uniform_noise;

    pub fn skip_gram(window: u32, batch_size: u32, objective: Objective) -> BatchSampler {
        let reach = Reach::shrinking(window);
        BatchSampler {
            architecture: Architecture::Skipgram,
            reach,
            batch_size,
            objective,
            extra_rows_per_word: 0,
        }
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

    #[test]
    fn batches_cover_each_window_once_and_its_radius_is_uniform() {
        let sampler = skip_gram(4, 3, uniform_noise(1, 1, 1));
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
            let sampler = skip_gram(window, auto_batch_size(window as usize) as u32, uniform_noise(1, 1, 1));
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
    fn a_window_that_does_not_shrink_holds_all_that_it_reaches() {
        let text = read_all(&(0..40).collect_vec(), 0..40, 3);
        for architecture in [Architecture::Skipgram, Architecture::Cbow] {
            let reach = Reach { shrinks: false, ..Reach::shrinking(3) };
            let sampler = BatchSampler { architecture, reach, ..skip_gram(3, 6, uniform_noise(1, 1, 1)) };
            for (centre, batch) in (0..40usize).zip_eq(&draw_once(&sampler, &text, 1).batches) {
                let expected = (0..40).filter(|other| (1..=3).contains(&centre.abs_diff(*other)));
                itertools::assert_equal(context(&text.words, batch).into_iter().sorted(), expected);
            }
        }
    }

    #[test]
    fn cbow_takes_smaller_steps_only_where_words_repeat() {
        let reach = Reach { shrinks: false, ..Reach::shrinking(100) };
        let sampler = BatchSampler {
            architecture: Architecture::Cbow,
            reach,
            ..skip_gram(100, 30, uniform_noise(1, 1, 1))
        };
        let share = |words: Vec<u32>| draw_once(&sampler, &read_all(&words, 300..301, 100), 1).shares[0];
        assert_eq!(share((0..600).collect()), 1.0);
        // One word 200 times would move the mean 200 times as far, and this rate bears 25.
        assert!((share(vec![7; 600]) - 25.0 / 200.0).abs() < 0.015);
    }
}
