//! A report replaces only its own files, and does not outlive the table that it came from.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use vecsweep::models::CATALOG;
use vecsweep::report::{renew_if_stale, write_report};

use super::fixtures::{RUNS, column, read, report, results};
use crate::{stderr, vecsweep, write};

/// Everything below `folder`, with its inode, which an atomic write changes, and its content.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, (u64, Option<Vec<u8>>)> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    let state = |path: &Path| (path.symlink_metadata().unwrap().ino(), fs::read(path).ok());
    entries.map(|entry| (entry.path().into(), state(entry.path()))).collect()
}

/// Checks that nothing was written, and gives the message.
fn refusal(results: &TempDir, options: &[&str]) -> String {
    let before = snapshot(results.path());
    let message = stderr(vecsweep(results.path()).args(["report", "sweep"]).args(options), 2);
    assert!(snapshot(results.path()) == before, "{options:?}");
    message
}

#[test]
fn a_file_that_no_report_wrote_is_refused_or_moved_aside() {
    for name in ["summary.csv", "summary.md", "summary.tex", "report.html", "scaling.svg"] {
        let results = results(RUNS);
        let folder = results.path().join("sweep");
        write(results.path(), &format!("out/sweep/{name}"), "mine");
        assert!(refusal(&results, &["--out=out"]).contains(&format!("out/sweep/{name}")));

        // First there is no report, and then the user edits a file of one.
        for kept in [".kept.", ".kept-2."] {
            write(&folder, name, kept);
            assert!(refusal(&results, &[]).contains(name));
            write_report(&CATALOG, &folder).unwrap();
            assert_eq!(read(&results, &name.replace('.', kept)), kept);
        }
        assert_eq!(read(&results, &name.replace('.', ".kept.")), ".kept.");
        report(&results, &[]);
    }
}

#[test]
fn a_report_of_the_last_release_counts_as_ours() {
    let old = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/results/format-1/results/kmeans");
    let results = results(RUNS);
    let folder = results.path().join("sweep");
    write(&folder, "pooled.csv", "mine");
    // The second time, that release has written over a report of this one.
    for _ in 0..2 {
        for name in ["report.html", "summary.csv", "summary.md", "summary.tex"] {
            fs::copy(old.join(name), folder.join(name)).unwrap();
        }
        write(&folder, "gone.svg", "<svg id=\"vecsweep-gone\"/>");
        report(&results, &[]);
        assert_eq!(column(&read(&results, "summary.csv"), "n").len(), 4);
        assert!(!folder.join("gone.svg").exists() && folder.join("pooled.csv").exists());
    }
}

#[test]
fn nothing_is_written_through_a_link() {
    let results = results(RUNS);
    let folder = results.path().join("sweep");
    report(&results, &["--out=elsewhere"]);
    let elsewhere = results.path().join("elsewhere/sweep");
    let before = snapshot(&elsewhere);
    fs::create_dir(results.path().join("out")).unwrap();
    symlink(&elsewhere, results.path().join("out/sweep")).unwrap();
    symlink(&elsewhere, folder.join("selection")).unwrap();
    symlink(elsewhere.join("summary.md"), folder.join("summary.md")).unwrap();
    for option in ["--out=out", "--where=seed=1", "--all", "--pool"] {
        assert!(refusal(&results, &[option]).contains("is a link"));
    }
    write(&folder, "runs.csv", RUNS.replace("12e6", "8e6"));
    write_report(&CATALOG, &folder).unwrap();
    assert!(snapshot(&elsewhere) == before);
}

#[test]
fn joined_syncs_replace_only_an_earlier_join() {
    let results = results(RUNS);
    write(results.path(), "corpus.txt", "experiment,status\n");
    symlink("corpus.txt", results.path().join("link.csv")).unwrap();
    let taken = "corpus.txt link.csv sweep sweep/runs.csv sweep/superseded.csv sweep/ra/syncs.csv sweep/rb/scores.csv \
        sweep/summary.csv sweep/selection out out/sweep/../sweep/summary.md out/sweep/scaling.svg";
    for file in taken.split(' ') {
        assert!(refusal(&results, &["--out=out", "--join-syncs", file]).contains("name another file"));
    }
    report(&results, &["--join-syncs=sweep/all.csv"]);
    report(&results, &["--join-syncs=sweep/all.csv", "--where=run_id=rb"]);
    assert_eq!(column(&read(&results, "all.csv"), "run_id"), ["rb", "rb"]);
    assert!(report(&results, &["--join-syncs=/dev/stdout"]).starts_with("experiment,status,"));
}

#[test]
fn a_report_is_renewed_when_its_table_changes_and_only_then() {
    let results = results(RUNS);
    let folder = results.path().join("sweep");
    let renewing_changes_nothing = || {
        let before = snapshot(&folder);
        renew_if_stale(&CATALOG, &folder).unwrap();
        assert!(snapshot(&folder) == before);
    };
    renewing_changes_nothing();
    report(&results, &[]);
    report(&results, &["--where=seed=1"]);
    renewing_changes_nothing();

    write(&folder, "selection/notes.txt", "mine");
    write(&folder, "selection/summary.md", "edited");
    write(&folder, "runs.csv", RUNS.replace("12e6", "8e6"));
    renew_if_stale(&CATALOG, &folder).unwrap();
    assert_eq!(column(&read(&results, "summary.csv"), "words_per_s_mean")[2], "8000000");
    let left: Vec<_> = snapshot(&folder.join("selection")).into_keys().skip(1).collect();
    assert_eq!(left, ["notes.txt", "summary.md"].map(|name| folder.join("selection").join(name)));
    renewing_changes_nothing();

    fs::remove_file(folder.join("runs.csv")).unwrap();
    renewing_changes_nothing();
}

#[test]
fn runners_that_end_together_know_each_other_s_files() {
    let results = results(RUNS);
    let folder = results.path().join("sweep");
    std::thread::scope(|scope| {
        for runner in 0..4 {
            let folder = &folder;
            scope.spawn(move || {
                for round in 1..5 {
                    let table = write(
                        folder,
                        &format!("{runner}.new"),
                        RUNS.replace("12e6", &format!("{round}{runner}e6")),
                    );
                    fs::rename(table, folder.join("runs.csv")).unwrap();
                    write_report(&CATALOG, folder).unwrap();
                }
            });
        }
    });
    assert!(snapshot(&folder).keys().all(|path| !path.to_str().unwrap().contains(".kept")));
}
