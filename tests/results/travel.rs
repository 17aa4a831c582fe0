//! Results that are moved, with or without their inputs.

use crate::project::project;

#[test]
fn a_saved_spec_repeats_its_run_wherever_its_folder_goes() {
    let moves = [
        ("mkdir -p far/away; mv results far/away/", "far/away/results"),
        ("mkdir moved; mv results corpus.txt pairs.txt moved/", "moved/results"),
        ("mkdir copy; cp -r results corpus.txt pairs.txt copy/; echo changed >> corpus.txt", "copy/results"),
    ];
    for (script, results) in moves {
        let sandbox = project();
        let run = sandbox.run("e", &[]).remove(0);
        sandbox.shell(script);
        let folder = format!("{results}/e/{}", run.text("run_id"));
        sandbox.vecsweep(&["run", &format!("{folder}/spec.toml")]).exits(0);
        let again = sandbox.file("spec", &sandbox.runs("spec")[0], "vectors.bin");
        assert!(sandbox.read(again) == sandbox.read(format!("{folder}/vectors.bin")), "{script}");
    }
}

#[test]
fn a_saved_spec_follows_a_renamed_input() {
    let sandbox = project();
    let before = sandbox.run("e", &[]).remove(0);
    sandbox.shell("mv corpus.txt renamed.txt");
    assert_eq!(sandbox.run("e", &["corpus.path=renamed.txt"])[0].text("train_s"), before.text("train_s"));
    sandbox.vecsweep(&["verify", "results", "--retrain"]).exits(0).says("1 finished runs checked");
}

#[test]
fn a_topic_model_s_table_follows_renamed_files_without_training() {
    let sandbox = project();
    sandbox.write("t.toml", "corpus.path = 'texts'\ntopics = { topics = 4, sweeps = 10 }");
    sandbox.shell("mkdir texts; cp corpus.txt texts/a.txt; head corpus.txt > texts/b.txt");
    let before = sandbox.run("t", &[]).remove(0);
    let table = sandbox.file("t", &before, "document-topics.csv");
    let expected = sandbox.text(&table).replace("/b.txt", "/c.txt");
    sandbox.shell("mv texts/b.txt texts/c.txt");
    assert_eq!(sandbox.run("t", &[])[0].text("train_s"), before.text("train_s"));
    assert!(expected.contains("/c.txt") && sandbox.text(&table) == expected);
}

#[test]
fn pooling_keeps_both_results_of_an_id_whose_threads_differed() {
    let sandbox = project();
    sandbox.run("e", &[]);
    sandbox.shell(r#"cp -r results other; cp -r results same; sed -i 's/"threads": 1/"threads": 8/' other/e/r*/manifest.json"#);
    sandbox.vecsweep(&["report", "results/e", "other/e", "same/e", "--pool"]).exits(0);
    let rows = sandbox.csv("results/e/selection/summary.csv");
    assert_eq!(
        rows.iter().map(|row| [row.text("threads"), row.text("n")]).collect::<Vec<_>>(),
        [["1", "1"], ["8", "1"]]
    );
}
