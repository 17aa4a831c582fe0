//! The mixture as the sync layer trains it. The first matrix holds the senses, the second the tree's nodes.

use std::ops::Range;

use fearless_simd::dispatch;

use super::inventory::Inventory;
use super::kernel::{Kernel, Space};
use super::keyed;
use super::settings::SensesSettings;
use super::step::Step;
use super::tree::Tree;
use crate::corpus::Corpus;
use crate::math::matrix::SharedRows;
use crate::math::random::below;
use crate::math::row_set::RowSet;
use crate::math::simd;
use crate::models::embeddings::Evaluation;
use crate::models::passage::{Draws, Passage, Subsampler};
use crate::record::Columns;
use crate::spec::{OutputFormat, Settings};
use crate::sync::{self, Counts, Loss, Reader, RowModel, Stretch, Workload};
use crate::worker::Job;

/// Senses start uniform in ± this over `dim`: far enough apart to part ways, and too short for one to start ahead.
const START_RANGE: f32 = 4.0;
const STEPS_PER_LOSS: u32 = 64;
/// How far ahead rows are fetched, to outlast a trip to main memory.
const STEPS_AHEAD: u32 = 2;

pub struct Mixture<'a> {
    pub corpus: &'a Corpus,
    pub settings: Settings,
    pub own: SensesSettings,
    pub inventory: Inventory,
    pub tree: Tree,
    workload: Workload,
    subsampler: Subsampler,
    pub evaluation: Evaluation,
}

#[derive(Default)]
pub struct Scratch {
    passage: Passage,
    space: Space,
    posterior: Vec<f32>,
}

impl<'a> Mixture<'a> {
    pub fn new(job: &mut Job, corpus: &'a Corpus, inventory: Inventory) -> anyhow::Result<Self> {
        let settings = job.run.settings().clone();
        let own: SensesSettings = job.run.model_settings();
        let counts = corpus.vocabulary().counts();
        let (tree, subsampler) = (Tree::new(counts), Subsampler::new(counts, own.sample));
        let (depth, senses) = (tree.mean_depth(counts), own.senses as f64);
        let workload = Workload {
            table: job.run.model().name,
            rows: [inventory.total(), tree.nodes()],
            dim: own.dim,
            tokens: corpus.tokens().len() as u64,
            epochs: own.epochs,
            learning_rate: own.learning_rate,
            dots_per_word: subsampler.kept_share * (own.window + 1) as f64 * depth,
            rows_per_word: subsampler.kept_share * (senses + depth),
            starting_loss: depth * std::f64::consts::LN_2,
            starting_norm: f64::from(START_RANGE) / (own.dim as f64).sqrt(),
            keeps_second: settings.output.format != OutputFormat::None,
        };
        let evaluation = Evaluation::for_job(job)?;
        Ok(Self { corpus, settings, own, inventory, tree, workload, subsampler, evaluation })
    }

    #[inline(always)]
    fn read(&self, passage: &mut Passage, stretch: &Stretch) {
        let dropping = Draws::Subsampling.stream(self.settings.seed, stretch.epoch);
        let window = self.own.window as u32;
        passage.read(self.corpus.tokens(), stretch.tokens.clone(), window, &self.subsampler, dropping);
    }

    #[inline(always)]
    fn rows_at(&self, passage: &Passage, place: u32) -> Range<u32> {
        self.inventory.rows(passage.words[place as usize])
    }
}

impl RowModel for Mixture<'_> {
    type Scratch = Scratch;

    fn workload(&self) -> &Workload {
        &self.workload
    }

    fn start_row(&self, matrix: usize, row: usize, values: &mut [f32]) {
        if matrix == 0 {
            Draws::Start
                .stream(self.settings.seed, row as u64)
                .fill_uniform(values, START_RANGE / values.len() as f32);
        }
    }

    fn train(&self, scratch: &mut Scratch, rows: [SharedRows; 2], counts: Counts, stretch: &Stretch) -> Loss {
        let Scratch { passage, space, posterior } = scratch;
        let rate = sync::learning_rate(&self.workload, stretch.progress) as f32;
        let mut reaches =
            Draws::Steps.stream(self.settings.seed, stretch.epoch).split(stretch.tokens.start as u64);
        let (window, mut loss) = (self.own.window as u32, Loss::default());
        dispatch!(simd::level(), simd => {
            self.read(passage, stretch);
            let mut kernel = Kernel::new(space, rows, &self.tree, &passage.words);
            for centre in passage.centres.clone() {
                let places = passage.window(centre, 1 + below(reaches.draw(), window.into()) as u32);
                if places.len() == 1 {
                    continue;
                }
                let soon = (centre + STEPS_AHEAD).min(passage.centres.end - 1);
                kernel.expect(self.rows_at(passage, soon), soon + window);
                kernel.select(&[places.start..centre, centre + 1..places.end]);
                let slots = self.inventory.slots(passage.words[centre as usize]);
                let (counts, added) = (&counts.agreed[slots.clone()], &mut counts.added[slots]);
                let step = Step { rows: self.rows_at(passage, centre), counts, added, rate };
                let measure = (centre - passage.centres.start).is_multiple_of(STEPS_PER_LOSS);
                let sum = step.take(simd, &mut kernel, posterior, measure).into();
                loss += Loss { sum, count: if measure { places.len() as u64 - 1 } else { 0 } };
            }
        });
        loss
    }

    fn visit(
        &self,
        Scratch { passage, .. }: &mut Scratch,
        stretch: &Stretch,
        [senses, nodes]: &mut [RowSet; 2],
    ) {
        self.read(passage, stretch);
        passage
            .centres
            .clone()
            .flat_map(|centre| self.rows_at(passage, centre))
            .for_each(|row| senses.insert(row));
        passage.words.iter().flat_map(|&word| self.tree.path(word)).for_each(|turn| nodes.insert(turn.row()));
    }

    fn score(&self, model: &Reader, counts: &[f32]) -> Columns {
        keyed::with_embedding(self, model, &self.inventory.priors(counts), |vectors| {
            vectors.score(&self.evaluation)
        })
    }

    fn start_counts(&self) -> Vec<f32> {
        vec![0.0; self.inventory.slots_before(self.inventory.words())]
    }

    fn update_counts(&self, counts: &mut [f32], added: &[f32]) {
        self.inventory.update_counts(counts, added);
    }
}
