//! The site file: how jobs start on this machine. It is kept apart from specs, because it runs commands.

use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::spec::document::{self, Entry, Item};
use crate::spec::{Programs, SpecError, ValueType, unknown_key};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    pub launcher: Option<String>,
    pub launcher_options: Vec<String>,
    pub hosts: Vec<String>,
    /// Its presence makes `run` submit.
    pub slurm: Option<Slurm>,
    /// A queued run carries its own command.
    #[serde(skip)]
    pub programs: Programs,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Slurm {
    pub account: Option<String>,
    pub partition: Option<String>,
    pub time: Option<String>,
    pub memory: Option<String>,
    pub warning_s: Option<u32>,
    pub exclusive: Option<bool>,
    pub max_running: Option<usize>,
    pub runs_per_task: Option<usize>,
    pub modules: Vec<String>,
    pub options: Vec<String>,
}

const TEXTS: ValueType = ValueType::List(&ValueType::Text);
const KEYS: [(&str, ValueType); 13] = [
    ("launcher", ValueType::Text),
    ("launcher_options", TEXTS),
    ("hosts", TEXTS),
    ("slurm.account", ValueType::Text),
    ("slurm.partition", ValueType::Text),
    ("slurm.time", ValueType::Text),
    ("slurm.memory", ValueType::Text),
    ("slurm.warning_s", ValueType::Integer(1, 65_535)),
    ("slurm.exclusive", ValueType::Flag),
    ("slurm.max_running", ValueType::Integer(1, 1_000_000)),
    ("slurm.runs_per_task", ValueType::Integer(1, 1_000_000)),
    ("slurm.modules", TEXTS),
    ("slurm.options", TEXTS),
];

impl Site {
    pub fn read(path: Option<&Path>) -> Result<Self, SpecError> {
        let Some(path) = path else { return Ok(Self::default()) };
        let mut site = Table::new();
        let mut slurm = None;
        let is_program = |entry: &Entry| entry.name.split('.').next() == Some("programs");
        let (programs, entries): (Vec<_>, Vec<_>) = document::read(path)?.into_iter().partition(is_program);
        for Entry { name, item, origin } in entries {
            match (item, KEYS.iter().find(|(key, _)| *key == name)) {
                (Item::Table, _) if name == "slurm" => drop(slurm.get_or_insert_with(Table::new)),
                (Item::Value(written), Some((_, value_type))) => {
                    // Options typed as one line mean what they would in a shell.
                    let words = written.as_str().filter(|_| name.ends_with("options")).and_then(shlex::split);
                    let written = words.map_or(written, Value::from);
                    let value = value_type.check(&name, &written, Path::new("."), &origin)?;
                    let mut texts = value.as_array().into_iter().flatten().filter_map(Value::as_str);
                    if name == "slurm.options" && texts.any(sets_array) {
                        return Err(origin.error(
                            "`slurm.options` cannot have --array, since vecsweep numbers the tasks; \
                             `slurm.max_running` limits how many run at once",
                        ));
                    }
                    match name.strip_prefix("slurm.") {
                        Some(name) => slurm.get_or_insert_with(Table::new).insert(name.into(), value),
                        None => site.insert(name, value),
                    };
                }
                _ => {
                    let known = KEYS.map(|(key, _)| key).into_iter().chain(["slurm", "programs"]);
                    return Err(unknown_key(&name, known, &origin));
                }
            }
        }
        site.extend(slurm.map(|slurm| ("slurm".into(), Value::Table(slurm))));
        let mut site: Self = site.try_into().expect("the key table and the site's types agree");
        // Typed as a launcher takes them, several share one text. No host's name has these characters.
        let hosts = site.hosts.iter().flat_map(|text| text.split([',', ' ']));
        site.hosts = hosts.filter(|host| !host.is_empty()).map(String::from).collect();
        site.programs = Programs::read(programs, path)?;
        Ok(site)
    }
}

/// `sbatch` also takes `-a`, and any start of an option's name that is not ambiguous.
fn sets_array(option: &str) -> bool {
    option.starts_with("-a") || option.starts_with("--ar")
}
