//! What each word backs off to. Words are the first nodes, at level 0; their shorter contexts follow.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use itertools::Itertools;

use super::settings::Backoff;

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub level: u32,
    pub parent: Option<u32>,
    /// Its base probability as a share of its parent's probability, or of 1. A level's bases sum to 1.
    pub share: f32,
}

pub struct BackoffTree {
    pub nodes: Vec<Node>,
    pub words: usize,
    pub levels: usize,
}

/// A context of more than three tokens, without its first and last.
fn shortened(context: &str) -> Option<&str> {
    let inner = context.split_once(' ')?.1.rsplit_once(' ')?.0;
    inner.contains(' ').then_some(inner)
}

impl BackoffTree {
    pub fn new<'a>(words: impl Iterator<Item = &'a str>, backoff: Backoff) -> Self {
        let mut terms = words.collect_vec();
        let mut tree = Self { nodes: Vec::new(), words: terms.len(), levels: 0 };
        while !terms.is_empty() {
            let parent_of = |term| shortened(term).filter(|_| backoff == Backoff::Simple);
            let children = terms.iter().copied().filter_map(parent_of).counts();
            let with_parent: usize = children.values().sum();
            let shorter = terms.iter().copied().filter_map(parent_of).unique().collect_vec();
            let next_level = (tree.nodes.len() + terms.len()) as u32;
            let node_of: HashMap<_, _> = shorter.iter().copied().zip(next_level..).collect();
            for parent in terms.iter().copied().map(parent_of) {
                let weight = parent.map_or(1.0, |parent| with_parent as f32 / children[parent] as f32);
                let parent = parent.map(|parent| node_of[parent]);
                tree.nodes.push(Node {
                    level: tree.levels as u32,
                    parent,
                    share: weight / terms.len() as f32,
                });
            }
            tree.levels += 1;
            terms = shorter;
        }
        tree
    }

    /// The word's own node, and then its ancestors.
    pub fn path(&self, word: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(word), |&node| self.nodes[node as usize].parent)
    }

    /// Divides the words into blocks of about equal frequency that share no node.
    /// Within a block, words with paths of one length are together.
    pub fn blocks(&self, frequencies: &[u64], count: usize) -> Vec<Vec<u32>> {
        let top = |word: u32| self.path(word).last().unwrap_or(word) as usize;
        let mut weights = vec![0; self.nodes.len()];
        (0..).zip(frequencies).for_each(|(word, frequency)| weights[top(word)] += frequency);
        let mut loads: BinaryHeap<_> = (0..count).map(|block| Reverse((0, block))).collect();
        let mut block_of = vec![0; weights.len()];
        for node in (0..weights.len()).sorted_by_key(|&node| Reverse(weights[node])) {
            let Reverse((load, block)) = &mut *loads.peek_mut().expect("there is a block");
            *load += weights[node];
            block_of[node] = *block;
        }
        let mut blocks = vec![Vec::new(); count];
        (0..self.words as u32).for_each(|word| blocks[block_of[top(word)]].push(word));
        blocks.iter_mut().for_each(|words| words.sort_by_key(|&word| self.path(word).count()));
        blocks
    }
}
