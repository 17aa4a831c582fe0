//! Finds the most probable sense of each occurrence in new text.

use std::path::Path;

use anyhow::{Context, ensure};
use fearless_simd::dispatch;
use itertools::Itertools;

use super::files::{self, NODES, SENSES, SenseFile};
use super::kernel::{Kernel, Space};
use super::step::softmax;
use super::tree::Tree;
use crate::math::matrix::Matrix;
use crate::math::simd;
use crate::models::embeddings::VOCABULARY;
use crate::models::passage::Subsampler;
use crate::spec::SensesSettings;

/// Words whose paths are traced at a time, so that a line of any length takes little more memory than its text.
const PIECE: usize = 4096;
/// The farthest context word, in windows, however frequent the words between.
const MAX_STRETCH: usize = 8;

/// For an occurrence of a word that has several senses.
pub struct Label {
    /// An index into the line's tokens.
    pub place: usize,
    /// From 1.
    pub sense: usize,
    pub probability: f32,
}

pub struct Labeller {
    senses: SenseFile,
    nodes: Matrix,
    tree: Tree,
    ids: foldhash::HashMap<String, u32>,
    /// For each word, the chance that training kept an occurrence.
    weights: Vec<f32>,
    window: usize,
    space: Space,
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
        let (senses, nodes) = (SenseFile::read(&saved(SENSES)?)?, files::read_nodes(&saved(NODES)?)?);
        let path = folder.join(VOCABULARY);
        let text = crate::text::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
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
            weights: (0..counts.len() as u32).map(|word| subsampler.chance(word)).collect(),
            window: settings.window,
            space: Space::default(),
            senses,
            nodes,
        })
    }

    /// Each context word counts by the chance that training would have had it in the window: that it was kept,
    /// and that the reach got past the kept words before it. So no label depends on a random draw.
    pub fn label(&mut self, tokens: &[&str]) -> Vec<Label> {
        let known =
            tokens.iter().enumerate().filter_map(|(place, &token)| Some((place, *self.ids.get(token)?)));
        let (places, line): (Vec<_>, Vec<_>) = known.unzip();
        let Self { senses: SenseFile { inventory, priors, vectors, .. }, weights, .. } = self;
        let (margin, mut labels) = (MAX_STRETCH * self.window, Vec::new());
        for start in (0..line.len()).step_by(PIECE) {
            let first = start.saturating_sub(margin);
            let words = &line[first..line.len().min(start + PIECE + margin)];
            let rows = [vectors.share(None), self.nodes.share(None)];
            let mut kernel = Kernel::new(&mut self.space, rows, &self.tree, words);
            for centre in start - first..line.len().min(start + PIECE) - first {
                let rows = inventory.rows(words[centre]);
                if rows.len() == 1 {
                    continue;
                }
                let weigh = |room: &mut f32, place: usize| {
                    let kept = weights[words[place] as usize];
                    let weight = kept * *room / self.window as f32;
                    *room -= kept;
                    (weight > 0.0).then_some((place as u32, weight))
                };
                let before = (0..centre).rev().take(margin).scan(self.window as f32, weigh);
                let after = (centre + 1..words.len()).take(margin).scan(self.window as f32, weigh);
                let mut posterior = rows.clone().map(|row| libm::logf(priors[row as usize])).collect_vec();
                dispatch!(simd::level(), simd => for (place, weight) in before.chain(after) {
                    kernel.select(std::slice::from_ref(&(place..place + 1)));
                    for (row, joint) in rows.clone().zip(&mut posterior) {
                        *joint += weight * kernel.log_likelihood(simd, row, 0);
                    }
                });
                softmax(&mut posterior);
                let best = posterior.iter().position_min_by(|a, b| b.total_cmp(a)).expect("it has senses");
                labels.push(Label {
                    place: places[first + centre],
                    sense: best + 1,
                    probability: posterior[best],
                });
            }
        }
        labels
    }
}
