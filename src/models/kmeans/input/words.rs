//! Word vectors. Their rows differ in length, so rank 0 reads them a piece at a time and scatters them.

use std::ops::Range;
use std::path::Path;

use super::points_file::{PointsFile, Sink, VALUES_PER_PIECE};
use crate::cluster::Cluster;
use crate::models::kmeans::points::{own_rows, partition};
use crate::vectors::{Shape, Vectors};

pub fn read(cluster: &Cluster, path: &Path, sink: Sink) -> anyhow::Result<PointsFile> {
    if cluster.is_root() { scatter(cluster, path, sink) } else { receive(cluster, sink) }
}

/// Gives every rank the `shape` of rank 0.
fn broadcast(cluster: &Cluster, shape: Shape) -> Shape {
    let [rows, dim] = cluster.all_gather([shape.rows, shape.dim])[0];
    Shape { rows, dim }
}

/// The first piece of what is left of a rank's slice.
fn piece(rows: Range<usize>, dim: usize) -> Range<usize> {
    rows.start..rows.end.min(rows.start + VALUES_PER_PIECE / dim)
}

fn scatter(cluster: &Cluster, path: &Path, sink: Sink) -> anyhow::Result<PointsFile> {
    let mut announced = None;
    let mut names = Vec::new();
    let mut pending = Vec::new();
    // The next row to send, and the rank that it belongs to.
    let (mut next, mut rank) = (0, 0);
    Vectors::read_pieces(path, |shape, vectors| {
        announced.get_or_insert_with(|| broadcast(cluster, shape));
        vectors.words().iter().for_each(|word| names.extend(word.bytes().chain([b'\n'])));
        pending.extend_from_slice(vectors.matrix());
        while next < shape.rows {
            let end = partition(shape.rows, cluster.size(), rank).end;
            let rows = piece(next..end, shape.dim);
            let Some(values) = pending.get(..rows.len() * shape.dim) else { break };
            if rank == 0 {
                sink(shape, next, values)?;
            } else {
                cluster.send(rank, bytemuck::cast_slice(values));
            }
            pending.drain(..values.len());
            next = rows.end;
            rank += usize::from(next == end);
        }
        Ok(())
    })?;
    names.pop();
    let shape = announced.unwrap_or_else(|| broadcast(cluster, Shape { rows: 0, dim: 1 }));
    Ok(PointsFile { shape, names: Some(names), reading: None })
}

fn receive(cluster: &Cluster, sink: Sink) -> anyhow::Result<PointsFile> {
    let shape = broadcast(cluster, Shape { rows: 0, dim: 0 });
    let mut left = own_rows(cluster, shape.rows);
    let mut values = Vec::new();
    while !left.is_empty() {
        let rows = piece(left.clone(), shape.dim);
        values.resize(rows.len() * shape.dim, 0.0);
        cluster.receive(0, bytemuck::cast_slice_mut(&mut values));
        sink(shape, rows.start, &values)?;
        left.start = rows.end;
    }
    Ok(PointsFile { shape, names: None, reading: None })
}
