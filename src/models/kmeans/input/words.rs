//! Word vectors. Their rows differ in length, so rank 0 reads them a piece at a time and deals them out.

use std::ops::Range;
use std::path::Path;

use super::{Contents, Sink, VALUES_PER_PIECE, slice, slice_of};
use crate::cluster::Cluster;
use crate::vectors::{Shape, Vectors};

pub fn read(cluster: &Cluster, path: &Path, sink: Sink) -> anyhow::Result<Contents> {
    if cluster.is_root() { deal(cluster, path, sink) } else { receive(cluster, sink) }
}

/// Rank 0's shape.
fn agree(cluster: &Cluster, shape: Shape) -> Shape {
    let [rows, dim] = cluster.all_gather([shape.rows, shape.dim])[0];
    Shape { rows, dim }
}

/// The first piece of what is left of a rank's slice.
fn piece(rows: Range<usize>, dim: usize) -> Range<usize> {
    rows.start..rows.end.min(rows.start + VALUES_PER_PIECE / dim)
}

fn deal(cluster: &Cluster, path: &Path, sink: Sink) -> anyhow::Result<Contents> {
    let (mut agreed, mut names, mut pending) = (None, Vec::new(), Vec::new());
    let (mut dealt, mut rank) = (0, 0);
    Vectors::read_pieces(path, |shape, vectors| {
        agreed.get_or_insert_with(|| agree(cluster, shape));
        vectors.words().iter().for_each(|word| names.extend(word.bytes().chain([b'\n'])));
        pending.extend_from_slice(vectors.matrix());
        while dealt < shape.rows {
            let end = slice_of(cluster, rank, shape.rows).end;
            let rows = piece(dealt..end, shape.dim);
            let Some(values) = pending.get(..rows.len() * shape.dim) else { break };
            match rank {
                0 => sink(shape, dealt, values)?,
                _ => _ = cluster.send(rank, bytemuck::cast_slice(values)),
            }
            pending.drain(..values.len());
            (dealt, rank) = (rows.end, rank + usize::from(rows.end == end));
        }
        Ok(())
    })?;
    names.pop();
    let shape = agreed.unwrap_or_else(|| agree(cluster, Shape { rows: 0, dim: 1 }));
    Ok(Contents { shape, names: Some(names), reading: None })
}

fn receive(cluster: &Cluster, sink: Sink) -> anyhow::Result<Contents> {
    let shape = agree(cluster, Shape { rows: 0, dim: 0 });
    let (mut left, mut values) = (slice(cluster, shape.rows), Vec::new());
    while !left.is_empty() {
        let rows = piece(left.clone(), shape.dim);
        values.resize(rows.len() * shape.dim, 0.0);
        cluster.receive(0, bytemuck::cast_slice_mut(&mut values));
        sink(shape, rows.start, &values)?;
        left.start = rows.end;
    }
    Ok(Contents { shape, names: None, reading: None })
}
