//! One pass over a block of points: loosen the bounds, tighten those in doubt, and settle what doubt remains.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use super::kernel::{self, BOUNDS_PER_STEP, TILE, Tile};
use super::panels::Panels;
use super::points::Points;
use super::search::UNLABELLED;
use crate::math::line::{self, Line};

/// A point's change of cluster.
#[derive(Clone, Copy)]
pub struct Move {
    pub row: usize,
    pub from: u32,
    pub to: u32,
}

/// Turns squared distances into 16-bit bounds on the distance, rounded to the safe side.
#[derive(Clone, Copy)]
pub struct Ruler {
    marks_per_unit: f32,
    slack: f32,
}

impl Ruler {
    pub fn new(typical_distance: f32, dim: usize) -> Self {
        // The floor keeps what squares lose to underflow well below one mark.
        Self { marks_per_unit: 16_384.0 / typical_distance.max(1e-9), slack: kernel::slack(dim) }
    }

    /// `u16::MAX` stands for any greater distance too, since no lower bound exceeds it.
    #[inline(always)]
    fn above(self, squared: f32) -> u16 {
        ((squared * (1.0 + self.slack)).sqrt() * self.marks_per_unit + 1.0) as u16
    }

    #[inline(always)]
    fn below(self, squared: f32) -> u16 {
        ((squared * (1.0 - self.slack)).sqrt() * self.marks_per_unit) as u16
    }

    pub fn drift(self, squared: f32) -> u16 {
        if squared > 0.0 { self.above(squared) } else { 0 }
    }
}

/// What all blocks share.
pub struct Pass<'a> {
    pub points: &'a Points,
    pub centres: &'a [f32],
    pub panels: &'a Panels,
    pub ruler: Ruler,
    /// How far each centre has moved since the last pass.
    pub drifts: Vec<u16>,
    pub group_drifts: Vec<u16>,
}

impl Pass<'_> {
    #[inline(always)]
    fn centre(&self, cluster: u32) -> &[f32] {
        &self.centres[cluster as usize * self.points.dim..][..self.points.dim]
    }
}

pub struct Scratch {
    pub moves: Vec<Move>,
    list: Vec<u16>,
    /// Each point's least lower bound, and the group that has it.
    least: Vec<u16>,
    likeliest: Vec<u32>,
    doubted: Vec<Doubted>,
    origin: Vec<f32>,
    distances: Vec<Line>,
}

/// What a pass has worked out for a point in doubt.
#[derive(Clone, Copy, Default)]
struct Doubted {
    own_distance: f32,
    bias: f32,
    slot: u32,
}

impl Scratch {
    pub fn new(rows: usize, pass: &Pass) -> Self {
        Self {
            moves: Vec::new(),
            list: vec![0; rows + BOUNDS_PER_STEP],
            least: vec![0; rows],
            likeliest: vec![0; rows],
            doubted: vec![Doubted::default(); rows],
            origin: vec![0.0; pass.points.dim],
            distances: vec![Line::default(); pass.panels.panels_per_group()],
        }
    }
}

pub struct Block<'a> {
    pub pass: &'a Pass<'a>,
    pub first: usize,
    pub labels: &'a mut [u32],
    /// Padded to the full size of a block, as is each group's part of `lower`.
    pub upper: &'a mut [u16],
    pub lower: &'a mut [u16],
}

