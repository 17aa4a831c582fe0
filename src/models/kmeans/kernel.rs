//! Squared distances in SIMD: the exact ones that decide a label, and two quicker kinds that rule centres out.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x32, u32x16};

use super::panels::Group;
use crate::math::padded::{CacheLine, prefetch};

/// Points that `screen` takes at once.
pub const TILE: usize = 8;

/// The squared distance that decides which centre is nearest.
#[inline(always)]
pub fn distance<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let b = &b[..a.len()];
    let (Some(a_end), Some(b_end)) = (a.last_chunk(), b.last_chunk()) else {
        return a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum();
    };
    // The last line overlaps those before it, so only its new lanes count.
    let new_lanes = lanes(simd).simd_ge((CacheLine::LEN - a.len() % CacheLine::LEN) as u32);
    let gap = f32x16::load_array_ref(simd, a_end) - f32x16::load_array_ref(simd, b_end);
    let mut sum = new_lanes.select(gap * gap, f32x16::splat(simd, 0.0));
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        let gap = f32x16::load_array_ref(simd, a) - f32x16::load_array_ref(simd, b);
        sum = gap.mul_add(gap, sum);
    }
    sum.reduce_sum()
}

#[inline(always)]
fn lanes<S: Simd>(simd: S) -> u32x16<S> {
    u32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

/// For sixteen points, given a line for each coordinate: the nearest centre, the distance to it and that to the next.
/// With fewer coordinates than a line holds, these round exactly as `distance` does.
#[inline(always)]
pub fn two_nearest<S: Simd>(
    simd: S,
    columns: &[CacheLine],
    centres: &[f32],
) -> ([u32; CacheLine::LEN], f32x16<S>, f32x16<S>) {
    let far = f32x16::splat(simd, f32::INFINITY);
    let mut nearest = u32x16::splat(simd, 0);
    let (mut least, mut second) = (far, far);
    for (cluster, centre) in (0u32..).zip(centres.chunks(columns.len())) {
        let mut sum = f32x16::splat(simd, 0.0);
        for (column, &value) in columns.iter().zip(centre) {
            let gap = column.get(simd) - value;
            sum += gap * gap;
        }
        nearest = sum.simd_lt(least).select(u32x16::splat(simd, cluster), nearest);
        (least, second) = (least.min(sum), second.min(least.max(sum)));
    }
    (nearest.to_array(), least, second)
}

/// Sets `distances` to those from `point` to each centre of the group, and gives the least.
#[inline(always)]
pub fn scan<S: Simd>(simd: S, point: &[f32], group: &Group, distances: &mut [CacheLine]) -> f32 {
    let mut least = f32x16::splat(simd, f32::INFINITY);
    let (fours, rest) = point.as_chunks::<4>();
    for (panel, distances) in distances.iter_mut().enumerate() {
        let (column_fours, column_rest) = group.panel(panel, point.len()).as_chunks::<4>();
        let mut sums = [f32x16::splat(simd, 0.0); 4];
        for (values, columns) in fours.iter().zip(column_fours) {
            for i in 0..4 {
                let gap = columns[i].get(simd) - values[i];
                sums[i] = gap.mul_add(gap, sums[i]);
            }
        }
        for (&value, column) in rest.iter().zip(column_rest) {
            let gap = column.get(simd) - value;
            sums[0] = gap.mul_add(gap, sums[0]);
        }
        let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        distances.set(sum);
        least = least.min(sum);
    }
    least.reduce_min()
}

/// The points that `screen` takes in one call.
pub struct Tile<'a> {
    pub rows: [&'a [f32]; TILE],
    /// -|x|² / 2, shrunk by the slack.
    pub biases: [f32; TILE],
    /// The slot of each point's own centre.
    pub slots: [u32; TILE],
    /// A tile's worth of rows from here on are fetched meanwhile, so that memory and arithmetic overlap.
    pub ahead: *const f32,
}

/// In the first lanes, a lower bound on each point's squared distance to the group's centres, its own aside.
///
/// |x - c|² = -2 (x·c - |c|² / 2 - |x|² / 2), which is one multiply-add a coordinate.
#[inline(always)]
pub fn screen<S: Simd>(simd: S, tile: &Tile, group: &Group, dim: usize) -> f32x16<S> {
    let mut best = [f32x16::splat(simd, f32::NEG_INFINITY); TILE];
    let mut panel = 0;
    // Each call keeps as many sums as the registers hold.
    while S::f32s::LEN == CacheLine::LEN && panel + 2 <= group.biases.len() {
        raise::<S, TILE, 2>(simd, tile, 0, group, panel, dim, &mut best);
        panel += 2;
    }
    for panel in panel..group.biases.len() {
        if S::f32s::LEN == CacheLine::LEN {
            raise::<S, TILE, 1>(simd, tile, 0, group, panel, dim, &mut best);
        } else {
            raise::<S, { TILE / 2 }, 1>(simd, tile, 0, group, panel, dim, &mut best);
            raise::<S, { TILE / 2 }, 1>(simd, tile, TILE / 2, group, panel, dim, &mut best);
        }
    }
    let [a, b, c, d, e, f, g, h] = best;
    let halves = fold(fold(fold(a, b), fold(c, d)), fold(fold(e, f), fold(g, h)));
    let mut biases = [0.0; CacheLine::LEN];
    biases[..TILE].copy_from_slice(&tile.biases);
    (fold(halves, halves) + f32x16::load_array(simd, biases)) * -2.0
}

/// The greater of each two neighbouring lanes, `a`'s first.
#[inline(always)]
fn fold<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
    let (even, odd) = a.deinterleave(b);
    even.max(odd)
}

