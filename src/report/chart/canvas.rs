//! SVG elements, and the style of each series.

use std::fmt::{Arguments, Write};

use itertools::Itertools;
use minijinja::HtmlEscape;

use super::text::{text_width, wrap};
use crate::report::table::one_line;

pub const WIDTH: f64 = 440.0;
pub const LINE_HEIGHT: f64 = 17.0;
pub const INK: &str = "#1a1a1a";
pub const MAX_SERIES: usize = STYLES.len();

#[derive(Clone, Copy, PartialEq)]
pub struct SeriesStyle {
    pub colour: &'static str,
    pub dashes: &'static str,
    /// Path commands, relative to the marker's centre.
    pub marker: &'static str,
}

impl SeriesStyle {
    pub fn as_dot(self) -> Self {
        Self { marker: DOT, ..self }
    }
}

const DOT: &str = "m-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0";
const CIRCLE: &str = "m-3.3 0a3.3 3.3 0 1 0 6.6 0a3.3 3.3 0 1 0-6.6 0";
const CROSS: &str = "m-1.3-4h2.6v2.7h2.7v2.6h-2.7v2.7h-2.6v-2.7h-2.7v-2.6h2.7z";
pub const BOX: &str = "m-6-5h12v10h-12z";

/// Okabe and Ito's colours, which survive colour blindness, with a wine red in place of their faint yellow.
/// Dashes and markers also survive a grey print.
pub const STYLES: [SeriesStyle; 8] = [
    SeriesStyle { colour: "#0072b2", dashes: "none", marker: CIRCLE },
    SeriesStyle { colour: "#d55e00", dashes: "7 2.5", marker: "m-3-3h6v6h-6z" },
    SeriesStyle { colour: "#009e73", dashes: "2 2", marker: "m0-4.2l4 7h-8z" },
    SeriesStyle { colour: "#cc79a7", dashes: "8 2 2 2", marker: "m0-4.3l4.3 4.3l-4.3 4.3l-4.3-4.3z" },
    SeriesStyle { colour: "#e69f00", dashes: "none", marker: "m0 4.2l4-7h-8z" },
    SeriesStyle { colour: "#56b4e9", dashes: "4 2", marker: CROSS },
    SeriesStyle { colour: "#000000", dashes: "12 3", marker: "m4.2 0l-7 4v-8z" },
    SeriesStyle { colour: "#882255", dashes: "3 3", marker: "m-4.2 0l7 4v-8z" },
];
pub const MUTED: SeriesStyle = SeriesStyle { colour: "#9a9a9a", ..STYLES[0] };
pub const GUIDE: SeriesStyle = SeriesStyle { colour: "#888888", dashes: "4 4", marker: "" };

/// How the file of the plot called `name` starts.
pub fn opening(name: &str) -> String {
    format!("<svg id=\"vecsweep-{}\"", HtmlEscape(name))
}

#[derive(Clone, Copy, PartialEq)]
pub struct LegendEntry<'a> {
    pub label: &'a str,
    pub style: SeriesStyle,
    pub has_line: bool,
}

pub struct Canvas {
    elements: String,
    pub width: f64,
    pub height: f64,
}

impl Canvas {
    pub fn new(width: f64, height: f64) -> Self {
        Self { elements: String::new(), width, height }
    }

    /// Draws `other` with its corner at `x` and `y`, and grows downwards to hold it.
    pub fn place(&mut self, x: f64, y: f64, other: &Self) {
        self.element(format_args!("<g transform=\"translate({x:.1} {y:.1})\">\n{}</g>", other.elements));
        self.height = self.height.max(y + other.height);
    }

    pub fn skip_lines(&mut self, count: usize) {
        self.height += count as f64 * LINE_HEIGHT;
    }

    /// Adds centred text below all that is drawn.
    pub fn paragraph(&mut self, text: &str) {
        for line in wrap(text, self.width - 12.0) {
            self.text(self.width / 2.0, self.height + LINE_HEIGHT / 2.0, "middle", &line);
            self.skip_lines(1);
        }
    }

