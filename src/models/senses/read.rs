//! Reads the sense and node files back.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, ensure};

use super::inventory::Inventory;
use crate::math::matrix::Matrix;
use crate::vectors::MAX_DIM;

/// What is left of a file to read.
struct FieldReader<'a> {
    rest: &'a [u8],
    is_text: bool,
}

const CUT_SHORT: &str = "the file is cut short, or its first line is wrong";

impl<'a> FieldReader<'a> {
    fn read<T>(path: &Path, parse: impl FnOnce(&mut FieldReader) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let is_text = path.extension() == Some("txt".as_ref());
        let bytes = if is_text { crate::io::text::read(path).map(Vec::from) } else { std::fs::read(path) };
        let parsed = bytes.map_err(Into::into).and_then(|bytes| {
            let mut fields = FieldReader { rest: &bytes, is_text };
            let parsed = parse(&mut fields)?;
            ensure!(fields.rest.trim_ascii().is_empty(), "the file holds more than its first line announces");
            Ok(parsed)
        });
        parsed.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Takes the next field and the one separator after it, since floats may follow.
    fn field(&mut self) -> anyhow::Result<&'a str> {
        let mut parts = self.rest.trim_ascii_start().splitn(2, u8::is_ascii_whitespace);
        let field = parts.next().filter(|field| !field.is_empty()).context(CUT_SHORT)?;
        self.rest = parts.next().unwrap_or_default();
        str::from_utf8(field).context("a word is not UTF-8; the file is damaged")
    }

    fn number<T: std::str::FromStr>(&mut self) -> anyhow::Result<T> {
        let field = self.field()?;
        field.parse().ok().with_context(|| format!("`{field:.40}` stands where a number should"))
    }

    fn floats(&mut self, values: &mut [f32]) -> anyhow::Result<()> {
        if self.is_text {
            values.iter_mut().try_for_each(|value| self.number().map(|read| *value = read))?;
        } else {
            let bytes = self.rest.split_off(..size_of_val(values)).context(CUT_SHORT)?;
            bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
        }
        ensure!(values.iter().all(|value| value.is_finite()), "a vector holds NaN or an infinity");
        Ok(())
    }

    /// Reads a header's last two numbers, and allocates only what the file could fill.
    fn matrix(&mut self) -> anyhow::Result<Matrix> {
        let rows: usize = self.number()?;
        let dim: usize = self.number()?;
        ensure!((1..=MAX_DIM).contains(&dim) && (1..=self.rest.len() / dim).contains(&rows), CUT_SHORT);
        Ok(Matrix::zeros(rows, dim)?)
    }
}

/// The content of a sense file.
pub struct SenseFile {
    pub words: Vec<String>,
    pub inventory: Inventory,
    /// The prior of each row.
    pub priors: Vec<f32>,
    pub vectors: Matrix,
}

impl SenseFile {
    /// The names of the rows of the first `limit` words.
    pub fn keys(&self, limit: usize) -> Vec<String> {
        let inventory = &self.inventory;
        let words = (0..).zip(&self.words).take(limit);
        words.flat_map(|(id, word)| inventory.rows(id).map(move |row| inventory.key(word, id, row))).collect()
    }

    /// The rows of the word that `row` is a sense of.
    pub fn siblings(&self, row: usize) -> Range<usize> {
        let rows = self.inventory.rows(self.inventory.word_of(row as u32));
        rows.start as usize..rows.end as usize
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        FieldReader::read(path, |fields| {
            let word_count: usize = fields.number()?;
            let mut vectors = fields.matrix()?;
            let mut words = Vec::new();
            let mut sizes = Vec::new();
            let mut priors = Vec::new();
            let mut read_word = || {
                words.push(fields.field()?.to_owned());
                let senses = fields.number()?;
                let rows_left = vectors.rows() - priors.len();
                ensure!((1..=rows_left).contains(&senses), "its senses do not fit the first line's total");
                sizes.push(senses);
                for row in priors.len()..priors.len() + senses {
                    priors.push(0.0);
                    fields.floats(&mut priors[row..])?;
                    fields.floats(vectors.row_mut(row))?;
                }
                Ok(())
            };
            (1..=word_count).try_for_each(|number| read_word().with_context(|| format!("word {number}")))?;
            let most = sizes.iter().copied().max().unwrap_or(1);
            ensure!(sizes.iter().all(|size| [1, most].contains(size)), "a word must have 1 or {most} senses");
            ensure!(priors.len() == vectors.rows(), CUT_SHORT);
            let inventory = Inventory::new(most, sizes.iter().map(|&size| size > 1))?;
            Ok(Self { words, inventory, priors, vectors })
        })
    }
}

/// Reads a node file. The root becomes row 0, and the unused row stays last.
pub fn nodes(path: &Path) -> anyhow::Result<Matrix> {
    FieldReader::read(path, |fields| {
        let mut nodes = fields.matrix()?;
        let unused = nodes.rows() - 1;
        (0..unused).rev().chain([unused]).try_for_each(|row| fields.floats(nodes.row_mut(row)))?;
        Ok(nodes)
    })
}
