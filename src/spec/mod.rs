//! Turns TOML as written into a list of validated runs. It names no model: they come in a [`Catalog`].
//!
//! [`Sweep::load`] reads a spec into [`RunSpec`]s, each with its typed [`Settings`].
//!
//! | Part | Job |
//! | --- | --- |
//! | `keys`, `condition`, `value_type`, `units` | The shared keys, when they apply, and the values that keys accept |
//! | `catalog`, `metric` | What each model declares: its keys, revision and result columns |
//! | `document`, `assignment`, `error` | TOML text as checked values, each with its file and line |
//! | `layers`, `expect` | A spec with its `extends` chain, `--set` options and expectations |
//! | `sweep`, `run`, `settings` | The axes expanded into runs, and one run's values |
//! | `baselines` | A spec with two models, as one for each |
//! | `programs`, `template` | The site file's commands, with the placeholders that a baseline's run fills |
//! | `search`, `space`, `study` | `[search]`, the values that it may draw, and the runs that those give |
//! | `relocate` | The inputs of a saved spec whose folder has moved |
//! | `schema` | The JSON schema for editors |

mod assignment;
mod baselines;
mod catalog;
mod condition;
pub(crate) mod document;
mod error;
mod expect;
mod keys;
mod layers;
mod metric;
mod programs;
mod relocate;
mod run;
mod schema;
mod search;
mod settings;
mod space;
mod study;
mod sweep;
mod template;
mod units;
mod value_type;

pub use catalog::{Catalog, Excerpt, Model};
pub use condition::{CellOf, Condition};
pub use error::SpecError;
pub(crate) use error::{Origin, unknown_key};
pub(crate) use expect::Expectation;
pub(crate) use keys::{AUTO, FORMER_SYNC_DEFAULTS, MANY, keys};
pub use keys::{Key, Role};
pub use metric::{Metric, MetricKind};
pub(crate) use programs::{Invocation, ProgramFiles, Programs};
pub use run::RunSpec;
pub(crate) use run::to_cell;
pub use schema::schema;
pub use search::{SEARCH_KEYS, Sampler, SearchSettings};
pub use settings::*;
pub use space::{Dimension, Domain, Range};
pub use study::{Search, Study};
pub use sweep::Sweep;
pub use units::{Bytes, Period, Time, Words};
pub use value_type::{STANDARD_INPUT, ValueType};
