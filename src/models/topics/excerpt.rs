//! The top words of each topic, as a report shows them.

use itertools::Itertools;
use serde::Deserialize;

use crate::io::text::unguard;
use crate::spec::Excerpt;

pub const TOP_WORDS: Excerpt = Excerpt {
    title: "Topics",
    file: "topics.csv",
    best_by: "perplexity",
    row_name: "topics, largest first",
    header: &["Topic", "Tokens (%)", "Coherence", "Top words"],
    rows,
};

#[derive(Deserialize)]
struct Topic {
    topic: String,
    tokens: f64,
    coherence: Option<f64>,
    words: String,
}

fn rows(text: &str) -> anyhow::Result<Vec<Vec<String>>> {
    let topics: Vec<Topic> = csv::Reader::from_reader(text.as_bytes()).deserialize().try_collect()?;
    let total: f64 = topics.iter().map(|topic| topic.tokens).sum();
    let row = |topic: Topic| {
        let share = format!("{:.1}", 100.0 * topic.tokens / total);
        let coherence = topic.coherence.map(|coherence| format!("{coherence:.2}")).unwrap_or_default();
        vec![topic.topic, share, coherence, unguard(&topic.words)]
    };
    Ok(topics.into_iter().sorted_by(|a, b| b.tokens.total_cmp(&a.tokens)).map(row).collect())
}
