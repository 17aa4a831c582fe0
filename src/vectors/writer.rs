//! Writes a vectors file a range of rows at a time, so that a model never has to be gathered whole.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;

use super::matrix::all_finite;
use super::npy;

/// One task formats this many numbers, so that its buffer stays in the cache until it is written.
const NUMBERS_PER_TASK: usize = 32 * 1024;
const TASKS_PER_THREAD: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// word2vec's binary layout, with LF after each row.
    Binary,
    /// word2vec's text layout, with the shortest decimals that read back exactly.
    Text,
    /// The matrix alone. The caller lists the words, one a line, in [`npy::words_path`].
    Npy,
}

pub struct Writer<W> {
    sink: W,
    format: Format,
    dim: usize,
    rows_declared: usize,
    rows_written: usize,
    buffers: Vec<Vec<u8>>,
}

impl<W: Write> Writer<W> {
    /// Writes the header. The sink needs no buffer of its own.
    pub fn new(mut sink: W, format: Format, rows: usize, dim: usize) -> io::Result<Self> {
        match format {
            Format::Npy => sink.write_all(&npy::header("<f4", &[rows, dim]))?,
            Format::Binary | Format::Text => sink.write_all(format!("{rows} {dim}\n").as_bytes())?,
        }
        let buffers = vec![Vec::new(); rayon::current_num_threads() * TASKS_PER_THREAD];
        Ok(Self { sink, format, dim, rows_declared: rows, rows_written: 0, buffers })
    }

    /// Appends `row(i)` for each `i` in `rows`. Refuses what other tools could not read back.
    pub fn write_rows<'a>(
        &mut self,
        rows: Range<usize>,
        row: impl Fn(usize) -> (&'a str, &'a [f32]) + Sync,
    ) -> io::Result<()> {
        let Self { format, dim, .. } = *self;
        let rows_per_task = NUMBERS_PER_TASK.div_ceil(dim.max(1));
        for round_start in rows.clone().step_by(rows_per_task * self.buffers.len()) {
            self.buffers.par_iter_mut().enumerate().try_for_each(|(task, buffer)| {
                buffer.clear();
                for index in (round_start + task * rows_per_task..rows.end).take(rows_per_task) {
                    let (word, values) = row(index);
                    check(word, values, dim)?;
                    encode_row(format, word, values, buffer);
                }
                io::Result::Ok(())
            })?;
            self.buffers.iter().try_for_each(|buffer| self.sink.write_all(buffer))?;
        }
        self.rows_written += rows.len();
        Ok(())
    }

    /// Checks that the header's row count was met, and flushes.
    pub fn finish(mut self) -> io::Result<W> {
        if self.rows_written != self.rows_declared {
            let Self { rows_written, rows_declared, .. } = self;
            return Err(refusal(format!("{rows_written} rows were written, of {rows_declared} declared")));
        }
        self.sink.flush()?;
        Ok(self.sink)
    }
}

fn refusal(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

/// Whether other tools could read the word back from a vectors file.
pub fn can_write(word: &str) -> bool {
    !word.is_empty() && !word.contains([' ', '\t', '\r', '\n'])
}

fn check(word: &str, values: &[f32], dim: usize) -> io::Result<()> {
    if !can_write(word) {
        Err(refusal(format!("the word {word:?} is empty or holds a separator")))
    } else if values.len() != dim {
        Err(refusal(format!("the vector of {word:?} has {} numbers, not {dim}", values.len())))
    } else if !all_finite(values) {
        Err(refusal(format!("the vector of {word:?} holds a number that is not finite")))
    } else {
        Ok(())
    }
}

pub fn encode_row(format: Format, word: &str, values: &[f32], buffer: &mut Vec<u8>) {
    match format {
        Format::Npy => buffer.extend_from_slice(bytemuck::cast_slice(values)),
        Format::Binary => {
            for part in [word.as_bytes(), b" ", bytemuck::cast_slice(values), b"\n"] {
                buffer.extend_from_slice(part);
            }
        }
        Format::Text => {
            let mut digits = zmij::Buffer::new();
            buffer.extend_from_slice(word.as_bytes());
            for &value in values {
                buffer.push(b' ');
                buffer.extend_from_slice(digits.format_finite(value).as_bytes());
            }
            buffer.push(b'\n');
        }
    }
}
