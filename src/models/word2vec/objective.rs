//! Which output rows a minibatch trains, and towards which labels.
//!
//! Both objectives are logistic regressions of the input on a few output rows. With negative sampling those are the
//! centre word (label 1) and some noise words (label 0). With hierarchical softmax they are the nodes on the centre
//! word's path through the Huffman tree, each labelled by the turn that the path takes there.

use std::f64::consts::LN_2;

use itertools::izip;

use crate::math::alias::AliasTable;
use crate::math::random::CounterRng;
use crate::models::huffman::{HuffmanTree, PathStep};

/// A tile reads this many labels at once, so that many must follow the last output's.
pub const LABELS_PER_TILE: usize = 8;
/// About this many nodes at the leaf's end of a path are too rare to be in cache.
const RARE_NODES_OF_A_PATH: usize = 6;

pub enum Objective {
    Negative(NegativeSampler),
    Hierarchical(HuffmanTree),
}

/// The outputs of some minibatches. Output k of a batch is `ids[start + offsets[k]]`, and its label is
/// `labels[first_label + k]`.
#[derive(Default)]
pub struct Outputs {
    pub of_batch: Vec<BatchOutputs>,
    pub ids: Vec<u32>,
    /// A batch's own ids begin at the first offset. Any smaller one leads back to an earlier batch's.
    pub offsets: Vec<usize>,
    pub labels: Vec<f32>,
    bits: Vec<u64>,
    steps: Vec<PathStep>,
}

#[derive(Clone, Copy)]
pub struct BatchOutputs {
    pub start: u32,
    pub count: u32,
    pub first_label: u32,
}

/// What an objective costs, for the training loop's plans.
pub struct OutputLoad {
    /// For each output row, how often an average token touches it.
    pub touch_rates: Vec<f32>,
    /// The outputs of an average batch.
    pub outputs: f64,
    pub starting_loss: f64,
}

impl Objective {
    /// How many rows a batch brings, from its first output on, that are unlikely to be in cache.
    pub fn new_rows_per_batch(&self) -> usize {
        match self {
            Self::Negative(sampler) => sampler.ids_per_batch(),
            Self::Hierarchical(_) => RARE_NODES_OF_A_PATH,
        }
    }

    /// The number of batches that one drawn row serves.
    pub fn uses_of_a_row(&self) -> usize {
        match self {
            Self::Negative(sampler) => sampler.uses,
            Self::Hierarchical(_) => 1,
        }
    }

    /// `word_rates` tells how often a token is each word and is kept, which sums to `kept`.
    pub fn load(&self, word_rates: &[f32], kept: f64, batches_per_centre: usize) -> OutputLoad {
        let (touch_rates, outputs) = match self {
            Self::Negative(sampler) => {
                let total_weight: f64 = sampler.weights.iter().sum();
                let draws_per_word = kept * ((sampler.ids_per_batch() - 1) * batches_per_centre) as f64;
                let as_negative = |weight: &f64| (draws_per_word * weight / total_weight) as f32;
                let rates =
                    izip!(word_rates, &sampler.weights).map(|(rate, weight)| rate + as_negative(weight));
                (rates.collect(), (sampler.negative + 1) as f64)
            }
            Self::Hierarchical(tree) => {
                let rates = tree.node_rates(word_rates);
                let depth = rates.iter().copied().map(f64::from).sum::<f64>() / kept;
                (rates, depth)
            }
        };
        OutputLoad { touch_rates, outputs, starting_loss: outputs * LN_2 }
    }

    /// Replaces `out` by the outputs of batches with these centre words. Batches that are `gap` apart share no context.
    #[inline(always)]
    pub fn draw(
        &self,
        centres: impl ExactSizeIterator<Item = u32> + Clone,
        gap: usize,
        rng: &mut CounterRng,
        out: &mut Outputs,
    ) {
        out.of_batch.clear();
        out.offsets.clear();
        out.labels.clear();
        match self {
            Self::Negative(sampler) => sampler.draw(centres, gap, rng, out),
            Self::Hierarchical(tree) => trace_paths(tree, centres, out),
        }
        out.labels.extend([0.0; LABELS_PER_TILE]);
    }
}

