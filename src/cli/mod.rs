//! The command line: a file per command, which parses, calls the library and prints.

mod analysis;
mod clean;
mod doctor;
mod init;
mod inputs;
mod internal;
mod output;
mod rank;
mod run;
mod selection;
mod senses;
mod status;
mod terminal;
#[cfg(test)]
mod tests;
mod topics;
mod verify;
mod word2vec;

use std::io::{Write, stdout};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::models::CATALOG;
use crate::spec::SpecError;
use output::refusal;
use terminal::{Terminal, say};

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
    #[command(flatten)]
    Analysis(analysis::Command),
    #[command(flatten)]
    Inputs(inputs::Command),
    #[command(flatten)]
    Senses(senses::Command),
    #[command(flatten)]
    Topics(topics::Command),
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

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(command) => command.execute(),
        Command::Init(command) => command.execute(),
        Command::Status(command) => command.execute(),
        Command::Verify(command) => command.execute(),
        Command::Clean(command) => command.execute(),
        Command::Analysis(command) => command.execute(),
        Command::Inputs(command) => command.execute(),
        Command::Senses(command) => command.execute(),
        Command::Topics(command) => command.execute(),
        Command::Doctor(command) => command.execute(),
        Command::Word2vec(command) => command.execute(),
        Command::Schema => print(format!("{:#}\n", crate::spec::schema(&CATALOG)).as_bytes()),
        Command::Completions { shell } => {
            // The generator would offer hidden commands too.
            let all = Command::command();
            let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut clap::Command::new("vecsweep").subcommands(shown),
                "vecsweep",
                &mut script,
            );
            print(&script)
        }
        Command::Internal(command) => command.execute(),
    }
}

fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}
