//! The `[kmeans]` table.

use serde::Deserialize;

use crate::spec::form::Form::*;
use crate::spec::keys::{Key, keys};

pub(super) const KEYS: &[Key] = keys! {
    Decides "kmeans.clusters": Whole(1, 10_000_000), "8", "Clusters to find.";
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KMeansSettings {
    pub clusters: usize,
}
