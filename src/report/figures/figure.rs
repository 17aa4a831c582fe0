//! The plots of a report, as they are drawn. One that lacks some of the points says so in the picture.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use crate::report::chart::{Canvas, Chart, draw_panels};
use crate::report::design::{Design, Point};
use crate::report::finding::Ranking;

/// Where a figure stands in the page. The first four are parts of the finding, and the others fold away.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Best,
    Importance,
    Front,
    Trials,
    BySetting,
    Cost,
    Training,
}

#[derive(Serialize)]
pub struct Figure {
    /// The SVG file's stem.
    pub name: String,
    pub section: Section,
    pub caption: String,
    pub svg: String,
    /// Its own width, in pixels.
    pub width: f64,
}

/// How many of the design's points a figure shows, and why no more.
#[derive(Clone, Copy)]
pub enum Shown {
    /// All that have the values.
    Available(usize),
    /// The best ones, since more would not fit.
    Leading(usize),
}

pub struct Figures<'a> {
    design: &'a Design<'a>,
    ranking: Option<&'a Ranking>,
    pub drawn: Vec<Figure>,
    /// The error from each log that could not be read.
    pub damaged_logs: BTreeSet<String>,
}

impl<'a> Figures<'a> {
    pub fn new(design: &'a Design, ranking: Option<&'a Ranking>) -> Self {
        Self { design, ranking, drawn: Vec::new(), damaged_logs: BTreeSet::new() }
    }

    /// The `usable` points or, if there are more than `limit`, the `fallback` best of them.
    /// The function that comes with them says how many a figure shows.
    pub fn choose(
        &self,
        usable: impl Fn(&Point) -> bool,
        limit: usize,
        fallback: usize,
    ) -> (Vec<usize>, fn(usize) -> Shown) {
        let points = self.design.points.iter().positions(usable).collect_vec();
        if points.len() <= limit {
            return (points, Shown::Available);
        }
        let places = self.ranking.map(Ranking::places).unwrap_or_default();
        let place = |&index: &usize| places.get(index).copied().flatten().unwrap_or(usize::MAX);
        (points.into_iter().sorted_by_key(place).take(fallback).sorted().collect(), Shown::Leading)
    }

    /// `name` may come from a column, so it is made safe for a file and distinct from the others.
    pub fn add(&mut self, section: Section, name: &str, caption: String, mut canvas: Canvas, shown: Shown) {
        canvas.paragraph(&self.omission(shown).unwrap_or_default());
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { '-' };
        let stem: String = name.chars().take(120).map(safe).collect();
        let mut names = (1..).map(|copy| if copy == 1 { stem.clone() } else { format!("{stem}-{copy}") });
        let name = names.find(|name| self.drawn.iter().all(|other| other.name != *name)).unwrap_or_default();
        self.drawn.push(Figure {
            width: canvas.width.round(),
            svg: canvas.into_svg(&name, &caption),
            name,
            section,
            caption,
        });
    }

    /// Several charts become panels. Fewer than two marks compare nothing, and are left out.
    pub fn add_charts(
        &mut self,
        section: Section,
        name: &str,
        caption: String,
        mut charts: Vec<Chart>,
        shown: Shown,
    ) {
        charts.iter_mut().for_each(|chart| chart.series.retain(|series| !series.marks.is_empty()));
        charts.retain(|chart| !chart.series.is_empty() || !chart.strips.is_empty());
        if charts.iter().flat_map(Chart::marks).count() > 1 {
            self.add(section, name, caption, draw_panels(&charts), shown);
        }
    }

    fn omission(&self, shown: Shown) -> Option<String> {
        let (Shown::Available(count) | Shown::Leading(count)) = shown;
        let total = self.design.points.len();
        let why = match (shown, self.ranking) {
            (Shown::Leading(_), Some(ranking)) => {
                format!("chosen for their {}", ranking.objective.name_in_a_sentence())
            }
            (Shown::Leading(_), None) => "since more would not fit".into(),
            _ if self.design.runs.finished().any(|run| !run.is_timed) => {
                "those with comparable values".into()
            }
            _ => "those that have these values".into(),
        };
        (count < total).then(|| format!("Shows {count} of {total} {}, {why}.", self.design.noun()))
    }

    /// Notes a log's error, and takes the log for empty.
    pub fn unless_damaged<T: Default>(&mut self, outcome: anyhow::Result<T>) -> T {
        outcome.map_err(|error| self.damaged_logs.insert(format!("{error:#}"))).unwrap_or_default()
    }
}
