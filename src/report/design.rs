//! What a sweep varies, recovered from its runs.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::inference::Sample;
use super::metric::ReportedMetric;
use super::quantity::{Quantity, is_geometric, short_form};
use super::run_table::{RunRow, RunTable};
use super::stat::Stat;
use super::{trainers, unlike};
use crate::record::SearchedValues;

pub const WORKER_KEYS: [&str; 2] = ["cluster.ranks", "cluster.threads"];

/// A setting that varies, or several that only ever move together.
pub struct Axis<'a> {
    /// The first key names the axis.
    pub keys: Vec<&'a str>,
    /// The first key's values: quantities in rising order, then the others as they appear.
    pub levels: Vec<&'a str>,
    /// It is false for a result column that tells runs of equal settings apart.
    pub is_setting: bool,
    /// If a search drew it from a range, whether that range is logarithmic.
    pub is_log_range: Option<bool>,
}

impl Axis<'_> {
    /// The levels as amounts, if they all have one unit. Beside several amounts, a level may be unset.
    pub fn quantities(&self) -> Option<Vec<Option<Quantity>>> {
        let quantities = self.levels.iter().map(|level| Quantity::parse(level)).collect_vec();
        let set = self.levels.iter().filter(|level| !level.is_empty()).count();
        let units = quantities.iter().flatten().map(|quantity| quantity.unit).collect_vec();
        (self.is_ordered() && units.len() == set && units.iter().all_equal()).then_some(quantities)
    }

    /// Whether the levels are mostly amounts, and not a choice among names.
    pub fn is_ordered(&self) -> bool {
        self.is_setting && self.levels.iter().filter_map(|level| Quantity::parse(level)).count() > 1
    }

    pub fn is_logarithmic(&self) -> bool {
        let amounts =
            self.levels.iter().filter_map(|level| Some(Quantity::parse(level)?.amount)).collect_vec();
        let is_positive = amounts.iter().all(|&amount| amount > 0.0);
        is_positive && self.is_log_range.unwrap_or_else(|| is_geometric(&amounts))
    }

    pub fn sets_workers(&self) -> bool {
        WORKER_KEYS.contains(&self.keys[0])
    }
}

/// How a point's runs ended, taken together. Only a finished point is ranked.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Finished,
    Pruned,
    Diverged,
    Failed,
    Unfinished,
}

impl Outcome {
    /// A seed that diverged or was pruned counts against the whole point. A trial also waits for all its seeds.
    fn of(runs: &[&RunRow]) -> Self {
        let has = |outcome: &Self| runs.iter().any(|run| run.text("status") == outcome.name());
        let is_trial = runs.iter().any(|run| run.is_trial());
        let is_finished = has(&Self::Finished) && (!is_trial || runs.iter().all(|run| run.is_done()));
        let stopped = [Self::Diverged, Self::Pruned].into_iter().find(has);
        stopped
            .or(is_finished.then_some(Self::Finished))
            .or(Some(Self::Failed).filter(has))
            .unwrap_or(Self::Unfinished)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "done",
            Self::Pruned => "pruned",
            Self::Diverged => "diverged",
            Self::Failed => "failed",
            Self::Unfinished => "unfinished",
        }
    }
}

/// The runs that differ only in their seed.
pub struct Point<'a> {
    /// For each axis, an index into its levels.
    pub levels: Vec<usize>,
    pub runs: Vec<&'a RunRow>,
    pub outcome: Outcome,
}

impl<'a> Point<'a> {
    fn new(levels: Vec<usize>, runs: Vec<&'a RunRow>) -> Self {
        Self { levels, outcome: Outcome::of(&runs), runs }
    }

    pub fn trial(&self) -> Option<usize> {
        self.runs.iter().find_map(|run| run.text("trial").parse().ok())
    }

    /// The model, or the external program.
    pub fn trainer(&self) -> &'a str {
        self.setting(trainers::MODEL)
    }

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

    pub fn sample(&self, column: &str) -> Sample<'a> {
        self.finished().filter_map(|run| Some((run.text("seed"), run.number(column)?))).collect()
    }

    pub fn workers(&self) -> Option<f64> {
        Stat::of(self.finished().filter_map(RunRow::workers)).map(|workers| workers.mean)
    }
}

pub struct Design<'a> {
    pub runs: &'a RunTable,
    pub axes: Vec<Axis<'a>>,
    /// They are sorted by their trial, if any, and then by their levels.
    pub points: Vec<Point<'a>>,
    /// The results that some finished run has.
    pub metrics: Vec<ReportedMetric>,
}

