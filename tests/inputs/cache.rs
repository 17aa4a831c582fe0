use std::fs::{self, File};
use std::process::{Command, Output, Stdio};

use super::*;

const SPEC: &str = "[corpus]\npath = 'text'\nmin_count = 1\n[word2vec]\n";

fn vecsweep(desk: &Desk, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vecsweep"));
    command.args(arguments).current_dir(desk.path("")).env("VECSWEEP_CACHE", desk.path("cache"));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit code, stdout and stderr.
fn run(desk: &Desk, arguments: &[&str]) -> (i32, String, String) {
    let Output { status, stdout, stderr } = vecsweep(desk, arguments).output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn desk_with(text: &str) -> Desk {
    let desk = Desk::new();
    desk.write("text", text);
    desk.write("spec.toml", SPEC);
    desk
}

#[test]
fn a_second_preparation_is_a_silent_hit() {
    let desk = desk_with(TEXT);
    let (code, cold, messages) = run(&desk, &["prepare", "spec.toml"]);
    assert!(code == 0 && cold.contains("tokens       16\n") && messages.contains("preparing"), "{messages}");
    assert_eq!(run(&desk, &["prepare", "spec.toml"]), (0, cold, String::new()));
    assert_eq!(run(&desk, &["prepare", "spec.toml", "--set", "corpus.path=absent"]).0, 2);
    assert_eq!(run(&desk, &["prepare", "spec.toml", "--set", "corpus.min_count=9"]).0, 1);
    assert_eq!(fs::read_dir(desk.path("cache")).unwrap().count(), 1);
}

#[test]
fn messages_that_cannot_be_written_stop_nothing() {
    let desk = desk_with(TEXT);
    for arguments in [["prepare", "spec.toml"], ["cache", "list"]] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let output = vecsweep(&desk, &arguments).stderr(full).output().unwrap();
        assert!(output.status.success() && !output.stdout.is_empty(), "{output:?}");
    }
}

#[test]
fn whatever_is_passed_over_gets_a_warning() {
    let desk = desk_with("");
    let text = [b"the caf\xe9 ", "x".repeat(2000).as_bytes()].concat();
    desk.write("twins/a", &text);
    desk.write("twins/b", &text);
    desk.write("vocab", "My words\nthe 2\nTotal 2\n");
    desk.write("spec.toml", SPEC.replace("'text'", "'twins'\nvocabulary = 'vocab'\non_invalid = 'skip'"));
    let (code, _, messages) = run(&desk, &["prepare", "spec.toml"]);
    let warnings =
        ["title: My words", "same text as", "were skipped: 2", "1000 bytes: 2", "lacks: 1, such as `Total`"];
    assert!(code == 0 && warnings.iter().all(|warning| messages.contains(warning)), "{messages}");
}

#[test]
fn a_change_that_keeps_size_and_time_is_noticed() {
    let desk = desk_with("one two");
    let before = desk.prepare(&["text"], &[]).unwrap();
    let modified = fs::metadata(desk.path("text")).unwrap().modified().unwrap();
    desk.write("text", "six ten");
    File::options().write(true).open(desk.path("text")).unwrap().set_modified(modified).unwrap();
    assert_eq!(spelled(&desk.prepare(&["text"], &[]).unwrap()), "six ten\n");
    assert_eq!(spelled(&before), "one two\n");
    assert_eq!(desk.cache().list().unwrap().len(), 1);
}

#[test]
fn a_new_file_or_a_changed_word_list_is_noticed() {
    let desk = Desk::new();
    desk.write("texts/a", "one two");
    let stop = desk.write("stop", "one");
    let prepared = || spelled(&desk.prepare(&["texts"], &[("corpus.stop_words", &stop)]).unwrap());
    assert_eq!(prepared(), "two\n");
    desk.write("texts/b", "three");
    assert_eq!(prepared(), "two\nthree\n");
    desk.write("stop", "two");
    assert_eq!(prepared(), "one\nthree\n");
}

#[test]
fn a_torn_entry_is_rebuilt() {
    let desk = desk_with(TEXT);
    let token_bytes = size_of_val(desk.prepare(&["text"], &[]).unwrap().tokens());
    let path = desk.cache().list().unwrap().remove(0).path;
    let whole = fs::read(&path).unwrap();
    let cut = (0..whole.len()).step_by(23).map(|length| whole[..length].to_vec());
    let flipped = (token_bytes..whole.len()).step_by(7).map(|place| {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x84;
        bytes
    });
    for torn in cut.chain(flipped) {
        fs::write(&path, torn).unwrap();
        assert_eq!(spelled(&desk.prepare(&["text"], &[]).unwrap()), TEXT);
        assert_eq!(fs::read(&path).unwrap(), whole);
    }
}

#[test]
fn processes_with_any_threads_may_fill_at_once() {
    let desk = desk_with(&(0..900_000).map(|n| n % 7919 * (n % 13)).join(" "));
    let start =
        |threads| vecsweep(&desk, &["prepare", "spec.toml"]).env("RAYON_NUM_THREADS", threads).spawn();
    let outputs = ["1", "2", "5"].map(start).map(|child| child.unwrap().wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
    assert!(outputs.iter().map(|output| &output.stdout).all_equal());
    assert_eq!(fs::read_dir(desk.path("cache")).unwrap().count(), 1);
}

#[test]
fn a_cache_without_room_is_refused_before_reading() {
    let (desk, vast) = (desk_with(TEXT), "corpus.synthetic=1000000000000000 words");
    let (code, _, message) = run(&desk, &["prepare", "spec.toml", "--set", vast]);
    assert!(code == 1 && message.contains("free; set VECSWEEP_CACHE"), "{message}");
}

#[test]
fn list_and_clear_touch_only_the_caches_own_files() {
    let desk = desk_with(TEXT);
    assert_eq!(run(&desk, &["cache", "clear"]).0, 0);
    run(&desk, &["prepare", "spec.toml"]);
    desk.write("cache/corpus-notes.tokens", "mine");
    desk.write(&format!("cache/corpus-{:024}.x.partial", 0), "left by a killed run");
    let (_, listing, _) = run(&desk, &["cache", "list"]);
    assert!(listing.contains("/text") && listing.contains("(unfinished)"), "{listing}");
    assert!(run(&desk, &["cache", "clear"]).2.contains("removed 2 entries"));
    assert_eq!(run(&desk, &["cache", "list"]).1, "");
    assert!(desk.path("cache/corpus-notes.tokens").exists());
}
