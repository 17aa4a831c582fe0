//! What a run clusters: the points and any starting centres, checked against the settings and fingerprinted.

use std::path::Path;

use anyhow::{Context, ensure};
use fearless_simd::dispatch;

use super::input::{self, Contents, Hints};
use super::settings::{Init, KMeansSettings};
use crate::cluster::Cluster;
use crate::math::random::CounterRng;
use crate::math::simd;
use crate::vectors::Shape;

pub struct Problem {
    pub contents: Contents,
    /// Empty unless `init` names a file.
    pub centres: Vec<f32>,
    pub fingerprint: String,
}

fn source(settings: &KMeansSettings) -> anyhow::Result<(&Path, Hints)> {
    let path = settings.points.as_deref().context("there is no input: set `kmeans.points`")?;
    Ok((path, Hints { id_column: settings.id_column.get(), header: settings.header.get(), dim: None }))
}

impl Problem {
    /// Hands this rank's slice of the points to `keep`, as to a `Sink`.
    pub fn read(
        cluster: &Cluster,
        settings: &KMeansSettings,
        mut keep: impl FnMut(Shape, usize, &[f32]) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let ((path, hints), clusters) = (source(settings)?, settings.clusters);
        let mut own = 0u64;
        let contents = input::read(cluster, path, hints, &mut |shape, first, rows| {
            ensure!(
                clusters <= shape.rows,
                "kmeans.clusters = {clusters} is more than its {} points",
                shape.rows
            );
            own = own.wrapping_add(checksum(first, rows, shape.dim));
            keep(shape, first, rows)
        })
        .with_context(|| format!("cannot cluster {}", path.display()))?;
        let Shape { rows, dim } = contents.shape;

        let (start, centres) = match &settings.init {
            Init::PlusPlus => ("kmeans++", Vec::new()),
            Init::First => ("first", Vec::new()),
            Init::File(path) => {
                let centres = read_centres(path, Shape { rows: clusters, dim });
                let place = || {
                    format!(
                        "kmeans.init is not \"kmeans++\" or \"first\", and {} gives no centres",
                        path.display()
                    )
                };
                ("file", centres.with_context(place)?)
            }
        };
        let values = cluster.all_gather(own).into_iter().fold(0, u64::wrapping_add);
        let names =
            cluster.broadcast_json(contents.names.as_deref().map(|names| blake3::hash(names).to_string()));
        let mut hash = blake3::Hasher::new();
        hash.update(
            format!("{rows} {dim} {values} {} {clusters} {start}", names.unwrap_or_default()).as_bytes(),
        );
        let fingerprint = hash.update(bytemuck::cast_slice(&centres)).finalize().to_string();
        Ok(Self { contents, centres, fingerprint })
    }
}

/// A sum over the values and their places, so that ranks can each take a part.
fn checksum(first: usize, rows: &[f32], dim: usize) -> u64 {
    dispatch!(simd::level(), _simd => {
        let mut sum = 0u64;
        for (number, row) in (first as u64..).zip(rows.chunks(dim)) {
            let stream = CounterRng::new(number);
            for (column, value) in row.iter().enumerate() {
                sum = sum.wrapping_add(stream.at((column as u64) << 32 | u64::from(value.to_bits())));
            }
        }
        sum
    })
}

fn read_centres(path: &Path, wanted: Shape) -> anyhow::Result<Vec<f32>> {
    let mut centres = Vec::new();
    let hints = Hints { dim: Some(wanted.dim), ..Hints::default() };
    input::read(&Cluster::single_process(), path, hints, &mut |Shape { rows, dim }, _, values| {
        ensure!(dim == wanted.dim, "its rows have {dim} coordinates, and the points have {}", wanted.dim);
        ensure!(rows == wanted.rows, "it has {rows} rows, and kmeans.clusters = {}", wanted.rows);
        centres.extend(values);
        Ok(())
    })?;
    Ok(centres)
}
