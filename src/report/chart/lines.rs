//! Lines, markers and error bars over two axes.

use itertools::Itertools;

use super::canvas::{Canvas, GUIDE, INK, LINE_HEIGHT, STYLES, SeriesStyle, WIDTH, text_width};
use super::scale::{FittedScale, Scale};
use crate::report::stat::Stat;

const TOP: f64 = 10.0;
const BOTTOM: f64 = 235.0;
const RIGHT: f64 = WIDTH - 16.0;
const TICK: f64 = 4.0;
/// A longer series is drawn without markers.
const MAX_MARKERS: usize = 32;

#[derive(Clone, Copy)]
pub struct Mark {
    pub x: f64,
    pub y: Stat,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stroke {
    Line,
    MarkersOnly,
    /// A grey reference, such as ideal scaling.
    Guide,
}

pub struct Series {
    /// It is empty for a lone series, which needs no legend.
    pub label: String,
    /// Chooses the colour, so that a setting keeps its own from one chart to the next.
    pub style_index: usize,
    pub stroke: Stroke,
    pub marks: Vec<Mark>,
}

impl Series {
    fn style(&self) -> SeriesStyle {
        let style = STYLES[self.style_index % STYLES.len()];
        match self.stroke {
            Stroke::Guide => GUIDE,
            Stroke::Line if self.marks.len() > MAX_MARKERS => SeriesStyle { marker: "", ..style },
            _ => style,
        }
    }
}

pub struct Chart {
    pub x: Scale,
    pub y: Scale,
    pub series: Vec<Series>,
}

/// The area that the data is drawn in.
struct PlotArea {
    x: FittedScale,
    y: FittedScale,
    left: f64,
}

impl PlotArea {
    fn x_of(&self, x: f64) -> f64 {
        self.left + self.x.fraction(x) * (RIGHT - self.left)
    }

    fn y_of(&self, y: f64) -> f64 {
        BOTTOM - self.y.fraction(y) * (BOTTOM - TOP)
    }
}

impl Chart {
    pub fn draw(&self) -> Canvas {
        let marks = || self.series.iter().flat_map(|series| &series.marks);
        // An error bar that reaches below zero is cut, where zero is the axis's end.
        let floored = self.y.logarithmic || self.y.from_zero;
        let reach = |&Mark { y: Stat { mean, std_dev }, .. }: &Mark| {
            let bar = std_dev.unwrap_or(0.0);
            [if floored && mean <= bar { mean } else { mean - bar }, mean + bar]
        };
        let y = self.y.fit(marks().flat_map(reach));
        let left = y.ticks.iter().map(|(_, label)| text_width(label)).fold(20.0, f64::max) + 32.0;
        let area = PlotArea { x: self.x.fit(marks().map(|mark| mark.x)), y, left };

        let mut canvas = Canvas::default();
        let axes_end = self.draw_axes(&mut canvas, &area);
        for (index, series) in self.series.iter().enumerate() {
            // Over names, series stand side by side so that they do not hide each other.
            let dodged = self.x.categorical && series.stroke == Stroke::MarkersOnly;
            let shift =
                if dodged { 9.0 * (index as f64 - (self.series.len() - 1) as f64 / 2.0) } else { 0.0 };
            draw_series(&mut canvas, &area, series, shift);
        }
        let labelled = self.series.iter().filter(|series| !series.label.is_empty());
        let entries = labelled
            .map(|series| (series.label.as_str(), series.style(), series.stroke != Stroke::MarkersOnly));
        canvas.legend(axes_end, &entries.collect_vec());
        canvas
    }

    /// Returns the y at which their labels end.
    fn draw_axes(&self, canvas: &mut Canvas, area: &PlotArea) -> f64 {
        let left = area.left;
        for (value, label) in &area.y.ticks {
            let y = area.y_of(*value);
            canvas.rule((left, y), (RIGHT, y), "#e6e6e6");
            canvas.rule((left - TICK, y), (left, y), INK);
            canvas.text(left - TICK - 3.0, y, "end", label);
        }
        // A number that would touch the one before is dropped; a name moves down a line.
        let mut line_ends = vec![f64::NEG_INFINITY];
        for (value, label) in &area.x.ticks {
            let tick = area.x_of(*value);
            let half = text_width(label) / 2.0;
            canvas.rule((tick, BOTTOM), (tick, BOTTOM + TICK), INK);
            let x = tick.min(WIDTH - half);
            let fits = |end: &f64| end + 5.0 < x - half;
            if self.x.categorical && line_ends.len() < 4 && !line_ends.iter().any(fits) {
                line_ends.push(f64::NEG_INFINITY);
            }
            if let Some(line) = line_ends.iter().position(fits) {
                line_ends[line] = x + half;
                canvas.text(x, BOTTOM + 14.0 + line as f64 * 14.0, "middle", label);
            }
        }
        canvas.rule((left, TOP), (left, BOTTOM), INK);
        canvas.rule((left, BOTTOM), (RIGHT, BOTTOM), INK);
        let label_y = BOTTOM + 19.0 + line_ends.len() as f64 * 14.0;
        canvas.text((left + RIGHT) / 2.0, label_y, "middle", &self.x.label);
        canvas.upright_text(11.0, (TOP + BOTTOM) / 2.0, &self.y.label);
        label_y + LINE_HEIGHT * 0.7
    }
}

fn draw_series(canvas: &mut Canvas, area: &PlotArea, series: &Series, shift: f64) {
    let style = series.style();
    let place = |mark: &Mark| (area.x_of(mark.x) + shift, area.y_of(mark.y.mean));
    if series.stroke != Stroke::MarkersOnly {
        canvas.line(series.marks.iter().map(place), style);
    }
    for mark in series.marks.iter().filter(|_| !style.marker.is_empty()) {
        let (x, _) = place(mark);
        if let Some(std_dev) = mark.y.std_dev.filter(|&std_dev| std_dev > 0.0) {
            let [low, high] = [mark.y.mean - std_dev, mark.y.mean + std_dev].map(|y| area.y_of(y));
            let bar = format!("M{:.1} {low:.1}h6m-3 0V{high:.1}m-3 0h6", x - 3.0);
            canvas.element(format_args!(r#"<path d="{bar}" fill="none" stroke="{}"/>"#, style.colour));
        }
        canvas.marker(place(mark), style);
    }
}
