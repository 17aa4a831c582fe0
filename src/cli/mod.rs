//! The command line. Each command has a file, which parses, calls the library and prints. These serve several:
//!
//! | Part | Job |
//! | --- | --- |
//! | `terminal`, `output` | Messages and progress on standard error, and data on standard output |
//! | `bulletin`, `watch` | What `run` and `status --watch` show of a sweep in progress |
//! | `selection`, `trained` | The runs, vectors or trained model that a path on the command line stands for |
//! | `internal`, `rank` | The hidden commands by which vecsweep starts itself, and what each rank then does |

mod bulletin;
mod cache;
mod clean;
mod doctor;
mod eval;
mod infer;
mod init;
mod internal;
mod label;
mod near;
mod output;
mod prepare;
mod rank;
mod report;
mod run;
mod selection;
mod status;
mod terminal;
mod trained;
mod verify;
mod watch;
mod word2vec;

use std::io::{Write, stdout};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::models::CATALOG;
use crate::spec::SpecError;
use terminal::say;

#[derive(Parser)]
#[command(
    name = "vecsweep",
    version,
    about,
    after_help = "Examples:
  vecsweep init corpus.txt && vecsweep run experiment.toml
  vecsweep status results
  vecsweep near results/experiment/RUN_ID/vectors.bin king
  vecsweep eval vectors.bin --analogies questions-words.txt"
)]
enum Command {
    /// Expand the specs, run what is not yet done, and log it
    Run(run::Run),
    /// Write a commented starter spec, experiment.toml, that runs as it is
    Init(init::Init),
    /// Show each run's state, and why a run failed
    Status(status::Status),
    /// Check the runs' files against their checksums, or train again and compare
    Verify(verify::Verify),
    /// Remove models and checkpoints; the runs stay done, with their logs and scores
    Clean(clean::Clean),
    /// Make tables and plots from an experiment's CSV files
    Report(report::ReportCommand),
    /// Score a vectors file on analogies and word similarity
    Eval(eval::Eval),
    /// List the nearest words, or answer an analogy
    Near(near::Near),
    /// Count and cache a spec's corpus, without training
    Prepare(prepare::Prepare),
    /// List or clear the prepared corpora
    #[command(
        subcommand,
        after_help = "Examples:
  vecsweep cache list
  vecsweep cache clear"
    )]
    Cache(cache::Action),
    /// Mark each occurrence in a text with its most probable sense, as in bank#2
    Label(label::Label),
    /// Print the topics of new documents, or with subwords the vector of any word
    Infer(infer::Infer),
    /// Launch two ranks and show what they see
    Doctor(doctor::Doctor),
    /// Train with pWord2Vec's flags, alone or under your own mpirun or srun
    Word2vec(word2vec::Word2vec),
    /// Print a JSON schema of the spec, for editors
    #[command(after_help = "Examples:
  vecsweep schema > vecsweep.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(after_help = "Examples:
  vecsweep completions bash > ~/.local/share/bash-completion/completions/vecsweep
  vecsweep completions fish > ~/.config/fish/completions/vecsweep.fish")]
    Completions {
        /// The shell that will read them
        shell: clap_complete::Shell,
    },
    #[command(flatten)]
    Internal(internal::Command),
}

/// Exits with 2 for a bad spec or command line, and with 1 for any other failure.
pub fn main() -> ExitCode {
    execute(Command::parse()).unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        say!("error: {error:#}");
        ExitCode::from(if error.is::<SpecError>() { 2 } else { 1 })
    })
}

/// Most commands succeed unless they give an error. Those that judge something choose their own exit code.
fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(command) => return command.execute(),
        Command::Verify(command) => return command.execute(),
        Command::Word2vec(command) => return command.execute(),
        Command::Internal(command) => return command.execute(),
        Command::Init(command) => command.execute()?,
        Command::Status(command) => command.execute()?,
        Command::Clean(command) => command.execute()?,
        Command::Report(command) => command.execute()?,
        Command::Eval(command) => command.execute()?,
        Command::Near(command) => command.execute()?,
        Command::Prepare(command) => command.execute()?,
        Command::Cache(action) => action.execute()?,
        Command::Label(command) => command.execute()?,
        Command::Infer(command) => command.execute()?,
        Command::Doctor(command) => command.execute()?,
        Command::Schema => writeln!(stdout(), "{:#}", crate::spec::schema(&CATALOG))?,
        Command::Completions { shell } => stdout().write_all(&completions(shell))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    // The generator would offer hidden commands too.
    let all = Command::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut visible = clap::Command::new("vecsweep").subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut visible, "vecsweep", &mut script);
    script
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::word2vec::flags::Flags;
    use super::*;

    /// Each visible command, under the words that call it.
    fn commands(command: &clap::Command, above: &[String]) -> Vec<(Vec<String>, clap::Command)> {
        let path = [above, &[command.get_name().into()]].concat();
        let below = command.get_subcommands().filter(|command| !command.is_hide_set());
        below.flat_map(|command| commands(command, &path)).chain([(path.clone(), command.clone())]).collect()
    }

    /// The calls of vecsweep in a line of shell.
    fn calls(line: &str) -> Vec<Vec<String>> {
        let words = shlex::split(line).expect(line);
        let parts = words.split(|word| ["&&", "|", ">"].contains(&word.as_str()));
        parts
            .filter_map(|part| Some(part[part.iter().position(|word| word == "vecsweep")?..].to_vec()))
            .collect()
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        for (path, mut command) in commands(&Command::command(), &[]) {
            let help = command.render_long_help().to_string();
            let (_, examples) = help.split_once("Examples:\n").unwrap_or_else(|| panic!("{path:?} has none"));
            let calls = examples.trim_end().lines().flat_map(calls).collect_vec();
            assert!(calls.iter().any(|call| call.starts_with(&path)), "no example calls {path:?}");
            for call in calls {
                match Command::try_parse_from(&call) {
                    Ok(Command::Word2vec(command)) => {
                        assert_eq!(Flags::parse(&command.flags).unwrap().unknown, [""; 0])
                    }
                    Ok(_) => {}
                    Err(error) => panic!("{call:?}: {error}"),
                }
            }
        }
    }

    #[test]
    fn every_argument_is_explained() {
        for (path, command) in commands(&Command::command(), &[]) {
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{path:?}: {}", argument.get_id());
            }
        }
    }
}
