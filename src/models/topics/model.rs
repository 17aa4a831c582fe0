//! A trained model: its probabilities, its file, and the topics that it gives a new document.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::backoff::BackoffTree;
use super::categorical::Categorical;
use super::counts::TopicTotals;
use super::priors::Priors;
use super::restaurant::Restaurant;
use super::seating::{Dish, Seating, two_uniforms};
use super::settings::Backoff;
use crate::math::padded::{self, CacheLine, floats, floats_mut};
use crate::math::random::CounterRng;
use crate::math::simd;
use crate::record::read_json;

pub const FILE_NAME: &str = "model.json";
/// The version of that file. It changes with the file's content, and not with the rest of the results folder.
pub const FORMAT_VERSION: u32 = 1;
/// The Gibbs sweeps over a new document that are discarded, and those that are averaged.
const BURN_IN: usize = 10;
const AVERAGED: usize = 40;

/// The content of `model.json`.
#[derive(Serialize, Deserialize)]
pub struct ModelFile {
    pub format_version: u32,
    /// The states of the chain that each count is summed over.
    pub samples: u64,
    pub priors: Priors,
    pub root: Vec<i64>,
    pub words: Vec<String>,
    pub rows: Vec<Vec<Dish>>,
}

pub struct TopicModel {
    pub saved: ModelFile,
    pub totals: TopicTotals,
    tree: BackoffTree,
    seating: Seating,
    /// The documents' base distribution over topics.
    root_shares: Vec<CacheLine>,
    /// By level and topic: the chance of a new table, and one over the sum of all weights.
    openings: Vec<f32>,
    scales: Vec<f32>,
    all_tables: i64,
}

impl TopicModel {
    pub fn new(saved: ModelFile, tree: BackoffTree) -> Self {
        let ModelFile { priors, root, rows, .. } = &saved;
        let topics = root.len();
        let totals = TopicTotals::of(&tree, rows, root.clone());
        let mut root_shares = CacheLine::zeros(topics);
        let all: f64 = root.iter().map(|&tables| f64::from(priors.root_weight(tables))).sum();
        for (share, &tables) in floats_mut(&mut root_shares).iter_mut().zip(root) {
            *share = priors.root_weight(tables) / all as f32;
        }
        let (openings, scales) = (totals.seats.iter().enumerate())
            .map(|(place, &seats)| priors.levels[place / topics].opening_and_scale(place % topics, seats))
            .map(|(opening, scale)| (opening * scale, scale))
            .unzip();
        let all_tables = totals.word_tables();
        let seating = Seating::new(priors.documents.discount);
        Self { saved, totals, tree, seating, root_shares, openings, scales, all_tables }
    }

    pub fn read(run_folder: &Path, backoff: Backoff) -> Result<Self> {
        let path = run_folder.join(FILE_NAME);
        let saved = read_json(&path)?.with_context(|| format!("{} is missing", path.display()))?;
        let ModelFile { priors, root, words, rows, .. } = &saved;
        let tree = BackoffTree::new(words.iter().map(String::as_str), backoff);
        let fits = !words.is_empty()
            && !root.is_empty()
            && (rows.len(), priors.levels.len()) == (tree.nodes.len(), tree.levels)
            && priors.levels.iter().all(|level| level.strengths.len() == root.len())
            && rows.iter().flatten().all(|dish| (dish.topic as usize) < root.len());
        ensure!(fits, "{} is damaged, or was trained with another topics.backoff", path.display());
        Ok(Self::new(saved, tree))
    }

    /// Turns a count that is summed over the samples into its mean.
    pub fn mean(&self, sum: i64) -> f64 {
        sum as f64 / self.saved.samples as f64
    }

    pub fn topics(&self) -> usize {
        self.saved.root.len()
    }

