//! What a reader must know beside the tables.

use std::path::PathBuf;

use itertools::Itertools;

use super::baseline::Baseline;
use super::condition::Condition;
use super::design::Design;
use super::metric::ReportedMetric;
use super::run_table::RunRow;

/// The columns that say what a run ran on. Each has its plural, and the start of any keys that explain it.
pub const ENVIRONMENT: [(&str, &str, Option<&str>); 6] = [
    ("build", "builds", None),
    ("hosts", "hosts", None),
    ("cpu", "CPUs", None),
    ("revision", "revisions", Some("model")),
    ("corpus_digest", "corpora", Some("corpus.")),
    ("eval_digest", "evaluation sets", Some("eval.")),
];

pub fn notes(design: &Design, baseline: Option<&Baseline>, only: &[Condition]) -> Vec<String> {
    let repeated = design.points.iter().any(|point| point.finished().count() > 1);
    let mut notes = vec![if repeated {
        "Figures are the mean ± standard deviation over n finished runs; one run has no spread.".to_owned()
    } else {
        "No setting has two finished runs, so the spread is unknown.".to_owned()
    }];
    if design.runs.is_search() && design.runs.rows.iter().any(|run| !run.is_done()) {
        notes.push(
            "Pruned, diverged and failed runs enter no mean, and a trial with such a run is not ranked."
                .into(),
        );
    }
    if !only.is_empty() {
        notes.push(format!("Only runs with {} are shown.", only.iter().join(", ")));
    }
    if let Some(baseline) = baseline {
        let efficiency = " Efficiency is speed-up over the growth in ranks × threads.";
        let efficiency = if baseline.has_efficiency() { efficiency } else { "" };
        notes.push(format!("Speed-up is against {}.{efficiency}", baseline.description));
    }
    notes.extend(coverage(design));
    notes
}

/// Says where the runs come from, unless that is one `runs.csv`.
pub fn joined(folders: &[PathBuf], with_superseded: bool) -> impl Iterator<Item = String> {
    let names = folders.iter().map(|folder| folder.display()).join(", ");
    let pooled = (folders.len() > 1).then(|| format!("The runs of {names} are pooled."));
    pooled.into_iter().chain(with_superseded.then(|| "Superseded runs are included.".into()))
}

fn coverage(design: &Design) -> Option<String> {
    let sets = design.metrics.iter().filter_map(|metric| {
        let column = metric.coverage()?.column;
        let (least, most) =
            design.runs.finished().filter_map(|run| run.number(&column)).minmax().into_option()?;
        let range = [least, most].iter().map(|share| format!("{share:.1}")).dedup().join(" to ");
        Some(format!("{range}% of {}", metric.heading()))
    });
    let sets = Some(sets.format(", ").to_string()).filter(|sets| !sets.is_empty())?;
    let limit = design.runs.finished_values("eval.restrict_vocab").join(" or ");
    let limit = if limit.is_empty() { limit } else { format!(", with a vocabulary limit of {limit} words") };
    Some(format!("Scores cover {sets}{limit}."))
}

pub fn warnings(design: &Design) -> Vec<String> {
    let runs = design.runs;
    let mut warnings = Vec::new();
    let is_swept = |start: &str| design.varying_keys().iter().any(|key| key.starts_with(start));
    for (column, plural, explained_by) in ENVIRONMENT {
        let values = runs.finished_values(column);
        if values.len() > 1 && !explained_by.is_some_and(is_swept) {
            let more = if values.len() > 4 { ", …" } else { "" };
            warnings.push(format!("The runs mix {plural}: {}{more}.", values.iter().take(4).join(", ")));
        }
    }
    for column in runs.columns.iter().filter(|column| ReportedMetric::named(runs, column).is_some()) {
        let cells = runs.finished_values(column);
        if let Some(odd) = cells.iter().find(|cell| !cell.parse().is_ok_and(f64::is_finite)) {
            let which = format!("Cells of {column} that are not plain numbers");
            warnings.push(format!("{which}, such as {odd:?}, are left out."));
        }
    }
    // A search expects some of its trials to be pruned or to diverge.
    let is_search = runs.is_search();
    let is_expected = |run: &RunRow| is_search && ["pruned", "diverged"].contains(&run.text("status"));
    let missing = runs.rows.iter().filter(|run| !run.is_done() && !is_expected(run)).count();
    if missing > 0 {
        warnings.push(format!("Not done, and left out of the means: {missing} of {} runs.", runs.rows.len()));
    }
    warnings
}
