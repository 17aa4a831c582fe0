//! Reads the sense and node files back.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, ensure};

use super::files::Layout;
use super::inventory::Inventory;
use crate::math::matrix::Matrix;
use crate::vectors::MAX_DIM;

/// What is left of a file to read.
struct Cursor<'a> {
    rest: &'a [u8],
    layout: Layout,
}

const CUT_SHORT: &str = "the file is cut short, or its first line is wrong";

impl<'a> Cursor<'a> {
    fn read<T>(path: &Path, parse: impl FnOnce(&mut Cursor) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let layout = if path.extension() == Some("txt".as_ref()) { Layout::Text } else { Layout::Binary };
        let bytes = if layout == Layout::Text {
            crate::io::text::read(path).map(Vec::from)
        } else {
            std::fs::read(path)
        };
        let parsed = bytes.map_err(Into::into).and_then(|bytes| {
            let mut cursor = Cursor { rest: &bytes, layout };
            let parsed = parse(&mut cursor)?;
            ensure!(cursor.rest.trim_ascii().is_empty(), "the file holds more than its first line announces");
            Ok(parsed)
        });
        parsed.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Takes the one separator after it too, since floats may follow.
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
        match self.layout {
            Layout::Text => {
                values.iter_mut().try_for_each(|value| self.number().map(|read| *value = read))?
            }
            Layout::Binary => {
                let bytes = self.rest.split_off(..size_of_val(values)).context(CUT_SHORT)?;
                bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
            }
        }
        ensure!(values.iter().all(|value| value.is_finite()), "a vector holds NaN or an infinity");
        Ok(())
    }

    /// Reads a header's last two numbers, and allocates only what the file could fill.
    fn matrix(&mut self) -> anyhow::Result<Matrix> {
        let (rows, dim): (usize, usize) = (self.number()?, self.number()?);
        ensure!((1..=MAX_DIM).contains(&dim) && (1..=self.rest.len() / dim).contains(&rows), CUT_SHORT);
        Ok(Matrix::zeros(rows, dim)?)
    }
}

/// The content of a sense file.
pub struct SenseFile {
    pub words: Vec<String>,
    pub inventory: Inventory,
    /// By row.
    pub priors: Vec<f32>,
    pub vectors: Matrix,
}

impl SenseFile {
    /// The names of the rows of up to `limit` leading words.
    pub fn keys(&self, limit: usize) -> Vec<String> {
        let words = (0..).zip(&self.words).take(limit);
        words
            .flat_map(|(id, word)| self.inventory.rows(id).map(move |row| self.inventory.key(word, id, row)))
            .collect()
    }

    /// The rows of the word that `row` is a sense of.
    pub fn siblings(&self, row: usize) -> Range<usize> {
        let rows = self.inventory.rows(self.inventory.word_of(row as u32));
        rows.start as usize..rows.end as usize
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Cursor::read(path, |cursor| {
            let (announced, mut vectors): (usize, _) = (cursor.number()?, cursor.matrix()?);
            let (mut words, mut sizes, mut priors, mut row) =
                (Vec::new(), Vec::new(), vec![0.0; vectors.rows()], 0);
            for number in 1..=announced {
                let mut read_word = || {
                    words.push(cursor.field()?.to_owned());
                    let senses = cursor.number()?;
                    ensure!(
                        (1..=priors.len() - row).contains(&senses),
                        "its senses do not fit the first line's total"
                    );
                    sizes.push(senses);
                    for _ in 0..senses {
                        cursor.floats(&mut priors[row..=row])?;
                        cursor.floats(vectors.row_mut(row))?;
                        row += 1;
                    }
                    Ok(())
                };
                read_word().with_context(|| format!("word {number}"))?;
            }
            let most = sizes.iter().copied().max().unwrap_or(1);
            ensure!(sizes.iter().all(|size| [1, most].contains(size)), "a word must have 1 or {most} senses");
            ensure!(row == priors.len(), CUT_SHORT);
            Ok(Self {
                words,
                inventory: Inventory::new(most, sizes.iter().map(|&size| size > 1))?,
                priors,
                vectors,
            })
        })
    }
}

/// With the root as row 0, and the unused row last.
pub fn nodes(path: &Path) -> anyhow::Result<Matrix> {
    Cursor::read(path, |cursor| {
        let mut nodes = cursor.matrix()?;
        let unused = nodes.rows() - 1;
        (0..unused).rev().chain([unused]).try_for_each(|row| cursor.floats(nodes.row_mut(row)))?;
        Ok(nodes)
    })
}
