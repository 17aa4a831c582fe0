//! Where the time goes: computing, waiting for slower ranks, or transferring.

use itertools::Itertools;
use rayon::prelude::*;

use super::selection::{Family, families};
use super::{COURSE, Gallery};
use crate::report::chart::stacked_shares;
use crate::report::design::Design;
use crate::report::logs::{Log, SYNCS};

const COLUMNS: [&str; 3] = ["compute_s", "wait_s", "transfer_s"];
const MAX_BARS: usize = 16;

pub fn draw(gallery: &mut Gallery, design: &Design) {
    let (families, thinned) = families(design, |point| point.has_results(), None, MAX_BARS);
    let mut bars = Vec::new();
    for Family { label, members } in families {
        let point = &design.points[members[0]];
        let paths = point.finished().map(|run| design.runs.file_of(run, SYNCS)).collect_vec();
        let totals = |path| {
            Log::read(path, |name| COLUMNS.contains(&name)).map(|log| COLUMNS.map(|name| log.total(name)))
        };
        let runs: Vec<_> = paths.par_iter().map(|path| totals(path)).collect();
        let runs = runs.into_iter().map(|totals| gallery.or_fault(totals)).collect_vec();
        let seconds = [0, 1, 2].map(|part| runs.iter().map(|run| run[part]).sum::<f64>());
        // An all-reduce benchmark computes nothing, and so has no shares to show.
        if seconds[0] > 0.0 {
            bars.push((label, seconds));
        }
    }
    if !bars.is_empty() {
        let caption = format!("Time spent computing, waiting for slower ranks and transferring.{thinned}");
        gallery.add(COURSE, "time-shares", caption, |name, caption| {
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
