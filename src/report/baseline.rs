//! Speed-up and efficiency against a baseline.

use itertools::Itertools;

use super::design::{Design, Point};
use super::metric::Metric;
use super::numbers::Stat;
use super::setting::Condition;
use crate::spec::MetricKind as Kind;
use crate::spec::SpecError;

#[derive(Clone, Copy)]
pub struct Gain {
    /// Its spread is that of the point's own runs, over the baseline's mean.
    pub speedup: Stat,
    /// The point's workers, as a multiple of the baseline's.
    pub ideal: Option<f64>,
}

impl Gain {
    pub fn efficiency(&self) -> Option<f64> {
        Some(self.speedup.mean / self.ideal?)
    }
}

pub struct Baseline {
    pub description: String,
    /// By point; `None` where it or its baseline has no finished run.
    pub gains: Vec<Option<Gain>>,
}

impl Baseline {
    /// Each point is measured against the one that meets the conditions and is otherwise the same or, if
    /// only one point meets them, against that.
    pub fn choose(design: &Design, named: &[Condition]) -> Result<Option<Self>, SpecError> {
        named.iter().try_for_each(|condition| condition.check(design.runs, "--baseline"))?;
        let conditions = if named.is_empty() { &default_conditions(design) } else { named };
        let Some(speed) = design.metrics.iter().find(|metric| metric.is_speed()) else { return Ok(None) };
        if conditions.is_empty() {
            return Ok(None);
        }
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
            speed.kind != Kind::Latency && design.axes.iter().any(|axis| axis.sets_workers());
        let gain = |point: &Point| {
            let alike =
                |other: &&&Point| free_axes.iter().all(|&axis| other.levels[axis] == point.levels[axis]);
            let base = candidates.iter().exactly_one().ok().or_else(|| candidates.iter().find(alike))?;
            let ideal = point.workers().zip(base.workers()).map(|(workers, base)| workers / base);
            let ideal = ideal.filter(|ideal| compares_workers && ideal.is_normal());
            Some(Gain { speedup: speedup(speed, point, base)?, ideal })
        };
        Ok(Some(Self { description, gains: design.points.iter().map(gain).collect() }))
    }

    pub fn has_efficiency(&self) -> bool {
        self.gains.iter().flatten().any(|gain| gain.ideal.is_some())
    }
}

fn speedup(speed: &Metric, point: &Point, base: &Point) -> Option<Stat> {
    let (own, base) = (point.stat(&speed.column)?, base.stat(&speed.column)?.mean);
    let mean = if speed.kind == Kind::Rate { own.mean / base } else { base / own.mean };
    mean.is_finite().then(|| Stat { mean, spread: own.spread.map(|spread| mean * spread / own.mean) })
}

/// The first point's ranks and threads where those vary; otherwise its level on one axis, a choice
/// before a quantity.
fn default_conditions(design: &Design) -> Vec<Condition> {
    let is_latency = design.metrics.iter().any(|metric| metric.kind == Kind::Latency);
    let mut axes = design.axes.iter().filter(|axis| axis.sets_workers() && !is_latency).collect_vec();
    if axes.is_empty() {
        axes.extend(design.axes.iter().min_by_key(|axis| axis.is_ordered()));
    }
    let condition = |key: &str| Condition { column: key.into(), value: design.points[0].setting(key).into() };
    axes.iter().map(|axis| condition(axis.keys[0])).collect()
}
