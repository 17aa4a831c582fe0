//! What is computed: against plain Lloyd, on any ranks, on awkward data, and after a kill.

use itertools::Itertools;

use crate::every_model::{assert_report_falls, assert_resumes};
use crate::memory::assert_memory_is_stated;
use crate::{Clustering, RANKS, clouds, matrix, sandbox};

fn squared(point: &[f32], centre: &[f64]) -> f64 {
    point.iter().zip(centre).map(|(&x, c)| (f64::from(x) - c).powi(2)).sum()
}

/// Iterates from the first points until no label changes. Gives the labels, the centres and each iteration's inertia.
fn plain_lloyd(points: &[f32], dim: usize, clusters: usize) -> (Vec<u32>, Vec<f64>, Vec<f64>) {
    let mut centres = points[..clusters * dim].iter().map(|&x| f64::from(x)).collect_vec();
    let mut labels = Vec::new();
    let mut inertias = Vec::new();
    loop {
        let nearest =
            |point| centres.chunks(dim).map(|centre| squared(point, centre)).position_min_by(f64::total_cmp);
        let new = points.chunks(dim).map(|point| nearest(point).unwrap() as u32).collect_vec();
        let mut inertia = 0.0;
        for (label, members) in new.iter().copied().zip(points.chunks(dim)).into_group_map() {
            let centre = &mut centres[label as usize * dim..][..dim];
            let sum = |d: usize| members.iter().map(|point| f64::from(point[d])).sum::<f64>();
            centre.iter_mut().set_from((0..dim).map(|d| sum(d) / members.len() as f64));
            inertia += members.iter().map(|point| squared(point, centre)).sum::<f64>();
        }
        inertias.push(inertia);
        if new == labels {
            return (labels, centres, inertias);
        }
        labels = new;
    }
}

#[test]
fn it_follows_plain_lloyd_at_any_offset_and_scale() {
    for (dim, offset, scale) in [(20, 0.0, 1.0), (5, 1e5, 1.0), (3, 0.0, 1e30), (3, 0.0, 1e-30)] {
        let points = clouds(1500, dim).iter().map(|x| x * scale + offset).collect_vec();
        let sandbox = sandbox(matrix(&points, dim), "clusters = 40\ninit = 'first'\nthreshold = 0");
        let run = &sandbox.run("k", &[])[0];
        let found = Clustering::of(&sandbox, run);
        let (labels, centres, inertias) = plain_lloyd(&points, dim, 40);
        assert!(found.labels == labels, "{offset} {scale}");
        let near = |(&ours, exact): (&f32, f64)| (ours - exact as f32).abs() <= 2e-7 * (scale + offset);
        assert!(found.centres.iter().zip(centres).all(near));
        let syncs = sandbox.csv(sandbox.file("k", run, "syncs.csv"));
        for (row, exact) in syncs.iter().zip_eq(inertias) {
            assert!((row.number("inertia") / exact - 1.0).abs() < 1e-7, "{row:?}, not {exact}");
        }
        assert_eq!(run.text("inertia"), syncs.last().unwrap().text("inertia"));
    }
}

#[test]
fn it_stops_at_the_threshold_or_the_limit() {
    let sweep = "clusters = 30\nthreshold = 0.02\n[sweep.grid]\nkmeans.max_iterations = [2, 100]";
    let sandbox = sandbox(matrix(&clouds(2000, 6), 6), sweep);
    let runs = sandbox.run("k", &[]);
    assert_eq!(runs[0].text("syncs"), "2");
    assert_eq!([runs[0].text("converged"), runs[1].text("converged")], ["false", "true"]);
    let syncs = sandbox.csv(sandbox.file("k", &runs[1], "syncs.csv"));
    assert_eq!(syncs.iter().position(|row| row.number("changed") <= 0.02), Some(syncs.len() - 1));
}

#[test]
fn ranks_and_threads_do_not_change_a_bit() {
    // Each rank reads its slice in more than one piece.
    let (_, run) = Clustering::on_any_ranks(&sandbox(matrix(&clouds(7861, 100), 100), "clusters = 70"));
    assert_eq!(run.text("repeatable"), "true");
    assert_eq!(run.number("bytes_sent") > 0.0, RANKS.len() > 1);
}

#[test]
fn ranks_may_outnumber_points() {
    let (found, _) = Clustering::on_any_ranks(&sandbox(matrix(&[3.0, -8.0], 1), "clusters = 2"));
    assert_eq!(found.labels.iter().map(|&label| found.centres[label as usize]).collect_vec(), [3.0, -8.0]);
}

#[test]
fn empty_clusters_take_the_farthest_points() {
    let points = matrix(&[1.0, 1.0, 1.0, 2.0, 9.0, 1.0, -4.0], 1);
    let (found, _) = Clustering::on_any_ranks(&sandbox(points, "clusters = 3\ninit = 'first'"));
    assert_eq!(found, Clustering { centres: vec![1.2, 9.0, -4.0], labels: vec![0, 0, 0, 0, 1, 0, 2] });
}

#[test]
fn too_few_distinct_points_end_with_a_warning() {
    for init in ["first", "kmeans++"] {
        let sandbox = sandbox(matrix(&[0.1, 7.0].repeat(10), 1), &format!("clusters = 5\ninit = '{init}'"));
        sandbox.vecsweep(&["run", "k.toml"]).exits(0).says("3 of the 5 clusters are empty");
        let run = &sandbox.runs("k")[0];
        assert_eq!((run.number("inertia"), run.number("syncs")), (0.0, 2.0));
    }
}

#[test]
fn an_outlier_that_blurs_the_means_is_pointed_out() {
    let sandbox = sandbox(matrix(&[clouds(20, 2), vec![0.0, 1e23]].concat(), 2), "clusters = 3");
    sandbox.vecsweep(&["run", "k.toml"]).exits(0).says("the largest value of coordinate 2");
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes() {
    let fresh = || sandbox(matrix(&clouds(60_000, 8), 8), "clusters = 200\nthreshold = 0");
    assert_resumes(fresh, "k", &[], 3, &["points.cluster_centres", "points.membership"], "inertia");
}

#[test]
fn the_report_shows_that_more_clusters_are_tighter() {
    assert_report_falls(&sandbox(matrix(&clouds(500, 4), 4), ""), "k", "kmeans.clusters", [2, 12], "inertia");
}

#[test]
fn the_stated_memory_is_near_the_peak() {
    let keys = "max_iterations = 1\n[cluster]\nthreads = 1";
    let tiny = sandbox(matrix(&clouds(10, 1), 1), keys);
    for (rows, dim, option) in [(4_000_000, 1, "output.format=text"), (2000, 600, "kmeans.clusters=2000")] {
        assert_memory_is_stated(&sandbox(matrix(&clouds(rows, dim), dim), keys), &tiny, "k", &[option]);
    }
}
