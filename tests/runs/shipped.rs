//! The specs and the reference that ship with the project.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use vecsweep::spec::{KEYS, Model, Role, Sweep};

use crate::common::Sandbox;

fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// Every point must be valid, and one of them is run on a small input.
#[test]
#[cfg(feature = "mpi")]
fn every_shipped_spec_runs_at_small_size() {
    let specs =
        ["configs", "experiments"].into_iter().flat_map(|folder| fs::read_dir(shipped(folder)).unwrap());
    let specs =
        specs.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|e| e == "toml"));
    let sandbox = Sandbox::new();
    sandbox.write("points.txt", (0..2000).map(|n| format!("w{n} {} {}\n", n % 97, n % 89)).join(""));
    for spec in specs.filter(|spec| !spec.ends_with("demo-corpus.toml")) {
        let input = |option: &str| Sweep::load(&spec, &[option.into()]);
        let sweep = input("corpus.synthetic=40k words").or_else(|_| input("seed=1")).unwrap();
        let run = sweep.runs.last().unwrap();
        let mut arguments = vec!["run".to_owned(), "point.toml".into()];
        if run.model == Model::KMeans {
            arguments.push("--set=kmeans.points=points.txt".into());
        }
        sandbox.write("point.toml", run.to_toml());
        sandbox.vecsweep(&arguments.iter().map(String::as_str).collect_vec()).exits(0);
    }
}

#[test]
fn the_docs_toml_examples_are_valid() {
    let pages = fs::read_dir(shipped("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([shipped("README.md")]);
    let sandbox = Sandbox::new();
    let mut checked = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|e| e == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for example in text.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let path = sandbox.write("example.toml", example).path("example.toml");
            // An example may leave out the input and the model.
            let completions = [
                &[][..],
                &["word2vec.dim=8"],
                &["corpus.path=text"],
                &["word2vec.dim=8", "corpus.path=text"],
            ];
            let errors = completions
                .map(|more| Sweep::load(&path, &more.iter().map(|s| s.to_string()).collect_vec()).err());
            let is_site = vecsweep::runner::Site::read(Some(&path)).is_ok();
            assert!(is_site || errors.iter().any(Option::is_none), "{}: {:?}", page.display(), errors[0]);
            checked += 1;
        }
    }
    assert!(checked > 5);
}

#[test]
fn the_schema_and_the_completions_know_the_keys_and_commands() {
    let sandbox = Sandbox::new();
    let schema: serde_json::Value =
        serde_json::from_str(&sandbox.vecsweep(&["schema"]).exits(0).stdout).unwrap();
    let dim = &schema["properties"]["word2vec"]["properties"]["dim"];
    assert_eq!((&dim["default"], &dim["maximum"]), (&100.into(), &16_384.into()));
    assert_eq!(schema["definitions"]["axes"]["properties"]["sync.merge"]["items"]["enum"][1], "average");
    let script = sandbox.vecsweep(&["completions", "bash"]).exits(0).stdout;
    assert!(script.contains("--dry-run") && !script.contains("worker"));
}

/// `UPDATE_DOCS=1 cargo test reference` rewrites the page.
#[test]
fn the_reference_is_the_key_table() {
    let mut page = "# Spec keys\n\nGenerated from the key table in `src/spec/`. [Specs](specs.md) explains how they combine.\n\
                    Keys marked * can change without making a new run.\n"
        .to_owned();
    for (table, keys) in &KEYS.iter().chunk_by(|key| key.split().0) {
        let keys = keys.collect_vec();
        let models = Model::ALL
            .into_iter()
            .filter(|model| keys.iter().any(|key| model.uses(key.name)))
            .map(|model| format!("`[{}]`", model.table()));
        let models = models.collect_vec();
        page += &if table.is_empty() { "\n".to_owned() } else { format!("\n## `[{table}]`\n\n") };
        if (1..Model::ALL.len()).contains(&models.len()) && models != [format!("`[{table}]`")] {
            page += &format!("For {}.\n\n", models.join(", "));
        }
        page += "| Key | Default | Meaning | Accepts |\n| --- | --- | --- | --- |\n";
        for key in keys {
            let default = if key.default.is_empty() {
                String::new()
            } else {
                format!("`{}`", key.default.replace('\'', "\""))
            };
            let mark = if key.role == Role::Aside { "*" } else { "" };
            page += &format!(
                "| `{}`{mark} | {default} | {} | {} |\n",
                key.split().1,
                key.meaning,
                key.form.accepts()
            );
        }
    }
    let path = shipped("docs/keys.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), page, "run with UPDATE_DOCS=1");
}
