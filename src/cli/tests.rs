use clap::{CommandFactory, Parser};
use itertools::Itertools;

use super::Command;
use super::word2vec::flags::Flags;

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
    parts.filter_map(|part| Some(part[part.iter().position(|word| word == "vecsweep")?..].to_vec())).collect()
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
