//! Writes the sense and node files, laid out as Microsoft's distributed skip-gram mixture has them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::export::TrainedSenses;
use crate::math::matrix::RowSlice;
use crate::spec::OutputFormat;
use crate::sync::ModelReader;

pub const SENSES: &str = "senses";
pub const NODES: &str = "nodes";
pub const TREE: &str = "tree.txt";

#[derive(Clone, Copy, PartialEq)]
pub enum FileFormat {
    Binary,
    Text,
}

impl FileFormat {
    pub fn of(format: OutputFormat) -> Option<Self> {
        match format {
            OutputFormat::None => None,
            OutputFormat::Text => Some(Self::Text),
            OutputFormat::Binary | OutputFormat::Npy | OutputFormat::Fasttext => Some(Self::Binary),
        }
    }

    pub fn name(self, stem: &str) -> String {
        format!("{stem}.{}", if self == Self::Text { "txt" } else { "bin" })
    }

    /// Writes the numbers of one row. As text they are a line of the shortest decimals that read back exactly.
    fn write(self, out: &mut dyn Write, parts: &[&[f32]]) -> io::Result<()> {
        if self == Self::Binary {
            return parts.iter().try_for_each(|part| out.write_all(bytemuck::cast_slice(part)));
        }
        let mut digits = zmij::Buffer::new();
        let mut line = String::new();
        parts.iter().copied().flatten().for_each(|&value| line.extend([digits.format(value), " "]));
        writeln!(out, "{}", line.trim_end())
    }

    pub fn write_senses(self, out: &mut dyn Write, senses: &TrainedSenses) -> io::Result<()> {
        let TrainedSenses { vocabulary, inventory, model, priors } = senses;
        writeln!(out, "{} {} {}", inventory.words(), inventory.total(), model.dim())?;
        let (after_count, after_senses) = if self == Self::Text { ("\n", "") } else { (" ", "\n") };
        let mut word = 0;
        for range in RowSlice::ranges(inventory.total(), model.dim()) {
            let slice = model.read(0, range.clone());
            for row in range {
                let rows = inventory.rows(word);
                if row == rows.start as usize {
                    write!(out, "{} {}{after_count}", vocabulary.word(word as usize), rows.len())?;
                }
                self.write(out, &[&priors[row..=row], slice.row(row)])?;
                if row + 1 == rows.end as usize {
                    out.write_all(after_senses.as_bytes())?;
                    word += 1;
                }
            }
        }
        Ok(())
    }

    /// The root comes last, and then a row of zeros, as the format has a row for each word.
    pub fn write_nodes(self, out: &mut dyn Write, model: &ModelReader) -> io::Result<()> {
        writeln!(out, "{} {}", model.rows(1) + 1, model.dim())?;
        for range in RowSlice::ranges(model.rows(1), model.dim()).collect_vec().into_iter().rev() {
            let slice = model.read(1, range.clone());
            range.rev().try_for_each(|row| self.write(out, &[slice.row(row)]))?;
        }
        self.write(out, &[&vec![0.0; model.dim()]])
    }
}

/// The file for `stem` in a run's folder.
pub fn saved(folder: &Path, stem: &str) -> Option<PathBuf> {
    let paths = [FileFormat::Binary, FileFormat::Text].map(|format| folder.join(format.name(stem)));
    paths.into_iter().find(|path| path.exists())
}
