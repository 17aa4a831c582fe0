//! Lines, markers and error bars over two axes.

use itertools::Itertools;

use super::canvas::{Canvas, GUIDE, INK, LINE_HEIGHT, LegendEntry, SeriesStyle};
use super::scale::{FittedScale, Scale};
use super::text::{text_width, wrap};
use crate::report::stat::Stat;

const TICK: f64 = 4.0;
const STRIP_HEIGHT: f64 = 11.0;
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
    /// A line that holds each value until the next.
    Steps,
    /// Small dots without error bars, for a crowd of marks.
    Dots,
    /// A thin line, for a crowd of curves.
    Thin,
}

pub struct Series {
    /// It is empty for a lone series, which needs no legend.
    pub label: String,
    pub style: SeriesStyle,
    pub stroke: Stroke,
    pub marks: Vec<Mark>,
}

impl Series {
    pub fn new(label: &str, style: SeriesStyle, stroke: Stroke, marks: Vec<Mark>) -> Self {
        let style = match stroke {
            Stroke::Guide => GUIDE,
            Stroke::Steps | Stroke::Thin => SeriesStyle { marker: "", dashes: "none", ..style },
            Stroke::Dots => style.as_dot(),
            Stroke::Line if marks.len() > MAX_MARKERS => SeriesStyle { marker: "", ..style },
            Stroke::Line | Stroke::MarkersOnly => style,
        };
        Self { label: label.into(), style, stroke, marks }
    }
}

/// Things that have an x but no y. They stand in a shaded row under the plot.
pub struct Strip {
    pub label: &'static str,
    pub style: SeriesStyle,
    pub xs: Vec<f64>,
}

pub struct Chart {
    /// It names a panel among several.
    pub title: String,
    pub x: Scale,
    pub y: Scale,
    pub series: Vec<Series>,
    pub strips: Vec<Strip>,
}

/// The area that the data is drawn in.
struct PlotArea<'a> {
    x: &'a FittedScale,
    y: &'a FittedScale,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl PlotArea<'_> {
    fn x_of(&self, x: f64) -> f64 {
        self.left + self.x.fraction(x) * (self.right - self.left)
    }

    fn y_of(&self, y: f64) -> f64 {
        self.bottom - self.y.fraction(y) * (self.bottom - self.top)
    }
}

impl Chart {
    pub fn new(x: Scale, y: Scale, series: Vec<Series>) -> Self {
        Self { title: String::new(), x, y, series, strips: Vec::new() }
    }

