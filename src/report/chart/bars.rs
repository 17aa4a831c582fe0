//! Horizontal bars over a scale of percent.

use itertools::Itertools;

use super::canvas::{BOX, Canvas, INK, LegendEntry, STYLES, SeriesStyle, WIDTH};
use super::text::text_width;

const ROW_HEIGHT: f64 = 20.0;
const LEAST_BAR_WIDTH: f64 = 220.0;
/// Light, dark and middling, so that the parts differ in grey too.
const COLOURS: [&str; 3] = ["#a6d4f2", "#b34700", "#e69f00"];
const FAINT: &str = "#d0d0d0";

/// A row for each label, above the scale.
struct BarRows {
    canvas: Canvas,
    left: f64,
    width: f64,
}

impl BarRows {
    fn new(axis: &str, labels: &[&str]) -> Self {
        let left = labels.iter().map(|label| text_width(label)).fold(0.0, f64::max) + 12.0;
        let width = (WIDTH - 16.0 - left).max(LEAST_BAR_WIDTH);
        let bottom = 8.0 + labels.len() as f64 * ROW_HEIGHT;
        let mut canvas = Canvas::new(left + width + 16.0, bottom + 45.0);
        for (row, label) in labels.iter().enumerate() {
            canvas.text(left - 6.0, Self::middle(row), "end", label);
        }
        canvas.rule((left, bottom), (left + width, bottom), INK);
        for percent in (0..=100).step_by(20) {
            let x = left + width * f64::from(percent) / 100.0;
            canvas.rule((x, bottom), (x, bottom + 4.0), INK);
            canvas.text(x, bottom + 14.0, "middle", &percent.to_string());
        }
        canvas.text(left + width / 2.0, bottom + 33.0, "middle", axis);
        Self { canvas, left, width }
    }

    fn middle(row: usize) -> f64 {
        14.0 + row as f64 * ROW_HEIGHT
    }

    /// `start` and `length` are fractions of the scale.
    fn bar(&mut self, row: usize, start: f64, length: f64, colour: &str) {
        let x = self.left + start * self.width;
        let outline = format!("M{x:.1} {}h{:.1}v16H{x:.1}z", Self::middle(row) - 8.0, length * self.width);
        self.canvas.element(format_args!(r#"<path d="{outline}" fill="{colour}"/>"#));
    }

    fn annotate(&mut self, row: usize, start: f64, text: &str) {
        self.canvas.text(self.left + start * self.width + 4.0, Self::middle(row), "start", text);
    }

    fn finish(mut self, parts: &[(&str, &'static str)]) -> Canvas {
        let entry = |&(label, colour)| LegendEntry {
            label,
            style: SeriesStyle { colour, marker: BOX, ..STYLES[0] },
            has_line: false,
        };
        self.canvas.legend(&parts.iter().map(entry).collect_vec());
        self.canvas
    }
}

/// Each bar is a label and three amounts, which `parts` names. It is divided into their fractions of its total.
pub fn stacked_bars(axis: &str, parts: [&str; 3], bars: &[(String, [f64; 3])]) -> Canvas {
    let mut rows = BarRows::new(axis, &bars.iter().map(|(label, _)| label.as_str()).collect_vec());
    for (row, (_, amounts)) in bars.iter().enumerate() {
        let fractions = amounts.map(|amount| amount / amounts.iter().sum::<f64>());
        let mut start = 0.0;
        for (fraction, colour) in fractions.into_iter().zip(COLOURS) {
            rows.bar(row, start, fraction, colour);
            start += fraction;
        }
        if fractions[0] > 0.2 {
            rows.annotate(row, 0.0, &format!("{:.1}%", 100.0 * fractions[0]));
        }
    }
    rows.finish(&parts.into_iter().zip(COLOURS).collect_vec())
}

/// Each bar is a label, a fraction, and whether it is of the first of the two `kinds`. The second is drawn faintly.
pub fn share_bars(axis: &str, kinds: [&str; 2], bars: &[(&str, f64, bool)]) -> Canvas {
    let mut rows = BarRows::new(axis, &bars.iter().map(|&(label, ..)| label).collect_vec());
    for (row, &(_, share, is_first_kind)) in bars.iter().enumerate() {
        rows.bar(row, 0.0, share, if is_first_kind { COLOURS[0] } else { FAINT });
        rows.annotate(row, if share > 0.75 { 0.0 } else { share }, &format!("{:.1}%", 100.0 * share));
    }
    let has_second_kind = bars.iter().any(|&(.., is_first_kind)| !is_first_kind);
    let legend = [(kinds[0], COLOURS[0]), (kinds[1], FAINT)];
    rows.finish(if has_second_kind { &legend } else { &[] })
}