    /// p(word | topic), by topic.
    pub fn word_probabilities(&self, word: u32) -> Vec<CacheLine> {
        let ModelFile { priors, rows, words, .. } = &self.saved;
        let topics = self.topics();
        let tables = rows[word as usize].iter().map(|dish| i64::from(dish.tables)).sum();
        let background = priors.background_share(tables, self.all_tables, words.len());
        let mut lines = CacheLine::zeros(topics);
        let probabilities = &mut floats_mut(&mut lines)[..topics];
        probabilities.fill(1.0);
        for node in self.tree.path(word).collect_vec().into_iter().rev() {
            let level = self.tree.nodes[node as usize].level as usize;
            let share = background.unwrap_or(self.tree.nodes[node as usize].share);
            let openings = &self.openings[level * topics..];
            probabilities.iter_mut().zip(openings).for_each(|(p, opening)| *p *= share * opening);
            for dish in &rows[node as usize] {
                let scale = self.scales[level * topics + dish.topic as usize];
                probabilities[dish.topic as usize] += dish.weight(priors.levels[level].discount) * scale;
            }
        }
        lines
    }

    /// p(topic | document), by topic, from the sums of a trained document.
    pub fn mixture(&self, document: &Restaurant) -> Vec<CacheLine> {
        let mut mixture = CacheLine::zeros(self.topics());
        self.add_mixture(document, self.saved.samples as f32, 1.0, floats_mut(&mut mixture));
        mixture
    }

    fn add_mixture(&self, document: &Restaurant, samples: f32, weight: f32, sums: &mut [f32]) {
        let mut process = self.saved.priors.documents;
        process.strength *= samples;
        let scale = weight / (document.customers as f32 + process.strength);
        let opening = process.opening(document.tables) * scale;
        sums.iter_mut().zip(floats(&self.root_shares)).for_each(|(sum, share)| *sum += opening * share);
        for dish in &document.dishes {
            sums[dish.topic as usize] += dish.weight(process.discount) * scale;
        }
    }

    /// The mean mixture of a short Gibbs run with the topics fixed. It depends on nothing but the tokens.
    pub fn infer(&self, tokens: impl Iterator<Item = u32>) -> Vec<CacheLine> {
        dispatch!(simd::level(), simd => self.infer_with(simd, tokens))
    }

    #[inline(always)]
    fn infer_with<S: Simd>(&self, simd: S, tokens: impl Iterator<Item = u32>) -> Vec<CacheLine> {
        let mut terms = Vec::new();
        for (count, word) in tokens.dedup_with_count() {
            let probabilities = self.word_probabilities(word);
            terms.push((padded::dot(simd, &probabilities, &self.root_shares), probabilities, vec![0; count]));
        }
        let process = self.saved.priors.documents;
        let mut document = Restaurant::default();
        let mut rng = CounterRng::new(0);
        let mut sums = vec![0.0; self.topics()];
        let mut categorical = Categorical::new(self.topics());
        let mut mixture = CacheLine::zeros(self.topics());
        for sweep in 0..BURN_IN + AVERAGED {
            // Rare words go first: they say most about which topics to open.
            for (at_new_table, lines, assigned) in terms.iter_mut().rev() {
                for topic in assigned {
                    let (alone, choice) = two_uniforms(&mut rng);
                    if sweep > 0 {
                        document.leave(*topic, &self.seating, alone);
                    }
                    let joining = document.weigh(process.discount, &mut sums, |topic| floats(lines)[topic]);
                    let opening = process.opening(document.tables) * *at_new_table;
                    let target = choice * (joining + opening);
                    if target < joining {
                        *topic = document.join_at(&sums, target);
                    } else {
                        let weights = lines.iter().zip(&self.root_shares).map(
                            #[inline(always)]
                            |(word, root)| word.get(simd) * root.get(simd),
                        );
                        let draw = (target - joining) / opening;
                        *topic = categorical.fill_and_sample(simd, weights, draw);
                        document.open(*topic);
                    }
                }
            }
            if sweep >= BURN_IN {
                self.add_mixture(&document, 1.0, 1.0 / AVERAGED as f32, floats_mut(&mut mixture));
            }
            crate::io::heartbeat();
        }
        mixture
    }
}
