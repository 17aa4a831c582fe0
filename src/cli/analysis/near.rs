//! `vecsweep near`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Context;
use itertools::Itertools;

use crate::report::{Style, Table};
use crate::vectors::Vectors;

#[derive(clap::Args)]
pub struct Near {
    /// word2vec text or binary, GloVe text, or .npy
    vectors: PathBuf,
    /// Words whose neighbours to list
    #[arg(value_name = "WORD", required_unless_present = "analogy")]
    words: Vec<String>,
    /// Answer "A is to B as C is to what?"
    #[arg(long, num_args = 3, value_names = ["A", "B", "C"])]
    analogy: Vec<String>,
    /// Neighbours to list for each query
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Search only this many leading words
    #[arg(long, value_name = "N")]
    restrict_vocab: Option<NonZeroUsize>,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Style,
}

impl Near {
    pub fn execute(self) -> anyhow::Result<()> {
        let vectors =
            Vectors::read_leading(&self.vectors, self.restrict_vocab.map_or(usize::MAX, usize::from))?;
        let find = |word: &String| vectors.find(word).with_context(|| self.unknown(word, &vectors));
        let word = |row: usize| vectors.words()[row].clone();
        let mut table = Table::new(&["query", "word", "cosine"], 2);
        let mut list = |query: String, plus: &[usize], minus: &[usize]| {
            for near in vectors.nearest(plus, minus, self.top) {
                table.rows.push(vec![query.clone(), word(near.row), format!("{:.4}", near.cosine)]);
            }
        };
        for row in self.words.iter().map(find) {
            let row = row?;
            list(word(row), &[row], &[]);
        }
        for (a, b, c) in self.analogy.iter().map(find).tuples() {
            let (a, b, c) = (a?, b?, c?);
            list(format!("{} - {} + {}", word(b), word(a), word(c)), &[b, c], &[a]);
        }
        Ok(super::print(&table.render(self.format))?)
    }

    fn unknown(&self, word: &str, vectors: &Vectors) -> String {
        let alike = vectors.words().iter().filter(|known| strsim::osa_distance(word, known) == 1).take(3);
        let hint = alike.map(|known| format!("{known:?}")).join(" or ");
        let hint = if hint.is_empty() { hint } else { format!("; did you mean {hint}?") };
        format!(
            "{word:?} is not among the {} words read from {}{hint}",
            vectors.rows(),
            self.vectors.display()
        )
    }
}