#[inline(always)]
fn trace_paths(tree: &HuffmanTree, centres: impl Iterator<Item = u32> + Clone, out: &mut Outputs) {
    let Outputs { of_batch, ids, offsets, labels, steps, .. } = out;
    let mut end = 0;
    let mut longest = 0;
    for word in centres.clone() {
        let count = tree.depth(word);
        of_batch.push(BatchOutputs { start: end as u32, count: count as u32, first_label: end as u32 });
        end += count;
        longest = longest.max(count);
    }
    offsets.extend(0..longest);
    tree.paths_by_level(centres, longest, steps);
    ids.resize(end, 0);
    labels.resize(end, 0.0);
    for (number, batch) in of_batch.iter().enumerate() {
        let places = batch.start as usize..(batch.start + batch.count) as usize;
        for (level, id, label) in izip!(0.., &mut ids[places.clone()], &mut labels[places]) {
            let step = steps[level * of_batch.len() + number];
            *id = step.row();
            *label = (1 - step.bit()) as f32;
        }
    }
}

/// One draw serves as a negative in a few batches. They lie a window apart, so that their contexts differ, and so near
/// that the row stays in cache. Each batch still sees independent draws from the noise distribution.
pub struct NegativeSampler {
    weights: Vec<f64>,
    noise: AliasTable,
    negative: usize,
    /// The number of batches that a draw serves.
    uses: usize,
}

/// The fewest uses of each draw that take no more draws than `reuse` would.
pub fn uses_of_a_draw(negative: usize, reuse: usize) -> usize {
    negative.div_ceil(negative.div_ceil(reuse))
}

impl NegativeSampler {
    /// A word is drawn in proportion to its count to the power `exponent`.
    pub fn new(counts: &[u64], exponent: f64, negative: usize, reuse: usize) -> std::io::Result<Self> {
        // The usual exponent takes two square roots, which are quicker than a power.
        let weight = |count: f64| match exponent {
            0.75 => (count * count.sqrt()).sqrt(),
            _ => libm::pow(count, exponent),
        };
        let weights: Vec<_> = counts.iter().map(|&count| weight(count as f64)).collect();
        let noise = AliasTable::new(weights.clone())?;
        Ok(Self { weights, noise, negative, uses: uses_of_a_draw(negative, reuse) })
    }

    /// Each batch adds its centre word, and the negatives that it is the first to use.
    fn ids_per_batch(&self) -> usize {
        1 + self.negative.div_ceil(self.uses)
    }

