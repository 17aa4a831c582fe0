//! Decides where a report's files go, writes them, and keeps them up to date.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::contents::{Options, Report};
use super::join;
use super::ledger::{self, Files, PAGE, POOLED};
use super::run_table::{RUNS_CSV, SUPERSEDED_CSV};
use super::table::Style;
use crate::io::atomic;
use crate::spec::{Catalog, SpecError};

/// A report on other runs than those of `runs.csv` goes to this folder, so that the full report stays.
const SELECTION: &str = "selection";

/// Writes the full report into the experiment's folder, and returns the page's path.
///
/// Nobody asked for this report, so it must not fail over a file in its way. That file is renamed.
pub fn write_report(catalog: &'static Catalog, experiment_dir: &Path) -> anyhow::Result<PathBuf> {
    let lock = ledger::lock(experiment_dir);
    let report = Report::build(catalog, &[experiment_dir.into()], &Options::default())?;
    let files = render(&report);
    for name in ledger::in_the_way(experiment_dir, &files)? {
        move_aside(experiment_dir, name)?;
    }
    ledger::replace(experiment_dir, &files, &report.sources)?;
    drop(lock);
    drop_stale_selection(experiment_dir)?;
    Ok(experiment_dir.join(PAGE))
}

/// Writes the folder's report again if it was made from another `runs.csv`, and drops such a selection.
///
/// A folder without a report gets none. One without a `runs.csv` keeps its report, which may be all that is left.
pub fn renew_if_stale(catalog: &'static Catalog, experiment_dir: &Path) -> anyhow::Result<()> {
    if !experiment_dir.join(RUNS_CSV).is_file() {
        return Ok(());
    }
    if ledger::is_current(experiment_dir, experiment_dir) || ledger::own_files(experiment_dir)?.is_empty() {
        return drop_stale_selection(experiment_dir);
    }
    write_report(catalog, experiment_dir).map(drop)
}

fn drop_stale_selection(experiment_dir: &Path) -> anyhow::Result<()> {
    let folder = experiment_dir.join(SELECTION);
    if folder.is_symlink() || !folder.is_dir() {
        return Ok(());
    }
    let _lock = ledger::lock(&folder);
    if ledger::is_current(&folder, experiment_dir) { Ok(()) } else { ledger::remove(&folder) }
}

/// Renames `summary.md` to `summary.kept.md`, or to `summary.kept-2.md` if that is taken.
fn move_aside(folder: &Path, name: &str) -> anyhow::Result<()> {
    let suffixes = (1..).map(|copy| if copy == 1 { ".kept.".into() } else { format!(".kept-{copy}.") });
    let mut places = suffixes.map(|suffix: String| folder.join(name.replacen('.', &suffix, 1)));
    let free = places.find(|place| place.symlink_metadata().is_err()).unwrap_or_default();
    atomic::rename(&folder.join(name), &free)
}

/// Writes each report, and their joined syncs if `join_file` is given. Returns the path of each page.
///
/// With `out`, a report goes to a folder of its name there. All that can be refused is refused before any writing.
pub fn write_all(
    reports: &[Report],
    out: Option<&Path>,
    join_file: Option<&Path>,
) -> anyhow::Result<Vec<PathBuf>> {
    if let Some(name) = out.and(reports.iter().map(|report| &report.name).duplicates().next()) {
        return Err(SpecError(format!(
            "--out: two experiments are named {name:?}; report one at a time or --pool"
        ))
        .into());
    }
    let folders: Vec<_> = reports.iter().map(|report| destination(report, out)).try_collect()?;
    let files = reports.iter().map(render).collect_vec();
    for (index, report) in reports.iter().enumerate() {
        check_folder(report, &folders[index], &files[index])?;
        if let Some(file) = join_file {
            check_join_file(report, &folders[index], file)?;
        }
    }
    for (index, folder) in folders.iter().enumerate() {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let _lock = ledger::lock(folder);
        ledger::replace(folder, &files[index], &reports[index].sources)?;
    }
    if let Some(file) = join_file {
        join::join_syncs(reports, file)?;
    }
    Ok(folders.iter().map(|folder| folder.join(PAGE)).collect())
}

fn destination(report: &Report, out: Option<&Path>) -> Result<PathBuf, SpecError> {
    let folder = match out {
        Some(out) => out.join(&report.name),
        None if report.pooled.is_none() && report.options.only.is_empty() => {
            return Ok(report.experiment_dir.clone());
        }
        None => report.experiment_dir.join(SELECTION),
    };
    if folder.is_symlink() {
        let link = folder.display();
        return Err(SpecError(format!(
            "{link} is a link, and reports are not written through one; remove it, or name another --out"
        )));
    }
    Ok(folder)
}

fn render(report: &Report) -> Files {
    let mut files = vec![
        ("summary.csv".into(), report.tidy_summary.render(Style::Csv)),
        ("summary.md".into(), report.summary.render(Style::Markdown)),
        ("summary.tex".into(), report.summary.render(Style::Latex)),
    ];
    files.extend(report.pooled.iter().map(|table| (POOLED.into(), table.render(Style::Csv))));
    files.extend(report.figures.iter().map(|figure| (format!("{}.svg", figure.name), figure.svg.clone())));
    files.push((PAGE.into(), report.html.clone()));
    files
}

fn check_folder(report: &Report, folder: &Path, files: &Files) -> anyhow::Result<()> {
    if let Some(earlier) = &report.options.against {
        let problem = format!("--against: this report would replace {}; copy it first", earlier.display());
        ensure!(real_path(earlier) != real_path(&folder.join(POOLED)), SpecError(problem));
    }
    let taken = ledger::in_the_way(folder, files)?
        .iter()
        .map(|name| folder.join(name).display().to_string())
        .join(", ");
    let problem =
        format!("the report would replace what vecsweep did not write, or what was edited since: {taken}");
    ensure!(taken.is_empty(), SpecError(format!("{problem}; move that away, or name another --out")));
    Ok(())
}

fn check_join_file(report: &Report, folder: &Path, file: &Path) -> Result<(), SpecError> {
    let refusal = |why| Err(SpecError(format!("--join-syncs: {} {why}; name another file", file.display())));
    // A device or a pipe holds nothing that could be lost.
    if atomic::resolve(file).is_none() {
        return Ok(());
    }
    let path = real_path(file);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let selection = report.experiment_dir.join(SELECTION);
    let report_folders = [folder, &report.experiment_dir, &selection].map(real_path);
    let is_ours = |folder: &PathBuf| {
        folder.starts_with(&path) || path.parent() == Some(folder) && ledger::is_report_name(&name)
    };
    let is_in_a_run = report.runs.rows.iter().any(|run| path.parent() == Some(&run.file("")));
    if report_folders.iter().any(is_ours) || is_in_a_run || [RUNS_CSV, SUPERSEDED_CSV].contains(&&*name) {
        return refusal("is a place that vecsweep needs for its results or for the report");
    }
    // The shell has just emptied the file that /dev/stdout leads to.
    let is_redirected = file.starts_with("/dev") && path.metadata().is_ok_and(|found| found.len() == 0);
    if path.exists() && !is_redirected && !join::is_earlier_join(&path) {
        return refusal("exists, and is not an earlier join");
    }
    Ok(())
}

/// Where a path leads past any links, also if its folders are yet to be made.
fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}
