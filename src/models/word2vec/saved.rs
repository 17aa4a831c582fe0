//! A run's files: writing them after training, and making fastText's model from them.

use std::path::Path;

use anyhow::Context;

use super::context_file::{self, WARM_START};
use super::model::WordModel;
use super::settings::{Architecture, ObjectiveKind, Window, Word2VecSettings};
use super::source::Source;
use crate::corpus::{Corpus, PHRASES, Phrases, phrases_output};
use crate::io::{Observer, atomic};
use crate::models::embeddings::{self, CONTEXT_VECTORS, SUBWORDS, SavedVectors, VECTORS, VOCABULARY};
use crate::models::{SavedFiles, SavedModel, Scores, Scoring};
use crate::record::RunFolder;
use crate::spec::{OutputFormat, RunSpec};
use crate::sync::ModelReader;
use crate::vectors::{FastTextSettings, write_fasttext};
use crate::worker::Job;

const FASTTEXT: &str = "fasttext.bin";

pub fn is_fasttext_of_run(path: &Path) -> bool {
    path.ends_with(FASTTEXT) && RunFolder(path.with_file_name("")).manifest().exists()
}

pub fn file_names(run: &RunSpec) -> Vec<String> {
    let own: Word2VecSettings = run.model_settings();
    let output = &run.settings().output;
    let saves = output.format != OutputFormat::None;
    let others = [
        (SUBWORDS, saves && own.ngrams().is_some()),
        (WARM_START, saves && own.objective == ObjectiveKind::Negative),
        (FASTTEXT, output.format == OutputFormat::Fasttext),
        (VOCABULARY, true),
    ];
    let others = others.into_iter().filter(|&(_, is_wanted)| is_wanted).map(|(name, _)| name);
    let others = others.chain(phrases_output(&run.settings().corpus)).map(String::from);
    embeddings::file_names(output).into_iter().chain(others).collect()
}

/// Writes all of `file_names`, and scores the vectors.
pub fn write_and_score(
    job: &Job,
    corpus: &Corpus,
    model: &WordModel,
    trained: &ModelReader,
) -> anyhow::Result<Scores> {
    let folder = job.logger.folder().expect("rank 0 has the folder");
    let output = &job.run.settings().output;
    let names = file_names(&job.run);
    let is_wanted = |wanted: &str| names.iter().any(|name| name == wanted);
    let layout = &model.layout;
    let joined = layout.warm_start.as_ref().map(|start| layout.vocabulary.with_words(start.counts()));
    job.write_output(VOCABULARY, |mut out| joined.as_ref().unwrap_or(layout.vocabulary).write(&mut out))?;
    match layout.warm_start.as_ref().filter(|_| is_wanted(PHRASES)) {
        // The old phrases still have vectors, so new text must still be joined into them.
        Some(start) => {
            let phrases = Phrases::parse(str::from_utf8(corpus.phrases())?)?.and(start.phrases());
            job.write_output(PHRASES, |out| out.write_all(phrases.to_string().as_bytes()))?;
        }
        None => job.write_phrases(corpus)?,
    }
    let columns = layout.with_vectors(trained, |vectors| {
        vectors.save(folder, VECTORS, output)?;
        if let Some(subwords) = vectors.subwords.filter(|_| is_wanted(SUBWORDS)) {
            job.write_output(SUBWORDS, |out| out.write_all(subwords.bytes()))?;
        }
        anyhow::Ok(vectors.score(&model.evaluation, None))
    })?;
    if is_wanted(WARM_START) {
        layout.with_contexts(trained, |contexts| {
            contexts.save(folder, CONTEXT_VECTORS, output)?;
            job.write_output(WARM_START, |out| context_file::write(out, contexts))
        })?;
    }
    if is_wanted(FASTTEXT) {
        // It is made from the other files, so that it is the same when it is asked for later.
        let saved = SavedFiles { folder: folder.clone(), names: names.iter().cloned().collect() };
        make_fasttext(&saved, &job.run, folder)?;
    }
    Ok(model.evaluation.scores(columns))
}

fn make_fasttext(saved: &SavedFiles, run: &RunSpec, target: &RunFolder) -> anyhow::Result<()> {
    let own: Word2VecSettings = run.model_settings();
    let vectors = embeddings::read_saved(saved, VECTORS)?;
    let Source { vectors, counts, contexts, .. } = Source::with_run_files(vectors, |name| saved.path(name))?;
    let counts = counts.with_context(|| format!("its {VOCABULARY} does not match its vectors"))?;
    let settings = FastTextSettings {
        window: match own.window {
            Window::Radius(radius) => radius,
            Window::All => super::reach::MAX_LINE_FOR_ALL as u32,
        },
        epochs: own.epochs as u32,
        min_count: run.settings().corpus.min_count.min(i32::MAX as u64) as u32,
        negative: own.negative as u32,
        is_hierarchical: own.objective == ObjectiveKind::Hierarchical,
        is_cbow: own.architecture == Architecture::Cbow,
        sample: own.sample,
    };
    atomic::write(&target.0.join(FASTTEXT), |out| {
        write_fasttext(out, &settings, &vectors, &counts, contexts.as_deref())
    })
}

/// What `SavedVectors` does, and fastText's model too.
pub struct SavedWords;

impl SavedModel for SavedWords {
    fn can_remake(&self, saved: &SavedFiles, output: &str) -> bool {
        // The model's other sources are outputs too, so the run is trained again if one is missing.
        SavedVectors.can_remake(saved, if output == FASTTEXT { VECTORS } else { output })
    }

    fn remake(
        &self,
        saved: &SavedFiles,
        run: &RunSpec,
        output: &str,
        target: &RunFolder,
    ) -> anyhow::Result<()> {
        match output {
            FASTTEXT => make_fasttext(saved, run, target),
            _ => SavedVectors.remake(saved, run, output, target),
        }
    }

    fn is_optional(&self, run: &RunSpec, output: &str) -> bool {
        output == WARM_START && run.settings().output.format != OutputFormat::Fasttext
    }

    fn scoring(&self, run: &RunSpec, observer: &dyn Observer) -> anyhow::Result<Scoring> {
        SavedVectors.scoring(run, observer)
    }

    fn can_rescore(&self, saved: &SavedFiles) -> bool {
        SavedVectors.can_rescore(saved)
    }

    fn rescore(&self, saved: &SavedFiles, run: &RunSpec) -> anyhow::Result<Scores> {
        SavedVectors.rescore(saved, run)
    }
}
