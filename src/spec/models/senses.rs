//! The `[senses]` table.

use serde::Deserialize;

use crate::spec::form::Form::*;
use crate::spec::keys::{Key, keys};

pub(super) const KEYS: &[Key] = keys! {
    Decides "senses.senses": Whole(1, 65_535), "3", "Senses of a word.";
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SensesSettings {
    pub senses: usize,
}
