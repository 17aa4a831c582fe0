//! The mixture as a model of rows. The input matrix holds the senses, and the output matrix the tree's nodes. The
//! auxiliary state is the senses' expected counts.

use std::ops::Range;

use super::export::TrainedSenses;
use super::inventory::Inventory;
use super::kernel::{HsKernel, HsScratch};
use super::settings::SensesSettings;
use super::step::EmStep;
use crate::corpus::{Corpus, Vocabulary};
use crate::math::random::below;
use crate::math::row_set::RowSet;
use crate::math::simd;
use crate::math::worker_rows::WorkerRows;
use crate::models::embeddings::Evaluation;
use crate::models::huffman::HuffmanTree;
use crate::models::windows::{ContextWindows, Subsampler, WindowSource};
use crate::record::Columns;
use crate::spec::{OutputFormat, Settings};
use crate::sync::ModelReader;
use crate::train::{AuxState, Loss, RowModel, TokenSpan, Workload};
use crate::worker::Job;

/// Senses start uniform in ± this over `dim`: far enough apart to part ways, and too short for one to start ahead.
const INIT_RANGE: f64 = 4.0;
const STEPS_PER_LOSS: u32 = 64;
/// Rows are prefetched this many steps ahead, to outlast a trip to main memory.
const STEPS_AHEAD: u32 = 2;

pub struct Mixture<'a> {
    vocabulary: &'a Vocabulary,
    text: WindowSource<'a>,
    inventory: Inventory,
    pub tree: HuffmanTree,
    workload: Workload,
    pub evaluation: Evaluation,
}

#[derive(Default)]
pub struct Scratch {
    windows: ContextWindows,
    kernel: HsScratch,
    posterior: Vec<f32>,
}

impl<'a> Mixture<'a> {
    pub fn new(job: &mut Job, corpus: &'a Corpus, inventory: Inventory) -> anyhow::Result<Self> {
        let Settings { seed, ref output, .. } = *job.run.settings();
        let own: SensesSettings = job.run.model_settings();
        let vocabulary = corpus.vocabulary();
        let tree = HuffmanTree::new(vocabulary.counts());
        let subsampler = Subsampler::new(vocabulary.counts(), own.sample);
        let depth = tree.mean_depth(vocabulary.counts());
        let word_rates = subsampler.rates(vocabulary.counts());
        let sense_rates =
            word_rates.iter().zip(0..).flat_map(|(&rate, word)| inventory.rows(word).map(move |_| rate));
        let workload = Workload {
            touch_rates: [sense_rates.collect(), tree.node_rates(&word_rates)],
            dim: own.dim,
            tokens: corpus.tokens().len() as u64,
            epochs: own.epochs,
            learning_rate: own.learning_rate,
            dots_per_word: subsampler.kept_fraction * (own.window + 1) as f64 * depth,
            starting_loss: depth * std::f64::consts::LN_2,
            starting_norm: INIT_RANGE / (own.dim as f64).sqrt(),
            needs_output_matrix: output.format != OutputFormat::None,
            other_bytes: 0,
        };
        let text = WindowSource { tokens: corpus.tokens(), window: own.window as u32, subsampler, seed };
        Ok(Self { vocabulary, text, inventory, tree, workload, evaluation: Evaluation::for_job(job)? })
    }

    pub fn trained<'b>(&'b self, model: &'b ModelReader, counts: &[f32]) -> TrainedSenses<'b> {
        let Self { vocabulary, inventory, .. } = self;
        TrainedSenses { vocabulary, inventory, model, priors: inventory.priors(counts) }
    }

    #[inline(always)]
    fn senses_at(&self, windows: &ContextWindows, position: u32) -> Range<u32> {
        self.inventory.rows(windows.words[position as usize])
    }
}

impl RowModel for Mixture<'_> {
    type Scratch = Scratch;

    fn workload(&self) -> &Workload {
        &self.workload
    }

    fn init_row(&self, matrix: usize, row: usize, values: &mut [f32]) {
        self.text.init_row(matrix, row, values, INIT_RANGE);
    }

    fn train(&self, scratch: &mut Scratch, rows: [WorkerRows; 2], aux: AuxState, span: &TokenSpan) -> Loss {
        let Scratch { windows, kernel, posterior } = scratch;
        let lr = self.workload.learning_rate_at(span.progress) as f32;
        let mut rng = self.text.step_rng(span);
        let mut loss = Loss::default();
        simd::dispatch_large!(simd => {
            self.text.read(span.epoch, span.tokens.clone(), windows);
            let mut kernel = HsKernel::new(kernel, rows, &self.tree, &windows.words);
            for centre in windows.centres.clone() {
                let window = windows.window(centre, 1 + below(rng.draw(), self.text.window.into()) as u32);
                if window.len() == 1 {
                    continue;
                }
                let soon = (centre + STEPS_AHEAD).min(windows.centres.end - 1);
                kernel.prefetch(self.senses_at(windows, soon), soon + self.text.window);
                kernel.select(&[window.start..centre, centre + 1..window.end]);
                let slots = self.inventory.slots(windows.words[centre as usize]);
                let counts = &aux.base[slots.clone()];
                let step = EmStep { rows: self.senses_at(windows, centre), counts, added: &mut aux.added[slots], lr };
                let measure = (centre - windows.centres.start).is_multiple_of(STEPS_PER_LOSS);
                let sum = step.run(simd, &mut kernel, posterior, measure).into();
                loss += Loss { sum, count: if measure { window.len() as u64 - 1 } else { 0 } };
            }
        });
        loss
    }

    fn collect_rows(&self, scratch: &mut Scratch, span: &TokenSpan, [senses, nodes]: &mut [RowSet; 2]) {
        let windows = &mut scratch.windows;
        self.text.read(span.epoch, span.tokens.clone(), windows);
        windows.centres.clone().flat_map(|at| self.senses_at(windows, at)).for_each(|row| senses.insert(row));
        windows.words.iter().flat_map(|&word| self.tree.path(word)).for_each(|step| nodes.insert(step.row()));
    }

    fn score(&self, model: &ModelReader, counts: &[f32], only: Option<&str>) -> Columns {
        self.trained(model, counts).with_embedding(|vectors| vectors.score(&self.evaluation, only))
    }

    fn init_aux(&self) -> Vec<f32> {
        vec![0.0; self.inventory.slots_before(self.inventory.words())]
    }

    fn update_aux(&self, counts: &mut [f32], added: &[f32]) {
        self.inventory.update_counts(counts, added);
    }
}
