//! k-means over ranks that each hold a slice of the points.

mod block;
mod frame;
mod input;
mod kernel;
mod lloyd;
mod output;
mod panels;
mod points;
mod problem;
mod ruler;
mod search;
mod start;
mod sums;
#[cfg(test)]
mod tests;

use std::io::Read;

use anyhow::ensure;
use serde_json::json;

use super::{Input, Trainer};
use crate::cluster::Cluster;
use crate::job::Job;
use crate::math::pages::Pages;
use crate::record::{Columns, Payload, SyncKind, SyncRow};
use crate::say;
use crate::spec::{Init, KMeansSettings, Settings};
use crate::vectors::Shape;
use frame::Frame;
use lloyd::{Lloyd, Step};
use output::Clustering;
use points::Points;
use problem::Problem;

pub struct KMeans;

impl Trainer for KMeans {
    fn revision(&self) -> u32 {
        1
    }

    fn input(&self, settings: &Settings) -> anyhow::Result<Input> {
        let Problem { contents, fingerprint, .. } =
            Problem::read(&Cluster::alone(), &settings.kmeans, |_, _, _| Ok(()))?;
        contents.reading.iter().for_each(|reading| say!("{reading}"));
        Ok(Input { fingerprint, rows: contents.shape.rows })
    }

    fn outputs(&self, settings: &Settings) -> Vec<String> {
        let named = problem::source(&settings.kmeans).and_then(|(path, hints)| input::has_names(path, hints));
        output::names(settings.output.format, named.unwrap_or(false))
    }

    fn columns(&self) -> &'static [&'static str] {
        &["points", "dim", "inertia", "converged", "smallest_cluster", "largest_cluster"]
    }

    fn inert(&self, key: &str, settings: &Settings, _: &Input) -> Option<String> {
        (key == "seed" && settings.kmeans.init != Init::PlusPlus)
            .then(|| "only kmeans++ draws at random".into())
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Columns> {
        let (cluster, settings) = (job.cluster, job.run.settings.kmeans.clone());
        let (Problem { contents, mut centres, fingerprint }, mut points) = load(job, &settings)?;
        job.check_input(&fingerprint)?;
        job.describe(json!({ "repeatable": true, "points": points.total, "dim": points.dim }));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(job.threads).build()?;
        if job.hosts.cores_per_rank() > 0 {
            cluster.spin_when_waiting();
        }
        let resumed = job.open::<u64>()?;
        let totals = job.begin();

        let frame = Frame::enter(cluster, &pool, settings.metric, &mut points, &mut centres);
        frame.too_coarse(&points).into_iter().for_each(|warning| job.journal.note(warning));
        let done = resumed.as_ref().map_or(0, |(done, _)| *done);
        let centres = match (resumed, &settings.init) {
            (Some((_, payload)), _) => restore(cluster, payload, settings.clusters * points.dim)?,
            (None, Init::PlusPlus) => {
                start::plus_plus(cluster, &pool, &points, settings.clusters, job.run.settings.seed)
            }
            (None, Init::First) => points.fetch(cluster, (0..settings.clusters).map(|row| points.local(row))),
            (None, Init::File(_)) => centres,
        };
        let mut lloyd = Lloyd::new(cluster, &pool, &points, &frame, centres);
        if done > 0 {
            // A checkpoint holds no labels: repeating its iteration brings them back.
            lloyd.step(Default::default);
            job.journal.set_clock(totals.train_s);
        }
        iterate(job, &mut lloyd, done, points.total)?;

        let (centres, labels) = lloyd.finish();
        drop(points);
        Clustering { shape: contents.shape, centres, labels, names: contents.names }.save(job)?;
        Ok(Columns::new())
    }
}

fn load(job: &Job, settings: &KMeansSettings) -> anyhow::Result<(Problem, Points)> {
    let mut loaded = None;
    let problem = Problem::read(job.cluster, settings, |shape, first, rows| {
        let points = match &mut loaded {
            Some(points) => points,
            None => loaded.insert(make_room(job, shape, settings.clusters)?),
        };
        points.values[(first - points.first) * shape.dim..][..rows.len()].copy_from_slice(rows);
        Ok(())
    })?;
    let points = loaded.map_or_else(|| make_room(job, problem.contents.shape, settings.clusters), Ok)?;
    Ok((problem, points))
}

/// This rank's slice, as zeros.
fn make_room(job: &Job, Shape { rows, dim }: Shape, clusters: usize) -> anyhow::Result<Points> {
    // The sums three times over in 64 bits, and the centres three times in 32.
    const BYTES_PER_CENTRE_VALUE: usize = 36;
    let own = input::slice(job.cluster, rows);
    let needed = (own.len() * (5 * dim + 6) + clusters * dim * BYTES_PER_CENTRE_VALUE) as u64;
    let share = job.hosts.memory_per_rank();
    ensure!(
        needed <= share,
        "a rank needs {} MB and its share of its host's memory is {} MB; use more hosts or fewer clusters",
        needed >> 20,
        share >> 20
    );
    Ok(Points { values: Pages::zeroed(own.len() * dim)?, dim, first: own.start, total: rows })
}

fn restore(cluster: &Cluster, payload: Option<Payload>, length: usize) -> anyhow::Result<Vec<f32>> {
    let mut centres = vec![0.0; length];
    let bytes = bytemuck::cast_slice_mut(&mut centres);
    payload.map(|mut payload| payload.read_exact(bytes)).transpose()?;
    cluster.broadcast(0, bytes);
    Ok(centres)
}

fn iterate(job: &mut Job, lloyd: &mut Lloyd, mut done: u64, points: usize) -> anyhow::Result<()> {
    let KMeansSettings { clusters, threshold, max_iterations, .. } = job.run.settings.kmeans;
    loop {
        let Step { effort, inertia, sizes, reseeded, requests, traffic, times } =
            lloyd.step(|| job.journal.requests());
        done += 1;
        let changed = effort.changed as f64 / points as f64;
        let converged = changed <= threshold;
        let last = converged || done >= max_iterations;
        job.journal.log(SyncRow {
            kind: if last { SyncKind::Closing } else { SyncKind::Full },
            elapsed_s: job.journal.elapsed_s(),
            progress: if last { 1.0 } else { done as f64 / max_iterations as f64 },
            messages: Some(traffic.messages),
            bytes_sent: Some(traffic.bytes),
            times,
            own: vec![
                ("inertia", Some(inertia)),
                ("changed", Some(changed)),
                ("reseeded", Some(reseeded as f64)),
                ("searched", Some(effort.distances as f64 / points as f64 / clusters as f64)),
            ],
            ..SyncRow::default()
        })?;
        if last {
            if let empty @ 1.. = sizes.iter().filter(|&&size| size == 0).count() {
                job.journal.note(format!(
                    "warning: {empty} of the {clusters} clusters are empty: too few points are distinct"
                ));
            }
            job.describe(json!({
                "inertia": inertia,
                "converged": converged,
                "smallest_cluster": sizes.iter().min(),
                "largest_cluster": sizes.iter().max(),
            }));
            return Ok(());
        }
        if requests.any() {
            job.checkpoint(requests, &done, |out| {
                out.write_all(bytemuck::cast_slice(lloyd.centres_before()))
            })?;
        }
    }
}
