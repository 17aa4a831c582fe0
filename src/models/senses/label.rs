//! Finds the most probable sense of each occurrence in new text.
//!
//! Occurrences are taken word by word, since a word meets the same context words again and again, and each such
//! pair needs only one trip down the tree.

use std::path::Path;

use anyhow::{Context, ensure};
use fearless_simd::dispatch;
use itertools::Itertools;
use rayon::prelude::*;

use super::files::{self, NODES, SENSES};
use super::inventory::Inventory;
use super::kernel::{Kernel, Space};
use super::read::{self, SenseFile};
use super::settings::SensesSettings;
use super::step::softmax;
use super::tree::Tree;
use crate::math::matrix::{Matrix, SharedRows};
use crate::math::simd;
use crate::models::embeddings::VOCABULARY;
use crate::models::passage::Subsampler;

/// The farthest context word, in windows, however frequent the words between.
const MAX_STRETCH: usize = 8;
/// Context words whose paths are traced at a time.
const PIECE: usize = 256;
/// Stands between two lines' words.
pub const LINE_END: u32 = u32::MAX;

/// For an occurrence of a word that has several senses.
#[derive(Clone, Copy)]
pub struct Label {
    /// From 1.
    pub sense: u32,
    pub probability: f32,
}

pub struct Labeller {
    senses: SenseFile,
    nodes: Matrix,
    tree: Tree,
    ids: foldhash::HashMap<String, u32>,
    /// For each word, the chance that training kept an occurrence.
    kept: Vec<f32>,
    window: usize,
}

impl Labeller {
    pub fn open(folder: &Path, settings: &SensesSettings) -> anyhow::Result<Self> {
        let saved = |stem| {
            files::saved(folder, stem).with_context(|| {
                format!(
                    "{} has no {stem}.bin: finish the run, with an output.format other than \"none\"",
                    folder.display()
                )
            })
        };
        let (senses, nodes) = (SenseFile::read(&saved(SENSES)?)?, read::nodes(&saved(NODES)?)?);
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
            tree: Tree::new(&counts),
            ids: senses.words.iter().cloned().zip(0..).collect(),
            kept: (0..counts.len() as u32).map(|word| subsampler.chance(word)).collect(),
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
        let Self { senses: SenseFile { inventory, priors, vectors, .. }, nodes, tree, kept, window, .. } =
            self;
        let rows = [vectors.share(None), nodes.share(None)];
        let text = Text { words, inventory, priors, rows, tree, kept, window: *window };
        let several = |&word: &u32| word != LINE_END && inventory.rows(word).len() > 1;
        let mut places = words.iter().positions(several).collect_vec();
        places.par_sort_unstable_by_key(|&place| (words[place], place));
        let found: Vec<_> = (places.par_chunk_by(|&a, &b| words[a] == words[b]))
            .map_init(|| Scratch::new(kept.len()), |scratch, places| text.label_word(places, scratch))
            .collect();
        let mut labels = vec![None; words.len()];
        places
            .into_iter()
            .zip(found.into_iter().flatten())
            .for_each(|(place, label)| labels[place] = Some(label));
        labels
    }
}

/// Words to label, and the model.
struct Text<'a> {
    words: &'a [u32],
    inventory: &'a Inventory,
    priors: &'a [f32],
    rows: [SharedRows<'a>; 2],
    tree: &'a Tree,
    kept: &'a [f32],
    window: usize,
}

/// One thread's working space.
struct Scratch {
    space: Space,
    /// The distinct context words of the word at hand, and by word their places in that list, from 1.
    contexts: Vec<u32>,
    numbers: Vec<u32>,
    /// By context word and sense.
    log_likelihoods: Vec<f32>,
}

impl Scratch {
    fn new(words: usize) -> Self {
        Self {
            space: Space::default(),
            contexts: Vec::new(),
            numbers: vec![0; words],
            log_likelihoods: Vec::new(),
        }
    }
}

impl Text<'_> {
    /// Visits an occurrence's context words, each with the chance that training would have had it in the window:
    /// that it was kept, and that the reach got past the kept words before it. So no label depends on a random draw.
    #[inline(always)]
    fn context(&self, centre: usize, mut visit: impl FnMut(u32, f32)) {
        let (before, after) = (self.words[..centre].iter().rev(), self.words[centre + 1..].iter());
        self.side(before, &mut visit);
        self.side(after, &mut visit);
    }

    #[inline(always)]
    fn side<'w>(&self, outwards: impl Iterator<Item = &'w u32>, visit: &mut impl FnMut(u32, f32)) {
        let (window, mut room) = (self.window as f32, self.window as f32);
        for &word in outwards.take(MAX_STRETCH * self.window) {
            if word == LINE_END || room <= 0.0 {
                break;
            }
            let kept = self.kept[word as usize];
            visit(word, kept * room / window);
            room -= kept;
        }
    }

    /// Labels the occurrences of one word.
    fn label_word(&self, places: &[usize], scratch: &mut Scratch) -> Vec<Label> {
        let Scratch { space, contexts, numbers, log_likelihoods } = scratch;
        contexts.drain(..).for_each(|word| numbers[word as usize] = 0);
        for &place in places {
            self.context(place, |word, _| {
                if numbers[word as usize] == 0 {
                    contexts.push(word);
                    numbers[word as usize] = contexts.len() as u32;
                }
            });
        }

        let rows = self.inventory.rows(self.words[places[0]]);
        log_likelihoods.clear();
        dispatch!(simd::level(), simd => for piece in contexts.chunks(PIECE) {
            let mut kernel = Kernel::new(space, self.rows, self.tree, piece);
            for place in 0..piece.len() as u32 {
                kernel.select(std::slice::from_ref(&(place..place + 1)));
                for row in rows.clone() {
                    log_likelihoods.push(kernel.log_likelihood(simd, row, 0));
                }
            }
        });

        let log_priors = rows.clone().map(|row| libm::logf(self.priors[row as usize])).collect_vec();
        let mut posterior = log_priors.clone();
        let label = |&place: &usize| {
            posterior.copy_from_slice(&log_priors);
            self.context(place, |word, weight| {
                let by_sense = &log_likelihoods[(numbers[word as usize] - 1) as usize * rows.len()..];
                posterior
                    .iter_mut()
                    .zip(by_sense)
                    .for_each(|(joint, likelihood)| *joint += weight * likelihood);
            });
            softmax(&mut posterior);
            let best = posterior.iter().position_min_by(|a, b| b.total_cmp(a)).expect("it has senses");
            Label { sense: best as u32 + 1, probability: posterior[best] }
        };
        places.iter().map(label).collect()
    }
}
