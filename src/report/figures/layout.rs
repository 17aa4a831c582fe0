//! Divides points into series, and the series into panels where one plot cannot hold them all.

use itertools::Itertools;

use crate::report::chart::{Chart, MAX_SERIES, Mark, STYLES, Scale, Series, SeriesStyle, Stroke};
use crate::report::design::Design;

const MAX_PANELS: usize = 6;
/// The most series that a figure holds.
pub const CAPACITY: usize = MAX_PANELS * MAX_SERIES;

/// Points that are drawn as one series.
pub struct PointGroup {
    pub label: String,
    /// Indices into the design's points.
    pub members: Vec<usize>,
    style: SeriesStyle,
}

impl PointGroup {
    pub fn series(&self, stroke: Stroke, marks: Vec<Mark>) -> Series {
        Series::new(&self.label, self.style, stroke, marks)
    }
}

/// The title and the groups of each panel.
pub struct Layout(Vec<(String, Vec<PointGroup>)>);

impl Layout {
    /// Places every one of `points`, or gives `None` if they are too many. Each series runs `along` an axis, if any.
    pub fn of(design: &Design, points: &[usize], along: Option<usize>) -> Option<Self> {
        let levels = |index: usize, axes: &[usize]| {
            axes.iter().map(|&axis| design.points[index].levels[axis]).collect_vec()
        };
        let grouped = |points: &[usize], axes: &[usize]| {
            let groups = points.iter().copied().into_group_map_by(|&index| levels(index, axes));
            groups.into_iter().sorted().map(|(_, members)| members).collect_vec()
        };
        let free = (0..design.axes.len()).filter(|&axis| Some(axis) != along).collect_vec();
        let groups = grouped(points, &free);
        if groups.len() > CAPACITY {
            return None;
        }
        let label =
            |index: usize, axes: &[usize]| design.label(&design.points[index], |axis| axes.contains(&axis));
        let rest = |held: &[usize]| free.iter().copied().filter(|axis| !held.contains(axis)).collect_vec();

        // Best of all, each panel holds one or two axes at a value, and a series looks the same in every panel.
        let firsts = groups.iter().map(|members| members[0]).collect_vec();
        let fits = |held: &Vec<usize>| {
            grouped(&firsts, held).len() <= MAX_PANELS && grouped(&firsts, &rest(held)).len() <= MAX_SERIES
        };
        let choices = (0..=2).flat_map(|count| free.iter().rev().copied().combinations(count));
        let held = choices.filter(fits).min_by_key(|held| grouped(&firsts, held).len());
        let Some(held) = held.filter(|_| !design.runs.is_search()) else {
            let name = |index: usize| {
                if along.is_some() { label(index, &free) } else { design.name(&design.points[index]) }
            };
            return Some(Self::in_turn(groups.into_iter().sorted().collect(), name));
        };
        let shown = rest(&held);
        let kinds = firsts.iter().map(|&index| levels(index, &shown)).sorted().dedup().collect_vec();
        let group = |members: Vec<usize>| {
            let kind = kinds.partition_point(|kind| *kind < levels(members[0], &shown));
            PointGroup { label: label(members[0], &shown), style: STYLES[kind], members }
        };
        let panel = |members: Vec<usize>| {
            (label(members[0], &held), grouped(&members, &shown).into_iter().map(group).collect())
        };
        Some(Self(grouped(points, &held).into_iter().map(panel).collect()))
    }

    /// Fills the panels in the order of the groups.
    fn in_turn(groups: Vec<Vec<usize>>, name: impl Fn(usize) -> String) -> Self {
        let panels = groups.len().div_ceil(MAX_SERIES).max(1);
        let group = |(members, style): (&Vec<usize>, SeriesStyle)| PointGroup {
            label: name(members[0]),
            members: members.clone(),
            style,
        };
        let panel = |groups: &[Vec<usize>]| (String::new(), groups.iter().zip(STYLES).map(group).collect());
        Self(groups.chunks(groups.len().div_ceil(panels).max(1)).map(panel).collect())
    }

    pub fn charts(&self, x: &Scale, y: &Scale, series: impl Fn(&PointGroup) -> Series) -> Vec<Chart> {
        // Beside series that are named by a key, one whose trainer lacks that key needs a name too.
        let has_labels = self.0.iter().flat_map(|(_, groups)| groups).any(|group| !group.label.is_empty());
        let series = |group: &PointGroup| match series(group) {
            own if has_labels && own.label.is_empty() => Series { label: "unset".into(), ..own },
            own => own,
        };
        let chart = |(title, groups): &(String, Vec<PointGroup>)| Chart {
            title: title.clone(),
            ..Chart::new(x.clone(), y.clone(), groups.iter().map(&series).collect())
        };
        self.0.iter().map(chart).collect()
    }
}