impl<'a> Design<'a> {
    pub fn of(runs: &'a RunTable) -> Self {
        let is_search = runs.is_search();
        let mut axes: Vec<Axis> = Vec::new();
        for key in runs.decisive_settings().sorted_by_key(|key| (!WORKER_KEYS.contains(key), *key != "model"))
        {
            let mut levels = runs.values(key);
            if levels.len() < 2 || trainers::is_part_of_trainer(runs, key) {
                continue;
            }
            let moves_with = |axis: &&mut Axis| {
                let pairs =
                    runs.rows.iter().map(|run| (run.text(key), run.text(axis.keys[0]))).unique().count();
                pairs == levels.len() && pairs == axis.levels.len()
            };
            let searched =
                runs.search.iter().flat_map(|search| &search.space).find(|searched| searched.key == key);
            let is_log_range = searched.and_then(|searched| match searched.values {
                SearchedValues::Range { log, .. } => Some(log),
                SearchedValues::Choice { .. } => None,
            });
            // Keys that are drawn from ranges have a new value in each trial, and yet are independent.
            let is_drawn = searched.is_some() || is_search && runs.search.is_none();
            if let Some(axis) = axes.iter_mut().filter(|_| !is_drawn).find(moves_with) {
                axis.keys.push(key);
            } else {
                sort_levels(&mut levels);
                axes.push(Axis { keys: vec![key], levels, is_setting: true, is_log_range });
            }
        }
        let mut points: BTreeMap<Vec<usize>, Vec<&RunRow>> = BTreeMap::new();
        let places = axes.iter().map(|axis| places_of(&axis.levels)).collect_vec();
        for run in &runs.rows {
            let levels = axes.iter().zip(&places).map(|(axis, places)| places[run.text(axis.keys[0])]);
            points.entry(levels.collect()).or_default().push(run);
        }
        let points = points.into_iter().map(|(levels, runs)| Point::new(levels, runs)).collect();
        let mut design = Self { runs, axes, points, metrics: ReportedMetric::present_in(runs) };
        for column in unlike::dividing_columns(runs) {
            design.divide_by(column);
        }
        design.points.sort_by_cached_key(Point::trial);
        design
    }

    /// What the points are called, in the plural.
    pub fn noun(&self) -> &'static str {
        if self.runs.is_search() && self.runs.rows.iter().all(RunRow::is_trial) {
            "trials"
        } else {
            "configurations"
        }
    }

    pub fn axis_of(&self, key: &str) -> Option<usize> {
        self.axes.iter().position(|axis| axis.keys.contains(&key))
    }

    /// Makes `column` an axis, if some point holds runs that it tells apart.
    fn divide_by(&mut self, column: &'a str) {
        let parts = self.points.iter().map(|point| unlike::divide(&point.runs, column)).collect_vec();
        if parts.iter().all(|parts| parts.len() == 1) {
            return;
        }
        let cells = parts.iter().flatten().map(|&(cell, _)| cell).unique();
        let mut levels = cells.collect_vec();
        sort_levels(&mut levels);
        let places = places_of(&levels);
        for (whole, parts) in std::mem::take(&mut self.points).into_iter().zip(parts) {
            for (cell, runs) in parts {
                let levels = whole.levels.iter().copied().chain([places[cell]]);
                self.points.push(Point::new(levels.collect(), runs));
            }
        }
        self.points.sort_by(|left, right| left.levels.cmp(&right.levels));
        self.axes.push(Axis { keys: vec![column], levels, is_setting: false, is_log_range: None });
    }

    /// The metrics, each followed by its coverage if `shown` lets that column through.
    pub fn metrics_with_coverage(&self, shown: impl Fn(&str) -> bool) -> Vec<ReportedMetric> {
        let coverage = |metric: &ReportedMetric| metric.coverage().filter(|coverage| shown(&coverage.column));
        self.metrics.iter().flat_map(|metric| [Some(metric.clone()), coverage(metric)]).flatten().collect()
    }

    pub fn varying_keys(&self) -> Vec<&'a str> {
        self.axes.iter().flat_map(|axis| axis.keys.iter().copied()).collect()
    }

    /// Names a trial by its number, and any other point by all its settings.
    pub fn name(&self, point: &Point) -> String {
        let Some(trial) = point.trial() else { return self.label(point, |_| true) };
        // Each point of a sweep beside the search has its own trials.
        let space = self.runs.search.iter().flat_map(|search| &search.space);
        let searched = space.filter_map(|searched| self.axis_of(&searched.key)).collect_vec();
        let swept = self.label(point, |axis| {
            !searched.is_empty() && !searched.contains(&axis) && self.axes[axis].is_setting
        });
        if swept.is_empty() { format!("trial {trial}") } else { format!("trial {trial}, {swept}") }
    }

    /// Names a point by the axes that `shown` lets through, as in "ranks = 2, merge = average".
    pub fn label(&self, point: &Point, shown: impl Fn(usize) -> bool) -> String {
        let name = |index: usize| {
            let axis = &self.axes[index];
            let level = axis.levels[point.levels[index]];
            let key = axis.keys[0];
            let key = key.rsplit('.').next().filter(|_| axis.is_setting).unwrap_or(key);
            // Among several trainers, an empty cell is a key that this one lacks.
            let is_unset = axis.is_setting && self.axis_of(trainers::MODEL).is_none();
            (is_unset || !level.is_empty()).then(|| format!("{key} = {}", short_form(level)))
        };
        (0..self.axes.len()).filter(|&index| shown(index)).filter_map(name).join(", ")
    }
}

fn places_of<'a>(levels: &[&'a str]) -> HashMap<&'a str, usize> {
    levels.iter().copied().zip(0..).collect()
}

fn sort_levels(levels: &mut Vec<&str>) {
    let rank = |cell: &str| {
        let quantity = Quantity::parse(cell);
        (!cell.is_empty(), quantity.is_none(), quantity)
    };
    let ranked = levels.iter().map(|&level| (rank(level), level));
    let sorted = ranked.sorted_by(|left, right| left.0.partial_cmp(&right.0).unwrap_or(Ordering::Equal));
    *levels = sorted.map(|(_, level)| level).collect();
}
