//! Sync settings that cannot change a run, which `--dry-run` points out.

use indicatif::HumanBytes;

use super::auto_schedule::cycle_or;
use crate::spec::{Auto, MinWords, Settings};
use crate::sync::Codec;

/// Why this run's value of `key` acts as some other values do, for a model of `rows` x `dim`.
pub fn no_effect_reason(key: &str, settings: &Settings, rows: usize, dim: usize) -> Option<String> {
    let Settings { cluster, sync, .. } = settings;
    let name = key.strip_prefix("sync.")?;
    let one_replica = cluster.ranks == 1 && [cluster.threads, cluster.replicas].contains(&Auto::Set(1));
    let largest = HumanBytes(Codec::for_deltas(sync, dim).largest_message(2 * rows, cluster.ranks));
    Some(match name {
        _ if one_replica && !["period", "ramp"].contains(&name) => {
            "a single copy of the model has nothing to merge".into()
        }
        "message_size" | "overlap" | "wire" | "rows" | "placement" if cluster.ranks == 1 => {
            "one rank sends nothing".into()
        }
        "min_interval" if cycle_or(sync, 1).is_none() => "it applies only with a sync.cycle".into(),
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
