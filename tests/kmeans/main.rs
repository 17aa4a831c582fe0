//! `[kmeans]` through the real binary.
//!
//! | Part | Job |
//! | --- | --- |
//! | `files` | What is read and what is written |
//! | `training` | What is computed |

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/every_model.rs"]
mod every_model;
mod files;
#[path = "../common/memory.rs"]
mod memory;
mod training;

use common::{Row, Sandbox};
use vecsweep::math::random::{CounterRng, below, unit};

/// Rank counts that this build can run.
const RANKS: &[usize] = if cfg!(feature = "mpi") { &[1, 2, 3] } else { &[1] };

/// Overlapping clouds.
fn clouds(rows: usize, dim: usize) -> Vec<f32> {
    let places = CounterRng::new(1);
    let mut rng = CounterRng::new(2);
    let row = |_| {
        let cloud = below(rng.draw(), 12) * dim as u64;
        (0..dim as u64).map(|d| unit(places.at(cloud + d)) + unit(rng.draw()) - 1.0).collect::<Vec<_>>()
    };
    (0..rows).flat_map(row).collect()
}

fn matrix(values: &[f32], dim: usize) -> Vec<u8> {
    [bytemuck::cast_slice(&[(values.len() / dim) as u32, dim as u32]), bytemuck::cast_slice(values)].concat()
}

/// Holds the file `points`, and `k.toml` with these further keys of `[kmeans]`.
fn sandbox(points: impl AsRef<[u8]>, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("points", points).write("k.toml", format!("[kmeans]\npoints = 'points'\n{keys}"));
    sandbox
}

#[derive(Debug, PartialEq)]
struct Clustering {
    centres: Vec<f32>,
    labels: Vec<u32>,
}

impl Clustering {
    /// Reads the binary outputs, whose headers must be right.
    fn of(sandbox: &Sandbox, run: &Row) -> Self {
        let words = |name| -> Vec<u32> {
            sandbox.read(sandbox.file("k", run, name)).chunks(4).map(bytemuck::pod_read_unaligned).collect()
        };
        let (centres, labels) = (words("points.cluster_centres"), words("points.membership"));
        assert_eq!(centres[..2], ["kmeans.clusters", "dim"].map(|size| run.number(size) as u32));
        assert_eq!((centres[0] * centres[1]) as usize, centres.len() - 2);
        assert_eq!(labels[0] as usize, labels.len() - 1);
        Self { centres: bytemuck::cast_slice(&centres[2..]).to_vec(), labels: labels[1..].to_vec() }
    }

    /// Runs `k.toml` on each number of ranks, which must all agree.
    #[track_caller]
    fn on_any_ranks(sandbox: &Sandbox) -> (Self, Row) {
        let spec = sandbox.text("k.toml");
        let threads = &[3, 1, 2][..RANKS.len()];
        let sweep = format!("[sweep.zip]\ncluster.ranks = {RANKS:?}\ncluster.threads = {threads:?}");
        sandbox.write("k.toml", format!("{spec}\n{sweep}"));
        let mut runs = sandbox.run("k", &[]);
        assert_eq!(runs.len(), RANKS.len());
        let first = Self::of(sandbox, &runs[0]);
        for run in &runs {
            assert!(Self::of(sandbox, run) == first, "{run:?}");
            assert_eq!(run.text("inertia"), runs[0].text("inertia"));
        }
        (first, runs.pop().unwrap())
    }
}
