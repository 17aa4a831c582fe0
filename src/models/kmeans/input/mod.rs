//! Tells the kinds of points file apart, and reads a rank's slice of one, a piece at a time.
//!
//! | Part | Job |
//! | --- | --- |
//! | `points_file` | The types that all readers share |
//! | `matrix` | Binary matrices and `.npy` files |
//! | `words` | Word vectors |
//! | `table` | Text with a point on each line |
//! | `table_format` | Recognising a table's header, ids and coordinates |
//! | `rounding` | Taking offsets off 64-bit numbers before they are rounded |

mod matrix;
mod points_file;
mod rounding;
mod table;
mod table_format;
mod words;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::ensure;
use itertools::Itertools;

use crate::cluster::Cluster;
use crate::io::decompress::decompress;
use crate::io::table::is_number;
use crate::vectors::{MAX_DIM, Shape, npy, words_path};
pub use points_file::{Hints, PointsFile, Sink};
pub use rounding::Rounding;

pub fn read(
    cluster: &Cluster,
    path: &Path,
    hints: Hints,
    rounding: &mut Rounding,
    sink: Sink,
) -> anyhow::Result<PointsFile> {
    let file = read_by_format(cluster, path, hints, rounding, sink)?;
    ensure!(file.shape.rows > 0, "it has no rows");
    ensure!(
        file.reading.is_some() || (hints.columns.is_empty() && hints.skip_columns.is_empty()),
        "kmeans.columns and kmeans.skip_columns apply only to a table, which it is not"
    );
    Ok(file)
}

fn read_by_format(
    cluster: &Cluster,
    path: &Path,
    hints: Hints,
    rounding: &mut Rounding,
    sink: Sink,
) -> anyhow::Result<PointsFile> {
    const HEAD_BYTES: u64 = 4096;
    ensure!(!path.is_dir(), "it is a folder; name a file in it, such as a run's vectors.bin");
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file, which every rank could read");
    let mut head = Vec::new();
    decompress(File::open(path)?)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    if head.starts_with(npy::MAGIC) {
        let header = npy::Header::parse(&head)?;
        let has_names = cluster.is_root() && words_path(path).exists();
        let words = has_names.then(|| npy::words(path, header.shape.rows)).transpose()?;
        let names = words.map(|words| words.join("\n").into());
        return Ok(PointsFile { names, ..matrix::read(cluster, path, &header, rounding, sink)? });
    }
    // No text has such a small number as its second four bytes.
    if let [rows, dim, ..] = *head.as_chunks().0
        && let dim @ 1..=MAX_DIM = u32::from_le_bytes(dim) as usize
    {
        let shape = Shape { rows: u32::from_le_bytes(rows) as usize, dim };
        let header = npy::Header { shape, number_bytes: 4, by_column: false, offset: 8 };
        return matrix::read(cluster, path, &header, rounding, sink);
    }
    let text = encoding_rs::UTF_8.decode(&head).0;
    if opens_word_vectors(&text) {
        return words::read(cluster, path, sink);
    }
    ensure!(
        !text.contains('\0'),
        "it is not text, word vectors, .npy or a little-endian binary matrix; from a spreadsheet, save as CSV"
    );
    table::read(cluster, path, hints, rounding, sink)
}

/// Word vectors open with two integers, and then a row that would not fit a table of two columns.
fn opens_word_vectors(text: &str) -> bool {
    let lines = text.split(['\n', '\r']).map(|line| line.split_ascii_whitespace().collect_vec());
    let Some((first, second)) = lines.filter(|line| !line.is_empty()).next_tuple() else { return false };
    first.len() == 2
        && first.iter().all(|size| size.parse::<u64>().is_ok())
        && !(second.len() <= 2 && second.iter().all(|field| is_number(field.as_bytes())))
}
