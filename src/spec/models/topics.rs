//! The `[topics]` table.

use serde::Deserialize;

use crate::spec::form::Form::*;
use crate::spec::keys::{Key, keys};

pub(super) const KEYS: &[Key] = keys! {
    Decides "topics.topics": Whole(1, 65_535), "50", "Topics to find.";
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TopicsSettings {
    pub topics: usize,
}
