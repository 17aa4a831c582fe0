//! Which files in a folder a report wrote, and from which tables. No other file is replaced or removed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use anyhow::Context;
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};

use super::chart;
use super::run_table::{RUNS_CSV, SUPERSEDED_CSV, digest};
use crate::io::{atomic, text};

const LEDGER: &str = ".vecsweep-report.json";
pub const PAGE: &str = "report.html";
pub const POOLED: &str = "pooled.csv";

/// The name and the text of each of a report's files.
pub type Files = Vec<(String, String)>;

/// The digests of the tables that a report was made from. That of a missing table is empty.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sources {
    pub runs: String,
    /// It is `None` if the report leaves superseded runs out.
    pub superseded: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Ledger {
    /// It is `None` while the files are being written.
    sources: Option<Sources>,
    /// The name and the digest of each file.
    files: BTreeSet<(String, String)>,
}

impl Ledger {
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&read_plain_file(&folder.join(LEDGER))?).ok()
    }

    fn write(&self, folder: &Path) -> anyhow::Result<()> {
        atomic::write(&folder.join(LEDGER), |file| Ok(serde_json::to_writer(file, self)?))
    }
}

/// Gives `None` for a link, a folder or a pipe.
fn read_plain_file(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(|found| found.is_file()).and_then(|_| fs::read(path).ok())
}

/// Whether some report could write a file of this name.
pub fn is_report_name(name: &str) -> bool {
    name.ends_with(".svg")
        || [PAGE, POOLED, LEDGER, "summary.csv", "summary.md", "summary.tex"].contains(&name)
}

/// Whether the report in `folder` was made from the tables that `experiment_dir` holds now.
pub fn is_current(folder: &Path, experiment_dir: &Path) -> bool {
    let Some(sources) = Ledger::read(folder).and_then(|ledger| ledger.sources) else { return false };
    let now =
        |table| text::read(&experiment_dir.join(table)).map_or(String::new(), |text| digest(text.as_bytes()));
    sources.runs == now(RUNS_CSV) && sources.superseded.is_none_or(|then| then == now(SUPERSEDED_CSV))
}

/// The name and the digest of each file in `folder` that a report wrote, and that nobody has changed since.
pub fn own_files(folder: &Path) -> anyhow::Result<BTreeSet<(String, String)>> {
    let ledger = Ledger::read(folder);
    let page = read_plain_file(&folder.join(PAGE)).unwrap_or_default();
    let page = String::from_utf8_lossy(&page);
    let has_page = page.starts_with("<!DOCTYPE html>") && page.contains(" · vecsweep</title>");
    // Release 0.2.0 kept no ledger, and a copy of a folder may have lost it.
    let by_appearance = ledger.is_none() || has_page && !page.contains("vecsweep-runs-digest");
    let recorded = ledger.map(|ledger| ledger.files).unwrap_or_default();

    let listing = atomic::if_present(fs::read_dir(folder));
    let listing = listing.with_context(|| format!("cannot list {}", folder.display()))?;
    let names =
        listing.into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let own = names.filter(|name| is_report_name(name)).filter_map(|name| {
        let content = read_plain_file(&folder.join(&name))?;
        let is_recognised =
            by_appearance && looks_like_ours(&name, &String::from_utf8_lossy(&content), has_page);
        Some((name, digest(&content))).filter(|file| is_recognised || recorded.contains(file))
    });
    Ok(own.collect())
}

/// A plot opens with its own name, so a renamed copy does not pass. Tables pass only beside our page.
fn looks_like_ours(name: &str, content: &str, has_page: bool) -> bool {
    match name {
        PAGE => has_page,
        "summary.csv" => {
            has_page && content.lines().next().is_some_and(|header| header.contains("n,not_done"))
        }
        "summary.md" => has_page && content.lines().all(|line| line.starts_with("| ")),
        "summary.tex" => has_page && content.trim_start_matches("\\noindent").starts_with("\\begin{tabular}"),
        _ => name.strip_suffix(".svg").is_some_and(|stem| content.starts_with(&chart::opening(stem))),
    }
}

/// The names among `files` at which `folder` holds something that would be lost. A link only leads to content.
pub fn in_the_way<'a>(folder: &Path, files: &'a Files) -> anyhow::Result<Vec<&'a str>> {
    let own = own_files(folder)?;
    let is_in_the_way = |(name, text): &&(String, String)| {
        let path = folder.join(name);
        let is_taken = path.exists() && !path.is_symlink() && own.iter().all(|(own, _)| own != name);
        is_taken && read_plain_file(&path).is_none_or(|content| content != text.as_bytes())
    };
    Ok(files.iter().filter(is_in_the_way).map(|(name, _)| name.as_str()).collect())
}

/// Makes runners that end together take turns, until the result is dropped.
///
/// Some cluster file systems have no locks. At worst, one runner then takes the other's file for a user's.
pub fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|handle| flock(handle, FlockOperation::LockExclusive).is_ok())
}

/// Puts `files` in the place of the report in `folder`. Nothing may be in their way.
pub fn replace(folder: &Path, files: &Files, sources: &Sources) -> anyhow::Result<()> {
    let old = own_files(folder)?;
    let new = files.iter().map(|(name, text)| (name.clone(), digest(text.as_bytes()))).collect();
    // After a crash, the folder holds some files of each report. Both kinds must be known as ours.
    Ledger { sources: None, files: &old | &new }.write(folder)?;
    for (name, text) in files {
        atomic::write(&folder.join(name), |file| file.write_all(text.as_bytes()))?;
    }
    // A plot of earlier settings must not pass for one of these.
    for (name, _) in old.iter().filter(|(old, _)| files.iter().all(|(new, _)| new != old)) {
        atomic::remove(&folder.join(name))?;
    }
    Ledger { sources: Some(sources.clone()), files: new }.write(folder)
}

/// Removes the report in `folder`, and the folder too if that empties it.
pub fn remove(folder: &Path) -> anyhow::Result<()> {
    let own = own_files(folder)?;
    for (name, _) in &own {
        atomic::remove(&folder.join(name))?;
    }
    if atomic::remove(&folder.join(LEDGER))? || !own.is_empty() {
        // This fails, as it should, if the user keeps files there.
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}
