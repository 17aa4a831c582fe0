//! The points that no other beats in both quality and cost.

use itertools::Itertools;

use crate::report::design::{Design, Outcome};
use crate::report::inference::pareto_front;
use crate::report::metric::ReportedMetric;

pub struct Front {
    pub quality: ReportedMetric,
    pub cost: ReportedMetric,
    /// The indices of the finished points that have both results. There are at least two.
    pub candidates: Vec<usize>,
    /// Those that are on the front, from the cheapest on.
    pub members: Vec<usize>,
}

impl Front {
    pub fn of(design: &Design, quality: &ReportedMetric, cost: &ReportedMetric) -> Option<Self> {
        let finished = design.points.iter().positions(|point| point.outcome == Outcome::Finished);
        let measured = finished.filter_map(|index| {
            let gain =
                |metric: &ReportedMetric| Some(metric.gain(design.points[index].stat(&metric.column)?.mean));
            Some((index, (-gain(cost)?, gain(quality)?)))
        });
        let (candidates, options): (Vec<_>, Vec<_>) = measured.unzip();
        // Runs on one rank all send nothing.
        if options.iter().all(|(cost, _)| *cost == 0.0) || options.len() < 2 {
            return None;
        }
        let members = pareto_front(&options).into_iter().map(|option| candidates[option]).collect_vec();
        Some(Self { quality: quality.clone(), cost: cost.clone(), candidates, members })
    }

    /// The front that a report leads with. Its cost is the one that the user named, or else the training time.
    pub fn leading(
        design: &Design,
        objective: &ReportedMetric,
        cost: Option<&ReportedMetric>,
    ) -> Option<Self> {
        let quality = [objective].into_iter().chain(&design.metrics).find(|metric| metric.is_quality())?;
        let cost = cost.or(design.metrics.iter().find(|metric| metric.column == "train_s"))?;
        Self::of(design, quality, cost)
    }
}
