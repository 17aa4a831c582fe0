//! Finds the inputs of a run's saved `spec.toml` after its folder has been moved.
//!
//! The spec has absolute paths, and `saved_in` names the folder that it was written to. If the inputs moved along
//! with the results, they are at the same place relative to the spec. If not, they are still where they were.

use std::path::{Path, PathBuf};

use toml::Value;

pub const SAVED_IN: &str = "saved_in";

/// Points the paths in a canonical value at the files that have moved along from `saved_in` to `now_in`.
pub fn relocate(value: &mut Value, saved_in: &Path, now_in: &Path) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, saved_in, now_in)),
        Value::String(text) if text.starts_with('/') => {
            let moved = moved_along(Path::new(text), saved_in, now_in)
                .and_then(|path| path.into_os_string().into_string().ok());
            if let Some(moved) = moved.filter(|path| matches_a_file(path)) {
                *text = moved;
            }
        }
        _ => {}
    }
}

fn moved_along(path: &Path, saved_in: &Path, now_in: &Path) -> Option<PathBuf> {
    let mut ancestors = saved_in.ancestors().zip(now_in.ancestors());
    ancestors.find_map(|(then, now)| Some(now.join(path.strip_prefix(then).ok()?)))
}

fn matches_a_file(path: &str) -> bool {
    Path::new(path).exists() || glob::glob(path).is_ok_and(|mut matches| matches.next().is_some())
}
