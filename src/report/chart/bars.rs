//! Horizontal bars, each divided into the fractions of its total.

use super::canvas::{BOX, Canvas, INK, STYLES, SeriesStyle, WIDTH, text_width};

const ROW_HEIGHT: f64 = 20.0;
const LEAST_BAR_WIDTH: f64 = 220.0;
/// Light, dark and middling, so that the parts differ in grey too.
const COLOURS: [&str; 3] = ["#a6d4f2", "#b34700", "#e69f00"];

/// Each bar is a label and three amounts, which `parts` names.
pub fn stacked_bars(axis: &str, parts: [&str; 3], bars: &[(String, [f64; 3])]) -> Canvas {
    let mut canvas = Canvas::default();
    let left = bars.iter().map(|(label, _)| text_width(label)).fold(0.0, f64::max) + 12.0;
    let width = (WIDTH - 16.0 - left).max(LEAST_BAR_WIDTH);
    let bottom = 8.0 + bars.len() as f64 * ROW_HEIGHT;
    for (row, (label, amounts)) in bars.iter().enumerate() {
        let top = 6.0 + row as f64 * ROW_HEIGHT;
        canvas.text(left - 6.0, top + 8.0, "end", label);
        let mut x = left;
        for (amount, colour) in amounts.iter().zip(COLOURS) {
            let length = width * amount / amounts.iter().sum::<f64>();
            let outline = format!("M{x:.1} {top}h{length:.1}v16H{x:.1}z");
            canvas.element(format_args!(r#"<path d="{outline}" fill="{colour}"/>"#));
            x += length;
        }
        let first_percent = 100.0 * amounts[0] / amounts.iter().sum::<f64>();
        if first_percent > 20.0 {
            canvas.text(left + 4.0, top + 8.0, "start", &format!("{first_percent:.1}%"));
        }
    }
    canvas.rule((left, bottom), (left + width, bottom), INK);
    for percent in (0..=100).step_by(20) {
        let x = left + width * f64::from(percent) / 100.0;
        canvas.rule((x, bottom), (x, bottom + 4.0), INK);
        canvas.text(x, bottom + 14.0, "middle", &percent.to_string());
    }
    canvas.text(left + width / 2.0, bottom + 33.0, "middle", axis);
    let swatch = |colour| SeriesStyle { colour, marker: BOX, ..STYLES[0] };
    canvas.legend(bottom + 45.0, &[0, 1, 2].map(|part| (parts[part], swatch(COLOURS[part]), false)));
    canvas.width = left + width + 16.0;
    canvas
}
