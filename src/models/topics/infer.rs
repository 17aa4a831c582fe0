//! Topics for documents that a model has not seen.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::csv_output::DocumentTable;
use super::document::Bag;
use super::model::TopicModel;
use super::results::BATCH;
use super::settings::TopicsSettings;
use crate::corpus::{self, Document, Opened, Phrases, Records};
use crate::spec::RunSpec;

/// Writes a row for each document, as `document-topics.csv` has them, and gives warnings about the input.
pub fn infer(
    run_folder: &Path,
    run: &RunSpec,
    sources: Vec<Opened>,
    out: &mut dyn Write,
) -> Result<Vec<String>> {
    let settings: TopicsSettings = run.model_settings();
    let model = TopicModel::read(run_folder, settings.backoff)?;
    let files = sources.iter().map(|(name, _)| name.clone()).collect();
    let table = DocumentTable::new(run, files);
    // The header goes out with the first batch, so that input which is refused leaves no output.
    let mut header = table.header();
    let mut batch = Records::default();
    let (mut documents, mut unknown) = (0, 0);
    let mut write_batch = |batch: Records| {
        let row = |document: Document| {
            let bag = Bag::new(document.terms, &settings);
            table.row(document, bag, false, &model.infer(bag.tokens()))
        };
        let rows: Vec<_> = batch.iter().collect_vec().into_par_iter().map(row).collect();
        out.write_all(std::mem::take(&mut header).as_bytes())?;
        out.write_all(&rows.concat())
    };
    let words = model.saved.words.iter().map(String::as_str);
    let phrases = Phrases::of_run(run_folder, &run.settings().corpus)?;
    let mut warnings =
        corpus::read_documents(sources.into_iter(), &run.settings().corpus, &phrases, words, |document| {
            batch.push(document);
            documents += 1;
            unknown += usize::from(document.terms.is_empty());
            if documents % BATCH == 0 {
                write_batch(std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
    write_batch(batch)?;
    if unknown > 0 {
        warnings.push(format!("documents with no word that the model knows: {unknown} of {documents}"));
    }
    Ok(warnings)
}
