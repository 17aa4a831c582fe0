//! Skip-gram with negative sampling, where a window's context words share one draw of negatives.

mod kernel;
mod settings;
mod steps;
mod tile;

use fearless_simd::dispatch;
use kernel::{Kernel, Task};
use settings::Word2VecSettings;
use steps::{Sampler, Steps, uses_of_a_draw};

use super::embeddings::{self, CONTEXT_VECTORS, Embedding, Evaluation, SavedVectors, VECTORS, VOCABULARY};
use super::passage::{Draws, Passage, Subsampler};
use super::{Input, Output, SavedModel, Scores, Trainer, register};
use crate::corpus::Corpus;
use crate::io::Observer;
use crate::math::alias::AliasTable;
use crate::math::matrix::SharedRows;
use crate::math::row_set::RowSet;
use crate::math::simd;
use crate::record::Columns;
use crate::spec::{Auto, Model, OutputFormat, RunSpec, Settings};
use crate::sync::{self, Counts, Loss, Reader, RowModel, Stretch, Workload};
use crate::worker::Job;

pub static MODEL: Model = Model {
    name: "word2vec",
    revision: 2,
    keys: settings::KEYS,
    shared_keys: &["corpus", "sync", "output", "eval"],
    ..Model::BASE
};

struct Word2Vec;

register!(Word2Vec);

impl Trainer for Word2Vec {
    fn model(&self) -> &'static Model {
        &MODEL
    }

    fn input(&self, run: &RunSpec, observer: &dyn Observer) -> anyhow::Result<Input> {
        Ok(Input::from(&Corpus::for_run(run, observer)?))
    }

    fn outputs(&self, run: &RunSpec, _: &Input) -> Vec<Output> {
        let vectors = embeddings::file_names(&run.settings().output);
        vectors.into_iter().chain([VOCABULARY.into()]).map(Output::from).collect()
    }

    fn saved_model(&self) -> &'static dyn SavedModel {
        &SavedVectors
    }

    fn no_effect_reason(&self, key: &str, run: &RunSpec, input: &Input) -> Option<String> {
        let own: Word2VecSettings = run.model_settings();
        match (key, own.batch_size) {
            ("word2vec.batch_size", Auto::Set(size)) if size < 2 * own.window => None,
            ("word2vec.batch_size", _) => Some("each covers the whole window".into()),
            ("word2vec.negative_reuse", _) => {
                let uses = uses_of_a_draw(own.negative, own.negative_reuse);
                Some(format!("with {} negatives, each uses a draw {uses} times", own.negative))
            }
            _ => sync::inert(key, run.settings(), input.rows, own.dim),
        }
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Scores> {
        let corpus = job.open_corpus()?;
        let model = SkipGram::new(job, &corpus)?;
        let scores = sync::train(job, &model, |job, trained, _| {
            let folder = job.logger.folder().expect("rank 0 has the folder");
            job.write_output(VOCABULARY, |mut out| corpus.vocabulary().write(&mut out))?;
            for (matrix, stem) in [VECTORS, CONTEXT_VECTORS].into_iter().enumerate() {
                model.with_embedding(trained, matrix, |vectors| {
                    vectors.save(folder, stem, &model.settings.output)
                })?;
            }
            Ok(model.evaluation.scores(model.score(trained, &[])))
        })?;
        Ok(scores.unwrap_or_default())
    }
}

/// The first matrix holds the vectors, which play the context; the second the output rows.
pub struct SkipGram<'a> {
    corpus: &'a Corpus,
    settings: Settings,
    own: Word2VecSettings,
    workload: Workload,
    subsampler: Subsampler,
    sampler: Sampler,
    evaluation: Evaluation,
}

#[derive(Default)]
pub struct Scratch {
    passage: Passage,
    drawn: Steps,
    kernel: Kernel,
}

