//! Speed-up and efficiency against a baseline.

use itertools::Itertools;

use super::condition::Condition;
use super::design::{Design, Point};
use super::inference::Estimate;
use super::metric::ReportedMetric;
use super::stat::Stat;
use crate::spec::{MetricKind, SpecError};

#[derive(Clone, Copy)]
pub struct Speedup {
    /// Its deviation is that of the point's own runs, over the baseline's mean.
    pub ratio: Stat,
    /// The ratio with its interval. The baseline itself has none.
    pub estimate: Option<Estimate>,
    /// The point's workers, as a multiple of the baseline's.
    pub ideal: Option<f64>,
}

pub struct Baseline {
    pub description: String,
    /// One for each point. It is `None` where the point or its baseline has no finished run.
    pub speedups: Vec<Option<Speedup>>,
}

impl Baseline {
    /// Each point is measured against the one that meets the conditions and is otherwise the same or, if
    /// only one point meets them, against that.
    pub fn choose(design: &Design, named: &[Condition]) -> Result<Option<Self>, SpecError> {
        named.iter().try_for_each(|condition| condition.check(design.runs, "--baseline"))?;
        let conditions = if named.is_empty() { &default_conditions(design) } else { named };
        let speed = design.metrics.iter().find(|metric| metric.is_speed());
        let Some(speed) = speed.filter(|_| !conditions.is_empty()) else { return Ok(None) };
        let meets =
            |point: &&Point| point.runs.iter().any(|run| conditions.iter().all(|each| each.holds(run)));
        let candidates = design.points.iter().filter(meets).collect_vec();
        let wanted = conditions.iter().join(" and ");
        let is_named = |key: &&str| conditions.iter().any(|condition| condition.column == *key);
        let free_axes = design.axes.iter().positions(|axis| !axis.keys.iter().any(is_named)).collect_vec();
        let description = match candidates[..] {
            [] => return Err(SpecError(format!("--baseline: no run of {} has {wanted}", design.runs.name))),
            [only] => design.label(only, |_| true),
            _ => format!("{wanted} with the other settings equal"),
        };
        let compares_workers =
            speed.kind != MetricKind::Latency && design.axes.iter().any(|axis| axis.sets_workers());
        let speedup_of = |point: &Point| {
            let mut alike = candidates.clone();
            for &axis in &free_axes {
                // A result column only chooses among baselines with equal settings.
                if candidates.len() > 1 && design.axes[axis].is_setting || alike.len() > 1 {
                    alike.retain(|other| other.levels[axis] == point.levels[axis]);
                }
            }
            let base = alike.first()?;
            let ideal = point.workers().zip(base.workers()).map(|(workers, base)| workers / base);
            let ideal = ideal.filter(|ideal| compares_workers && ideal.is_normal());
            let [own, theirs] = [point, base].map(|point| point.sample(&speed.column));
            let estimate = if speed.kind == MetricKind::Rate { own.over(&theirs) } else { theirs.over(&own) };
            let estimate = estimate.filter(|_| point.levels != base.levels);
            Some(Speedup { ratio: speed_ratio(speed, point, base)?, estimate, ideal })
        };
        Ok(Some(Self { description, speedups: design.points.iter().map(speedup_of).collect() }))
    }

    pub fn ratios(&self) -> Vec<Option<f64>> {
        self.speedups.iter().map(|&speedup| Some(speedup?.ratio.mean)).collect()
    }

    pub fn estimates(&self) -> Vec<Option<Estimate>> {
        self.speedups.iter().map(|&speedup| speedup?.estimate).collect()
    }

    pub fn efficiencies(&self) -> Vec<Option<f64>> {
        self.speedups.iter().map(|&speedup| Some(speedup?.ratio.mean / speedup?.ideal?)).collect()
    }

    pub fn has_efficiency(&self) -> bool {
        self.efficiencies().iter().any(Option::is_some)
    }
}

fn speed_ratio(speed: &ReportedMetric, point: &Point, base: &Point) -> Option<Stat> {
    let own = point.stat(&speed.column)?;
    let base = base.stat(&speed.column)?.mean;
    let mean = if speed.kind == MetricKind::Rate { own.mean / base } else { base / own.mean };
    mean.is_finite().then(|| Stat { mean, std_dev: own.std_dev.map(|std_dev| mean * std_dev / own.mean) })
}

/// The first point's ranks and threads where those vary; otherwise its level on one axis, a choice
/// before a quantity. A search has no natural baseline.
fn default_conditions(design: &Design) -> Vec<Condition> {
    if design.runs.is_search() {
        return Vec::new();
    }
    let is_latency = design.metrics.iter().any(|metric| metric.kind == MetricKind::Latency);
    let mut axes = design.axes.iter().filter(|axis| axis.sets_workers() && !is_latency).collect_vec();
    if axes.is_empty() {
        axes.extend(design.axes.iter().filter(|axis| axis.is_setting).min_by_key(|axis| axis.is_ordered()));
    }
    let condition = |key: &str| Condition { column: key.into(), value: design.points[0].setting(key).into() };
    axes.iter().map(|axis| condition(axis.keys[0])).collect()
}
