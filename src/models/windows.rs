//! What skip-gram models share: subsampling, the context windows of a span of tokens, and their random streams.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::corpus::LINE_START;
use crate::math::random::CounterRng;
use crate::train::TokenSpan;

/// Each use of randomness has its own stream, split from the run's seed.
enum RngPurpose {
    Init,
    Subsampling,
    Steps,
}

/// A run's text, as skip-gram reads it.
pub struct WindowSource<'a> {
    pub tokens: &'a [u32],
    pub window: u32,
    pub subsampler: Subsampler,
    pub seed: u64,
}

impl WindowSource<'_> {
    fn rng(&self, purpose: RngPurpose, label: u64) -> CounterRng {
        CounterRng::new(self.seed).split(purpose as u64).split(label)
    }

    /// Starts an input row uniform in ± `init_range / dim`. Output rows start as zeros.
    pub fn init_row(&self, matrix: usize, row: usize, values: &mut [f32], init_range: f64) {
        if matrix == 0 {
            let range = init_range / values.len() as f64;
            self.rng(RngPurpose::Init, row as u64).fill_uniform(values, range as f32);
        }
    }

    /// The stream for the dynamic windows and the negatives of `span`.
    pub fn step_rng(&self, span: &TokenSpan) -> CounterRng {
        self.rng(RngPurpose::Steps, span.epoch).split(span.tokens.start as u64)
    }

    /// Replaces `windows` by those of the tokens in `range`.
    #[inline(always)]
    pub fn read(&self, epoch: u64, range: Range<usize>, windows: &mut ContextWindows) {
        let Self { tokens, window, ref subsampler, .. } = *self;
        let rng = self.rng(RngPurpose::Subsampling, epoch);
        // A token's position decides whether it is kept, so that neighbouring spans agree on the words they share.
        let keeps = |position: usize| subsampler.keeps(tokens[position], rng.at(position as u64));
        let mut start = range.start;
        let mut before = 0;
        let earliest = range.start.saturating_sub(MAX_MARGIN);
        while before < window && start > earliest && tokens[start] < LINE_START {
            start -= 1;
            before += u32::from(keeps(start));
        }
        let mut end = range.end;
        let mut after = 0;
        while after < window && end < tokens.len().min(range.end + MAX_MARGIN) && tokens[end] < LINE_START {
            after += u32::from(keeps(end));
            end += 1;
        }
        windows.fill(&tokens[start..end], subsampler, rng.skip(start as u64));
        windows.centres = before..windows.words.len() as u32 - after;
    }
}

/// How far to look for context. Only a line that loses nearly all its words can reach this.
const MAX_MARGIN: usize = 1 << 14;

