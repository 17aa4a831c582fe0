//! One or several charts as a figure. They share their vertical scale and, where they can, their legend.

use itertools::Itertools;

use super::canvas::{Canvas, WIDTH};
use super::lines::Chart;
use super::text::wrap;

const PLOT_HEIGHT: f64 = 225.0;
const PANEL_PLOT_HEIGHT: f64 = 170.0;

/// One chart fills a column of a paper, and several fill the width of its page. There must be at least one.
pub fn draw_panels(charts: &[Chart]) -> Canvas {
    let (columns, width, plot_height) = match charts.len() {
        1 => (1, WIDTH, PLOT_HEIGHT),
        2 | 4 => (2, 2.0 * WIDTH, PANEL_PLOT_HEIGHT),
        _ => (3, 2.0 * WIDTH, PANEL_PLOT_HEIGHT),
    };
    let panel_width = width / columns as f64;
    let y = charts[0].y.fit(charts.iter().flat_map(Chart::reach));
    let entries = charts.iter().flat_map(Chart::legend).unique_by(|entry| entry.label).collect_vec();
    let shares_legend =
        entries.iter().array_combinations().all(|[a, b]| a.style != b.style || a.has_line != b.has_line);
    let title_lines = |chart: &Chart| wrap(&chart.title, panel_width - 12.0).len();

    let mut figure = Canvas::new(width, 0.0);
    for row in charts.chunks(columns) {
        let top = figure.height;
        let most_lines = row.iter().map(title_lines).max().unwrap_or(0);
        for (column, chart) in row.iter().enumerate() {
            let mut panel = Canvas::new(panel_width, 0.0);
            panel.skip_lines(most_lines - title_lines(chart));
            panel.paragraph(&chart.title);
            // Panels with the same horizontal axis share its scale too.
            let alike = charts.iter().filter(|other| other.x.label == chart.x.label);
            chart.draw(&mut panel, &chart.x.fit(alike.flat_map(Chart::xs)), &y, plot_height);
            if !shares_legend {
                panel.legend(&chart.legend().collect_vec());
            }
            figure.place(column as f64 * panel_width, top, &panel);
        }
    }
    if shares_legend {
        figure.legend(&entries);
    }
    figure
}
