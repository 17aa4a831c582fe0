//! Binary matrices and `.npy` files, of which each rank reads only its own rows.

use std::path::Path;

use anyhow::{bail, ensure};

use super::{Contents, Sink, VALUES_PER_PIECE, slice};
use crate::cluster::Cluster;
use crate::cluster::file::SharedFile;
use crate::vectors::Shape;
use crate::vectors::npy::Header;

pub fn read(cluster: &Cluster, path: &Path, header: &Header, sink: Sink) -> anyhow::Result<Contents> {
    let Header { shape: shape @ Shape { rows, dim }, number_bytes, by_column, offset } = *header;
    check_length(header, path.metadata()?.len() as usize - offset)?;
    let file = SharedFile::open(cluster, path)?;
    // By column, a piece takes a call for each, so it must be longer.
    let (own, piece_rows) =
        (slice(cluster, rows), (VALUES_PER_PIECE / dim).max(if by_column { 2048 } else { 1 }));
    let (mut bytes, mut values) = (Vec::new(), Vec::new());
    // Every rank makes as many calls as the one with the most rows.
    for skipped in (0..rows.div_ceil(cluster.size())).step_by(piece_rows) {
        let (first, count) = (own.start + skipped, (own.len() - skipped).min(piece_rows));
        let at = |number: usize| (offset + number * number_bytes) as u64;
        values.resize(count * dim, 0.0);
        if number_bytes == size_of::<f32>() && !by_column {
            file.read_at(at(first * dim), bytemuck::cast_slice_mut(&mut values))?;
        } else {
            let runs = if by_column { dim } else { 1 };
            let run_bytes = values.len() * number_bytes / runs;
            bytes.resize(runs * run_bytes, 0);
            for run in 0..runs {
                let start = if by_column { run * rows + first } else { first * dim };
                file.read_at(at(start), &mut bytes[run * run_bytes..][..run_bytes])?;
            }
            let piece = Header { shape: Shape { rows: count, dim }, ..*header };
            values.chunks_mut(dim).enumerate().for_each(|(row, values)| piece.read_row(&bytes, row, values));
        }
        // The first test has no early exit, so it compiles to SIMD.
        if values.iter().fold(false, |any, value| any | !value.is_finite())
            && let Some(place) = values.iter().position(|value| !value.is_finite())
        {
            let (row, column) = (first + place / dim + 1, place % dim + 1);
            bail!(
                "row {row}, column {column} is {} as a 32-bit float; remove the row or fill it in",
                values[place]
            );
        }
        sink(shape, first, &values)?;
    }
    file.close()?;
    Ok(Contents { shape, names: None, reading: None })
}

fn check_length(header: &Header, body_bytes: usize) -> anyhow::Result<()> {
    let (Shape { rows, dim }, numbers) = (header.shape, body_bytes / header.number_bytes);
    let Some(surplus) = body_bytes.checked_sub(rows.saturating_mul(dim * header.number_bytes)) else {
        let (unit, whole) =
            if header.by_column { ("column", numbers / rows) } else { ("row", numbers / dim) };
        bail!(
            "its header announces {rows} rows of {dim} numbers, but it ends in {unit} {}; it is cut short",
            whole + 1
        )
    };
    ensure!(
        surplus == 0,
        "{surplus} bytes follow the {rows} rows of {dim} numbers that its header announces"
    );
    Ok(())
}