    pub fn element(&mut self, element: Arguments) {
        writeln!(self.elements, "{element}").expect("writing to a string");
    }

    /// `y` is the middle of the line, and `anchor` is SVG's `start`, `middle` or `end`.
    pub fn text(&mut self, x: f64, y: f64, anchor: &str, text: &str) {
        let place = format!(r#"x="{x:.1}" y="{:.1}" text-anchor="{anchor}""#, y + 4.2);
        self.element(format_args!("<text {place}>{}</text>", HtmlEscape(&one_line(text))));
    }

    pub fn upright_text(&mut self, x: f64, y: f64, text: &str) {
        self.element(format_args!(r#"<g transform="rotate(-90 {x:.1} {y:.1})">"#));
        self.text(x, y, "middle", text);
        self.element(format_args!("</g>"));
    }

    pub fn rule(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) {
        self.element(format_args!(r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="{colour}"/>"#));
    }

    pub fn line(&mut self, points: impl Iterator<Item = (f64, f64)>, style: SeriesStyle) {
        let points: String = points.map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        let SeriesStyle { colour, dashes, .. } = style;
        let stroke = format!(r#"stroke="{colour}" stroke-width="1.6" stroke-dasharray="{dashes}""#);
        self.element(format_args!(
            r#"<polyline points="{points}" fill="none" {stroke} stroke-linejoin="round"/>"#
        ));
    }

    /// Many faint lines as one element. Each part is a line, and a part of one point is a dot.
    pub fn faint_path(&mut self, parts: impl Iterator<Item = Vec<(f64, f64)>>, colour: &str, width: f64) {
        let part = |points: Vec<(f64, f64)>| {
            format!("M{}h0", points.iter().map(|(x, y)| format!("{x:.1} {y:.1}")).join(" "))
        };
        let stroke =
            format!(r#"stroke="{colour}" stroke-width="{width}" stroke-opacity=".7" stroke-linecap="round""#);
        self.element(format_args!(r#"<path d="{}" fill="none" {stroke}/>"#, parts.map(part).join("")));
    }

    pub fn marker(&mut self, (x, y): (f64, f64), SeriesStyle { colour, marker, .. }: SeriesStyle) {
        if !marker.is_empty() {
            self.element(format_args!(r#"<path d="M{x:.1} {y:.1}{marker}" fill="{colour}"/>"#));
        }
    }

    /// Adds the entries below all that is drawn, in as many columns as fit. A long label takes several lines.
    pub fn legend(&mut self, entries: &[LegendEntry]) {
        const SAMPLE: f64 = 26.0;
        const PADDING: f64 = SAMPLE + 18.0;
        let labels = entries.iter().map(|entry| wrap(entry.label, self.width - PADDING - 4.0)).collect_vec();
        let entry_width = labels.iter().flatten().map(|line| text_width(line)).fold(0.0, f64::max) + PADDING;
        let rows = entries.len().div_ceil(((self.width / entry_width) as usize).max(1)).max(1);
        let columns = entries.len().div_ceil(rows);
        let left = (self.width - entry_width * columns as f64) / 2.0 + 6.0;
        let top = self.height + LINE_HEIGHT / 2.0;
        let mut y = top;
        for (index, (entry, lines)) in entries.iter().zip(&labels).enumerate() {
            let x = left + (index / rows) as f64 * entry_width;
            if index % rows == 0 {
                y = top;
            }
            if entry.has_line {
                self.line([(x, y), (x + SAMPLE, y)].into_iter(), entry.style);
            }
            self.marker((x + SAMPLE / 2.0, y), entry.style);
            for line in lines {
                self.text(x + SAMPLE + 5.0, y, "start", line);
                y += LINE_HEIGHT;
            }
            self.height = self.height.max(y - LINE_HEIGHT / 2.0);
        }
    }

    pub fn into_svg(self, name: &str, title: &str) -> String {
        let Self { elements, width, height } = self;
        let height = height + 4.0;
        format!(
            "{} xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" \
             fill=\"{INK}\">\n<title>{}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{elements}</svg>\n",
            opening(name),
            HtmlEscape(&one_line(title)),
        )
    }
}
