//! Word vectors as a model of rows. The input matrix holds the words or their subwords, which play the part of the
//! context, and the output matrix what is predicted: the words again, or the nodes of a tree.

use anyhow::ensure;
use fearless_simd::dispatch;

use super::batch::{BatchSampler, Minibatches, auto_batch_size};
use super::kernel::{Kernel, Task};
use super::objective::{NegativeSampler, Objective};
use super::reach::Reach;
use super::settings::{Architecture, ObjectiveKind, Word2VecSettings};
use super::source::Source;
use super::subword_rows::SubwordRows;
use super::trained::Layout;
use super::warm_start::WarmStart;
use crate::corpus::Corpus;
use crate::math::matrix::Matrix;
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

pub struct WordModel<'a> {
    pub layout: Layout<'a>,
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
    kernel: Kernel,
}

fn objective(own: &Word2VecSettings, counts: &[u64]) -> anyhow::Result<Objective> {
    if own.objective == ObjectiveKind::Hierarchical {
        ensure!(counts.len() >= 2, "hierarchical softmax needs two words or more: lower corpus.min_count");
        return Ok(Objective::Hierarchical(HuffmanTree::new(counts)));
    }
    Ok(Objective::Negative(NegativeSampler::new(counts, own.ns_exponent, own.negative, own.negative_reuse)?))
}

impl<'a> WordModel<'a> {
    /// It also checks that the corpus and any warm start are those that the run was planned with.
    pub fn new(job: &mut Job, corpus: &'a Corpus) -> anyhow::Result<Self> {
        let own: Word2VecSettings = job.run.model_settings();
        let mut source = Source::read(&job.run)?;
        job.check_input(&Source::fingerprint(source.as_ref(), corpus))?;
        if let Some(source) = source.as_mut().filter(|_| own.objective == ObjectiveKind::Hierarchical) {
            // The output rows are then a tree's nodes.
            source.contexts = None;
        }
        corpus.check_learnable(&job.run.settings().corpus)?;
        let reach = Reach::of(&own, corpus.tokens())?;
        let mut batch_size = auto_batch_size(reach.most as usize);
        if own.architecture == Architecture::Skipgram {
            batch_size = own.batch_size.or_else(|| batch_size);
            job.record_resolved([("word2vec.batch_size", (batch_size as i64).into())]);
        }

        let Settings { seed, output, .. } = job.run.settings();
        let vocabulary = corpus.vocabulary();
        let subsampler = Subsampler::new(vocabulary.counts(), own.sample);
        let kept = subsampler.kept_fraction;
        let word_rates = subsampler.rates(vocabulary.counts());
        let subwords =
            own.ngrams().map(|ngrams| SubwordRows::new(ngrams, &|id| vocabulary.word(id), &word_rates));
        let rows_per_word =
            |subwords: &SubwordRows| subwords.rates.iter().copied().map(f64::from).sum::<f64>() / kept;
        let sampler = BatchSampler {
            architecture: own.architecture,
            reach,
            batch_size: batch_size as u32,
            objective: objective(&own, vocabulary.counts())?,
            extra_rows_per_word: subwords.as_ref().map_or(0, |subwords| rows_per_word(subwords) as usize),
        };
        let load = sampler.objective.load(&word_rates, kept, sampler.batches_per_centre());
        let inputs = if own.architecture == Architecture::Cbow { 1 } else { reach.mean_context() };
        let input_rates = subwords.as_ref().map_or(word_rates, |subwords| subwords.rates.clone());
        let warm_start = source.map(|source| WarmStart::new(source, vocabulary, subwords.as_ref()));
        let layout = Layout { vocabulary, subwords, warm_start };
        let random_norm = own.init_range / (own.dim as f64).sqrt();
        let workload = Workload {
            touch_rates: [input_rates, load.touch_rates],
            dim: own.dim,
            tokens: corpus.tokens().len() as u64,
            epochs: own.epochs,
            learning_rate: own.learning_rate,
            dots_per_word: kept * (f64::from(inputs) * load.outputs),
            starting_loss: load.starting_loss,
            starting_norm: layout.warm_start.as_ref().map_or(0.0, WarmStart::largest_norm).max(random_norm),
            needs_output_matrix: own.objective == ObjectiveKind::Negative
                && output.format != OutputFormat::None,
            other_bytes: layout.bytes(Matrix::row_bytes(own.dim)),
        };
        let text = WindowSource { tokens: corpus.tokens(), window: reach.most, subsampler, seed: *seed };
        let evaluation = Evaluation::for_job(job)?;
        Ok(Self { layout, text, sampler, init_range: own.init_range, workload, evaluation })
    }

    fn learning_rate(&self, span: &TokenSpan) -> f32 {
        self.workload.learning_rate_at(span.progress) as f32
    }

    /// Draws the minibatches of `span` into `scratch`, and calls `work` for every few hundred.
    #[inline(always)]
    fn draw_batches(&self, scratch: &mut Scratch, span: &TokenSpan, mut work: impl FnMut(&mut Scratch)) {
        self.text.read(span.epoch, span.tokens.clone(), &mut scratch.windows);
        let lr = self.learning_rate(span);
        let mut rng = self.text.step_rng(span);
        let mut centre = scratch.windows.centres.start;
        while centre < scratch.windows.centres.end {
            centre = self.sampler.draw(&scratch.windows, centre, lr, &mut rng, &mut scratch.drawn);
            work(scratch);
        }
    }
}

impl RowModel for WordModel<'_> {
    type Scratch = Scratch;

    fn workload(&self) -> &Workload {
        &self.workload
    }

    fn init_row(&self, matrix: usize, row: usize, values: &mut [f32]) {
        match self.layout.warm_start.as_ref().and_then(|start| start.row(matrix, row)) {
            Some(old) => values.copy_from_slice(old),
            None => self.text.init_row(matrix, row, values, self.init_range),
        }
    }

    fn train(&self, scratch: &mut Scratch, rows: [WorkerRows; 2], _: AuxState, span: &TokenSpan) -> Loss {
        let lr = self.learning_rate(span);
        let subwords = self.layout.subwords.as_ref();
        let mut loss = Loss::default();
        scratch.kernel.measure_next();
        simd::dispatch_large!(simd => self.draw_batches(scratch, span, #[inline(always)] |scratch| {
            let Scratch { windows, drawn, kernel } = scratch;
            kernel.train(simd, Task { text: windows, drawn, rows, sampler: &self.sampler, subwords, lr }, &mut loss);
        }));
        loss
    }

    fn collect_rows(&self, scratch: &mut Scratch, span: &TokenSpan, [input, output]: &mut [RowSet; 2]) {
        dispatch!(simd::level(), _simd => self.draw_batches(scratch, span, |scratch| {
            scratch.drawn.outputs.ids.iter().for_each(|&row| output.insert(row));
        }));
        for &word in &scratch.windows.words {
            match &self.layout.subwords {
                Some(subwords) => subwords.parts(word).iter().for_each(|part| input.insert(part.row)),
                None => input.insert(word),
            }
        }
    }

    fn score(&self, model: &ModelReader, _: &[f32], only: Option<&str>) -> Columns {
        self.layout.with_vectors(model, |vectors| vectors.score(&self.evaluation, only))
    }
}
