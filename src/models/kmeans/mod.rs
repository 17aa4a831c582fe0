//! Lloyd's k-means, over ranks that each hold a slice of the points.
//!
//! | Part | Job |
//! | --- | --- |
//! | `settings` | The `[kmeans]` table |
//! | `input`, `problem` | Reading the points and any starting centres, checking them and fingerprinting them |
//! | `points` | A rank's slice of the points |
//! | `memory` | An estimate of a rank's peak memory |
//! | `fixed_point` | Shifting and scaling the points, so that their sums are exact |
//! | `init` | k-means++ |
//! | `lloyd` | One iteration over all ranks |
//! | `search`, `block` | Labelling the points, with Yinyang bounds that spare most distances |
//! | `bounds`, `panels`, `kernel` | The 16-bit bounds, the centres arranged for SIMD, and the distances |
//! | `sums` | Each cluster's size and sum, and the centres that follow from them |
//! | `output` | The files of centres, labels and classes |

mod block;
mod bounds;
mod fixed_point;
mod init;
mod input;
mod kernel;
mod lloyd;
mod memory;
mod output;
mod panels;
mod points;
mod problem;
mod search;
mod settings;
mod sums;

use std::io::Read;

use serde_json::json;

use super::trainer::{Input, Output, Scores, Trainer, register};
use crate::cluster::Cluster;
use crate::io::Observer;
use crate::record::{Payload, SyncKind};
use crate::spec::{Metric, MetricKind, Model, RunSpec};
use crate::vectors::Shape;
use crate::worker::Job;
use fixed_point::FixedPoint;
use lloyd::{Iteration, Lloyd};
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
        Metric::new("inertia", MetricKind::Quality, "Inertia").lower_is_better(),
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
        let format = run.settings().output.format;
        let Problem { file, fingerprint, .. } =
            Problem::read(&Cluster::single_process(), &run.model_settings(), format, &mut |_, _, _| Ok(()))?;
        if let Some(reading) = &file.reading {
            observer.note(reading);
        }
        Ok(Input { fingerprint, rows: file.shape.rows, names: file.names_hash().unwrap_or_default() })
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
        let (Problem { file, mut centres, offsets, fingerprint }, mut points) = load(job, &settings)?;
        job.check_input(&fingerprint)?;
        job.add_results(json!({ "repeatable": true, "points": points.total, "dim": points.dim }));
        if job.hosts.cores_per_rank() > 0 {
            cluster.spin_when_waiting();
        }
        let resumed = job.open::<u64>()?;
        let totals = job.start_clock();

        let fixed = FixedPoint::fit_transform(cluster, settings.metric, &mut points, &mut centres);
        if let Some(warning) = fixed.precision_warning(&points) {
            job.note(warning);
        }
        let done = resumed.as_ref().map_or(0, |(done, _)| *done);
        let centres = match (resumed, &settings.init) {
            (Some((_, payload)), _) => restore(cluster, payload, settings.clusters * points.dim)?,
            (None, Init::PlusPlus) => {
                init::plus_plus(cluster, &points, settings.clusters, job.run.settings().seed)
            }
            (None, Init::First) => points.fetch(cluster, (0..settings.clusters).map(|row| points.local(row))),
            (None, Init::File(_)) => centres,
        };
        let mut lloyd = Lloyd::new(cluster, &points, &fixed, centres);
        if done > 0 {
            // A checkpoint holds no labels: repeating its iteration brings them back.
            lloyd.iterate();
            job.logger.set_clock(totals.train_s);
        }
        iterate(job, &mut lloyd, done, points.total)?;

        let centres = fixed.untransform(&lloyd.centres);
        let labels = std::mem::take(&mut lloyd.search.labels);
        // Writing the labels needs memory of its own.
        drop(lloyd);
        drop(points);
        output::save(job, &file, &centres, &offsets, &labels)?;
        Ok(Scores::default())
    }
}

fn load(job: &mut Job, settings: &KMeansSettings) -> anyhow::Result<(Problem, Points)> {
    let cluster = job.cluster;
    let mut loaded = None;
    let format = job.run.settings().output.format;
    let problem = Problem::read(cluster, settings, format, &mut |shape, first, rows| {
        let points = match &mut loaded {
            Some(points) => points,
            None => loaded.insert(allocate(job, shape, settings)?),
        };
        points.values[(first - points.first) * shape.dim..][..rows.len()].copy_from_slice(rows);
        Ok(())
    })?;
    let points = loaded.map_or_else(|| allocate(job, problem.file.shape, settings), Ok)?;
    Ok((problem, points))
}

/// Checks that the run fits in memory, and gives this rank's slice as zeros.
fn allocate(job: &mut Job, shape: Shape, settings: &KMeansSettings) -> anyhow::Result<Points> {
    job.reserve_memory(memory::peak_bytes(job, settings, shape), "use more hosts or fewer clusters")?;
    Points::zeros(job.cluster, shape)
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
        let Iteration { pass, inertia, sizes, reseeded, stats } = lloyd.iterate();
        done += 1;
        let changed = pass.changed as f64 / points as f64;
        let converged = changed <= threshold;
        let last = converged || done >= max_iterations;
        job.end_step(stats, (), |row, _| {
            row.kind = if last { SyncKind::Closing } else { SyncKind::Full };
            row.progress = if last { 1.0 } else { done as f64 / max_iterations as f64 };
            row.own = vec![
                ("inertia", Some(inertia)),
                ("changed", Some(changed)),
                ("reseeded", Some(reseeded as f64)),
                ("searched", Some(pass.distances as f64 / points as f64 / clusters as f64)),
            ];
        })?;
        if last {
            if let empty @ 1.. = sizes.iter().filter(|&&size| size == 0).count() {
                let reason = "too few points are distinct";
                job.note(format!("warning: {empty} of the {clusters} clusters are empty: {reason}"));
            }
            job.add_results(json!({
                "inertia": inertia,
                "converged": converged,
                "smallest_cluster": sizes.iter().min(),
                "largest_cluster": sizes.iter().max(),
            }));
            return Ok(());
        }
        // These are the centres that the iteration began with.
        job.checkpoint_if_due(&done, |out| out.write_all(bytemuck::cast_slice(&lloyd.search.pass.centres)))?;
    }
}
