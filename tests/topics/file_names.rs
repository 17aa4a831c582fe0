//! The names of the corpus's files in `document-topics.csv`, after those files are renamed.

use std::fs;
use std::path::Path;

use vecsweep::io::Silent;
use vecsweep::models::{CATALOG, SavedFiles, trainer_of};
use vecsweep::record::RunFolder;
use vecsweep::spec::Sweep;

use crate::common::{Outcome, Sandbox};
use crate::sandbox;

const TABLE: &str = "document-topics.csv";
const SETTING: &str = "corpus.path=texts";

/// Trains into a results folder of this name, and gives the run's id and table.
fn train(sandbox: &Sandbox, results: &str) -> (String, String) {
    sandbox.vecsweep(&["run", "t.toml", "--set", SETTING, "--results", results]).exits(0);
    let id = sandbox.csv(format!("{results}/t/runs.csv"))[0].text("run_id").to_owned();
    let table = sandbox.text(format!("{results}/t/{id}/{TABLE}"));
    (id, table)
}

fn remake(sandbox: &Sandbox, table: &str) -> Outcome {
    sandbox.write(&format!("old/{TABLE}"), table).write("new/.keep", "");
    let this = std::env::current_exe().unwrap();
    Outcome::of(sandbox.program(this.to_str().unwrap(), &["--ignored", "--nocapture", "remake_in_sandbox"]))
}

/// Changes the files in a way that keeps the run id. The remade table must be the one that training gives.
#[track_caller]
fn assert_remade(sandbox: &Sandbox, name: &str, change: impl FnOnce(&Path) -> std::io::Result<()>) {
    let (old_id, old) = train(sandbox, &format!("before-{name}"));
    remake(sandbox, &old).exits(0);
    let old_variant = sandbox.text("variant");
    change(&sandbox.path("texts")).unwrap();
    let (new_id, new) = train(sandbox, &format!("after-{name}"));
    assert!(new_id == old_id && new != old);
    remake(sandbox, &old).exits(0);
    assert_eq!(sandbox.text(format!("new/{TABLE}")), new);
    assert_ne!(sandbox.text("variant"), old_variant);
}

#[test]
fn the_table_follows_the_files_without_training() {
    let sandbox = sandbox("");
    sandbox.write("texts/a", "x y\n\ny z\n");
    assert_remade(&sandbox, "added", |texts| fs::write(texts.join("b"), "\n"));
    assert_remade(&sandbox, "removed", |texts| fs::remove_file(texts.join("b")));
    assert_eq!(sandbox.text("variant"), "");
    sandbox.write("texts/b", "z z x\n");
    assert_remade(&sandbox, "renamed", |texts| fs::rename(texts.join("b"), texts.join("c, \"d\"")));
}

#[test]
fn a_table_of_other_documents_is_refused() {
    let sandbox = sandbox("");
    sandbox.write("texts/a", "x y\ny z\n");
    for (rows, fault) in [("1\n", "fewer rows"), ("1\n3\n", "row 2 is not"), ("1\n2\n3\n", "more rows")] {
        remake(&sandbox, &format!("line\n{rows}")).exits(101).says("old/document-topics.csv").says(fault);
        assert!(!sandbox.path("new").join(TABLE).exists());
    }
}

#[test]
#[ignore = "the tests above start it in their sandbox, which has a cache of its own"]
fn remake_in_sandbox() {
    let run = Sweep::load(&CATALOG, Path::new("t.toml"), &[SETTING.into()]).unwrap().runs.remove(0);
    let trainer = trainer_of(&run);
    let outputs = trainer.outputs(&run, &trainer.input(&run, &Silent).unwrap());
    fs::write("variant", &outputs.iter().find(|output| output.name == TABLE).unwrap().variant).unwrap();

    let saved = SavedFiles { folder: RunFolder("old".into()), names: [TABLE.into()].into() };
    let model = trainer.saved_model();
    assert!(model.can_remake(&saved, TABLE) && !model.can_remake(&saved, "topics.csv"));
    model.remake(&saved, &run, TABLE, &RunFolder("new".into())).unwrap();
}