/// Raises `best` by the scores of `ROWS` points against `PANELS` panels.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the indices are unrolled into registers")]
fn raise<S: Simd, const ROWS: usize, const PANELS: usize>(
    simd: S,
    tile: &Tile,
    first_row: usize,
    group: &Group,
    first_panel: usize,
    dim: usize,
    best: &mut [f32x16<S>; TILE],
) {
    let mut rows: [&[f32]; ROWS] = [&[]; ROWS];
    let mut panels: [&[CacheLine]; PANELS] = [&[]; PANELS];
    let mut scores = [[f32x16::splat(simd, 0.0); ROWS]; PANELS];
    for r in 0..ROWS {
        rows[r] = &tile.rows[first_row + r][..dim];
    }
    for p in 0..PANELS {
        panels[p] = group.panel(first_panel + p, dim);
        scores[p] = [group.biases[first_panel + p].get(simd); ROWS];
    }
    for d in 0..dim {
        prefetch(tile.ahead.wrapping_add(d * TILE));
        for r in 0..ROWS {
            for p in 0..PANELS {
                scores[p][r] = panels[p][d].get(simd).mul_add(rows[r][d], scores[p][r]);
            }
        }
    }
    for p in 0..PANELS {
        let slots = lanes(simd) + (group.first_slot + (first_panel + p) * CacheLine::LEN) as u32;
        for r in 0..ROWS {
            let best = &mut best[first_row + r];
            *best = slots.simd_eq(tile.slots[first_row + r]).select(*best, best.max(scores[p][r]));
        }
    }
}

/// Bounds that `candidates` compares at once.
pub const BOUNDS_PER_STEP: usize = 32;

/// Lists the places below `count` where `lower <= upper`, and gives their number. `list` needs a step of spare room.
#[inline(always)]
pub fn candidates<S: Simd>(simd: S, lower: &[u16], upper: &[u16], count: usize, list: &mut [u16]) -> usize {
    let mut places = u16x32::load_array(simd, std::array::from_fn(|place| place as u16));
    let mut found = 0;
    for (lower, upper) in lower.as_chunks().0.iter().zip(upper.as_chunks().0) {
        let chosen = u16x32::load_array_ref(simd, lower).simd_le(u16x32::load_array_ref(simd, upper))
            & places.simd_lt(count as u16);
        places.compress(chosen).store_slice(&mut list[found..][..BOUNDS_PER_STEP]);
        found += chosen.to_bitmask().count_ones() as usize;
        places += BOUNDS_PER_STEP as u16;
    }
    found
}
