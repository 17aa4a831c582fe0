//! A stretch of the corpus after subsampling, with the context that its edges need.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::corpus::LINE_START;
use crate::math::random::CounterRng;

/// The branches of a run's random stream.
pub enum Draws {
    Start,
    Subsampling,
    Steps,
}

impl Draws {
    pub fn stream(self, seed: u64, label: u64) -> CounterRng {
        CounterRng::new(seed).split(self as u64).split(label)
    }
}

/// Drops frequent words at random, by word2vec's rule.
pub struct Subsampler {
    /// For each word up to the last that may be dropped, and then for all others: keep it up to this draw.
    thresholds: Vec<u32>,
    /// The expected share of tokens kept.
    pub kept_share: f64,
}

impl Subsampler {
    pub fn new(counts: &[u64], sample: f64) -> Self {
        let total = counts.iter().sum::<u64>() as f64;
        let keep = |count: u64| {
            let ratio = sample * total / count as f64;
            if sample > 0.0 { (ratio.sqrt() + ratio).min(1.0) } else { 1.0 }
        };
        let frequent = counts.iter().rposition(|&count| keep(count) < 1.0).map_or(0, |last| last + 1);
        let thresholds = counts[..frequent].iter().map(|&count| (keep(count) * f64::from(u32::MAX)) as u32);
        Self {
            thresholds: thresholds.chain([u32::MAX]).collect(),
            kept_share: counts.iter().map(|&count| count as f64 * keep(count)).sum::<f64>() / total,
        }
    }

    /// That an occurrence is kept.
    pub fn chance(&self, word: u32) -> f32 {
        self.threshold(word) as f32 / u32::MAX as f32
    }

    #[inline(always)]
    fn threshold(&self, word: u32) -> u32 {
        self.thresholds[(word as usize).min(self.thresholds.len() - 1)]
    }

    #[inline(always)]
    fn keeps(&self, token: u32, bits: u64) -> bool {
        bits as u32 <= self.threshold(token & !LINE_START)
    }
}

#[derive(Default)]
pub struct Passage {
    pub words: Vec<u32>,
    /// The places in `words` to train on. The rest is context, so no window is cut by how work was divided.
    pub centres: Range<u32>,
    /// For each word, the places where its line starts and ends.
    line_starts: Vec<u32>,
    line_ends: Vec<u32>,
    bits: Vec<u64>,
}

/// How far to look for context. Only a line that loses nearly all its words can reach this.
const MAX_MARGIN: usize = 1 << 14;

impl Passage {
    #[inline(always)]
    pub fn read(
        &mut self,
        tokens: &[u32],
        range: Range<usize>,
        window: u32,
        sampler: &Subsampler,
        random: CounterRng,
    ) {
        // Decided by position, so that neighbouring passages agree on the words they share.
        let keeps = |position: usize| sampler.keeps(tokens[position], random.at(position as u64));
        let (mut start, mut before) = (range.start, 0);
        while before < window && start > range.start.saturating_sub(MAX_MARGIN) && tokens[start] < LINE_START
        {
            start -= 1;
            before += u32::from(keeps(start));
        }
        let (mut end, mut after) = (range.end, 0);
        while after < window && end < tokens.len().min(range.end + MAX_MARGIN) && tokens[end] < LINE_START {
            after += u32::from(keeps(end));
            end += 1;
        }

        // Every token is written and only kept ones are stepped over, which leaves no branch to mispredict.
        self.words.resize(end - start, 0);
        self.line_starts.resize(end - start, 0);
        random.skip(start as u64).fill(&mut self.bits, end - start);
        let (words, line_starts) = (&mut self.words[..end - start], &mut self.line_starts[..end - start]);
        let (mut kept, mut line_start) = (0, 0);
        for (&token, &bits) in tokens[start..end].iter().zip(&self.bits) {
            line_start = select_unpredictable(token >= LINE_START, kept, line_start);
            words[kept as usize] = token & !LINE_START;
            line_starts[kept as usize] = line_start;
            kept += u32::from(sampler.keeps(token, bits));
        }
        self.words.truncate(kept as usize);
        self.centres = before..kept - after;

        self.line_ends.resize(kept as usize, 0);
        let mut line_end = kept;
        for (place, (end, &start)) in self.line_ends.iter_mut().zip(&self.line_starts).enumerate().rev() {
            *end = line_end;
            line_end = select_unpredictable(start == place as u32, start, line_end);
        }
    }

    /// The places within `reach` of `centre` on its line, itself included.
    #[inline(always)]
    pub fn window(&self, centre: u32, reach: u32) -> Range<u32> {
        let (start, end) = (self.line_starts[centre as usize], self.line_ends[centre as usize]);
        centre.saturating_sub(reach).max(start)..(centre + reach + 1).min(end)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// Each centre's window as words.
    fn windows(tokens: &[u32], cuts: &[usize], sampler: &Subsampler) -> Vec<Vec<u32>> {
        let (mut passage, mut windows) = (Passage::default(), Vec::new());
        for (&start, &end) in cuts.iter().tuple_windows() {
            passage.read(tokens, start..end, 3, sampler, CounterRng::new(1));
            let words =
                |centre| passage.window(centre, 3).map(|place| passage.words[place as usize]).collect();
            windows.extend(passage.centres.clone().map(words));
        }
        windows
    }

    #[test]
    fn windows_stop_at_line_ends() {
        let tokens = [LINE_START, 1, 2 | LINE_START, 3 | LINE_START, 4];
        let expected = [vec![0, 1], vec![0, 1], vec![2], vec![3, 4], vec![3, 4]];
        assert_eq!(windows(&tokens, &[0, 5], &Subsampler::new(&[1; 5], 0.0)), expected);
    }

    #[test]
    fn cuts_change_no_window() {
        let sampler = Subsampler::new(&[900, 50, 30, 10, 5, 5], 0.02);
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut token = || random.u32(0..6) | if random.u8(0..12) == 0 { LINE_START } else { 0 };
            let tokens = (0..300).map(|_| token()).collect_vec();
            let cuts = (0..40).map(|_| random.usize(0..300)).chain([0, 300]).sorted().dedup().collect_vec();
            assert_eq!(windows(&tokens, &cuts, &sampler), windows(&tokens, &[0, 300], &sampler));
        }
    }

    #[test]
    fn frequent_words_are_kept_at_the_published_rate() {
        // A word at 100 times the threshold stays with probability sqrt(0.01) + 0.01.
        let sampler = Subsampler::new(&[1000], 0.01);
        let mut passage = Passage::default();
        passage.read(&vec![0; 200_000], 0..200_000, 1, &sampler, CounterRng::new(7));
        assert!((sampler.kept_share - 0.11).abs() < 1e-9);
        assert!((passage.words.len() as f64 / 200_000.0 - 0.11).abs() < 0.003);
    }
}
