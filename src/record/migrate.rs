//! Brings stored files of format 1 to the present format. The models named here are those that format 1 had.
//!
//! A checkpoint of format 1 needs nothing: its header only has more fields, and the payloads are the same.

use std::path::Path;

use serde_json::{Value, json};

use super::csv_file::CsvFile;
use super::rows::{Columns, eval_digest_cell};

/// Format 1 listed its outputs by name alone, and recorded no revision.
pub fn manifest(mut old: Value, path: &Path) -> Option<Value> {
    let model = old["settings"]["model"].as_str().unwrap_or_default().to_owned();
    let format = old["trained_format"].as_str()?.to_owned();
    let mut outputs: Vec<String> = serde_json::from_value(old["outputs"].take()).ok()?;
    // The all-reduce benchmark counted its log as an output, which `clean` would remove.
    outputs.retain(|name| name != "syncs.csv");

    // What training wrote was still used after `output.format` had changed, though it was no longer listed.
    let trained: &[&str] = match (&*model, &*format) {
        ("word2vec" | "senses", "binary") => &["vectors.bin"],
        ("word2vec" | "senses", "text") => &["vectors.txt"],
        ("word2vec" | "senses", "npy") => &["vectors.npy", "vectors.words.txt"],
        _ => &[],
    };
    let trained =
        trained.iter().copied().filter(|name| old["status"] == "done" && path.with_file_name(name).exists());
    let dim = old["settings"][format!("{model}.dim")].as_str().and_then(|dim| dim.parse::<u64>().ok());
    let numbers = dim.zip(old["results"]["vocabulary_size"].as_u64()).map_or(0, |(dim, words)| dim * words);
    let file = |name: &str| {
        let is_text = format == "text" && ["points.cluster_centres", "points.membership"].contains(&name);
        // The vectors' numbers alone take this much: four bytes each, or as text a digit and a space.
        let bytes_per_number = match name.rsplit_once('.') {
            Some(("vectors" | "context_vectors", "txt")) => 2,
            Some(("vectors" | "context_vectors", _)) => 4,
            _ => 0,
        };
        let entry = json!({ "variant": if is_text { "text" } else { "" }, "too_few_bytes": bytes_per_number * numbers });
        (name.to_owned(), entry)
    };
    let files: Columns = outputs.iter().map(String::as_str).chain(trained).map(file).collect();

    let was_revised =
        ["word2vec", "senses", "topics"].contains(&&*model) && !old["build"].as_str()?.starts_with("v0.1.");
    old["results"].as_object_mut()?.insert("revision".into(), json!(if was_revised { 2 } else { 1 }));
    old["files"] = files.into();
    old["outputs"] = outputs.into();
    Some(old)
}

/// Format 1 did not say in `scores.csv` which sets its rows came from. Its index did, as `digest`.
pub fn score_curve(path: &Path, digest: &str) -> anyhow::Result<()> {
    let Ok(Some(mut curve)) = CsvFile::read(path) else { return Ok(()) };
    if curve.header.iter().any(|column| column == "eval_digest") {
        return Ok(());
    }
    curve.fill("eval_digest", &eval_digest_cell(digest));
    curve.write(path)
}