/// Drops frequent words at random, by word2vec's rule.
pub struct Subsampler {
    /// A word is kept if its draw is at most its threshold. The last one serves all words that are never dropped.
    thresholds: Vec<u32>,
    /// The expected fraction of tokens that are kept.
    pub kept_fraction: f64,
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
            kept_fraction: counts.iter().map(|&count| count as f64 * keep(count)).sum::<f64>() / total,
        }
    }

    /// For each word, the fraction of all tokens that are that word and are kept.
    pub fn rates(&self, counts: &[u64]) -> Vec<f32> {
        let total = counts.iter().sum::<u64>() as f32;
        counts
            .iter()
            .zip(0..)
            .map(|(&count, word)| count as f32 / total * self.keep_probability(word))
            .collect()
    }

    /// The probability that an occurrence of `word` is kept.
    pub fn keep_probability(&self, word: u32) -> f32 {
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

/// A span of the corpus after subsampling, with the context that its edges need.
#[derive(Default)]
pub struct ContextWindows {
    pub words: Vec<u32>,
    /// The positions in `words` to train on. The rest is context, so no window is cut by how work was divided.
    pub centres: Range<u32>,
    /// For each word, the positions where its line starts and ends.
    line_starts: Vec<u32>,
    line_ends: Vec<u32>,
    bits: Vec<u64>,
}

impl ContextWindows {
    #[inline(always)]
    fn fill(&mut self, tokens: &[u32], subsampler: &Subsampler, mut rng: CounterRng) {
        self.words.resize(tokens.len(), 0);
        self.line_starts.resize(tokens.len(), 0);
        rng.fill(&mut self.bits, tokens.len());
        let words = &mut self.words[..tokens.len()];
        let line_starts = &mut self.line_starts[..tokens.len()];
        let mut kept = 0;
        let mut line_start = 0;
        // Every token is written and only kept ones are stepped over, which leaves no branch to mispredict.
        for (&token, &bits) in tokens.iter().zip(&self.bits) {
            line_start = select_unpredictable(token >= LINE_START, kept, line_start);
            words[kept as usize] = token & !LINE_START;
            line_starts[kept as usize] = line_start;
            kept += u32::from(subsampler.keeps(token, bits));
        }
        self.words.truncate(kept as usize);

        self.line_ends.resize(kept as usize, 0);
        let mut line_end = kept;
        for (position, (end, &start)) in self.line_ends.iter_mut().zip(&self.line_starts).enumerate().rev() {
            *end = line_end;
            line_end = select_unpredictable(start == position as u32, start, line_end);
        }
    }

    /// The positions within `radius` of `centre` on its line, itself included.
    #[inline(always)]
    pub fn window(&self, centre: u32, radius: u32) -> Range<u32> {
        let (start, end) = (self.line_starts[centre as usize], self.line_ends[centre as usize]);
        centre.saturating_sub(radius).max(start)..(centre + radius + 1).min(end)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use itertools::Itertools;

    use super::*;

    /// The windows of `range`, with no word dropped.
    pub fn read_all(tokens: &[u32], range: Range<usize>, window: u32) -> ContextWindows {
        read(&WindowSource { tokens, window, subsampler: Subsampler::new(&[1], 0.0), seed: 1 }, range)
    }

    fn read(source: &WindowSource, range: Range<usize>) -> ContextWindows {
        let mut windows = ContextWindows::default();
        source.read(0, range, &mut windows);
        windows
    }

    /// Each centre's window as words.
    fn contexts(windows: ContextWindows) -> Vec<Vec<u32>> {
        let words = |centre| windows.window(centre, 3).map(|at| windows.words[at as usize]).collect();
        windows.centres.clone().map(words).collect()
    }

    #[test]
    fn windows_stop_at_line_ends() {
        let windows = read_all(&[LINE_START, 1, 2 | LINE_START, 3 | LINE_START, 4], 0..5, 3);
        assert_eq!(contexts(windows), [vec![0, 1], vec![0, 1], vec![2], vec![3, 4], vec![3, 4]]);
    }

    #[test]
    fn cuts_change_no_window() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut token = || rng.u32(0..6) | if rng.u8(0..12) == 0 { LINE_START } else { 0 };
            let tokens = (0..300).map(|_| token()).collect_vec();
            let subsampler = Subsampler::new(&[900, 50, 30, 10, 5, 5], 0.02);
            let source = WindowSource { tokens: &tokens, window: 3, subsampler, seed };
            let cuts = (0..40).map(|_| rng.usize(0..300)).chain([0, 300]).sorted().dedup();
            let pieces = cuts.tuple_windows().flat_map(|(start, end)| contexts(read(&source, start..end)));
            assert_eq!(pieces.collect_vec(), contexts(read(&source, 0..300)));
        }
    }

    #[test]
    fn frequent_words_are_kept_at_the_published_rate() {
        // A word at 100 times the threshold stays with probability sqrt(0.01) + 0.01.
        let subsampler = Subsampler::new(&[1000], 0.01);
        assert!((subsampler.kept_fraction - 0.11).abs() < 1e-9);
        let source = WindowSource { tokens: &vec![0; 200_000], window: 1, subsampler, seed: 7 };
        assert!((read(&source, 0..200_000).words.len() as f64 / 200_000.0 - 0.11).abs() < 0.003);
    }
}
