//! `vecsweep eval`: score a vectors file.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::terminal::say;
use crate::eval::{DEFAULT_RESTRICT_VOCAB, Sets};
use crate::io::table::Column;
use crate::models::embeddings::{plain_rows, read_vectors, vectors_file};
use crate::models::senses::SenseFile;
use crate::report::{Style, Table};
use crate::vectors::Vectors;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("sets").required(true).multiple(true))]
#[command(after_help = "Examples:
  vecsweep eval vectors.bin --analogies questions-words.txt --similarity men.txt
  vecsweep eval glove.txt --analogies questions-words.txt --restrict-vocab 30000 --format csv")]
pub struct Eval {
    /// word2vec text or binary, GloVe text, .npy, a fastText model, or a run's folder
    vectors: PathBuf,
    /// Lines of four words, under lines like ": section"
    #[arg(long, value_name = "FILE", group = "sets")]
    analogies: Vec<PathBuf>,
    /// Lines of two words and a rating
    #[arg(long, value_name = "FILE", group = "sets")]
    similarity: Vec<PathBuf>,
    /// The columns of a question's four words, by name or by number from 1
    #[arg(long, value_name = "A,B,C,D", value_delimiter = ',')]
    analogy_columns: Vec<Column>,
    /// The columns of the two words and the rating, by name or by number from 1
    #[arg(long, value_name = "WORD,WORD,RATING", value_delimiter = ',')]
    similarity_columns: Vec<Column>,
    /// Score with only this many leading words
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RESTRICT_VOCAB)]
    restrict_vocab: NonZeroUsize,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Style,
}

impl Eval {
    pub fn execute(self) -> anyhow::Result<()> {
        let sets = Sets::read_columns(
            &self.analogies,
            &self.analogy_columns,
            &self.similarity,
            &self.similarity_columns,
        )?;
        sets.warnings().iter().for_each(|warning| say!("warning: {warning}"));
        let limit = self.restrict_vocab.get();
        let vectors = read(&vectors_file(&self.vectors)?, limit)?;
        let header = ["set", "section", "score", "pearson", "coverage", "covered", "total", "restrict_vocab"];
        let mut table = Table::new(&header, 2);
        let figure = |value: Option<f64>| value.map(|value| format!("{value:.2}")).unwrap_or_default();
        for set in sets.score(&vectors, plain_rows(vectors.words())) {
            let sections = set.sections.iter().map(|section| (section.name.as_str(), section));
            for (section, part) in [("", &set)].into_iter().chain(sections) {
                let mut row = vec![set.name.clone(), section.to_owned()];
                row.extend([part.score, part.pearson, Some(part.coverage)].map(figure));
                row.extend([part.covered, part.total, limit].map(|count| count.to_string()));
                table.rows.push(row);
            }
        }
        Ok(super::output::print(&table.render(self.format))?)
    }
}

fn read(path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    // A pipe cannot be read twice.
    let is_sense_file = || path.is_file() && SenseFile::read(path).is_ok();
    read_vectors(path, limit).map_err(|error| match is_sense_file() {
        true => anyhow::anyhow!(
            "{} is a sense file, and scores need one vector a word; name its run's folder, or the \
             vectors.bin (.txt, .npy) in it",
            path.display()
        ),
        false => error,
    })
}
