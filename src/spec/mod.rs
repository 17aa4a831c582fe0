//! TOML as written, to a list of resolved, validated runs.
//!
//! [`Sweep::load`] reads a spec into [`RunSpec`]s, each with its typed [`Settings`]. [`KEYS`] describes every key.

mod assignment;
pub(crate) mod document;
mod expect;
mod form;
mod keys;
mod layers;
mod models;
mod run;
mod schema;
mod settings;
mod sweep;
mod units;

pub use assignment::SpecError;
pub(crate) use assignment::{Assignment, Origin, unknown_key};
pub(crate) use expect::Expectation;
pub use form::Form;
pub use keys::{KEYS, Key, Role};
pub use models::*;
pub use run::RunSpec;
pub use schema::schema;
pub use settings::*;
pub use sweep::Sweep;
pub use units::{Bytes, Period, Time, Words};
