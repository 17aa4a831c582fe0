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
mod settings;
mod start;
mod sums;
#[cfg(test)]
mod tests;

use std::io::Read;

use serde_json::json;

use super::{Input, Output, Scores, Trainer, register};
use crate::cluster::Cluster;
use crate::io::Observer;
use crate::math::huge_vec::HugeVec;
use crate::record::{Payload, SyncKind};
use crate::spec::{Metric, MetricKind, Model, RunSpec};
use crate::vectors::Shape;
use crate::worker::Job;
use frame::Frame;
use lloyd::{Lloyd, Step};
use output::Clustering;
use points::Points;
use problem::Problem;
use settings::{Init, KMeansSettings};

pub static MODEL: Model = Model {
    name: "kmeans",
    revision: 1,
    keys: settings::KEYS,
    shared_keys: &["output.format"],
    metrics: &[
        Metric::detail("points"),
        Metric::detail("dim"),
        Metric::new("inertia", MetricKind::Quality, "Inertia"),
        Metric::detail("converged"),
        Metric::detail("smallest_cluster"),
        Metric::detail("largest_cluster"),
    ],
    ..Model::BASE
};

struct KMeans;

register!(KMeans);

impl Trainer for KMeans {
    fn model(&self) -> &'static Model {
        &MODEL
    }

    fn input(&self, run: &RunSpec, observer: &dyn Observer) -> anyhow::Result<Input> {
        let Problem { contents, fingerprint, .. } =
            Problem::read(&Cluster::single_process(), &run.model_settings(), |_, _, _| Ok(()))?;
        if let Some(reading) = &contents.reading {
            observer.note(reading);
        }
        let names = contents.names.map(|names| blake3::hash(&names).to_string()).unwrap_or_default();
        Ok(Input { fingerprint, rows: contents.shape.rows, names })
    }

    fn outputs(&self, run: &RunSpec, input: &Input) -> Vec<Output> {
        output::files(run.settings().output.format, !input.names.is_empty())
    }

    fn no_effect_reason(&self, key: &str, run: &RunSpec, _: &Input) -> Option<String> {
        let KMeansSettings { init, .. } = run.model_settings();
        (key == "seed" && init != Init::PlusPlus).then(|| "only kmeans++ draws at random".into())
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Scores> {
        let cluster = job.cluster;
        let settings: KMeansSettings = job.run.model_settings();
        let (Problem { contents, mut centres, fingerprint }, mut points) = load(job, &settings)?;
        job.check_input(&fingerprint)?;
        job.add_results(json!({ "repeatable": true, "points": points.total, "dim": points.dim }));
        let pool = job.pool.clone();
        if job.hosts.cores_per_rank() > 0 {
            cluster.spin_when_waiting();
        }
        let resumed = job.open::<u64>()?;
        let totals = job.start_clock();

        let frame = Frame::enter(cluster, &pool, settings.metric, &mut points, &mut centres);
        frame.too_coarse(&points).into_iter().for_each(|warning| job.note(warning));
        let done = resumed.as_ref().map_or(0, |(done, _)| *done);
        let centres = match (resumed, &settings.init) {
            (Some((_, payload)), _) => restore(cluster, payload, settings.clusters * points.dim)?,
            (None, Init::PlusPlus) => {
                start::plus_plus(cluster, &pool, &points, settings.clusters, job.run.settings().seed)
            }
            (None, Init::First) => points.fetch(cluster, (0..settings.clusters).map(|row| points.local(row))),
            (None, Init::File(_)) => centres,
        };
        let mut lloyd = Lloyd::new(cluster, &pool, &points, &frame, centres);
        if done > 0 {
            // A checkpoint holds no labels: repeating its iteration brings them back.
            lloyd.step();
            job.logger.set_clock(totals.train_s);
        }
        iterate(job, &mut lloyd, done, points.total)?;

        let (centres, labels) = lloyd.finish();
        drop(points);
        Clustering { shape: contents.shape, centres, labels, names: contents.names }.save(job)?;
        Ok(Scores::default())
    }
}

fn load(job: &mut Job, settings: &KMeansSettings) -> anyhow::Result<(Problem, Points)> {
    let cluster = job.cluster;
    let mut loaded = None;
    let problem = Problem::read(cluster, settings, |shape, first, rows| {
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
fn make_room(job: &mut Job, Shape { rows, dim }: Shape, clusters: usize) -> anyhow::Result<Points> {
    // The sums three times over in 64 bits, and the centres three times in 32.
    const BYTES_PER_CENTRE_VALUE: usize = 36;
    let own = input::slice(job.cluster, rows);
    let needed = (own.len() * (5 * dim + 6) + clusters * dim * BYTES_PER_CENTRE_VALUE) as u64;
    job.reserve_memory(needed, "use more hosts or fewer clusters")?;
    Ok(Points { values: HugeVec::zeroed(own.len() * dim)?, dim, first: own.start, total: rows })
}

fn restore(cluster: &Cluster, payload: Option<Payload>, length: usize) -> anyhow::Result<Vec<f32>> {
    let mut centres = vec![0.0; length];
    let bytes = bytemuck::cast_slice_mut(&mut centres);
    payload.map(|mut payload| payload.read_exact(bytes)).transpose()?;
    cluster.broadcast(0, bytes);
    Ok(centres)
}

fn iterate(job: &mut Job, lloyd: &mut Lloyd, mut done: u64, points: usize) -> anyhow::Result<()> {
    let KMeansSettings { clusters, threshold, max_iterations, .. } = job.run.model_settings();
    loop {
        let Step { effort, inertia, sizes, reseeded, stats } = lloyd.step();
        done += 1;
        let changed = effort.changed as f64 / points as f64;
        let converged = changed <= threshold;
        let last = converged || done >= max_iterations;
        job.end_step(stats, (), |row, _| {
            row.kind = if last { SyncKind::Closing } else { SyncKind::Full };
            row.progress = if last { 1.0 } else { done as f64 / max_iterations as f64 };
            row.own = vec![
                ("inertia", Some(inertia)),
                ("changed", Some(changed)),
                ("reseeded", Some(reseeded as f64)),
                ("searched", Some(effort.distances as f64 / points as f64 / clusters as f64)),
            ];
        })?;
        if last {
            if let empty @ 1.. = sizes.iter().filter(|&&size| size == 0).count() {
                job.note(format!(
                    "warning: {empty} of the {clusters} clusters are empty: too few points are distinct"
                ));
            }
            job.add_results(json!({
                "inertia": inertia,
                "converged": converged,
                "smallest_cluster": sizes.iter().min(),
                "largest_cluster": sizes.iter().max(),
            }));
            return Ok(());
        }
        job.checkpoint_if_due(&done, |out| out.write_all(bytemuck::cast_slice(lloyd.centres_before())))?;
    }
}
