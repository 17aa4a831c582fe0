//! The Huffman tree, whose inner nodes are the rows of the output matrix.

use std::io::{self, Write};

use itertools::Itertools;

/// One decision on the way from the root to a word.
#[derive(Clone, Copy)]
pub struct PathStep(u32);

impl PathStep {
    /// The root is row 0, and later rows are used ever less.
    #[inline(always)]
    pub fn row(self) -> u32 {
        self.0 >> 1
    }

    #[inline(always)]
    pub fn bit(self) -> u32 {
        self.0 & 1
    }
}

/// Links to parents take 9 bytes a word and stay in cache, where stored paths would take ten times that.
pub struct HuffmanTree {
    to_word: Vec<PathStep>,
    to_node: Vec<PathStep>,
    depths: Vec<u8>,
}

impl HuffmanTree {
    /// There must be at least two `counts`, in falling order.
    pub fn new(counts: &[u64]) -> Self {
        let nodes = counts.len() - 1;
        let mut to_word = vec![PathStep(0); counts.len()];
        let mut to_node = vec![PathStep(0); nodes];
        let mut weights = vec![0; nodes];
        // Words and nodes are two queues, each with its lightest member just before these indexes.
        let (mut word, mut node) = (counts.len(), nodes);
        for row in (0..nodes).rev() {
            for bit in 0..2 {
                let step = PathStep((row as u32) << 1 | bit);
                if word > 0 && (node == row + 1 || counts[word - 1] < weights[node - 1]) {
                    word -= 1;
                    to_word[word] = step;
                    weights[row] += counts[word];
                } else {
                    node -= 1;
                    to_node[node] = step;
                    weights[row] += weights[node];
                }
            }
        }
        let mut node_depths = vec![0u8; nodes];
        for row in 1..nodes {
            node_depths[row] = node_depths[to_node[row].row() as usize] + 1;
        }
        let depths = to_word.iter().map(|step| node_depths[step.row() as usize] + 1).collect();
        Self { to_word, to_node, depths }
    }

    pub fn nodes(&self) -> usize {
        self.to_node.len()
    }

    /// The steps from the word up to the root.
    #[inline(always)]
    pub fn path(&self, word: u32) -> impl ExactSizeIterator<Item = PathStep> {
        let mut next = self.to_word[word as usize];
        (0..self.depths[word as usize]).map(move |_| {
            let above = self.to_node[next.row() as usize];
            std::mem::replace(&mut next, above)
        })
    }

    #[inline(always)]
    pub fn depth(&self, word: u32) -> usize {
        self.depths[word as usize].into()
    }

    /// Sets `steps` to the first step up from each of `words`, then the second from each, and so on for `levels`. The
    /// steps beyond a path's end mean nothing.
    ///
    /// Within one path each look-up waits for the last, but across many their cache misses overlap.
    #[inline(always)]
    pub fn paths_by_level(&self, words: impl Iterator<Item = u32>, levels: usize, steps: &mut Vec<PathStep>) {
        steps.clear();
        steps.extend(words.map(|word| self.to_word[word as usize]));
        let count = steps.len();
        steps.resize(levels * count, PathStep(0));
        for level in 1..levels {
            let (below, here) = steps[(level - 1) * count..].split_at_mut(count);
            for (step, below) in here.iter_mut().zip(below) {
                *step = self.to_node[below.row() as usize];
            }
        }
    }

    /// For each node, the sum of the rates of the words below it.
    pub fn node_rates(&self, word_rates: &[f32]) -> Vec<f32> {
        let mut rates = vec![0.0; self.nodes()];
        self.to_word.iter().zip(word_rates).for_each(|(step, rate)| rates[step.row() as usize] += rate);
        for row in (1..self.nodes()).rev() {
            rates[self.to_node[row].row() as usize] += rates[row];
        }
        rates
    }

    /// The length of an average token's path.
    pub fn mean_depth(&self, counts: &[u64]) -> f64 {
        let steps = counts.iter().zip(&self.depths).map(|(&count, &depth)| count as f64 * f64::from(depth));
        steps.sum::<f64>() / counts.iter().sum::<u64>() as f64
    }

    /// Files number the nodes in the order of their making, which puts the root last.
    pub fn write<'a>(&self, out: &mut dyn Write, words: impl Iterator<Item = &'a str>) -> io::Result<()> {
        writeln!(out, "{}", self.to_word.len())?;
        (0..).zip(words).try_for_each(|(id, word)| {
            let path = self.path(id).collect_vec();
            let bits = path.iter().rev().map(|step| step.bit());
            let numbers = path.iter().rev().map(|step| self.nodes() as u32 - 1 - step.row());
            writeln!(out, "{word} {} {}", path.len(), bits.chain(numbers).format(" "))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::BinaryHeap;

    use super::*;

    #[test]
    fn a_tie_takes_the_inner_node_and_the_first_taken_gets_bit_zero() {
        let mut file = Vec::new();
        HuffmanTree::new(&[4, 2, 1, 1]).write(&mut file, "a b c d".split(' ')).unwrap();
        let expected = "4\na 1 1 2\nb 2 0 1 2 1\nc 3 0 0 1 2 1 0\nd 3 0 0 0 2 1 0\n";
        assert_eq!(String::from_utf8(file).unwrap(), expected);
    }

    #[test]
    fn codes_are_as_short_as_a_heap_makes_them() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let counts = (0..2 + seed).map(|_| 1 + (random.u64(..1 << 40) >> random.u32(0..40)));
            let counts = counts.sorted().rev().collect_vec();
            let mut heap: BinaryHeap<_> = counts.iter().copied().map(Reverse).collect();
            let mut least = 0;
            while let (Some(a), Some(b)) = (heap.pop(), heap.pop()) {
                least += a.0 + b.0;
                heap.push(Reverse(a.0 + b.0));
            }
            let tree = HuffmanTree::new(&counts);
            let bits = (0..).zip(&counts).map(|(word, count)| count * tree.path(word).len() as u64);
            assert_eq!(bits.sum::<u64>(), least);
        }
    }
}
