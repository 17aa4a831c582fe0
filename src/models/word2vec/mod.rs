//! Skip-gram with negative sampling, where a window's context words share one draw of negatives.

mod kernel;
mod steps;

use fearless_simd::{Simd, dispatch};
use kernel::{Kernel, Task};
use steps::{Sampler, Steps};

use super::embeddings::{self, CONTEXT_VECTORS, Embedding, VECTORS};
use super::passage::{Passage, Subsampler};
use super::{Input, Trainer};
use crate::corpus::Corpus;
use crate::eval::Sets;
use crate::job::Job;
use crate::math::alias::AliasTable;
use crate::math::matrix::{Matrix, SharedRows};
use crate::math::random::{Stream, unit};
use crate::math::simd;
use crate::record::Columns;
use crate::spec::{Auto, Model, OutputFormat, Settings};
use crate::sync::{self, Loss, RowModel, Stretch, Workload};

pub struct Word2Vec;

impl Trainer for Word2Vec {
    fn revision(&self) -> u32 {
        1
    }

    fn input(&self, settings: &Settings) -> anyhow::Result<Input> {
        Input::corpus(&settings.corpus)
    }

    fn outputs(&self, settings: &Settings) -> Vec<String> {
        [embeddings::file_names(&settings.output), vec!["vocab.txt".into()]].concat()
    }

    fn inert(&self, key: &str, settings: &Settings, input: &Input) -> Option<String> {
        let own = &settings.word2vec;
        match (key, own.batch_size) {
            ("word2vec.batch_size", Auto::Set(size)) if size < 2 * own.window => None,
            ("word2vec.batch_size", _) => Some("each covers the whole window".into()),
            _ => sync::inert(key, settings, input.rows, own.dim),
        }
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Columns> {
        let corpus = job.open_corpus()?;
        let model = SkipGram::new(job, &corpus)?;
        let matrices = sync::train(job, &model)?;
        let Some(folder) = job.journal.folder() else { return Ok(Columns::new()) };
        job.output("vocab.txt", |mut out| corpus.vocabulary().write(&mut out))?;
        for (matrix, stem) in matrices.iter().zip([VECTORS, CONTEXT_VECTORS]) {
            model.with_embedding(matrix, |embedding| embedding.save(folder, stem, &model.settings.output))?;
        }
        Ok(model.score(&matrices))
    }
}

/// The first matrix holds the vectors, which play the context; the second the output rows.
pub struct SkipGram<'a> {
    corpus: &'a Corpus,
    settings: Settings,
    workload: Workload,
    subsampler: Subsampler,
    sampler: Sampler,
    sets: Sets,
}

#[derive(Default)]
pub struct Scratch {
    passage: Passage,
    drawn: Steps,
    kernel: Kernel,
}

/// The branches of the run's random stream.
enum Draws {
    Start,
    Subsampling,
    Steps,
}

impl<'a> SkipGram<'a> {
    pub fn new(job: &mut Job, corpus: &'a Corpus) -> anyhow::Result<Self> {
        let settings = job.run.settings.clone();
        let (own, counts) = (&settings.word2vec, corpus.vocabulary().counts());
        let batch_size = own.batch_size.or_else(|| 2 * own.window);
        job.pin([("word2vec.batch_size", (batch_size as i64).into())]);
        let subsampler = Subsampler::new(counts, own.sample);
        let noise = AliasTable::new(counts.iter().map(|&count| (count as f64).powf(0.75)).collect())?;
        let sampler = Sampler {
            window: own.window as u32,
            batch_size: batch_size as u32,
            negative: own.negative,
            noise,
        };
        let workload = Workload {
            table: Model::Word2Vec.table(),
            rows: [counts.len(); 2],
            dim: own.dim,
            tokens: corpus.tokens().len() as u64,
            epochs: own.epochs,
            learning_rate: own.learning_rate,
            dots_per_word: subsampler.kept_share * ((own.window + 1) * (own.negative + 1)) as f64,
            starting_loss: (own.negative + 1) as f64 * std::f64::consts::LN_2,
            starting_norm: own.init_range / (own.dim as f64).sqrt(),
            keeps_second: settings.output.context_vectors && settings.output.format != OutputFormat::None,
        };
        let sets = match job.cluster.is_root() {
            true => Sets::read(&settings.eval.analogies, &settings.eval.similarity)?,
            false => Sets::read(&[], &[])?,
        };
        Ok(Self { corpus, settings, workload, subsampler, sampler, sets })
    }

    pub fn with_embedding<T>(&self, matrix: &Matrix, work: impl FnOnce(Embedding) -> T) -> T {
        let row = |row| (self.corpus.vocabulary().word(row), matrix.row(row));
        work(Embedding { rows: matrix.rows(), dim: matrix.dim(), row: &row })
    }

    fn random(&self, draws: Draws, label: u64) -> Stream {
        Stream::new(self.settings.seed).branch(draws as u64).branch(label)
    }

    #[inline(always)]
    fn train_with<S: Simd>(
        &self,
        simd: S,
        scratch: &mut Scratch,
        rows: [SharedRows; 2],
        stretch: &Stretch,
    ) -> Loss {
        let (Scratch { passage, drawn, kernel }, [input, output]) = (scratch, rows);
        let (window, dropping) = (self.sampler.window, self.random(Draws::Subsampling, stretch.epoch));
        passage.read(self.corpus.tokens(), stretch.tokens.clone(), window, &self.subsampler, dropping);

        let mut random = self.random(Draws::Steps, stretch.epoch).branch(stretch.tokens.start as u64);
        let rate = sync::learning_rate(&self.workload, stretch.progress) as f32;
        let (mut centre, mut loss) = (passage.centres.start, Loss::default());
        kernel.measure_next();
        while centre < passage.centres.end {
            centre = self.sampler.draw(passage, centre, &mut random, drawn);
            kernel.train(simd, Task { words: &passage.words, drawn, input, output, window, rate }, &mut loss);
        }
        loss
    }
}

impl RowModel for SkipGram<'_> {
    type Scratch = Scratch;

    fn workload(&self) -> &Workload {
        &self.workload
    }

    fn initialize(&self, [input, _]: &mut [Matrix; 2]) {
        let range = (self.settings.word2vec.init_range / self.workload.dim as f64) as f32;
        input.fill(|row, values| {
            let random = self.random(Draws::Start, row as u64);
            for (index, value) in values.iter_mut().enumerate() {
                *value = (2.0 * unit(random.at(index as u64)) - 1.0) * range;
            }
        });
    }

    fn train(&self, scratch: &mut Scratch, rows: [SharedRows; 2], stretch: &Stretch) -> Loss {
        dispatch!(simd::level(), simd => self.train_with(simd, scratch, rows, stretch))
    }

    fn score(&self, [input, _]: &[Matrix; 2]) -> Columns {
        self.with_embedding(input, |embedding| embedding.score(&self.sets, &self.settings.eval))
    }
}
