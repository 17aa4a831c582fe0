//! Sync settings that cannot change a run, which `--dry-run` points out.

use indicatif::HumanBytes;

use super::schedule::cycle_or;
use super::wire::Codec;
use crate::spec::{Auto, MinWords, Placement, Settings};

/// Why this run's value of `key` does what some other values do too, for a model of `rows` x `dim`.
pub fn inert(key: &str, settings: &Settings, rows: usize, dim: usize) -> Option<String> {
    let Settings { cluster, sync, .. } = settings;
    let one_copy =
        cluster.ranks == 1 && (cluster.threads == Auto::Set(1) || cluster.replicas == Auto::Set(1));
    let largest = Codec::changes(sync, dim).largest_message(2 * rows, cluster.ranks);
    match (key.strip_prefix("sync.")?, sync.min_words) {
        (name, _) if one_copy && name != "period" => {
            Some("a single copy of the model has nothing to merge".into())
        }
        ("message_size" | "overlap" | "wire" | "rows" | "placement", _) if cluster.ranks == 1 => {
            Some("one rank sends nothing".into())
        }
        ("min_words" | "cycle" | "min_interval" | "rows", _)
            if cluster.ranks > 1 && sync.placement == Placement::Sharded =>
        {
            Some("a sharded model syncs the rows that each period uses".into())
        }
        ("min_interval", _) if cycle_or(sync, 1).is_none() => {
            Some("it applies only with a sync.cycle".into())
        }
        ("message_size", _) if sync.message_size.0 >= largest => Some(format!(
            "each is above the largest message of any sync, which is at most {}",
            HumanBytes(largest)
        )),
        ("min_words", Auto::Set(MinWords::Count(count))) if count < rows => None,
        ("min_words", Auto::Set(_)) => Some(format!("each covers all {rows} rows")),
        _ => None,
    }
}
