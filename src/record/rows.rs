//! The rows of `syncs.csv`, and their totals.

use serde::{Deserialize, Serialize};
use serde_json::json;

/// Values for columns of a CSV file, in order. Null is unknown, and is written as an empty cell.
pub type Columns = serde_json::Map<String, serde_json::Value>;

/// The fields of a `json!` object or of a struct.
pub fn columns(fields: impl serde::Serialize) -> Columns {
    match serde_json::to_value(fields) {
        Ok(serde_json::Value::Object(columns)) => columns,
        _ => panic!("columns come from named fields"),
    }
}

/// The `eval_digest` column. The letter keeps a spreadsheet from reading a digest as a number.
pub fn eval_digest_cell(digest: &str) -> String {
    format!("s{digest}")
}

/// The `kind` column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SyncKind {
    Partial,
    #[default]
    Full,
    Forced,
    Closing,
}

/// Waiting and transfer count only while training stands still.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Times {
    pub compute_s: f64,
    pub wait_s: f64,
    pub transfer_s: f64,
}

impl Times {
    pub fn mean(ranks: impl ExactSizeIterator<Item = Self> + Clone) -> Self {
        let mean = |time: fn(Self) -> f64| ranks.clone().map(time).sum::<f64>() / ranks.len() as f64;
        Self {
            compute_s: mean(|t| t.compute_s),
            wait_s: mean(|t| t.wait_s),
            transfer_s: mean(|t| t.transfer_s),
        }
    }
}

/// One sync, over all ranks. What does not apply to a model stays `None`.
#[derive(Clone, Debug, Default)]
pub struct SyncRow {
    pub kind: SyncKind,
    pub elapsed_s: f64,
    pub progress: f64,
    /// Since the run began.
    pub words: Option<u64>,
    pub learning_rate: Option<f64>,
    pub loss: Option<f64>,
    pub words_synced: Option<u64>,
    pub rows_sent: Option<u64>,
    pub messages: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub times: Times,
    /// The model's own columns, the same in every row.
    pub own: Vec<(&'static str, Option<f64>)>,
}

/// The rows so far, as columns of `runs.csv`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub train_s: f64,
    pub words: Option<u64>,
    pub words_per_s: Option<f64>,
    pub syncs: u64,
    pub words_synced: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub messages: Option<u64>,
    pub wait_s: Option<f64>,
    pub transfer_s: Option<f64>,
    /// Smoothed over about the last twentieth of the run, since one interval's is noisy.
    pub loss: Option<f64>,
}

impl Totals {
    /// Takes in the next row, and gives that row's columns.
    pub fn add(&mut self, run_id: &str, row: &SyncRow) -> Columns {
        let plus = |total: Option<u64>, more: Option<u64>| more.map(|more| total.unwrap_or(0) + more);
        let since_last =
            row.words.map(|words| (words - self.words.unwrap_or(0)) as f64 / (row.elapsed_s - self.train_s));
        let advance =
            row.progress * (1.0 - self.words.unwrap_or(0) as f64 / row.words.unwrap_or(1).max(1) as f64);
        let smoothed = |(old, new): (f64, f64)| old + (new - old) * (20.0 * advance).min(1.0);
        // Older checkpoints lack these three, and the sum of the later rows alone would mislead.
        let is_whole = self.syncs == 0 || self.wait_s.is_some();
        let plus_time = |total: Option<f64>, more: f64| is_whole.then(|| total.unwrap_or(0.0) + more);
        *self = Self {
            train_s: row.elapsed_s,
            words: row.words,
            words_per_s: row.words.map(|words| words as f64 / row.elapsed_s),
            syncs: self.syncs + 1,
            words_synced: plus(self.words_synced, row.words_synced),
            bytes_sent: plus(self.bytes_sent, row.bytes_sent),
            messages: plus(self.messages, row.messages).filter(|_| is_whole),
            wait_s: plus_time(self.wait_s, row.times.wait_s),
            transfer_s: plus_time(self.transfer_s, row.times.transfer_s),
            loss: self.loss.zip(row.loss).map(smoothed).or(row.loss).or(self.loss),
        };
        let mut all = columns(json!({
            "run_id": run_id,
            "sync": self.syncs,
            "kind": row.kind,
            "elapsed_s": row.elapsed_s,
            "progress": row.progress,
            "words": row.words,
            "words_per_s": since_last,
            "mean_words_per_s": self.words_per_s,
            "learning_rate": row.learning_rate,
            "loss": row.loss,
            "words_synced": row.words_synced,
            "rows_sent": row.rows_sent,
            "messages": row.messages,
            "bytes_sent": row.bytes_sent,
            "compute_s": row.times.compute_s,
            "wait_s": row.times.wait_s,
            "transfer_s": row.times.transfer_s,
        }));
        all.extend(row.own.iter().map(|&(name, value)| (name.to_owned(), value.into())));
        all
    }
}
