//! Chooses what a plot shows when a sweep has more settings than one plot can hold.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::report::chart::{Mark, Series, Stroke};
use crate::report::design::{Design, Point};

/// Points that are drawn as one series.
pub struct PointGroup {
    pub label: String,
    /// Indices into the design's points.
    pub members: Vec<usize>,
    style_index: usize,
}

impl PointGroup {
    pub fn series(&self, stroke: Stroke, marks: Vec<Mark>) -> Series {
        Series { label: self.label.clone(), style_index: self.style_index, stroke, marks }
    }
}

/// Divides the `usable` points into at most `limit` groups, each running along the axis `along`, if any.
/// Whole axes are held fixed first, so that what remains is a fair comparison. The sentence says what was left out.
pub fn groups_to_plot(
    design: &Design,
    usable: impl Fn(&Point) -> bool,
    along: Option<usize>,
    limit: usize,
) -> (Vec<PointGroup>, String) {
    let grouped = |points: &[usize]| {
        let mut groups: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
        for &index in points {
            let levels =
                design.points[index].levels.iter().enumerate().filter(|&(axis, _)| Some(axis) != along);
            groups.entry(levels.map(|(_, &level)| level).collect()).or_default().push(index);
        }
        groups.into_values().collect_vec()
    };
    let mut points = design.points.iter().positions(usable).collect_vec();
    let mut free = (0..design.axes.len()).filter(|&axis| Some(axis) != along).collect_vec();
    while grouped(&points).len() > limit && free.len() > 1 {
        // As many groups as fit or, if no one axis is enough, as few as possible.
        let merit = |kept: &[usize]| match grouped(kept).len() {
            count if count <= limit => count as isize,
            count => -(count as isize),
        };
        let choices = free.iter().map(|&axis| (axis, at_fullest_level(design, &points, axis)));
        let Some((held, kept)) = choices.max_by_key(|(_, kept)| merit(kept)) else { break };
        free.retain(|&axis| axis != held);
        points = kept;
    }

    let groups = grouped(&points);
    let is_held = |axis| Some(axis) != along && !free.contains(&axis);
    let held = points.first().map(|&index| design.label(&design.points[index], is_held));
    let omitted = (groups.len() > limit).then(|| format!("{limit} of {} settings", groups.len()));
    let shown = omitted.into_iter().chain(held.filter(|held| !held.is_empty())).join(" with ");
    let sentence = if shown.is_empty() { shown } else { format!(" Shows only {shown}.") };
    let label = |members: &Vec<usize>| design.label(&design.points[members[0]], |axis| free.contains(&axis));
    let group = |(style_index, members)| PointGroup { label: label(&members), members, style_index };
    (pick_evenly(groups, limit).enumerate().map(group).collect(), sentence)
}

/// Keeps the points at the level that has most. Of equals it takes the last, since one rank syncs nothing.
fn at_fullest_level(design: &Design, points: &[usize], axis: usize) -> Vec<usize> {
    let by_level = points.iter().copied().into_group_map_by(|&index| design.points[index].levels[axis]);
    by_level.into_iter().max_by_key(|(level, kept)| (kept.len(), *level)).unwrap_or_default().1
}

/// At most `limit` of the items, from the first to the last.
pub fn pick_evenly<T>(items: Vec<T>, limit: usize) -> impl Iterator<Item = T> {
    let last = items.len().saturating_sub(1);
    let is_kept = move |index: usize| (0..limit).any(|pick| pick * last / (limit - 1) == index);
    items.into_iter().enumerate().filter(move |(index, _)| is_kept(*index)).map(|(_, item)| item)
}
