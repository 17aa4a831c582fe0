//! What is generated from the key table and the commands: the schema, the completions and the reference page.

use std::fs;

use itertools::Itertools;
use vecsweep::models::CATALOG;
use vecsweep::spec::Role;

use crate::common::{Outcome, Sandbox, shipped};

#[test]
fn the_schema_and_the_completions_know_the_keys_and_commands() {
    let sandbox = Sandbox::new();
    let schema: serde_json::Value =
        serde_json::from_str(&sandbox.vecsweep(&["schema"]).exits(0).stdout).unwrap();
    let dim = &schema["properties"]["word2vec"]["properties"]["dim"];
    assert_eq!((&dim["default"], &dim["maximum"]), (&100.into(), &16_384.into()));
    assert_eq!(
        schema["definitions"]["axes"]["properties"]["sync.merge"]["items"]["anyOf"][0]["enum"][1],
        "average"
    );
    let script = sandbox.vecsweep(&["completions", "bash"]).exits(0).stdout;
    assert!(script.contains("--dry-run") && !script.contains("worker"));
}

#[test]
fn the_schema_takes_choices_in_any_case_as_the_parser_does() {
    let (sandbox, schema) = (Sandbox::new(), vecsweep::spec::schema(&CATALOG));
    let choice = &schema["properties"]["kmeans.init"]["anyOf"][0]["anyOf"][1];
    sandbox.write("values", "kmeans++\nKMeans++\nkmeans\nkmeanss\nFIRST\nfirsts\nat first\n");
    let grep = sandbox.program("grep", &["-E", choice["pattern"].as_str().unwrap(), "values"]);
    assert_eq!(Outcome::of(grep).stdout, "kmeans++\nKMeans++\nFIRST\n");
}

/// `UPDATE_DOCS=1 cargo test reference` rewrites the page.
#[test]
fn the_reference_is_the_key_table() {
    let mut page = "# Spec keys\n\nThis page is generated from the key tables in the source. [Specs](specs.md) explains how they combine.\n\
                    Keys marked * can change without making a new run.\n"
        .to_owned();
    for (table, keys) in
        &CATALOG.keys.iter().copied().chain(vecsweep::spec::SEARCH_KEYS).chunk_by(|key| key.split().0)
    {
        let keys = keys.collect_vec();
        let models = CATALOG
            .models
            .iter()
            .filter(|model| keys.iter().any(|key| model.uses(key.name)))
            .map(|model| format!("`[{}]`", model.name));
        let models = models.collect_vec();
        page += &if table.is_empty() { "\n".to_owned() } else { format!("\n## `[{table}]`\n\n") };
        if (1..CATALOG.models.len()).contains(&models.len()) && models != [format!("`[{table}]`")] {
            page += &format!("For {}.\n\n", models.join(", "));
        }
        page += "| Key | Default | Meaning | Accepts |\n| --- | --- | --- | --- |\n";
        for key in keys {
            let default = if key.default.is_empty() {
                String::new()
            } else {
                format!("`{}`", key.default.replace('\'', "\""))
            };
            let mark = if key.role == Role::NotHashed { "*" } else { "" };
            page += &format!(
                "| `{}`{mark} | {default} | {} | {} |\n",
                key.split().1,
                key.meaning(),
                key.value_type.accepts()
            );
        }
    }
    let path = shipped("docs/keys.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), page, "run with UPDATE_DOCS=1");
}
