//! The objective, and the points in its order.

use itertools::Itertools;

use crate::report::design::{Design, Outcome, Point};
use crate::report::inference::Estimate;
use crate::report::metric::ReportedMetric;
use crate::spec::SpecError;

pub struct Ranking {
    pub objective: ReportedMetric,
    /// The indices of the finished points that have the objective, the best first. There is at least one.
    pub order: Vec<usize>,
    /// For each point, its objective minus that of the best. The best and the unranked have none.
    pub gaps: Vec<Option<Estimate>>,
    /// The decimals that show the objective.
    pub decimals: usize,
}

impl Ranking {
    pub fn of(design: &Design, named: Option<&str>) -> Result<Option<Self>, SpecError> {
        let Some(objective) = objective(design, named)? else { return Ok(None) };
        let finished = design.points.iter().positions(|point| point.outcome == Outcome::Finished);
        let stats = finished.filter_map(|index| Some((index, design.points[index].stat(&objective.column)?)));
        let stats = stats.sorted_by(|a, b| objective.gain(b.1.mean).total_cmp(&objective.gain(a.1.mean)));
        let (order, stats): (Vec<_>, Vec<_>) = stats.unzip();
        let Some(&best) = order.first() else { return Ok(None) };

        let sample = |index: usize| design.points[index].sample(&objective.column);
        let best = sample(best);
        let mut gaps = vec![None; design.points.len()];
        for &index in &order[1..] {
            gaps[index] = sample(index).minus(&best);
        }
        let decimals = objective.decimals(stats.into_iter());
        Ok(Some(Self { objective, order, gaps, decimals }))
    }

    pub fn best(&self) -> usize {
        self.order[0]
    }

    /// The place of each point, from 1.
    pub fn places(&self) -> Vec<Option<usize>> {
        let mut places = vec![None; self.gaps.len()];
        for (&index, place) in self.order.iter().zip(1..) {
            places[index] = Some(place);
        }
        places
    }

    /// The best point of each trainer, the best first. Plain runs beside a search count as a trainer of their own.
    pub fn best_by_trainer(&self, design: &Design) -> Vec<usize> {
        let kind = |point: &Point| (point.trainer().to_owned(), point.trial().is_some());
        self.order.iter().copied().unique_by(|&index| kind(&design.points[index])).collect()
    }
}

/// The column that the user or the search names. Otherwise it is the first quality, or else the first speed.
fn objective(design: &Design, named: Option<&str>) -> Result<Option<ReportedMetric>, SpecError> {
    let find = |column: &str| design.metrics.iter().find(|metric| metric.column == column);
    if let Some(column) = named {
        let choices = design.metrics.iter().map(|metric| &metric.column).join(", ");
        let problem =
            format!("--y {column}: name a result; the finished runs of {} have {choices}", design.runs.name);
        return find(column).cloned().map(Some).ok_or(SpecError(problem));
    }
    if let Some(search) = &design.runs.search {
        return Ok(find(&search.objective).cloned());
    }
    let speed = design.metrics.iter().find(|metric| metric.is_speed());
    let quality = design.metrics.iter().find(|metric| metric.is_quality());
    // A sweep of nothing but ranks and threads asks about speed, and so does one that leaves the quality as it is.
    let varies_only_workers = !design.axes.is_empty() && design.axes.iter().all(|axis| axis.sets_workers());
    let qualities =
        design.points.iter().filter_map(|point| Some(point.stat(&quality?.column)?.mean)).collect_vec();
    let asks_for_speed = varies_only_workers || qualities.len() > 1 && qualities.iter().all_equal();
    Ok(if asks_for_speed { speed.or(quality) } else { quality.or(speed) }.cloned())
}
