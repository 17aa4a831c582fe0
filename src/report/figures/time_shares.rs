//! Where the time goes: computing, waiting for slower ranks, or transferring.

use itertools::Itertools;
use rayon::prelude::*;

use super::figure::{Figures, TRAINING_SECTION};
use super::thinning::{PointGroup, groups_to_plot};
use crate::report::chart::stacked_bars;
use crate::report::design::Design;
use crate::report::logs::{LogColumns, SYNCS};
use crate::report::run_table::RunRow;

const COLUMNS: [&str; 3] = ["compute_s", "wait_s", "transfer_s"];
const MAX_BARS: usize = 16;

pub fn draw(figures: &mut Figures, design: &Design) {
    let (groups, omitted) = groups_to_plot(design, |point| point.has_results(), None, MAX_BARS);
    let mut bars = Vec::new();
    for PointGroup { label, members, .. } in groups {
        let point = &design.points[members[0]];
        let read = |run: &RunRow| LogColumns::read(&run.file(SYNCS), |name| COLUMNS.contains(&name));
        let totals = |run| read(run).map(|log| COLUMNS.map(|name| log.total(name)));
        let runs: Vec<_> = point.finished().collect_vec().into_par_iter().map(totals).collect();
        let runs = runs.into_iter().map(|totals| figures.unless_damaged(totals)).collect_vec();
        let seconds = [0, 1, 2].map(|part| runs.iter().map(|run| run[part]).sum::<f64>());
        // A benchmark of communication computes nothing, and so has no shares to show.
        if seconds[0] > 0.0 {
            bars.push((label, seconds));
        }
    }
    if !bars.is_empty() {
        let caption = format!("Time spent computing, waiting for slower ranks and transferring.{omitted}");
        let canvas = stacked_bars("Share of training time (%)", ["compute", "wait", "transfer"], &bars);
        figures.add(TRAINING_SECTION, "time-shares", caption, canvas);
    }
}
