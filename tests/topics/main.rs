//! The topic model, through the real binary.
//!
//! | Part | Job |
//! | --- | --- |
//! | `file_names` | The documents' table after the corpus's files are renamed |
//! | `formats` | The formats of documents |
//! | `ranks` | The agreement of several ranks |
//! | `training` | What is learned, scored and written |

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/every_model.rs"]
mod every_model;
mod file_names;
mod formats;
#[path = "../common/memory.rs"]
mod memory;
#[cfg(feature = "mpi")]
mod ranks;
mod training;

use common::{Row, Sandbox};
use itertools::Itertools;

const PLANTED_TOPICS: usize = 6;
const WORDS_A_TOPIC: usize = 12;

/// A spec, `t.toml`, over `corpus.txt`.
fn sandbox(corpus: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    let spec = "[corpus]\npath = 'corpus.txt'\nmin_count = 1\n[topics]\ntopics = 6\nsweeps = 20\n[cluster]\nthreads = 1\n";
    sandbox.write("t.toml", spec).write("corpus.txt", corpus);
    sandbox
}

/// Document `n` takes three words in four from topic `n % 6`, whose words start with that digit, and the rest from
/// another topic.
fn planted(documents: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let document = |number: usize| {
        let other = (number + random.usize(1..PLANTED_TOPICS)) % PLANTED_TOPICS;
        let topic = |place: usize| if place % 4 == 3 { other } else { number % PLANTED_TOPICS };
        (0..40).map(|place| format!("{}w{}", topic(place), random.usize(..WORDS_A_TOPIC))).join(" ") + "\n"
    };
    (0..documents).map(document).collect()
}

fn table(sandbox: &Sandbox, run: &Row, name: &str) -> Vec<Row> {
    sandbox.csv(sandbox.file("t", run, name))
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row.text(name)).collect()
}

/// Each word's tokens over all topics, in the order of the words.
fn word_counts(sandbox: &Sandbox, run: &Row) -> Vec<(String, usize)> {
    let rows = table(sandbox, run, "topic-words.csv");
    let counts =
        rows.iter().map(|row| (row.text("word").to_owned(), row.number("count"))).into_grouping_map().sum();
    counts.into_iter().map(|(word, count)| (word, count.round() as usize)).sorted().collect()
}
