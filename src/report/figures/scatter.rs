//! A dot for each point, where they are too many to name.

use itertools::Itertools;

use crate::report::chart::{MAX_SERIES, Mark, STYLES, Series, Stroke};
use crate::report::design::Design;
use crate::report::stat::Stat;

/// A series for each trainer. Its label is empty if there is only one.
pub fn dots(design: &Design, points: &[usize], mark: impl Fn(usize) -> Option<Mark>) -> Vec<Series> {
    let dot = |&index: &usize| mark(index).map(|mark| Mark { y: Stat::exact(mark.y.mean), ..mark });
    let trainers = design.points.iter().map(|point| point.trainer()).unique().collect_vec();
    if !(2..=MAX_SERIES).contains(&trainers.len()) {
        return vec![Series::new("", STYLES[0], Stroke::Dots, points.iter().filter_map(dot).collect())];
    }
    let series = |(trainer, style)| {
        let own = points.iter().filter(|&&index| design.points[index].trainer() == trainer);
        // Markers tell the trainers apart in grey too.
        Series::new(trainer, style, Stroke::MarkersOnly, own.filter_map(dot).collect())
    };
    trainers.into_iter().zip(STYLES).map(series).collect()
}
