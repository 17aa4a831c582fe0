//! The top words of a topic model's best run.

use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Table;
use super::design::Design;
use super::runs::{Run, unguard};

const FILE_NAME: &str = "topics.csv";
const MOST_SHOWN: usize = 100;

#[derive(Serialize)]
pub struct Listing {
    caption: String,
    table: Table,
}

#[derive(Deserialize)]
struct Topic {
    topic: String,
    tokens: f64,
    coherence: Option<f64>,
    words: String,
}

fn read(path: &Path) -> anyhow::Result<Vec<Topic>> {
    Ok(csv::Reader::from_reader(crate::text::read(path)?.as_bytes()).deserialize().try_collect()?)
}

pub fn of_best_run(design: &Design, warnings: &mut Vec<String>) -> Option<Listing> {
    let runs = design.runs;
    let perplexity = |run: &Run| run.number("perplexity").unwrap_or(f64::INFINITY);
    let listed = runs.rows.iter().filter(|run| run.is_done() && runs.file_of(run, FILE_NAME).exists());
    let run = listed.min_by(|a, b| perplexity(a).total_cmp(&perplexity(b)))?;
    let path = runs.file_of(run, FILE_NAME);
    let topics = read(&path)
        .map_err(|error| warnings.push(format!("cannot read {}: {error}", path.display())))
        .ok()?;

    let total: f64 = topics.iter().map(|topic| topic.tokens).sum();
    let mut table = Table::new(&["Topic", "Tokens (%)", "Coherence", "Top words"], 4);
    for topic in topics.iter().sorted_by(|a, b| b.tokens.total_cmp(&a.tokens)).take(MOST_SHOWN) {
        let share = format!("{:.1}", 100.0 * topic.tokens / total);
        let coherence = topic.coherence.map(|coherence| format!("{coherence:.2}")).unwrap_or_default();
        table.rows.push(vec![topic.topic.clone(), share, coherence, unguard(&topic.words)]);
    }
    let settings = design.varying_keys().into_iter().map(|key| format!(" {key}={}", run.text(key))).join("");
    let why = if perplexity(run).is_finite() { ", which has the lowest perplexity" } else { "" };
    let (shown, all, id) = (table.rows.len(), topics.len(), run.text("run_id"));
    Some(Listing {
        caption: format!("{shown} of {all} topics, largest first, of run {id}{settings}{why}."),
        table,
    })
}