    #[inline(always)]
    fn draw(
        &self,
        centres: impl ExactSizeIterator<Item = u32>,
        gap: usize,
        rng: &mut CounterRng,
        out: &mut Outputs,
    ) {
        let Outputs { of_batch, ids, offsets, labels, bits, .. } = out;
        let ids_per_batch = self.ids_per_batch();
        let batches = centres.len();
        // With fewer batches than the gap nothing is reused, and no more ids are needed than that takes.
        let gap_ids = gap.min(batches) * ids_per_batch;
        // Some ids that belong to no batch come first, for the early batches to reuse.
        let lead = (self.uses - 1) * gap_ids;
        offsets.push(lead);
        offsets.extend((0..self.negative).map(|k| lead - k % self.uses * gap_ids + 1 + k / self.uses));
        labels.push(1.0);
        labels.resize(offsets.len(), 0.0);
        let count = offsets.len() as u32;
        let of_number =
            |number| BatchOutputs { start: (number * ids_per_batch) as u32, count, first_label: 0 };
        of_batch.extend((0..batches).map(of_number));

        rng.fill(bits, lead + batches * ids_per_batch);
        self.noise.sample(bits, ids);
        // The ids before the first batch have no centre word. Those slots must not name rows that nothing trains.
        for ids in ids[..lead].chunks_exact_mut(ids_per_batch) {
            ids[0] = ids[1];
        }
        for (word, ids) in centres.zip(ids[lead..].chunks_exact_mut(ids_per_batch)) {
            ids[0] = word;
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;

    pub fn uniform_noise(words: usize, negative: usize, reuse: usize) -> Objective {
        Objective::Negative(NegativeSampler::new(&vec![1; words], 0.75, negative, reuse).unwrap())
    }

    /// The rows and labels of batch `number`.
    pub fn labelled(outputs: &Outputs, number: usize) -> Vec<(usize, f64)> {
        let BatchOutputs { start, count, first_label } = outputs.of_batch[number];
        let rows =
            outputs.offsets[..count as usize].iter().map(|at| outputs.ids[start as usize + at] as usize);
        rows.zip(outputs.labels[first_label as usize..].iter().map(|&label| label.into())).collect()
    }

    fn draw(objective: &Objective, batches: u32, gap: usize) -> Outputs {
        let mut outputs = Outputs::default();
        objective.draw(0..batches, gap, &mut CounterRng::new(2), &mut outputs);
        outputs
    }

    #[test]
    fn a_draw_serves_only_batches_that_are_a_gap_apart_and_no_more_than_asked() {
        for (negative, reuse) in iproduct!([1, 2, 5, 7, 15], [1, 2, 5, 8]) {
            let objective = uniform_noise(1, negative, reuse);
            let mut outputs = draw(&objective, 400, 7);
            // Each slot now names itself.
            outputs.ids = (0..outputs.ids.len() as u32).collect();
            let uses =
                (0..400).flat_map(|batch| labelled(&outputs, batch).into_iter().map(move |it| (it.0, batch)));
            let uses = uses.into_group_map();
            for (slot, batches) in &uses {
                assert!(batches.len() <= if slot % objective.new_rows_per_batch() == 0 { 1 } else { reuse });
                assert!(batches.iter().tuple_windows().all(|(a, b)| b - a >= 7), "{batches:?}");
            }
            let most = uses.values().map(Vec::len).max();
            assert_eq!(most, Some(negative.div_ceil(negative.div_ceil(reuse))));
        }
    }

    #[test]
    fn a_few_batches_name_no_row_that_they_leave_alone() {
        for batches in [0, 1, 5, 21, 60] {
            let outputs = draw(&uniform_noise(100_000, 15, 5), batches, 21);
            let used =
                (0..batches as usize).flat_map(|batch| labelled(&outputs, batch)).map(|it| it.0 as u32);
            assert!(used.sorted().dedup().eq(outputs.ids.iter().copied().sorted().dedup()), "{batches}");
        }
    }

    #[test]
    fn a_batch_of_hierarchical_softmax_gets_its_centre_word_s_path() {
        let counts = (1..=300).map(|rank| 100_000 / rank).collect_vec();
        let tree = HuffmanTree::new(&counts);
        let outputs = draw(&Objective::Hierarchical(HuffmanTree::new(&counts)), 300, 1);
        for word in 0..300 {
            let path = tree.path(word).map(|step| (step.row() as usize, f64::from(step.bit() == 0)));
            itertools::assert_equal(labelled(&outputs, word as usize), path);
        }
    }

    #[test]
    fn negatives_follow_the_counts_to_the_given_power() {
        for (exponent, expected) in [(1.0, 16.0 / 17.0), (0.75, 8.0 / 9.0), (0.0, 0.5), (-0.5, 0.2)] {
            let objective = Objective::Negative(NegativeSampler::new(&[16, 1], exponent, 10, 1).unwrap());
            let outputs = draw(&objective, 2000, 1);
            let negatives = (0..2000).flat_map(|batch| labelled(&outputs, batch).split_off(1));
            let share = negatives.filter(|&(row, _)| row == 0).count() as f64 / 20_000.0;
            assert!((share - expected).abs() < 0.012, "{share} at {exponent}");
        }
    }
}
