//! The centres as the kernels read them.
//!
//! A panel holds 16 centres, each in a slot, with a cache line for each coordinate. A group is a run of panels whose
//! centres lie near each other, and every point keeps one lower bound for each group.

use itertools::Itertools;
use rayon::prelude::*;

use super::bounds::slack;
use crate::math::padded::CacheLine;

/// The coordinate of a slot without a centre: beyond any point, yet its products stay finite.
const FAR: f32 = (1u64 << 60) as f32;
const LINES_PER_TASK: usize = 4096;

pub struct Panels {
    dim: usize,
    pub panels_per_group: usize,
    /// The cluster in each slot.
    clusters: Vec<u32>,
    /// The slot of each cluster.
    slots: Vec<u32>,
    columns: Vec<CacheLine>,
    biases: Vec<CacheLine>,
}

pub struct Group<'a> {
    pub first_slot: usize,
    pub clusters: &'a [u32],
    /// -|c|² / 2, shrunk by the slack: a line for each panel.
    pub biases: &'a [CacheLine],
    columns: &'a [CacheLine],
}

impl Group<'_> {
    #[inline(always)]
    pub fn panel(&self, index: usize, dim: usize) -> &[CacheLine] {
        &self.columns[index * dim..][..dim]
    }
}

impl Panels {
    pub fn new(clusters: usize, dim: usize, most_groups: usize) -> Self {
        // A group must be enough work to be worth a bound.
        const LEAST_LINES: usize = 32;
        let panels = CacheLine::count_for(clusters);
        let least = panels.div_ceil(most_groups).max(LEAST_LINES.div_ceil(dim));
        Self {
            dim,
            panels_per_group: least.next_multiple_of(2),
            clusters: (0..clusters as u32).collect(),
            slots: (0..clusters as u32).collect(),
            columns: vec![CacheLine([FAR; CacheLine::LEN]); panels * dim],
            biases: vec![CacheLine([f32::NEG_INFINITY; CacheLine::LEN]); panels],
        }
    }

    pub fn groups(&self) -> usize {
        self.biases.len().div_ceil(self.panels_per_group)
    }

    #[inline(always)]
    pub fn group(&self, index: usize) -> Group<'_> {
        let start = index * self.panels_per_group;
        let end = (start + self.panels_per_group).min(self.biases.len());
        Group {
            first_slot: start * CacheLine::LEN,
            clusters: &self.clusters[start * CacheLine::LEN..(end * CacheLine::LEN).min(self.clusters.len())],
            biases: &self.biases[start..end],
            columns: &self.columns[start * self.dim..end * self.dim],
        }
    }

    /// A point without a cluster gets a slot that no centre has.
    #[inline(always)]
    pub fn slot(&self, cluster: u32) -> u32 {
        self.slots.get(cluster as usize).copied().unwrap_or(u32::MAX)
    }

    #[inline(always)]
    pub fn group_of(&self, cluster: u32) -> usize {
        self.slots[cluster as usize] as usize / (self.panels_per_group * CacheLine::LEN)
    }

    /// Chooses the groups anew. `fill` must follow.
    pub fn arrange(&mut self, centres: &[f32]) {
        bisect(&mut self.clusters, centres, self.dim, self.panels_per_group * CacheLine::LEN);
        for (slot, &cluster) in self.clusters.iter().enumerate() {
            self.slots[cluster as usize] = slot as u32;
        }
    }

    pub fn fill(&mut self, centres: &[f32]) {
        let dim = self.dim;
        let panels =
            (self.clusters.par_chunks(CacheLine::LEN), self.columns.par_chunks_mut(dim), &mut self.biases);
        panels.into_par_iter().with_min_len(LINES_PER_TASK / dim).for_each(|(clusters, columns, biases)| {
            for (lane, &cluster) in clusters.iter().enumerate() {
                let centre = &centres[cluster as usize * dim..][..dim];
                columns.iter_mut().zip(centre).for_each(|(column, &value)| column.0[lane] = value);
                biases.0[lane] = dot(centre, centre) * (slack(dim) - 1.0) / 2.0;
            }
        });
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    let lanes = a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

/// Splits the clusters by a balanced 2-means, again and again, until each part is one group.
fn bisect(clusters: &mut [u32], centres: &[f32], dim: usize, group_size: usize) {
    const ROUNDS: usize = 4;
    if clusters.len() <= group_size {
        return;
    }
    let middle = clusters.len().div_ceil(group_size) / 2 * group_size;
    let centre = |cluster: u32| &centres[cluster as usize * dim..][..dim];
    for _ in 0..ROUNDS {
        let mut direction = vec![0.0; dim];
        for (side, sign) in [(&clusters[..middle], -1.0), (&clusters[middle..], 1.0)] {
            let weight = sign / side.len() as f32;
            for &cluster in side {
                direction.iter_mut().zip(centre(cluster)).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        let mut projected = clusters.iter().map(|&id| (dot(centre(id), &direction), id)).collect_vec();
        projected.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        clusters.iter_mut().set_from(projected.into_iter().map(|(_, cluster)| cluster));
    }
    let (low, high) = clusters.split_at_mut(middle);
    rayon::join(|| bisect(low, centres, dim, group_size), || bisect(high, centres, dim, group_size));
}
