//! One `key = value`, checked, with the place where it was written.

use std::path::Path;

use toml::Value;

use super::catalog::{Catalog, Model};
use super::error::{Origin, SpecError, unknown_key};
use super::keys::Key;

#[derive(Clone, Debug)]
pub struct Assignment {
    pub key: &'static Key,
    /// The value is in canonical form.
    pub value: Value,
    pub origin: Origin,
}

impl Assignment {
    pub(super) fn check_applies_to(&self, model: &Model) -> Result<(), SpecError> {
        if model.uses(self.key.name) {
            return Ok(());
        }
        Err(self.origin.error(format!("`{}` does not apply to [{}]", self.key.name, model.name)))
    }
}

impl Catalog {
    /// Checks a value from a file in `folder`.
    pub(crate) fn assign(
        &self,
        name: &str,
        written: &Value,
        folder: &Path,
        origin: Origin,
    ) -> Result<Assignment, SpecError> {
        let key = self.known_key(name, &origin)?;
        Ok(Assignment { key, value: key.value_type.check(name, written, folder, &origin)?, origin })
    }

    /// Checks a value from a command line, where text needs no quotes and paths start at the working folder.
    pub(super) fn assign_typed(
        &self,
        name: &str,
        text: &str,
        origin: Origin,
    ) -> Result<Assignment, SpecError> {
        let textual = self.known_key(name, &origin)?.value_type.is_textual();
        let value = text.parse().ok().filter(|value: &Value| !textual || value.is_str() || value.is_array());
        self.assign(name, &value.unwrap_or_else(|| text.into()), Path::new("."), origin)
    }

    pub(super) fn known_key(&self, name: &str, origin: &Origin) -> Result<&'static Key, SpecError> {
        let unknown = |remedy: String| origin.error(format!("unknown key `{name}`; {remedy}"));
        self.key(name).ok_or_else(|| match (name.strip_prefix("sweep."), name.rsplit('.').next()) {
            (Some(axis), _) => unknown(format!("an axis is written `sweep.grid.{axis}`")),
            (_, Some("launcher" | "launcher_options" | "hosts")) => {
                unknown("it belongs in a site file, given by --site".into())
            }
            _ => unknown_key(name, self.keys.iter().map(|key| key.name), origin),
        })
    }
}
