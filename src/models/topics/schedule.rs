//! What happens after each sweep.
//!
//! Hyperparameters that are fitted from the first sweep on make documents so sparse that the chain freezes in a poor
//! optimum. So a run begins with loose documents and tightens them gradually; only then does it fit them, and its
//! last part is averaged.

use super::settings::TopicsSettings;

/// The documents' strength at the start and at the end of the warm-up.
pub const WARM_STRENGTHS: (f32, f32) = (10.0, 3.0);

pub struct SweepSchedule {
    pub sweeps: u64,
    warm_up: u64,
    resample_every: u64,
    pub samples: u64,
    between_samples: u64,
}

impl SweepSchedule {
    /// No sum of a count that is at most `largest_count` may overflow.
    pub fn new(settings: &TopicsSettings, largest_count: u64) -> Self {
        let TopicsSettings { sweeps, resample_every, .. } = *settings;
        let warm_up = (sweeps as f64 * settings.warm_up) as u64;
        let averaged = ((sweeps - warm_up) * 3 / 4).max(1);
        let samples = settings.samples.min(averaged).min(u64::from(u32::MAX) / largest_count);
        Self { sweeps, warm_up, resample_every, samples, between_samples: averaged / samples }
    }

    /// The documents' strength in a sweep of the warm-up.
    pub fn document_strength(&self, sweep: u64) -> Option<f32> {
        let (first, last) = WARM_STRENGTHS;
        (sweep <= self.warm_up).then(|| first * libm::powf(last / first, sweep as f32 / self.warm_up as f32))
    }

    pub fn resamples(&self, sweep: u64) -> bool {
        sweep > self.warm_up && sweep.is_multiple_of(self.resample_every)
    }

    pub fn is_sample(&self, sweep: u64) -> bool {
        let left = self.sweeps - sweep;
        left.is_multiple_of(self.between_samples) && left / self.between_samples < self.samples
    }
}
