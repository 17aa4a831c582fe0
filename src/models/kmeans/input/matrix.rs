//! Binary matrices and `.npy` files, of which each rank reads only its own rows.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{bail, ensure};

use super::points_file::{PointsFile, Sink, VALUES_PER_PIECE};
use super::rounding::Rounding;
use crate::cluster::Cluster;
use crate::cluster::file::SharedFile;
use crate::io::decompress::{decompress, is_compressed, peek};
use crate::io::input::temporary_copy;
use crate::models::kmeans::points::own_rows;
use crate::vectors::Shape;
use crate::vectors::npy::Header;

pub fn read(
    cluster: &Cluster,
    path: &Path,
    header: &Header,
    rounding: &mut Rounding,
    sink: Sink,
) -> anyhow::Result<PointsFile> {
    let Header { shape: shape @ Shape { rows, dim }, number_bytes, by_column, offset } = *header;
    // A compressed file cannot be read in slices, so each rank unpacks it.
    let (head, stream) = peek(File::open(path)?)?;
    let unpacked = is_compressed(&head).then(|| temporary_copy(decompress(stream)?)).transpose()?;
    let unpacked = unpacked.map(|[file, _]| file);
    let metadata = unpacked.as_ref().map_or_else(|| path.metadata(), File::metadata)?;
    check_length(header, metadata.len() as usize - offset)?;
    let file = SharedFile::open(cluster, path)?;
    let read_at = |start: u64, bytes: &mut [u8]| -> anyhow::Result<()> {
        match &unpacked {
            Some(unpacked) => unpacked.read_exact_at(bytes, start)?,
            None => file.read_at(start, bytes)?,
        }
        Ok(())
    };
    if number_bytes == size_of::<f64>() {
        rounding.begin(dim);
    }
    let own = own_rows(cluster, rows);
    // A file in column order takes one call for each column of a piece, so its pieces are longer.
    let piece_rows = (VALUES_PER_PIECE / dim).max(if by_column { 2048 } else { 1 });
    let mut bytes = Vec::new();
    let mut values = Vec::new();
    // Every rank makes as many calls as the one with the most rows.
    for skipped in (0..rows.div_ceil(cluster.size())).step_by(piece_rows) {
        let first = own.start + skipped;
        let count = (own.len() - skipped).min(piece_rows);
        let at = |number: usize| (offset + number * number_bytes) as u64;
        values.resize(count * dim, 0.0);
        if number_bytes == size_of::<f32>() && !by_column {
            read_at(at(first * dim), bytemuck::cast_slice_mut(&mut values))?;
        } else {
            let runs = if by_column { dim } else { 1 };
            let run_bytes = values.len() * number_bytes / runs;
            bytes.resize(runs * run_bytes, 0);
            for run in 0..runs {
                let start = if by_column { run * rows + first } else { first * dim };
                read_at(at(start), &mut bytes[run * run_bytes..][..run_bytes])?;
            }
            let piece = Header { shape: Shape { rows: count, dim }, ..*header };
            for (row, values) in values.chunks_mut(dim).enumerate() {
                piece.read_row(&bytes, row, values, |column, value| rounding.round(column, value));
            }
        }
        // The first test has no early exit, so it compiles to SIMD.
        if values.iter().fold(false, |any, value| any | !value.is_finite())
            && let Some(place) = values.iter().position(|value| !value.is_finite())
        {
            let (row, column) = (first + place / dim + 1, place % dim + 1);
            let value = values[place];
            bail!("row {row}, column {column} is {value} as a 32-bit float; remove the row or fill it in");
        }
        sink(shape, first, &values)?;
    }
    file.close()?;
    Ok(PointsFile { shape, names: None, reading: None })
}

fn check_length(header: &Header, body_bytes: usize) -> anyhow::Result<()> {
    let Shape { rows, dim } = header.shape;
    let numbers = body_bytes / header.number_bytes;
    let Some(surplus) = body_bytes.checked_sub(rows.saturating_mul(dim * header.number_bytes)) else {
        let (unit, length) = if header.by_column { ("column", rows) } else { ("row", dim) };
        let end = format!("{unit} {}", numbers / length + 1);
        bail!("its header announces {rows} rows of {dim} numbers, but it ends in {end}; it is cut short")
    };
    ensure!(
        surplus == 0,
        "{surplus} bytes follow the {rows} rows of {dim} numbers that its header announces"
    );
    Ok(())
}
