//! Removes models and checkpoints to save space. The runs stay done, with their logs and scores.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use itertools::Itertools;

use crate::io::{Observer, atomic};
use crate::models::CATALOG;
use crate::record::{self, Earlier, Experiment, Manifest, RunFolder, RunState, Status, unless_damaged};

/// The runs to leave whole: the best `count` by `column`, and any finished one that has no value there.
pub fn best_runs(runs: &[RunState], count: usize, column: &str) -> anyhow::Result<HashSet<String>> {
    let finished = runs.iter().filter(|run| run.number("train_s").is_some() && run.status != Status::Pruned);
    let (ranked, unranked): (Vec<_>, Vec<_>) =
        finished.partition(|run| run.status == Status::Done && run.number(column).is_some());
    ensure!(
        !ranked.is_empty() || unranked.is_empty(),
        "no finished run has a number in the column `{column}`"
    );
    let higher_is_better = CATALOG
        .higher_is_better(column)
        .with_context(|| format!("`{column}` is not a measure of how good or fast a run is"))?;
    let sign = if higher_is_better { -1.0 } else { 1.0 };
    let rank = |run: &RunState| sign * run.number(column).unwrap_or_default();

    // Scores on different versions of a set cannot be ranked together.
    let version =
        |run: &&RunState| run.results.get("eval_digest").filter(|_| column.starts_with("eval.")).cloned();
    let groups = ranked.into_iter().into_group_map_by(version).into_values();
    let best =
        groups.flat_map(|group| group.into_iter().sorted_by(|a, b| rank(a).total_cmp(&rank(b))).take(count));
    Ok(best.chain(unranked).map(|run| run.entry.run_id.clone()).collect())
}

/// Removes one run's models and checkpoints, or with `dry_run` only finds them. It gives each with its size.
pub fn clean_run(
    experiment: &Experiment,
    run_id: &str,
    dry_run: bool,
    observer: &dyn Observer,
) -> anyhow::Result<Vec<(PathBuf, u64)>> {
    let lease = if dry_run { None } else { experiment.lease(run_id)? };
    if lease.is_none() && (!dry_run || experiment.leased().contains(run_id)) {
        observer.note(&format!("{run_id} is running, and is left as it is"));
        return Ok(Vec::new());
    }
    let home = experiment.folder(run_id);
    if home.0.is_symlink() {
        observer.note(&format!("{} is a link, and is left as it is", home.0.display()));
        return Ok(Vec::new());
    }
    let mut folders = Earlier::all_inside(&home.0)?.into_iter().map(RunFolder).collect_vec();
    folders.push(home);
    // A finished redo is a result that has yet to be moved into place.
    let redo = experiment.redo_folder(run_id);
    let is_unfinished =
        unless_damaged(Manifest::read(&redo))?.is_some_and(|manifest| manifest.status != Status::Done);
    folders.extend((is_unfinished && !redo.0.is_symlink()).then_some(redo));

    let mut removed = Vec::new();
    for folder in folders {
        let Some(mut manifest) = unless_damaged(Manifest::read(&folder))? else { continue };
        let files = removable(&folder, &manifest, observer)?;
        removed.extend(
            files.iter().map(|path| (path.clone(), path.symlink_metadata().map_or(0, |found| found.len()))),
        );
        if dry_run {
            continue;
        }
        // The manifest goes first, so that an interrupted clean leaves no run that seems to have lost its files.
        if manifest.status == Status::Done && !manifest.cleaned {
            manifest.cleaned = true;
            manifest.write(&folder)?;
        }
        files.iter().try_for_each(|path| atomic::remove(path).map(drop))?;
        record::remove_empty_part_folders(&folder)?;
        // A killed run can leave a large file half written, or the text for an external program.
        atomic::remove_unfinished(&folder.0)?;
    }
    Ok(removed)
}

/// The checkpoints, and the outputs that are still as vecsweep wrote them.
fn removable(
    folder: &RunFolder,
    manifest: &Manifest,
    observer: &dyn Observer,
) -> anyhow::Result<Vec<PathBuf>> {
    let model = manifest.settings.get("model").and_then(|name| CATALOG.model(name.as_str()?));
    let shown_in_reports = model.and_then(|model| model.excerpt.as_ref()).map(|excerpt| excerpt.file);
    let mut files = record::checkpoint_files(folder)?;
    // A run can read its own vocabulary, and its spec must go on working.
    let is_its_input = |name: &str| {
        let ending = format!("{}/{name}", manifest.run_id);
        manifest.settings.values().any(|value| value.as_str().is_some_and(|path| path.ends_with(&ending)))
    };
    for name in
        manifest.files.keys().filter(|name| Some(name.as_str()) != shown_in_reports && !is_its_input(name))
    {
        let path = folder.0.join(name);
        if manifest.may_delete(folder, name)? {
            files.push(path);
        } else if path.exists() {
            observer.note(&format!("{} has been changed, and is left as it is", path.display()));
        }
    }
    Ok(files)
}
