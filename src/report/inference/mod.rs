//! The statistics that tell a finding from noise. They know nothing of runs or settings.
//!
//! | Part | Job |
//! | --- | --- |
//! | `distributions` | Student's t and Fisher's F |
//! | `interval` | Means, differences and ratios, each with a 95% confidence interval |
//! | `anova` | The share of variance that each of several factors explains |
//! | `pareto` | The options that no other beats in both cost and gain |

mod anova;
mod distributions;
mod interval;
mod pareto;

pub use anova::{Effect, Factor, Feature, Noise, analyse_variance};
pub use interval::{Estimate, Sample};
pub use pareto::pareto_front;

/// Property tests draw the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A draw from the standard normal distribution, by Box and Muller.
#[cfg(test)]
fn normal(random: &mut fastrand::Rng) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.f64()).cos()
}
