//! Skip-gram as a model of rows. The input matrix holds the word vectors, which play the part of the context.

use fearless_simd::dispatch;

use super::batch::{BatchSampler, Minibatches, auto_batch_size};
use super::kernel::{SgnsKernel, SgnsTask};
use super::settings::Word2VecSettings;
use crate::corpus::Corpus;
use crate::math::alias::AliasTable;
use crate::math::row_set::RowSet;
use crate::math::simd;
use crate::math::worker_rows::WorkerRows;
use crate::models::embeddings::{Embedding, Evaluation};
use crate::models::windows::{ContextWindows, Subsampler, WindowSource};
use crate::record::Columns;
use crate::spec::{OutputFormat, Settings};
use crate::sync::ModelReader;
use crate::train::{AuxState, Loss, RowModel, TokenSpan, Workload};
use crate::worker::Job;

pub struct SkipGram<'a> {
    corpus: &'a Corpus,
    text: WindowSource<'a>,
    sampler: BatchSampler,
    init_range: f64,
    workload: Workload,
    pub(super) evaluation: Evaluation,
}

#[derive(Default)]
pub struct Scratch {
    windows: ContextWindows,
    drawn: Minibatches,
    kernel: SgnsKernel,
}

/// The count to the power 0.75. Square roots are quick, and are rounded alike on every machine.
fn noise_weight(count: f64) -> f64 {
    (count * count.sqrt()).sqrt()
}

impl<'a> SkipGram<'a> {
    pub fn new(job: &mut Job, corpus: &'a Corpus) -> anyhow::Result<Self> {
        let own: Word2VecSettings = job.run.model_settings();
        let batch_size = own.batch_size.or_else(|| auto_batch_size(own.window));
        job.record_resolved([("word2vec.batch_size", (batch_size as i64).into())]);
        let Settings { seed, output, .. } = job.run.settings();
        corpus.check_learnable(&job.run.settings().corpus)?;
        let counts = corpus.vocabulary().counts();
        let window = own.window as u32;
        let subsampler = Subsampler::new(counts, own.sample);
        let kept = subsampler.kept_fraction;
        let weights: Vec<_> = counts.iter().map(|&count| noise_weight(count as f64)).collect();
        let total_weight: f64 = weights.iter().sum();
        let noise = AliasTable::new(weights.clone())?;
        let sampler = BatchSampler::new(window, batch_size as u32, own.negative, own.negative_reuse, noise);
        let as_words = subsampler.rates(counts);
        let draws_per_word = kept * ((sampler.ids_per_batch() - 1) * sampler.batches_per_centre()) as f64;
        let as_negative = |weight: &f64| (draws_per_word * weight / total_weight) as f32;
        let as_outputs =
            as_words.iter().zip(&weights).map(|(rate, weight)| rate + as_negative(weight)).collect();
        let workload = Workload {
            touch_rates: [as_words, as_outputs],
            dim: own.dim,
            tokens: corpus.tokens().len() as u64,
            epochs: own.epochs,
            learning_rate: own.learning_rate,
            dots_per_word: kept * ((own.window + 1) * (own.negative + 1)) as f64,
            starting_loss: (own.negative + 1) as f64 * std::f64::consts::LN_2,
            starting_norm: own.init_range / (own.dim as f64).sqrt(),
            needs_output_matrix: output.context_vectors && output.format != OutputFormat::None,
        };
        let text = WindowSource { tokens: corpus.tokens(), window, subsampler, seed: *seed };
        let evaluation = Evaluation::for_job(job)?;
        Ok(Self { corpus, text, sampler, init_range: own.init_range, workload, evaluation })
    }

    /// Calls `work` with the rows of `matrix` under their words.
    pub fn with_embedding<T>(
        &self,
        model: &ModelReader,
        matrix: usize,
        work: impl FnOnce(Embedding) -> T,
    ) -> T {
        let vocabulary = self.corpus.vocabulary();
        let word = |row| vocabulary.word(row);
        let read = |rows| model.read(matrix, rows);
        work(Embedding { rows: model.rows(matrix), dim: model.dim(), word: &word, read: &read })
    }

    fn learning_rate(&self, span: &TokenSpan) -> f32 {
        self.workload.learning_rate_at(span.progress) as f32
    }

    /// Draws the minibatches of `span` into `scratch`, and calls `work` for every few hundred.
    #[inline(always)]
    fn draw_batches(&self, scratch: &mut Scratch, span: &TokenSpan, mut work: impl FnMut(&mut Scratch)) {
        self.text.read(span.epoch, span.tokens.clone(), &mut scratch.windows);
        let mut rng = self.text.step_rng(span);
        let mut centre = scratch.windows.centres.start;
        while centre < scratch.windows.centres.end {
            centre = self.sampler.draw(
                &scratch.windows,
                centre,
                self.learning_rate(span),
                &mut rng,
                &mut scratch.drawn,
            );
            work(scratch);
        }
    }
}

impl RowModel for SkipGram<'_> {
    type Scratch = Scratch;

    fn workload(&self) -> &Workload {
        &self.workload
    }

    fn init_row(&self, matrix: usize, row: usize, values: &mut [f32]) {
        self.text.init_row(matrix, row, values, self.init_range);
    }

    fn train(&self, scratch: &mut Scratch, rows: [WorkerRows; 2], _: AuxState, span: &TokenSpan) -> Loss {
        let lr = self.learning_rate(span);
        let mut loss = Loss::default();
        scratch.kernel.measure_next();
        dispatch!(simd::level(), simd => self.draw_batches(scratch, span, #[inline(always)] |scratch| {
            let Scratch { windows, drawn, kernel } = scratch;
            kernel.train(simd, SgnsTask { words: &windows.words, drawn, rows, sampler: &self.sampler, lr }, &mut loss);
        }));
        loss
    }

    fn collect_rows(&self, scratch: &mut Scratch, span: &TokenSpan, [input, output]: &mut [RowSet; 2]) {
        dispatch!(simd::level(), _simd => self.draw_batches(scratch, span, |scratch| {
            scratch.drawn.output_ids.iter().for_each(|&word| output.insert(word));
        }));
        scratch.windows.words.iter().for_each(|&word| input.insert(word));
    }

    fn score(&self, model: &ModelReader, _: &[f32], only: Option<&str>) -> Columns {
        self.with_embedding(model, 0, |vectors| vectors.score(&self.evaluation, only))
    }
}
