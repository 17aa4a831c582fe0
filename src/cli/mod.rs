//! The command line: a file per command, which parses, calls the library and prints.

mod analysis;
mod inputs;

use std::process::ExitCode;

use clap::Parser;

use crate::spec::SpecError;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    #[command(flatten)]
    Inputs(inputs::Command),
    #[command(flatten)]
    Analysis(analysis::Command),
}

/// Exits with 2 for a bad spec or command line, and with 1 for any other failure.
pub fn main() -> ExitCode {
    execute(Command::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(if error.is::<SpecError>() { 2 } else { 1 })
    })
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Inputs(command) => command.execute(),
        Command::Analysis(command) => command.execute(),
    }
}
