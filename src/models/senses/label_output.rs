//! Reads new text in batches, and prints it with its labels.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::label::{LINE_END, Label, Labeller};
use crate::corpus::{self, Opened};
use crate::io::text::spreadsheet_safe;
use crate::spec::RunSpec;

/// The more tokens a batch has, the more often a pair of words recurs among them.
const BATCH_TOKENS: usize = 1 << 21;
const LINES_PER_TASK: usize = 64;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LabelFormat {
    /// The tokens, line for line
    Text,
    /// A row for each occurrence of a word that has several senses, with the sense's probability
    Csv,
}

/// Labels the sources by the model in `run_folder`, and gives warnings about the input.
pub fn label(
    run_folder: &Path,
    run: &RunSpec,
    sources: Vec<Opened>,
    format: LabelFormat,
    out: &mut dyn Write,
) -> Result<Vec<String>> {
    let mut labeller = Labeller::open(run_folder, &run.model_settings())?;
    let phrases = corpus::Phrases::of_run(run_folder, &run.settings().corpus)?;
    let mut batch = TextBatch::default();
    if format == LabelFormat::Csv {
        writeln!(out, "file,line,token,word,sense,probability")?;
    }
    let warnings =
        corpus::read_lines(sources.into_iter(), &run.settings().corpus, &phrases, |file, line, tokens| {
            batch.push(file, line, tokens, &labeller);
            if batch.tokens.len() + batch.lines.len() >= BATCH_TOKENS {
                std::mem::take(&mut batch).write(&mut labeller, format, out)?;
            }
            Ok(())
        })?;
    batch.write(&mut labeller, format, out)?;
    Ok(warnings)
}

#[derive(Default)]
struct TextBatch {
    files: Vec<String>,
    lines: Vec<TextLine>,
    /// Each token's length in `text`, and whether it is in `words`.
    tokens: Vec<(u32, bool)>,
    text: String,
    words: Vec<u32>,
}

/// A line's number, and where it lies in each of the batch's lists.
struct TextLine {
    file: usize,
    number: u64,
    tokens: Range<usize>,
    text: usize,
    words: usize,
}

impl TextBatch {
    fn push(&mut self, file: &str, number: u64, tokens: &[&str], labeller: &Labeller) {
        if self.files.last().is_none_or(|last| last != file) {
            self.files.push(file.into());
        }
        self.lines.push(TextLine {
            file: self.files.len() - 1,
            number,
            tokens: self.tokens.len()..self.tokens.len() + tokens.len(),
            text: self.text.len(),
            words: self.words.len(),
        });
        for token in tokens {
            let id = labeller.id(token);
            self.tokens.push((token.len() as u32, id.is_some()));
            self.text.push_str(token);
            self.words.extend(id);
        }
        self.words.push(LINE_END);
    }

    fn write(self, labeller: &mut Labeller, format: LabelFormat, out: &mut dyn Write) -> io::Result<()> {
        let labels = labeller.label(&self.words);
        let print = |lines: &[TextLine]| match format {
            LabelFormat::Text => self.as_text(lines, &labels),
            LabelFormat::Csv => self.as_csv(lines, &labels),
        };
        let parts: Vec<_> = self.lines.par_chunks(LINES_PER_TASK).map(print).collect();
        parts.into_iter().try_for_each(|part| out.write_all(&part?))
    }

    fn tokens(
        &self,
        line: &TextLine,
        labels: &[Option<Label>],
    ) -> impl Iterator<Item = (&str, Option<Label>)> {
        let mut text = &self.text[line.text..];
        let mut labels = labels[line.words..].iter().copied();
        self.tokens[line.tokens.clone()].iter().map(move |&(length, known)| {
            let (token, rest) = text.split_at(length as usize);
            text = rest;
            (token, if known { labels.next().flatten() } else { None })
        })
    }

    fn as_text(&self, lines: &[TextLine], labels: &[Option<Label>]) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        for line in lines {
            let tokens = self.tokens(line, labels).format_with(" ", |(token, label), put| match label {
                Some(label) => put(&format_args!("{token}#{}", label.sense)),
                None => put(&token),
            });
            writeln!(out, "{tokens}")?;
        }
        Ok(out)
    }

    fn as_csv(&self, lines: &[TextLine], labels: &[Option<Label>]) -> io::Result<Vec<u8>> {
        let mut rows = csv::Writer::from_writer(Vec::new());
        for line in lines {
            let file = spreadsheet_safe(&self.files[line.file]);
            for (nth, (token, label)) in (1u64..).zip(self.tokens(line, labels)) {
                if let Some(Label { sense, probability }) = label {
                    let probability = format!("{probability:.4}");
                    rows.serialize((&file, line.number, nth, spreadsheet_safe(token), sense, probability))?;
                }
            }
        }
        rows.into_inner().map_err(|error| error.into_error())
    }
}
