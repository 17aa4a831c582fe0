//! What users do to a results folder between two commands loses nothing, and leaves nothing stale.

use crate::common::{BINARY, Outcome, Sandbox};
use crate::project::{interrupt, pairs, project, run_arguments};

#[test]
fn a_redo_keeps_notes_and_vectors_and_the_threads_that_auto_chose() {
    let sandbox = project();
    let run_on = |cpus: &str, setting: &str| {
        let arguments =
            [&["-c", cpus, BINARY][..], &run_arguments(&["cluster.threads=auto", setting])].concat();
        Outcome::of(sandbox.program("taskset", &arguments)).exits(0);
    };
    let all_cpus = sandbox.shell("taskset -cp $$").rsplit(' ').next().unwrap().trim().to_owned();
    run_on(all_cpus.split([',', '-']).next().unwrap(), "seed=1");
    let folder = sandbox.first_folder();
    sandbox.shell(&format!("cp -r {folder} {folder}.old; echo mine > {folder}/notes.txt"));

    run_on(&all_cpus, "output.context_vectors=true");
    assert_eq!(sandbox.runs("e")[0].text("threads"), "1");
    sandbox.shell(&format!(
        "cd {folder}; cmp vectors.bin ../*.old/vectors.bin; cmp earlier/1/syncs.csv ../*.old/syncs.csv"
    ));
    sandbox.shell(&format!(
        "cd {folder}; test -s context_vectors.bin -a -s notes.txt -a ! -e earlier/1/vectors.bin"
    ));
}

#[test]
fn force_deletes_only_what_vecsweep_wrote() {
    let sandbox = project();
    sandbox.run("e", &[]);
    let folder = sandbox.first_folder();
    sandbox.shell(&format!(
        "cd {folder}; echo mine > vectors.txt; echo edited >> vocab.txt; echo '# why' >> spec.toml; touch -d tomorrow log.txt"
    ));
    sandbox.vecsweep(&["run", "e.toml", "--force"]).exits(0).says("are kept in");
    assert_eq!(
        sandbox.shell(&format!("cd {folder}; cat vectors.txt; ls earlier/1")),
        "mine\nlog.txt\nspec.toml\nvocab.txt\n"
    );
}

#[test]
fn a_damaged_output_is_not_done_and_is_made_again() {
    let sandbox = project();
    sandbox.run("e", &[]);
    let vectors = format!("{}/vectors.bin", sandbox.first_folder());
    let whole = sandbox.read(&vectors);
    sandbox.write(&vectors, &whole[..100]);
    assert!(
        sandbox.vecsweep(&["status"]).stdout.contains("pending      (vectors.bin is not as it was written)")
    );
    sandbox.run("e", &[]);
    assert!(sandbox.read(&vectors) == whole);

    // Damage that keeps the size shows to `run` by the file's time.
    sandbox.write(&vectors, vec![0; whole.len()]).run("e", &[]);
    assert!(sandbox.read(&vectors) == whole);
}

#[test]
fn rows_outlive_their_vectors_and_their_folders() {
    let sandbox = project();
    sandbox.run("e", &["sweep.grid.seed=[1, 2]"]);
    let table = sandbox.text("results/e/runs.csv");
    for (removal, remark) in [
        ("rm results/e/r*/vectors.bin", "vectors.bin is missing"),
        ("rm -r results/e/r*/", "its folder is gone"),
    ] {
        sandbox.shell(removal);
        for _ in 0..2 {
            assert!(sandbox.vecsweep(&["status"]).exits(0).stdout.contains(remark));
            sandbox.vecsweep(&["report"]).exits(0);
            assert_eq!(sandbox.text("results/e/runs.csv"), table);
        }
    }
    // A spreadsheet rounds the numbers, which must not become the record.
    sandbox.shell(r"sed -i -E 's/([0-9]\.[0-9])[0-9]+/\1/g' results/e/runs.csv; rm -r results/e/archive");
    sandbox.run("e", &["seed=3"]);
    let superseded = sandbox.text("results/e/superseded.csv");
    assert!(table.lines().all(|line| superseded.contains(line)), "{superseded}");
}

#[test]
fn a_table_with_a_column_of_notes_is_kept() {
    let sandbox = project();
    sandbox.run("e", &[]);
    sandbox.shell("sed -i '1s/$/,Fig. no/; 2s/$/,best so far/' results/e/runs.csv");
    sandbox.vecsweep(&["status"]).exits(0);
    assert_eq!(sandbox.csv("results/e/earlier/1/runs.csv")[0].text("Fig. no"), "best so far");
}

#[test]
fn scores_and_curves_follow_the_content_of_their_sets() {
    let sandbox = project();
    let first = sandbox.run("e", &["eval.during=3"]).remove(0);
    let curve = sandbox.file("e", &first, "scores.csv");
    assert_eq!(sandbox.csv(&curve)[3].text("eval_digest"), first.text("eval_digest"));

    let second = sandbox.write("pairs.txt", pairs(1)).run("e", &["eval.during=3"]).remove(0);
    assert!(first.number("eval.pairs") > 50.0 && second.number("eval.pairs") < -50.0);
    assert!(!curve.exists() && sandbox.file("e", &first, "earlier/1/scores.csv").exists());

    // The first scores are still known, so they need no vectors.
    sandbox.vecsweep(&["clean", "results"]).exits(0);
    assert_eq!(sandbox.write("pairs.txt", pairs(0)).run("e", &["eval.during=3"])[0].0, first.0);
}