    pub fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.series.iter().flat_map(|series| &series.marks)
    }

    pub(super) fn xs(&self) -> impl Iterator<Item = f64> {
        self.marks().map(|mark| mark.x).chain(self.strips.iter().flat_map(|strip| strip.xs.iter().copied()))
    }

    /// The values that the vertical scale must hold.
    pub(super) fn reach(&self) -> impl Iterator<Item = f64> {
        // An error bar that reaches below zero is cut, where zero is the axis's end.
        let floored = self.y.logarithmic || self.y.from_zero;
        self.marks().flat_map(move |&Mark { y: Stat { mean, std_dev }, .. }| {
            let bar = std_dev.unwrap_or(0.0);
            [if floored && mean <= bar { mean } else { mean - bar }, mean + bar]
        })
    }

    pub(super) fn legend(&self) -> impl Iterator<Item = LegendEntry<'_>> {
        let series = self.series.iter().filter(|series| !series.marks.is_empty()).map(|series| LegendEntry {
            label: &series.label,
            style: series.style,
            has_line: !matches!(series.stroke, Stroke::MarkersOnly | Stroke::Dots),
        });
        let strips = self.strips.iter().map(|&Strip { label, style, .. }| LegendEntry {
            label,
            style,
            has_line: false,
        });
        series.chain(strips).filter(|entry| !entry.label.is_empty()).unique_by(|entry| entry.label)
    }

    /// Adds the chart below all that is drawn.
    pub(super) fn draw(&self, canvas: &mut Canvas, x: &FittedScale, y: &FittedScale, height: f64) {
        let y_label = wrap(&self.y.label, height + 16.0);
        let widest_tick = y.ticks.iter().map(|(_, label)| text_width(label)).fold(16.0, f64::max);
        let top = canvas.height + 10.0;
        let area = PlotArea {
            x,
            y,
            left: y_label.len() as f64 * LINE_HEIGHT + widest_tick + 14.0,
            right: canvas.width - 14.0,
            top,
            bottom: top + height,
        };
        for (line, text) in y_label.iter().enumerate() {
            canvas.upright_text(11.0 + line as f64 * LINE_HEIGHT, top + height / 2.0, text);
        }
        for (value, label) in &y.ticks {
            let y = area.y_of(*value);
            canvas.rule((area.left, y), (area.right, y), "#e6e6e6");
            canvas.rule((area.left - TICK, y), (area.left, y), INK);
            canvas.text(area.left - TICK - 3.0, y, "end", label);
        }
        canvas.rule((area.left, top), (area.left, area.bottom), INK);
        let axis_y = self.draw_strips(canvas, &area);
        self.draw_x_axis(canvas, &area, axis_y);

        // Over names, series stand side by side so that they do not hide each other.
        let dodges =
            self.x.categorical && self.series.iter().all(|series| series.stroke == Stroke::MarkersOnly);
        let slot = (area.right - area.left) / (area.x.ticks.len() * (self.series.len() + 1)) as f64;
        for (index, series) in self.series.iter().enumerate() {
            let from_middle = index as f64 - (self.series.len() - 1) as f64 / 2.0;
            draw_series(canvas, &area, series, if dodges { slot.min(9.0) * from_middle } else { 0.0 });
        }
    }

    /// Returns the y at which they end.
    fn draw_strips(&self, canvas: &mut Canvas, area: &PlotArea) -> f64 {
        let mut top = area.bottom;
        for strip in &self.strips {
            let outline = format!("M{:.1} {top:.1}H{:.1}v{STRIP_HEIGHT}H{0:.1}z", area.left, area.right);
            canvas.element(format_args!(r##"<path d="{outline}" fill="#f0f0f0" stroke="#fff"/>"##));
            // Of marks within one pixel, a reader would see only one.
            for x in strip.xs.iter().map(|&x| area.x_of(x)).unique_by(|x| *x as i32) {
                canvas.marker((x, top + STRIP_HEIGHT / 2.0), strip.style);
            }
            top += STRIP_HEIGHT;
        }
        top
    }

    fn draw_x_axis(&self, canvas: &mut Canvas, area: &PlotArea, y: f64) {
        // A number that would touch the one before is dropped; a name moves down a line.
        let mut line_ends = vec![f64::NEG_INFINITY];
        for (value, label) in &area.x.ticks {
            let tick = area.x_of(*value);
            let half = text_width(label) / 2.0;
            canvas.rule((tick, y), (tick, y + TICK), INK);
            let x = tick.min(canvas.width - half).max(half);
            let fits = |end: &f64| end + 5.0 < x - half;
            if self.x.categorical && line_ends.len() < 8 && !line_ends.iter().any(fits) {
                line_ends.push(f64::NEG_INFINITY);
            }
            if let Some(line) = line_ends.iter().position(fits) {
                line_ends[line] = x + half;
                canvas.text(x, y + 14.0 + line as f64 * 15.0, "middle", label);
            }
        }
        canvas.rule((area.left, y), (area.right, y), INK);
        canvas.height = y + 9.0 + line_ends.len() as f64 * 15.0;
        for line in wrap(&self.x.label, area.right - area.left + 20.0) {
            canvas.text((area.left + area.right) / 2.0, canvas.height + LINE_HEIGHT / 2.0, "middle", &line);
            canvas.skip_lines(1);
        }
        canvas.height += 4.0;
    }
}

fn draw_series(canvas: &mut Canvas, area: &PlotArea, series: &Series, shift: f64) {
    let style = series.style;
    let places = series.marks.iter().map(|mark| (area.x_of(mark.x) + shift, area.y_of(mark.y.mean)));
    match series.stroke {
        Stroke::Dots => return canvas.faint_path(places.map(|place| vec![place]), style.colour, 5.0),
        Stroke::Thin => return canvas.faint_path([places.collect()].into_iter(), style.colour, 0.9),
        Stroke::Line | Stroke::Guide => canvas.line(places.clone(), style),
        Stroke::Steps => {
            let corners = places.clone().tuple_windows().flat_map(|(from, to)| [from, (to.0, from.1), to]);
            canvas.line(corners, style);
        }
        Stroke::MarkersOnly => {}
    }
    for (mark, (x, y)) in series.marks.iter().zip(places).filter(|_| !style.marker.is_empty()) {
        if let Some(std_dev) = mark.y.std_dev.filter(|&std_dev| std_dev > 0.0) {
            let [low, high] = [mark.y.mean - std_dev, mark.y.mean + std_dev].map(|y| area.y_of(y));
            let bar = format!("M{:.1} {low:.1}h6m-3 0V{high:.1}m-3 0h6", x - 3.0);
            canvas.element(format_args!(r#"<path d="{bar}" fill="none" stroke="{}"/>"#, style.colour));
        }
        canvas.marker((x, y), style);
    }
}
