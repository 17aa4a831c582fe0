//! What a run clusters: the points and any starting centres, checked against the settings and fingerprinted.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use fearless_simd::dispatch;

use super::input::{self, Hints, PointsFile, Rounding, Sink};
use super::settings::{DistanceMetric, Init, KMeansSettings};
use crate::cluster::Cluster;
use crate::math::random::CounterRng;
use crate::math::simd;
use crate::spec::OutputFormat;
use crate::vectors::Shape;

pub struct Problem {
    pub file: PointsFile,
    /// They are empty unless `init` names a file.
    pub centres: Vec<f32>,
    /// What was taken off each column of the points and centres. It is empty if nothing was.
    pub offsets: Vec<f64>,
    pub fingerprint: String,
}

impl Problem {
    /// Hands this rank's slice of the points to `keep`.
    pub fn read(
        cluster: &Cluster,
        settings: &KMeansSettings,
        format: OutputFormat,
        keep: Sink,
    ) -> anyhow::Result<Self> {
        let path = settings.points.as_deref().context("there is no input: set `kmeans.points`")?;
        let KMeansSettings { id_column, header, columns, skip_columns, .. } = settings;
        let hints =
            Hints { columns, skip_columns, id_column: id_column.get(), header: header.get(), dim: None };
        let clusters = settings.clusters;
        let mut read = |rounding: &mut Rounding| {
            let mut own = 0u64;
            let file = input::read(cluster, path, hints, rounding, &mut |shape, first, values| {
                let Shape { rows, dim } = shape;
                ensure!(clusters <= rows, "kmeans.clusters = {clusters} is more than its {rows} points");
                own = own.wrapping_add(checksum(first, values, dim));
                crate::io::heartbeat();
                keep(shape, first, values)
            });
            file.map(|file| (file, own)).with_context(|| format!("cannot cluster {}", path.display()))
        };
        let mut rounding = Rounding::default();
        let first_reading = read(&mut rounding)?;
        // Offsets are known only once all points have been seen, and they would change cosines.
        let offsets =
            rounding.better_offsets(cluster).filter(|_| settings.metric == DistanceMetric::Euclidean);
        if let (Some(_), Some(index), OutputFormat::Binary) = (&offsets, rounding.needs_64_bits, format) {
            bail!(
                "coordinate {} of {} lies so far from zero that the 32-bit numbers of binary centres would lose \
                 its digits; set output.format = \"text\" or \"npy\"",
                index + 1,
                path.display()
            );
        }
        let (file, own) = match &offsets {
            Some(offsets) => read(&mut Rounding::with_offsets(offsets.clone()))?,
            None => first_reading,
        };
        let offsets = offsets.unwrap_or_default();
        let Shape { rows, dim } = file.shape;

        let (start, centres) = match &settings.init {
            Init::PlusPlus => ("kmeans++", Vec::new()),
            Init::First => ("first", Vec::new()),
            Init::File(path) => {
                let name = path.display();
                let fault =
                    || format!("kmeans.init is not \"kmeans++\" or \"first\", and {name} gives no centres");
                ("file", read_centres(path, Shape { rows: clusters, dim }, &offsets).with_context(fault)?)
            }
        };
        let values = cluster.all_gather(own).into_iter().fold(0, u64::wrapping_add);
        let names = cluster.broadcast_json(file.names_hash()).unwrap_or_default();
        let mut hash = blake3::Hasher::new();
        hash.update(format!("{rows} {dim} {values} {names} {clusters} {start}").as_bytes());
        hash.update(bytemuck::cast_slice(&centres));
        hash.update(bytemuck::cast_slice(&offsets));
        Ok(Self { file, centres, offsets, fingerprint: hash.finalize().to_string() })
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

fn read_centres(path: &Path, wanted: Shape, offsets: &[f64]) -> anyhow::Result<Vec<f32>> {
    let mut centres = Vec::<f32>::new();
    let hints = Hints { dim: Some(wanted.dim), ..Hints::default() };
    let mut rounding = Rounding::with_offsets(offsets.to_vec());
    input::read(
        &Cluster::single_process(),
        path,
        hints,
        &mut rounding,
        &mut |Shape { rows, dim }, _, values| {
            ensure!(dim == wanted.dim, "its rows have {dim} coordinates, and the points have {}", wanted.dim);
            ensure!(rows == wanted.rows, "it has {rows} rows, and kmeans.clusters = {}", wanted.rows);
            centres.extend(values);
            crate::io::heartbeat();
            Ok(())
        },
    )?;
    // A file of 32-bit numbers is not rounded, so it still has the offsets.
    if !rounding.has_begun() {
        for (value, offset) in centres.iter_mut().zip(offsets.iter().cycle()) {
            *value = (f64::from(*value) - offset) as f32;
        }
    }
    Ok(centres)
}
