//! What a run clusters: the points and any starting centres, checked against the settings and fingerprinted.

use std::path::Path;

use anyhow::{Context, ensure};
use fearless_simd::dispatch;

use super::input::{self, Hints, PointsFile, Sink};
use super::settings::{Init, KMeansSettings};
use crate::cluster::Cluster;
use crate::math::random::CounterRng;
use crate::math::simd;
use crate::vectors::Shape;

pub struct Problem {
    pub file: PointsFile,
    /// They are empty unless `init` names a file.
    pub centres: Vec<f32>,
    pub fingerprint: String,
}

impl Problem {
    /// Hands this rank's slice of the points to `keep`.
    pub fn read(cluster: &Cluster, settings: &KMeansSettings, keep: Sink) -> anyhow::Result<Self> {
        let path = settings.points.as_deref().context("there is no input: set `kmeans.points`")?;
        let hints = Hints { id_column: settings.id_column.get(), header: settings.header.get(), dim: None };
        let clusters = settings.clusters;
        let mut own = 0u64;
        let file = input::read(cluster, path, hints, &mut |shape, first, values| {
            let Shape { rows, dim } = shape;
            ensure!(clusters <= rows, "kmeans.clusters = {clusters} is more than its {rows} points");
            own = own.wrapping_add(checksum(first, values, dim));
            crate::io::heartbeat();
            keep(shape, first, values)
        })
        .with_context(|| format!("cannot cluster {}", path.display()))?;
        let Shape { rows, dim } = file.shape;

        let (start, centres) = match &settings.init {
            Init::PlusPlus => ("kmeans++", Vec::new()),
            Init::First => ("first", Vec::new()),
            Init::File(path) => {
                let name = path.display();
                let fault =
                    || format!("kmeans.init is not \"kmeans++\" or \"first\", and {name} gives no centres");
                ("file", read_centres(path, Shape { rows: clusters, dim }).with_context(fault)?)
            }
        };
        let values = cluster.all_gather(own).into_iter().fold(0, u64::wrapping_add);
        let names = cluster.broadcast_json(file.names_hash()).unwrap_or_default();
        let mut hash = blake3::Hasher::new();
        hash.update(format!("{rows} {dim} {values} {names} {clusters} {start}").as_bytes());
        hash.update(bytemuck::cast_slice(&centres));
        Ok(Self { file, centres, fingerprint: hash.finalize().to_string() })
    }
}

/// A sum over the values and their places, so that ranks can each take a part.
fn checksum(first: usize, rows: &[f32], dim: usize) -> u64 {
    dispatch!(simd::level(), _simd => {
        let mut sum = 0u64;
        for (number, row) in (first as u64..).zip(rows.chunks(dim)) {
            let rng = CounterRng::new(number);
            for (column, value) in row.iter().enumerate() {
                sum = sum.wrapping_add(rng.at((column as u64) << 32 | u64::from(value.to_bits())));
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
        crate::io::heartbeat();
        Ok(())
    })?;
    Ok(centres)
}