impl Block<'_> {
    /// Leaves the changes in `scratch.moves`, and gives the number of distances screened.
    #[inline(always)]
    pub fn assign<S: Simd>(&mut self, simd: S, scratch: &mut Scratch) -> u64 {
        scratch.moves.clear();
        self.loosen(&mut scratch.least);
        if self.tighten_upper(simd, scratch) == 0 {
            return 0;
        }
        let mut distances = 0;
        for group in 0..self.pass.panels.groups() {
            distances += self.tighten_lower(simd, group, scratch);
        }

        scratch.least.fill(u16::MAX);
        for (group, lower) in self.lower.chunks_exact(self.upper.len()).enumerate() {
            for ((least, likeliest), &lower) in
                scratch.least.iter_mut().zip(&mut scratch.likeliest).zip(lower)
            {
                *likeliest = if lower <= *least { group as u32 } else { *likeliest };
                *least = lower.min(*least);
            }
        }
        for index in
            0..kernel::in_doubt(simd, &scratch.least, self.upper, self.labels.len(), &mut scratch.list)
        {
            self.settle(simd, scratch.list[index].into(), scratch);
        }
        distances as u64
    }

    #[inline(always)]
    fn loosen(&mut self, least: &mut [u16]) {
        for (upper, &label) in self.upper.iter_mut().zip(&*self.labels) {
            *upper = upper.saturating_add(self.pass.drifts.get(label as usize).copied().unwrap_or(0));
        }
        least.fill(u16::MAX);
        for (lower, &drift) in self.lower.chunks_exact_mut(least.len()).zip(&self.pass.group_drifts) {
            for (lower, least) in lower.iter_mut().zip(&mut *least) {
                *lower = lower.saturating_sub(drift);
                *least = (*least).min(*lower);
            }
        }
    }

    /// Gives the number of points in doubt.
    #[inline(always)]
    fn tighten_upper<S: Simd>(&mut self, simd: S, scratch: &mut Scratch) -> usize {
        let pass = self.pass;
        let count = kernel::in_doubt(simd, &scratch.least, self.upper, self.labels.len(), &mut scratch.list);
        for &place in &scratch.list[..count] {
            let place = usize::from(place);
            let (point, label) = (pass.points.row(self.first + place), self.labels[place]);
            let own_distance = match label {
                UNLABELLED => f32::INFINITY,
                _ => kernel::distance(simd, point, pass.centre(label)),
            };
            let bias = kernel::distance(simd, point, &scratch.origin) * ((pass.ruler.slack - 1.0) / 2.0);
            self.upper[place] = self.upper[place].min(pass.ruler.above(own_distance));
            scratch.doubted[place] = Doubted { own_distance, bias, slot: pass.panels.slot(label) };
        }
        count
    }

    /// Gives the number of distances screened.
    #[inline(always)]
    fn tighten_lower<S: Simd>(&mut self, simd: S, group: usize, scratch: &mut Scratch) -> usize {
        let Pass { points, panels, ruler, .. } = *self.pass;
        let lower = &mut self.lower[group * self.upper.len()..][..self.upper.len()];
        let count = kernel::in_doubt(simd, lower, self.upper, self.labels.len(), &mut scratch.list);
        let Some(&last) = scratch.list[..count].last() else { return 0 };
        scratch.list[count..][..TILE].fill(last);
        let group = panels.group(group);
        for places in scratch.list[..count.next_multiple_of(TILE)].as_chunks::<TILE>().0 {
            let mut tile = Tile { rows: [&[]; TILE], biases: [0.0; TILE], slots: [0; TILE] };
            for (i, &place) in places.iter().enumerate() {
                let Doubted { bias, slot, .. } = scratch.doubted[usize::from(place)];
                (tile.rows[i], tile.biases[i], tile.slots[i]) =
                    (points.row(self.first + usize::from(place)), bias, slot);
            }
            let squared = kernel::screen(simd, &tile, &group, points.dim).max(0.0);
            let marks: i32x16<S> = (squared.sqrt() * ruler.marks_per_unit).min(f32::from(u16::MAX)).to_int();
            for (&place, marks) in places.iter().zip(marks.to_array()) {
                lower[usize::from(place)] = marks as u16;
            }
        }
        count * group.clusters.len()
    }

    /// Finds the point's nearest centre among the groups that may hold it.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S, place: usize, scratch: &mut Scratch) {
        let (pass, stride, row) = (self.pass, self.upper.len(), self.first + place);
        let (point, from) = (pass.points.row(row), self.labels[place]);
        let mut best = (scratch.doubted[place].own_distance, from);
        let (likeliest, groups) = (scratch.likeliest[place] as usize, pass.group_drifts.len());
        let mut upper = self.upper[place];
        for turn in likeliest..likeliest + groups {
            let index = if turn < groups { turn } else { turn - groups };
            if self.lower[index * stride + place] > upper {
                continue;
            }
            let (group, before) = (pass.panels.group(index), best);
            let distances = &mut scratch.distances[..group.biases.len()];
            let least = kernel::scan(simd, point, &group, distances).min(best.0);
            let within = least * (1.0 + pass.ruler.slack) + f32::MIN_POSITIVE;
            for (panel, line) in distances.iter().enumerate() {
                let mut rivals = line.get(simd).simd_le(within).to_bitmask();
                while rivals != 0 {
                    let cluster = group.clusters[panel * Line::LEN + rivals.trailing_zeros() as usize];
                    let rival = (kernel::distance(simd, point, pass.centre(cluster)), cluster);
                    best = if rival < best { rival } else { best };
                    rivals &= rivals - 1;
                }
            }

            if best.1 != before.1 && before.1 != UNLABELLED {
                let lower = &mut self.lower[pass.panels.group_of(before.1) * stride + place];
                *lower = pass.ruler.below(before.0).min(*lower);
            }
            let own = (pass.panels.slot(best.1) as usize).wrapping_sub(group.first_slot);
            if let Some(own) = line::floats_mut(distances).get_mut(own) {
                *own = f32::INFINITY;
            }
            let mut others = f32x16::splat(simd, f32::INFINITY);
            for line in &*distances {
                others = others.min(line.get(simd));
            }
            self.lower[index * stride + place] = pass.ruler.below(others.reduce_min());
            upper = pass.ruler.above(best.0);
        }
        (self.labels[place], self.upper[place]) = (best.1, upper);
        if best.1 != from {
            scratch.moves.push(Move { row, from, to: best.1 });
        }
    }
}
