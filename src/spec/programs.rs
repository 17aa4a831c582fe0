//! The site file's `[programs]`. Only these say what is started: a spec names one, and fills its placeholders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::document::{self, Entry};
use super::error::{Origin, SpecError, unknown_key};
use super::run::RunSpec;
use super::template::Template;
use super::value_type::ValueType;

/// The placeholders that vecsweep fills.
const BUILT_IN: [&str; 5] = ["corpus", "output", "vocabulary", "threads", "seed"];
const ARGUMENTS: ValueType = ValueType::List(&ValueType::Text);

#[derive(Clone, Debug, Default)]
struct Program {
    command: Vec<String>,
    /// Each group of arguments is added if the run sets an option in it.
    optional: Vec<Vec<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct Programs {
    by_name: BTreeMap<String, Program>,
    /// The site file's folder, in which they run.
    folder: PathBuf,
}

/// The command of one run, with its placeholders still in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub arguments: Vec<String>,
    folder: PathBuf,
}

/// The absolute paths for the placeholders of the same names.
pub struct ProgramFiles {
    pub corpus: PathBuf,
    pub vocabulary: PathBuf,
    pub output: PathBuf,
}

impl Programs {
    /// `entries` are those below `programs` in the site file at `path`.
    pub(crate) fn read(entries: Vec<Entry>, path: &Path) -> Result<Self, SpecError> {
        let whole = Origin::new(path.display());
        let mut by_name = BTreeMap::<String, Program>::new();
        for entry in document::values(entries) {
            let (key, written, origin) = entry?;
            let check = |value_type: ValueType| value_type.check(&key, &written, Path::new("."), &origin);
            let below = key.strip_prefix("programs.").and_then(|below| below.rsplit_once('.'));
            let (name, field) = below.ok_or_else(|| origin.error("a program is a table: [programs.NAME]"))?;
            let program = by_name.entry(name.into()).or_default();
            match field {
                "command" if !written.is_array() => {
                    return Err(origin.error("no shell reads `command`, so write it as a list of arguments"));
                }
                "command" => program.command = check(ARGUMENTS)?.try_into().expect("it was checked"),
                "optional" => {
                    program.optional = check(ValueType::List(&ARGUMENTS))?.try_into().expect("it was checked")
                }
                _ => return Err(unknown_key(field, ["command", "optional"], &origin)),
            }
        }
        for (name, program) in &by_name {
            program.check().map_err(|error| whole.error(format!("[programs.{name}]: {error}")))?;
        }
        let path = std::path::absolute(path).map_err(|error| whole.error(error))?;
        Ok(Self { by_name, folder: path.with_file_name("") })
    }

    /// The command that `run` asks for, if its model is a baseline. Its options must fit that command exactly.
    pub fn invocation(&self, run: &RunSpec) -> anyhow::Result<Option<Invocation>> {
        let table = run.model().name;
        if !run.model().is_baseline {
            return Ok(None);
        }
        let name = run.cell(&format!("{table}.program"));
        ensure!(!name.is_empty(), "[{table}] needs a `program`: the name of one in the site file");
        let Some(program) = self.by_name.get(&name) else {
            ensure!(!self.by_name.is_empty(), "no site file has [programs.{name}]: give one with --site");
            bail!("the site file has no [programs.{name}], only {}", self.by_name.keys().join(", "));
        };
        let arguments = program.arguments_for(run).with_context(|| format!("program `{name}`"))?;
        Ok(Some(Invocation { arguments, folder: self.folder.clone() }))
    }
}

impl Program {
    fn all_arguments(&self) -> impl Iterator<Item = &String> {
        self.command.iter().chain(self.optional.iter().flatten())
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.command.is_empty(), "it needs a `command`");
        self.all_arguments().try_for_each(|argument| Template::parse(argument).map(drop))?;
        ensure!(
            placeholders(&self.command[..1]).next().is_none(),
            "its first argument cannot have a placeholder, since a spec could then start any program"
        );
        for needed in ["corpus", "output"] {
            ensure!(placeholders(&self.command).contains(&needed), "its `command` needs `{{{needed}}}`");
        }
        Ok(())
    }

    fn arguments_for(&self, run: &RunSpec) -> anyhow::Result<Vec<String>> {
        let prefix = options_prefix(run);
        let options = run.keys().filter_map(|key| key.name.strip_prefix(&prefix)).collect_vec();
        let has_value = |name: &str| BUILT_IN.contains(&name) || options.contains(&name);
        let is_wanted = |group: &&Vec<String>| placeholders(*group).any(|name| options.contains(&name));
        let optional = self.optional.iter().filter(is_wanted).flatten();
        let arguments = self.command.iter().chain(optional).cloned().collect_vec();

        for option in &options {
            ensure!(!BUILT_IN.contains(option), "vecsweep fills `{{{option}}}`: remove `{prefix}{option}`");
            if !placeholders(&arguments).contains(option) {
                let known = placeholders(self.all_arguments()).filter(|name| !BUILT_IN.contains(name));
                let known = known.unique().join(", ");
                let known = if known.is_empty() { "none" } else { &known };
                bail!("its command does not use `{prefix}{option}`; it takes {known}");
            }
            // The program would take such a text for one of its flags.
            let text = run.value(&format!("{prefix}{option}")).and_then(toml::Value::as_str);
            let opens_an_argument = arguments.iter().any(|own| own.starts_with(&format!("{{{option}}}")));
            ensure!(
                !(opens_an_argument && text.is_some_and(|text| text.starts_with('-'))),
                "`{prefix}{option}` begins an argument, so as a text it cannot start with `-`"
            );
        }
        if let Some(name) = placeholders(&arguments).find(|name| !has_value(name)) {
            bail!("`{{{name}}}` in its command has no value: set `{prefix}{name}`");
        }
        Ok(arguments)
    }
}

fn options_prefix(run: &RunSpec) -> String {
    format!("{}.options.", run.model().name)
}

fn template(argument: &str) -> Template<'_> {
    Template::parse(argument).expect("the site file was checked")
}

fn placeholders<'a>(arguments: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = &'a str> {
    arguments.into_iter().flat_map(|argument| template(argument).placeholders())
}

impl Invocation {
    /// The runner passes it to the rank as JSON in this variable, and never through `spec.toml`.
    pub const VARIABLE: &str = "VECSWEEP_PROGRAM";

    pub fn to_json(&self) -> anyhow::Result<String> {
        serde_json::to_string(self).context("the site file's path is not UTF-8")
    }

    pub fn from_runner() -> anyhow::Result<Self> {
        let json = std::env::var(Self::VARIABLE).context("only `vecsweep run` starts an external program")?;
        Ok(serde_json::from_str(&json)?)
    }

    pub fn command(&self, run: &RunSpec, files: &ProgramFiles, threads: usize) -> Command {
        let value_of = |name: &str| match name {
            "corpus" => files.corpus.display().to_string(),
            "output" => files.output.display().to_string(),
            "vocabulary" => files.vocabulary.display().to_string(),
            "threads" => threads.to_string(),
            "seed" => run.cell("seed"),
            option => run.cell(&(options_prefix(run) + option)),
        };
        let arguments = self.arguments.iter().map(|argument| template(argument).fill(value_of)).collect_vec();
        let mut command = Command::new(&arguments[0]);
        command.args(&arguments[1..]).current_dir(&self.folder).env_remove(Self::VARIABLE);
        command
    }
}
