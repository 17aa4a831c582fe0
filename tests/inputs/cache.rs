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
fn an_entry_that_is_damaged_anywhere_is_rebuilt() {
    let desk = desk_with(TEXT);
    desk.prepare(&["text"], &[]).unwrap();
    let path = desk.cache().list().unwrap().remove(0).path;
    // The last eight bytes are the time when the entry was made.
    let timeless = || fs::read(&path).unwrap().split_last_chunk::<8>().unwrap().0.to_vec();
    let expected = timeless();
    for place in (0..expected.len()).step_by(7) {
        flip_silently(&path, place);
        assert_eq!(spelled(&desk.prepare(&["text"], &[]).unwrap()), TEXT);
        assert_eq!(timeless(), expected);
    }
    for length in (0..expected.len()).step_by(23) {
        fs::write(&path, &expected[..length]).unwrap();
        assert_eq!(spelled(&desk.prepare(&["text"], &[]).unwrap()), TEXT);
        assert_eq!(timeless(), expected);
    }
}

/// Damages a byte as a failing disk would, without a new modification time.
fn flip_silently(path: &std::path::Path, place: usize) {
    let modified = path.metadata().unwrap().modified().unwrap();
    let mut bytes = fs::read(path).unwrap();
    bytes[place] ^= 0x84;
    fs::write(path, bytes).unwrap();
    File::open(path).unwrap().set_modified(modified).unwrap();
}

#[test]
fn a_rank_notices_damage_that_came_after_planning() {
    let desk = desk_with(TEXT);
    let corpus = desk.prepare(&["text"], &[]).unwrap();
    let input = format!("--input={}", corpus.fingerprint());
    desk.write("run/spec.toml", SPEC.replace("'text'", &format!("{:?}", corpus.files()[0])));
    let rank_prepares = || {
        let (code, events, _) = run(&desk, &["worker", "run", "id", "1", &input]);
        assert_eq!(code, 0, "{events}");
        events.contains("preparing")
    };
    let path = desk.cache().list().unwrap().remove(0).path;
    assert!(!rank_prepares());
    fs::write(&path, fs::read(&path).unwrap()).unwrap();
    assert!(!rank_prepares());
    let mut bytes = fs::read(&path).unwrap();
    bytes[..8].fill(0x55);
    fs::write(&path, bytes).unwrap();
    assert!(rank_prepares());
}

#[test]
fn the_key_of_an_entry_stays_the_same_from_release_to_release() {
    let desk = Desk::new();
    desk.prepare(&[], &[("corpus.synthetic", "100 words")]).unwrap();
    let key = r#"{"revision":2,"documents":false,"path":[],"synthetic":[100,2000],"min_count":1,"encoding":"utf-8"}"#;
    assert!(
        desk.path(&format!("cache/corpus-{:.24}.tokens", blake3::hash(key.as_bytes()).to_hex())).exists()
    );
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
