//! Rounds 64-bit coordinates to 32 bits, after taking off the offset of any column that lies far from zero.

use itertools::Itertools;

use crate::cluster::Cluster;

/// A column has an offset if it lies this many times farther from zero than it is wide.
const FAR: f64 = 16.0;
/// Farther out than this, 32 bits leave a column fewer than a thousand values.
const TOO_FAR: f64 = 1e4;

#[derive(Default)]
pub struct Rounding {
    /// It is empty if no column has one.
    pub offsets: Vec<f64>,
    /// A coordinate that is lost in 32 bits once its offset is added again.
    pub needs_64_bits: Option<usize>,
    seen: Vec<Extent>,
}

#[derive(Clone, Copy)]
struct Extent {
    low: f64,
    high: f64,
    lost_digits: bool,
}

impl Extent {
    const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, lost_digits: false };

    #[inline]
    fn add(&mut self, low: f64, high: f64, lost_digits: bool) {
        self.low = if low < self.low { low } else { self.low };
        self.high = if high > self.high { high } else { self.high };
        self.lost_digits |= lost_digits;
    }
}

impl Rounding {
    pub fn with_offsets(offsets: Vec<f64>) -> Self {
        Self { offsets, ..Self::default() }
    }

    /// A reader of 64-bit numbers calls this first, on every rank.
    pub fn begin(&mut self, dim: usize) {
        self.seen = vec![Extent::EMPTY; dim];
    }

    pub fn has_begun(&self) -> bool {
        !self.seen.is_empty()
    }

    #[inline]
    pub fn round(&mut self, column: usize, value: f64) -> f32 {
        self.seen[column].add(value, value, f64::from(value as f32) != value);
        (value - self.offsets.get(column).unwrap_or(&0.0)) as f32
    }

    /// The offsets that would save digits. They follow from all ranks' rows, so the ranks' number cannot matter.
    pub fn better_offsets(&mut self, cluster: &Cluster) -> Option<Vec<f64>> {
        // JSON keeps integers exactly.
        let own = self.seen.iter().map(|seen| (seen.low.to_bits(), seen.high.to_bits(), seen.lost_digits));
        let mut all = vec![Extent::EMPTY; self.seen.len()];
        for rank in cluster.all_gather_json(&own.collect_vec()) {
            for (extent, (low, high, lost_digits)) in all.iter_mut().zip(rank) {
                extent.add(f64::from_bits(low), f64::from_bits(high), lost_digits);
            }
        }
        let is_far = |seen: &Extent, times: f64| {
            seen.lost_digits && seen.low < seen.high && times * (seen.high - seen.low) <= seen.low.abs()
        };
        self.needs_64_bits = all.iter().position(|seen| is_far(seen, TOO_FAR));
        let offset = |seen: Extent| if is_far(&seen, FAR) { seen.low.midpoint(seen.high) } else { 0.0 };
        Some(all.into_iter().map(offset).collect_vec()).filter(|offsets| offsets.iter().any(|&by| by != 0.0))
    }
}
