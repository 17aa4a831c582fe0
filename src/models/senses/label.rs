//! Finds the most probable sense of each occurrence in new text.
//!
//! Occurrences are taken word by word, since a word meets the same context words again and again, and each such
//! pair needs only one trip down the tree.

use std::path::Path;

use anyhow::{Context, ensure};
use fearless_simd::dispatch;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::inventory::Inventory;
use super::kernel::{HsKernel, HsScratch};
use super::read::{self, SenseFile};
use super::settings::SensesSettings;
use super::step::softmax;
use super::write::{NODES, SENSES, saved};
use crate::math::matrix::{Matrix, SharedRows};
use crate::math::simd;
use crate::math::worker_rows::WorkerRows;
use crate::models::embeddings::VOCABULARY;
use crate::models::huffman::HuffmanTree;
use crate::models::windows::Subsampler;

/// A context word is at most this many windows away, however frequent the words between.
const MAX_WINDOWS: usize = 8;
/// The paths of this many context words are traced at a time.
const TRACED_AT_ONCE: usize = 256;
/// This stands between two lines' words.
pub const LINE_END: u32 = u32::MAX;

/// The most probable sense of an occurrence of a word that has several senses.
#[derive(Clone, Copy)]
pub struct Label {
    /// Senses are numbered from 1.
    pub sense: u32,
    pub probability: f32,
}

pub struct Labeller {
    senses: SenseFile,
    nodes: Matrix,
    tree: HuffmanTree,
    ids: foldhash::HashMap<String, u32>,
    /// For each word, the probability that training kept an occurrence.
    kept: Vec<f32>,
    window: usize,
}

impl Labeller {
    pub fn open(folder: &Path, settings: &SensesSettings) -> anyhow::Result<Self> {
        let saved = |stem| {
            let remedy = "finish the run, with an output.format other than \"none\"";
            saved(folder, stem).with_context(|| format!("{} has no {stem}.bin: {remedy}", folder.display()))
        };
        let senses = SenseFile::read(&saved(SENSES)?)?;
        let nodes = read::nodes(&saved(NODES)?)?;
        let path = folder.join(VOCABULARY);
        let text = crate::io::text::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let count = |(line, word): (&str, &String)| line.strip_prefix(word.as_str())?.trim().parse().ok();
        let counts: Vec<u64> = text.lines().skip(1).zip(&senses.words).map_while(count).collect();
        ensure!(
            counts.len() >= 2
                && counts.is_sorted_by(|a, b| a >= b && *b > 0)
                && [counts.len(), nodes.rows()] == [senses.words.len(); 2]
                && nodes.dim() == senses.vectors.dim(),
            "{VOCABULARY} and the sense and node files in {} are not from one run",
            folder.display()
        );
        let subsampler = Subsampler::new(&counts, settings.sample);
        Ok(Self {
            tree: HuffmanTree::new(&counts),
            ids: senses.words.iter().cloned().zip(0..).collect(),
            kept: (0..counts.len() as u32).map(|word| subsampler.keep_probability(word)).collect(),
            window: settings.window,
            senses,
            nodes,
        })
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.ids.get(token).copied()
    }

    /// A label for each of `words` that has several senses.
    pub fn label(&mut self, words: &[u32]) -> Vec<Option<Label>> {
        let SenseFile { inventory, priors, vectors, .. } = &mut self.senses;
        let rows = [vectors.shared_rows(), self.nodes.shared_rows()];
        let Self { tree, kept, window, .. } = self;
        let task = LabelTask { words, inventory, priors, rows, tree, kept, window: *window };
        let has_several = |&word: &u32| word != LINE_END && inventory.rows(word).len() > 1;
        let mut positions = words.iter().positions(has_several).collect_vec();
        positions.par_sort_unstable_by_key(|&position| (words[position], position));
        let scratch = || LabelScratch { numbers: vec![0; kept.len()], ..LabelScratch::default() };
        let by_word = positions.par_chunk_by(|&a, &b| words[a] == words[b]);
        let found: Vec<_> = by_word.map_init(scratch, |scratch, all| task.label_word(all, scratch)).collect();
        let mut labels = vec![None; words.len()];
        izip!(positions, found.into_iter().flatten())
            .for_each(|(position, label)| labels[position] = Some(label));
        labels
    }
}

