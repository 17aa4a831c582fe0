//! Tells the kinds of points file apart, and reads a rank's slice of one, a piece at a time.

mod dialect;
mod layout;
mod matrix;
mod table;
mod words;

use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::ensure;
use flate2::read::MultiGzDecoder;
use itertools::Itertools;

use crate::cluster::{self, Cluster};
use crate::vectors::{MAX_DIM, Shape, npy, words_path};

/// What the user or the other file says about a table.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    pub id_column: Option<bool>,
    pub header: Option<bool>,
    pub dim: Option<usize>,
}

pub struct Contents {
    pub shape: Shape,
    /// A line for each point, on rank 0.
    pub names: Option<Vec<u8>>,
    /// How a table was understood.
    pub reading: Option<String>,
}

/// Takes the file's shape, the number of a row, and whole rows from that one on.
pub type Sink<'a> = &'a mut dyn FnMut(Shape, usize, &[f32]) -> anyhow::Result<()>;

const VALUES_PER_PIECE: usize = 1 << 18;

pub fn slice(cluster: &Cluster, rows: usize) -> Range<usize> {
    slice_of(cluster, cluster.rank(), rows)
}

fn slice_of(cluster: &Cluster, rank: usize, rows: usize) -> Range<usize> {
    let share = cluster::partition_range(rows as u64, cluster.size(), rank);
    share.start as usize..share.end as usize
}

enum Kind {
    Matrix(npy::Header),
    Npy(npy::Header),
    WordVectors,
    Table,
}

fn kind(path: &Path) -> anyhow::Result<Kind> {
    const HEAD_BYTES: u64 = 4096;
    ensure!(!path.is_dir(), "it is a folder; name a file in it, such as a run's vectors.bin");
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file, which every rank could read");
    let mut head = Vec::new();
    File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    if head.starts_with(npy::MAGIC) {
        return npy::Header::parse(&head).map(Kind::Npy);
    }
    // No text has such a small number as its second four bytes.
    if let [rows, dim, ..] = *head.as_chunks().0
        && let dim @ 1..=MAX_DIM = u32::from_le_bytes(dim) as usize
    {
        let shape = Shape { rows: u32::from_le_bytes(rows) as usize, dim };
        return Ok(Kind::Matrix(npy::Header { shape, number_bytes: 4, by_column: false, offset: 8 }));
    }
    let gzipped = infer::archive::is_gz(&head);
    if gzipped {
        head.clear();
        MultiGzDecoder::new(File::open(path)?).take(HEAD_BYTES).read_to_end(&mut head)?;
    }
    let text = encoding_rs::UTF_8.decode(&head).0;
    if opens_word_vectors(&text) {
        return Ok(Kind::WordVectors);
    }
    ensure!(!gzipped, "it is compressed; unpack it first");
    ensure!(
        !text.contains('\0'),
        "it is not text, word vectors, .npy or a little-endian binary matrix; from a spreadsheet, save as CSV"
    );
    Ok(Kind::Table)
}

/// Two whole numbers, and then a row that is not of a table with two columns.
fn opens_word_vectors(text: &str) -> bool {
    let mut lines = text
        .split(['\n', '\r'])
        .map(|line| line.split_ascii_whitespace().collect_vec())
        .filter(|line| !line.is_empty());
    let Some((first, second)) = lines.next_tuple() else { return false };
    first.len() == 2
        && first.iter().all(|size| size.parse::<u64>().is_ok())
        && !(second.len() <= 2 && second.iter().all(|field| dialect::number(field.as_bytes()).is_some()))
}

pub fn read(cluster: &Cluster, path: &Path, hints: Hints, sink: Sink) -> anyhow::Result<Contents> {
    let sink: Sink = &mut |shape, first, rows| {
        crate::io::heartbeat();
        sink(shape, first, rows)
    };
    let contents = match kind(path)? {
        Kind::Matrix(header) => matrix::read(cluster, path, &header, sink)?,
        Kind::Npy(header) => {
            let names = (cluster.is_root() && words_path(path).exists())
                .then(|| npy::words(path, header.shape.rows).map(|words| words.join("\n").into()));
            Contents { names: names.transpose()?, ..matrix::read(cluster, path, &header, sink)? }
        }
        Kind::WordVectors => words::read(cluster, path, sink)?,
        Kind::Table => table::read(cluster, path, hints, sink)?,
    };
    ensure!(contents.shape.rows > 0, "it has no rows");
    Ok(contents)
}
