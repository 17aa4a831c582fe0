//! No figure silently leaves points out.

use itertools::{Itertools, iproduct};

use super::fixtures::{SYNCS, grid, plots, read, read_aside, report, report_aside, results, search};
use crate::write;

/// The words that a reader sees in the picture, without its tooltip.
fn words(svg: &str) -> String {
    svg.split("<text ").skip(1).filter_map(|rest| rest.split(['>', '<']).nth(1)).join(" ")
}

/// The vertices of the lines that are not samples in a legend.
fn line_lengths(svg: &str) -> Vec<usize> {
    let lines = svg.split("<polyline points=\"").skip(1).filter_map(|rest| rest.split('"').next());
    let is_sample = |line: &&str| {
        let xs =
            line.split_whitespace().map(|point| point.split(',').next().unwrap().parse::<f64>().unwrap());
        xs.collect_tuple().is_some_and(|(from, to)| (to - from - 26.0).abs() < 0.11)
    };
    lines.filter(|line| !is_sample(line)).map(|line| line.split_whitespace().count()).collect()
}

#[test]
fn a_crowded_grid_is_drawn_whole_in_panels() {
    let results = grid();
    report(&results, &[]);
    for name in ["eval-men-by-m-rate", "eval-men-by-m-dim", "train_s-by-m-window"] {
        assert_eq!(line_lengths(&read(&results, &format!("{name}.svg"))).iter().sum::<usize>(), 36, "{name}");
    }
    assert_eq!(line_lengths(&read(&results, "loss-over-time.svg")).len(), 36);
    for name in plots(&results.path().join("sweep")) {
        assert!(!read(&results, &format!("{name}.svg")).contains("Shows"), "{name}");
    }
}

#[test]
fn a_figure_holds_every_point_or_says_how_many() {
    let mut random = fastrand::Rng::with_seed(1);
    for (xs, ys, zs) in [(13, 1, 1), (3, 5, 2), (2, 13, 1), (4, 4, 3), (9, 8, 7)] {
        let mut runs = String::from("run_id,status,m.x,m.y,m.z,train_s,eval.men\n");
        let results = results("");
        let (total, mut done) = (xs * ys * zs, 0);
        for (x, y, z) in iproduct!(0..xs, 0..ys, 0..zs) {
            let status = if ys > 1 && random.u8(..8) == 0 { "pending" } else { "done" };
            done += usize::from(status == "done");
            runs += &format!("r{x}-{y}-{z},{status},{x},{y},{z},1,{}\n", random.f64());
            write(results.path(), &format!("sweep/r{x}-{y}-{z}/syncs.csv"), SYNCS);
        }
        write(results.path(), "sweep/runs.csv", runs);
        report(&results, &[]);

        let by_x = read(&results, "eval-men-by-m-x.svg");
        let on_lines: usize = line_lengths(&by_x).iter().sum();
        assert_eq!(on_lines + by_x.matches("h0").count(), done);
        let curves = read(&results, "loss-over-time.svg");
        let curve_count = line_lengths(&curves).len();
        assert_eq!(curve_count, if done > 48 { 8 } else { done });
        for (svg, shown) in [(by_x, done), (curves, curve_count)] {
            assert_eq!(
                words(&svg).contains(&format!("Shows {shown} of {total} ")),
                shown < total,
                "{}",
                words(&svg)
            );
        }
    }
}

#[test]
fn a_search_shows_every_trial_and_gives_a_score_only_to_the_finished() {
    let results = search(200);
    report_aside(&results, &[]);
    for (name, panels) in [("history", 1), ("trials", 3)] {
        let svg = read_aside(&results, &format!("{name}.svg"));
        assert_eq!(svg.matches("h0").count(), 160 * panels, "{name}");
        assert!(words(&svg).ends_with("pruned diverged failed"), "{}", words(&svg));
    }
    let by_rate = words(&read_aside(&results, "eval-men-by-m-rate.svg"));
    assert!(by_rate.contains(" 0.01 0.02 0.05 0.1 0.2 "), "{by_rate}");
    assert!(words(&read_aside(&results, "eval-men-front-train_s.svg")).contains("Shows 160 of 200 trials"));
    assert!(
        words(&read_aside(&results, "eval-men-over-time.svg"))
            .contains("Shows 8 of 200 trials, chosen for their score")
    );
    assert!(!read_aside(&results, "trials-in-training.svg").contains("Shows"));
}