impl<'a> SkipGram<'a> {
    pub fn new(job: &mut Job, corpus: &'a Corpus) -> anyhow::Result<Self> {
        let settings = job.run.settings().clone();
        let own: Word2VecSettings = job.run.model_settings();
        let counts = corpus.vocabulary().counts();
        let batch_size = own.batch_size.or_else(|| 2 * own.window);
        job.record_resolved([("word2vec.batch_size", (batch_size as i64).into())]);
        let subsampler = Subsampler::new(counts, own.sample);
        let noise = AliasTable::new(counts.iter().map(|&count| (count as f64).powf(0.75)).collect())?;
        let sampler =
            Sampler::new(own.window as u32, batch_size as u32, own.negative, own.negative_reuse, noise);
        let workload = Workload {
            table: MODEL.name,
            rows: [counts.len(); 2],
            dim: own.dim,
            tokens: corpus.tokens().len() as u64,
            epochs: own.epochs,
            learning_rate: own.learning_rate,
            dots_per_word: subsampler.kept_share * ((own.window + 1) * (own.negative + 1)) as f64,
            // Twice a record covers the leading ones too.
            rows_per_word: subsampler.kept_share
                * (1 + (2 * sampler.record_len()).min(1 + own.negative) * sampler.steps_per_centre()) as f64,
            starting_loss: (own.negative + 1) as f64 * std::f64::consts::LN_2,
            starting_norm: own.init_range / (own.dim as f64).sqrt(),
            keeps_second: settings.output.context_vectors && settings.output.format != OutputFormat::None,
        };
        let evaluation = Evaluation::for_job(job)?;
        Ok(Self { corpus, settings, own, workload, subsampler, sampler, evaluation })
    }

    pub fn with_embedding<T>(&self, model: &Reader, matrix: usize, work: impl FnOnce(Embedding) -> T) -> T {
        let vocabulary = self.corpus.vocabulary();
        let (word, read) = (|row| vocabulary.word(row), |rows| model.read(matrix, rows));
        work(Embedding { rows: model.rows(matrix), dim: model.dim(), word: &word, read: &read })
    }

    /// Draws the steps of `stretch`, and hands them to `work` a few hundred at a time.
    #[inline(always)]
    fn for_steps(
        &self,
        scratch: &mut Scratch,
        stretch: &Stretch,
        mut work: impl FnMut(&Passage, &Steps, &mut Kernel),
    ) {
        let Scratch { passage, drawn, kernel } = scratch;
        let dropping = Draws::Subsampling.stream(self.settings.seed, stretch.epoch);
        passage.read(
            self.corpus.tokens(),
            stretch.tokens.clone(),
            self.sampler.window,
            &self.subsampler,
            dropping,
        );
        let mut random =
            Draws::Steps.stream(self.settings.seed, stretch.epoch).split(stretch.tokens.start as u64);
        let mut centre = passage.centres.start;
        while centre < passage.centres.end {
            centre = self.sampler.draw(passage, centre, &mut random, drawn);
            work(passage, drawn, kernel);
        }
    }
}

impl RowModel for SkipGram<'_> {
    type Scratch = Scratch;

    fn workload(&self) -> &Workload {
        &self.workload
    }

    fn start_row(&self, matrix: usize, row: usize, values: &mut [f32]) {
        if matrix == 0 {
            let range = self.own.init_range / self.workload.dim as f64;
            Draws::Start.stream(self.settings.seed, row as u64).fill_uniform(values, range as f32);
        }
    }

    fn train(
        &self,
        scratch: &mut Scratch,
        [input, output]: [SharedRows; 2],
        _: Counts,
        stretch: &Stretch,
    ) -> Loss {
        let (sampler, rate) = (&self.sampler, sync::learning_rate(&self.workload, stretch.progress) as f32);
        let mut loss = Loss::default();
        scratch.kernel.measure_next();
        dispatch!(simd::level(), simd => self.for_steps(scratch, stretch, #[inline(always)] |passage, drawn, kernel| {
            kernel.train(simd, Task { words: &passage.words, drawn, input, output, sampler, rate }, &mut loss);
        }));
        loss
    }

    fn visit(&self, scratch: &mut Scratch, stretch: &Stretch, [input, output]: &mut [RowSet; 2]) {
        dispatch!(simd::level(), _simd => self.for_steps(scratch, stretch, |_, drawn, _| {
            drawn.records.iter().for_each(|&word| output.insert(word));
        }));
        scratch.passage.words.iter().for_each(|&word| input.insert(word));
    }

    fn score(&self, model: &Reader, _: &[f32]) -> Columns {
        self.with_embedding(model, 0, |vectors| vectors.score(&self.evaluation))
    }
}
