//! Where the time goes: computing, waiting for slower ranks, or transferring.

use itertools::Itertools;
use rayon::prelude::*;

use super::figure::{Figures, Section};
use super::layout::CAPACITY;
use crate::report::chart::{MAX_SERIES, stacked_bars};
use crate::report::design::Design;
use crate::report::logs::{LogColumns, SYNCS};
use crate::report::run_table::RunRow;

const COLUMNS: [&str; 3] = ["compute_s", "wait_s", "transfer_s"];

pub fn draw(figures: &mut Figures, design: &Design) {
    let (points, shown) =
        figures.choose(|point| point.finished().any(|run| run.is_timed), CAPACITY, MAX_SERIES);
    let mut bars = Vec::new();
    for point in points.into_iter().map(|index| &design.points[index]) {
        let read = |run: &RunRow| LogColumns::read(&run.file(SYNCS), |name| COLUMNS.contains(&name));
        let totals = |run| read(run).map(|log| COLUMNS.map(|name| log.total(name)));
        let runs = point.finished().filter(|run| run.is_timed).collect_vec();
        let runs: Vec<_> = runs.into_par_iter().map(totals).collect();
        let runs = runs.into_iter().map(|totals| figures.unless_damaged(totals)).collect_vec();
        let seconds = [0, 1, 2].map(|part| runs.iter().map(|run| run[part]).sum::<f64>());
        // A benchmark of communication computes nothing, and so has no shares to show.
        if seconds[0] > 0.0 {
            bars.push((design.name(point), seconds));
        }
    }
    if !bars.is_empty() {
        let caption = "Time spent computing, waiting for slower ranks and transferring.".into();
        let canvas = stacked_bars("Share of training time (%)", ["compute", "wait", "transfer"], &bars);
        figures.add(Section::Training, "time-shares", caption, canvas, shown(bars.len()));
    }
}