/// The words to label, and the model.
struct LabelTask<'a> {
    words: &'a [u32],
    inventory: &'a Inventory,
    priors: &'a [f32],
    rows: [SharedRows<'a>; 2],
    tree: &'a HuffmanTree,
    kept: &'a [f32],
    window: usize,
}

/// One thread's working space.
#[derive(Default)]
struct LabelScratch {
    hs: HsScratch,
    /// The distinct context words of the word at hand.
    contexts: Vec<u32>,
    /// For each word of the vocabulary, its position in `contexts` counted from 1, or else 0.
    numbers: Vec<u32>,
    /// There is one for each context word and sense.
    log_likelihoods: Vec<f32>,
}

impl LabelTask<'_> {
    /// Visits an occurrence's context words, each with the probability that training would have had it in the window:
    /// that it was kept, and that the dynamic window reached past the kept words before it.
    /// So no label depends on a random draw.
    #[inline(always)]
    fn context(&self, centre: usize, mut visit: impl FnMut(u32, f32)) {
        self.side(self.words[..centre].iter().rev(), &mut visit);
        self.side(self.words[centre + 1..].iter(), &mut visit);
    }

    #[inline(always)]
    fn side<'w>(&self, outwards: impl Iterator<Item = &'w u32>, visit: &mut impl FnMut(u32, f32)) {
        let mut remaining = self.window as f32;
        for &word in outwards.take(MAX_WINDOWS * self.window) {
            if word == LINE_END || remaining <= 0.0 {
                break;
            }
            let kept = self.kept[word as usize];
            visit(word, kept * remaining / self.window as f32);
            remaining -= kept;
        }
    }

    /// Labels the occurrences of one word.
    fn label_word(&self, positions: &[usize], scratch: &mut LabelScratch) -> Vec<Label> {
        let LabelScratch { hs, contexts, numbers, log_likelihoods } = scratch;
        contexts.drain(..).for_each(|word| numbers[word as usize] = 0);
        for &position in positions {
            self.context(position, |word, _| {
                if numbers[word as usize] == 0 {
                    contexts.push(word);
                    numbers[word as usize] = contexts.len() as u32;
                }
            });
        }

        let rows = self.inventory.rows(self.words[positions[0]]);
        log_likelihoods.clear();
        dispatch!(simd::level(), simd => for piece in contexts.chunks(TRACED_AT_ONCE) {
            let mut kernel = HsKernel::new(hs, self.rows.map(WorkerRows::from), self.tree, piece);
            for position in 0..piece.len() as u32 {
                kernel.select(std::slice::from_ref(&(position..position + 1)));
                for row in rows.clone() {
                    log_likelihoods.push(kernel.log_likelihood(simd, row, 0));
                }
            }
        });

        let log_priors = rows.clone().map(|row| libm::logf(self.priors[row as usize])).collect_vec();
        let mut posterior = log_priors.clone();
        let label = |&position: &usize| {
            posterior.copy_from_slice(&log_priors);
            self.context(position, |word, weight| {
                let by_sense = &log_likelihoods[(numbers[word as usize] - 1) as usize * rows.len()..];
                izip!(&mut posterior, by_sense).for_each(|(joint, likelihood)| *joint += weight * likelihood);
            });
            softmax(&mut posterior);
            let best = posterior.iter().position_min_by(|a, b| b.total_cmp(a)).expect("it has senses");
            Label { sense: best as u32 + 1, probability: posterior[best] }
        };
        positions.iter().map(label).collect()
    }
}
