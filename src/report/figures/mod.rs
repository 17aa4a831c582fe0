//! Which plots an experiment gets. One that would be empty is left out.

mod by_setting;
mod curve;
mod over_time;
mod selection;
mod shares;

use itertools::Itertools;
use serde::Serialize;

use super::baseline::Baseline;
use super::chart::Chart;
use super::design::Design;

/// The section of the page that two kinds of plot share.
const COURSE: &str = "The course of training";

#[derive(Serialize)]
pub struct Figure {
    /// The SVG file's stem.
    pub name: String,
    pub section: &'static str,
    pub caption: String,
    pub svg: String,
}

/// A log that cannot be read costs a warning, and not the report.
pub fn all(design: &Design, baseline: Option<&Baseline>, warnings: &mut Vec<String>) -> Vec<Figure> {
    let mut gallery = Gallery::default();
    by_setting::draw(&mut gallery, design, baseline);
    over_time::draw(&mut gallery, design);
    shares::draw(&mut gallery, design);
    gallery.faults.sort();
    gallery.faults.dedup();
    if let Some(first) = gallery.faults.first() {
        warnings.push(format!("The plots leave out {} damaged log(s): {first}", gallery.faults.len()));
    }
    gallery.figures
}

#[derive(Default)]
struct Gallery {
    figures: Vec<Figure>,
    faults: Vec<String>,
}

impl Gallery {
    /// `draw` is given the name, once that is safe for a file, and the caption.
    fn add(
        &mut self,
        section: &'static str,
        name: &str,
        caption: String,
        draw: impl FnOnce(&str, &str) -> String,
    ) {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { '-' };
        let stem: String = name.chars().take(120).map(safe).collect();
        let mut names = (1..).map(|copy| if copy == 1 { stem.clone() } else { format!("{stem}-{copy}") });
        let name =
            names.find(|name| self.figures.iter().all(|figure| figure.name != *name)).unwrap_or_default();
        self.figures.push(Figure { svg: draw(&name, &caption), name, section, caption });
    }

    fn add_chart(&mut self, section: &'static str, name: &str, caption: String, mut chart: Chart) {
        chart.series.retain(|series| !series.marks.is_empty());
        if chart.series.iter().map(|series| series.marks.len()).sum::<usize>() > 1 {
            self.add(section, name, caption, |name, caption| chart.svg(name, caption));
        }
    }

    fn or_fault<T: Default>(&mut self, outcome: anyhow::Result<T>) -> T {
        outcome.map_err(|error| self.faults.push(format!("{error:#}"))).unwrap_or_default()
    }
}

/// Whether values lie so far apart that only a logarithmic axis shows them all.
fn spans(factor: f64, values: impl Iterator<Item = f64>) -> bool {
    let range = values.minmax().into_option();
    range.is_some_and(|(least, most)| least > 0.0 && most >= factor * least)
}
