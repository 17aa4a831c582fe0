//! What a sweep varies, recovered from its runs.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::metric::ReportedMetric;
use super::quantity::{Quantity, short_form};
use super::run_table::{RunRow, RunTable};
use super::stat::Stat;
use super::unlike;

pub const WORKER_KEYS: [&str; 2] = ["cluster.ranks", "cluster.threads"];

/// A setting that varies, or several that only ever move together.
pub struct Axis<'a> {
    /// The first key names the axis.
    pub keys: Vec<&'a str>,
    /// The first key's values: quantities in rising order, then the others as they appear.
    pub levels: Vec<&'a str>,
    /// It is false for a result column that tells runs of equal settings apart.
    pub is_setting: bool,
}

impl Axis<'_> {
    /// The levels as numbers, if they all have one unit.
    pub fn quantities(&self) -> Option<Vec<Quantity>> {
        let quantities: Vec<_> =
            self.levels.iter().map(|level| Quantity::parse(level)).collect::<Option<_>>()?;
        (self.is_setting && quantities.iter().map(|quantity| quantity.unit).all_equal()).then_some(quantities)
    }

    /// Whether the levels are mostly amounts, and not a choice among names.
    pub fn is_ordered(&self) -> bool {
        self.is_setting && self.levels.iter().filter_map(|level| Quantity::parse(level)).count() > 1
    }

    pub fn sets_workers(&self) -> bool {
        WORKER_KEYS.contains(&self.keys[0])
    }
}

/// The runs that differ only in their seed.
pub struct Point<'a> {
    /// For each axis, an index into its levels.
    pub levels: Vec<usize>,
    pub runs: Vec<&'a RunRow>,
}

impl<'a> Point<'a> {
    pub fn setting(&self, key: &str) -> &'a str {
        unlike::shared_cell(&self.runs, key)
    }

    pub fn finished(&self) -> impl Iterator<Item = &'a RunRow> {
        self.runs.iter().copied().filter(|run| run.is_done())
    }

    pub fn has_results(&self) -> bool {
        self.finished().next().is_some()
    }

    pub fn stat(&self, column: &str) -> Option<Stat> {
        Stat::of(self.finished().filter_map(|run| run.number(column)))
    }

    pub fn workers(&self) -> Option<f64> {
        Stat::of(self.finished().filter_map(RunRow::workers)).map(|workers| workers.mean)
    }
}

pub struct Design<'a> {
    pub runs: &'a RunTable,
    pub axes: Vec<Axis<'a>>,
    /// They are sorted by their levels.
    pub points: Vec<Point<'a>>,
    /// The results that some finished run has.
    pub metrics: Vec<ReportedMetric>,
}

impl<'a> Design<'a> {
    pub fn of(runs: &'a RunTable) -> Self {
        let mut axes: Vec<Axis> = Vec::new();
        for key in runs.decisive_settings().sorted_by_key(|key| (!WORKER_KEYS.contains(key), *key != "model"))
        {
            let mut levels = runs.values(key);
            if levels.len() < 2 {
                continue;
            }
            let moves_with = |axis: &&mut Axis| {
                let pairs =
                    runs.rows.iter().map(|run| (run.text(key), run.text(axis.keys[0]))).unique().count();
                pairs == levels.len() && pairs == axis.levels.len()
            };
            if let Some(axis) = axes.iter_mut().find(moves_with) {
                axis.keys.push(key);
            } else {
                levels.sort_by(|left, right| order(left, right));
                axes.push(Axis { keys: vec![key], levels, is_setting: true });
            }
        }
        let mut points: BTreeMap<Vec<usize>, Vec<&RunRow>> = BTreeMap::new();
        for run in &runs.rows {
            let level = |axis: &Axis| axis.levels.iter().position(|&level| level == run.text(axis.keys[0]));
            points.entry(axes.iter().filter_map(level).collect()).or_default().push(run);
        }
        let points = points.into_iter().map(|(levels, runs)| Point { levels, runs }).collect();
        let mut design = Self { runs, axes, points, metrics: ReportedMetric::present_in(runs) };
        for column in unlike::dividing_columns(runs) {
            design.divide_by(column);
        }
        design
    }

    /// Makes `column` an axis, if some point holds runs that it tells apart.
    fn divide_by(&mut self, column: &'a str) {
        let parts = self.points.iter().map(|point| unlike::divide(&point.runs, column)).collect_vec();
        if parts.iter().all(|parts| parts.len() == 1) {
            return;
        }
        let cells = parts.iter().flatten().map(|&(cell, _)| cell).unique();
        let levels = cells.sorted_by(|left, right| order(left, right)).collect_vec();
        for (whole, parts) in std::mem::take(&mut self.points).into_iter().zip(parts) {
            for (cell, runs) in parts {
                let level = levels.iter().position(|&level| level == cell);
                self.points.push(Point { levels: whole.levels.iter().copied().chain(level).collect(), runs });
            }
        }
        self.points.sort_by(|left, right| left.levels.cmp(&right.levels));
        self.axes.push(Axis { keys: vec![column], levels, is_setting: false });
    }

    /// The metrics, each followed by its coverage if `shown` lets that column through.
    pub fn metrics_with_coverage(&self, shown: impl Fn(&str) -> bool) -> Vec<ReportedMetric> {
        let coverage = |metric: &ReportedMetric| metric.coverage().filter(|coverage| shown(&coverage.column));
        self.metrics.iter().flat_map(|metric| [Some(metric.clone()), coverage(metric)]).flatten().collect()
    }

    pub fn varying_keys(&self) -> Vec<&'a str> {
        self.axes.iter().flat_map(|axis| axis.keys.iter().copied()).collect()
    }

    /// Names a point by the axes that `shown` lets through, as in "ranks = 2, merge = average".
    pub fn label(&self, point: &Point, shown: impl Fn(usize) -> bool) -> String {
        let name = |index: usize| {
            let axis = &self.axes[index];
            let level = axis.levels[point.levels[index]];
            let key = axis.keys[0];
            let key = key.rsplit('.').next().filter(|_| axis.is_setting).unwrap_or(key);
            (axis.is_setting || !level.is_empty()).then(|| format!("{key} = {}", short_form(level)))
        };
        (0..self.axes.len()).filter(|&index| shown(index)).filter_map(name).join(", ")
    }
}

fn order(left: &str, right: &str) -> Ordering {
    let rank = |cell: &str| {
        let quantity = Quantity::parse(cell);
        (!cell.is_empty(), quantity.is_none(), quantity)
    };
    rank(left).partial_cmp(&rank(right)).unwrap_or(Ordering::Equal)
}