#[test]
fn a_set_edited_during_a_sweep_gives_all_runs_the_new_scores() {
    let sandbox = project();
    let mut runner = sandbox.start(&run_arguments(&["sweep.grid.seed=[1, 2, 3, 4]", "word2vec.epochs=300"]));
    sandbox.wait_for_rows("syncs.csv", 1);
    sandbox.write("new.txt", pairs(1)).shell("mv new.txt pairs.txt");
    assert!(runner.wait().unwrap().success());
    assert!(sandbox.runs("e").iter().all(|run| run.number("eval.pairs") < 0.0));
}

/// A run that was stopped with several rows in both of its logs.
fn interrupted() -> (Sandbox, [&'static str; 3]) {
    let sandbox = project();
    let settings = ["word2vec.epochs=3000", "eval.during=500", "checkpoint.every=1h"];
    let runner = sandbox.start(&run_arguments(&settings));
    sandbox.wait_for_rows("scores.csv", 3);
    interrupt(runner);
    (sandbox, settings)
}

#[test]
fn a_set_edited_before_a_resume_starts_a_new_curve() {
    let (sandbox, settings) = interrupted();
    let run = sandbox.write("pairs.txt", pairs(1)).run("e", &settings).remove(0);
    let curve = sandbox.csv(sandbox.file("e", &run, "scores.csv"));
    assert!(curve[0].number("progress") > 0.005);
    assert!(curve.iter().all(|row| row.text("eval_digest") == run.text("eval_digest")));
}

#[test]
fn logs_that_a_spreadsheet_saved_are_resumed_whole() {
    let savings: [fn(String) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace(',', ";").replace("0.", "0,").trim_end().into(),
        |text| {
            format!("\u{feff}{}", text.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect()
        },
    ];
    for save in savings {
        let (sandbox, settings) = interrupted();
        let logs = ["syncs.csv", "scores.csv"].map(|name| format!("{}/{name}", sandbox.first_folder()));
        let before = logs.clone().map(|log| sandbox.text(log));
        for (log, text) in logs.iter().zip(&before) {
            sandbox.write(log, save(text.clone()));
        }
        sandbox.run("e", &settings);
        assert!(logs.iter().zip(&before).all(|(log, text)| sandbox.text(log).starts_with(text)));
        assert!(sandbox.csv(&logs[0]).iter().map(|row| row.number("sync") as usize).eq(1..=4500));
        assert_eq!(sandbox.csv(&logs[1]).len(), 501);
    }
}

#[test]
fn nothing_is_written_through_a_link() {
    let (sandbox, settings) = interrupted();
    let folder = sandbox.first_folder();
    let victim = sandbox.write("outside/victim", "precious").path("outside/victim");
    let in_run = ["log.txt", "spec.toml", "syncs.csv", "scores.csv", "vectors.bin", "stop"]
        .map(|name| format!("{folder}/{name}"));
    let above =
        ["runs.csv", "superseded.csv", "summary.csv", "report.html"].map(|name| format!("results/e/{name}"));
    for link in in_run.iter().chain(&above) {
        sandbox.shell(&format!("ln -sf {} {link}", victim.display()));
    }
    sandbox.run("e", &settings);
    sandbox.shell(&format!("ln -s {} {folder}.redo", sandbox.path("outside").display()));
    sandbox.vecsweep(&run_arguments(&settings)).exits(1).says("is a link");
    assert_eq!(sandbox.shell("cd outside; ls -A; cat victim"), "victim\nprecious");
}

#[test]
fn stored_names_cannot_lead_outside_the_folder() {
    let sandbox = project();
    sandbox.run("e", &[]);
    sandbox.shell("sed -i 's|\"vocab.txt\"|\"../../../pairs.txt\"|' results/e/r*/manifest.json");
    sandbox.vecsweep(&["clean", "results"]).exits(0);
    assert!(sandbox.vecsweep(&["status"]).stdout.contains("names a file outside its folder"));
    sandbox.shell(
        "test -s pairs.txt; sed -i 's|\"run_id\": \"|&../../|' results/e/sweep.json; cp e.toml ...toml",
    );
    sandbox.vecsweep(&["clean", "results"]).exits(1).says("names a run outside its folder");
    sandbox.vecsweep(&["run", "...toml"]).exits(2).says("rename the spec");
}

#[test]
fn an_input_that_results_would_land_on_is_refused() {
    let sandbox = project();
    sandbox.shell("mkdir e; cp corpus.txt e/summary.csv");
    for input in ["corpus.path=e", "corpus.path=e/summary.csv"] {
        sandbox
            .vecsweep(&["run", "e.toml", "--results", ".", "--set", input])
            .exits(2)
            .says("where the results would go");
    }
    sandbox.vecsweep(&run_arguments(&["eval.similarity=/dev/zero"])).exits(2).says("not a regular file");
}

#[test]
fn clean_keeps_an_output_that_its_run_reads() {
    let sandbox = project();
    sandbox.run("e", &[]);
    let own_output = format!("corpus.vocabulary={}/vocab.txt", sandbox.first_folder());
    sandbox.run("e", &[&own_output]);
    sandbox.vecsweep(&["clean", "results"]).exits(0).says("removed 2 files");
    sandbox.vecsweep(&["verify", "results", "--retrain"]).exits(0);
}
