//! Where the time goes: computing, waiting for slower ranks, or transferring.

use itertools::Itertools;
use rayon::prelude::*;

use super::{Gallery, thin};
use crate::report::chart::stacked_shares;
use crate::report::design::Design;
use crate::report::logs::{Log, SYNCS};

const COLUMNS: [&str; 3] = ["compute_s", "wait_s", "transfer_s"];
const MAX_BARS: usize = 16;

pub fn draw(gallery: &mut Gallery, design: &Design) {
    let finished = design.points.iter().filter(|point| point.finished().next().is_some());
    let (points, thinned) = thin(finished.collect(), MAX_BARS);
    let mut bars = Vec::new();
    for point in points {
        let paths = point.finished().map(|run| design.runs.file_of(run, SYNCS)).collect_vec();
        let totals = |path| {
            Log::read(path, |name| COLUMNS.contains(&name)).map(|log| COLUMNS.map(|name| log.total(name)))
        };
        let runs: Vec<_> = paths.par_iter().map(|path| totals(path)).collect();
        let runs = runs.into_iter().map(|totals| gallery.or_fault(totals)).collect_vec();
        let seconds = [0, 1, 2].map(|part| runs.iter().map(|run| run[part]).sum::<f64>());
        // An all-reduce benchmark computes nothing, and so has no shares to show.
        if seconds[0] > 0.0 {
            bars.push((design.label(point, |_| true), seconds));
        }
    }
    if !bars.is_empty() {
        let caption = format!("Time spent computing, waiting for slower ranks and transferring.{thinned}");
        gallery.add("The course of training", "time-shares", caption, |name, caption| {
            stacked_shares(
                name,
                caption,
                "Share of training time (%)",
                ["compute", "wait", "transfer"],
                &bars,
            )
        });
    }
}
