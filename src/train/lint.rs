//! Sync settings that cannot change a run, which `--dry-run` points out.

use indicatif::HumanBytes;

use crate::spec::{MinWords, Settings};
use crate::sync::Codec;

/// Why this run's value of `key` acts as some other values do, for a model of `rows` x `dim`.
pub fn no_effect_reason(key: &str, settings: &Settings, rows: usize, dim: usize) -> Option<String> {
    let Settings { cluster, sync, .. } = settings;
    let name = key.strip_prefix("sync.")?;
    let largest = HumanBytes(Codec::for_deltas(sync, dim).largest_message(2 * rows, cluster.ranks));
    Some(match name {
        "message_size" if sync.message_size.0 >= largest.0 => {
            format!("each is above the largest message of any sync, which is at most {largest}")
        }
        "min_words" => match sync.min_words.get()? {
            MinWords::Count(count) if count < rows => return None,
            _ => format!("each covers all {rows} rows"),
        },
        _ => return None,
    })
}
