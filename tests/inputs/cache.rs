use std::fs::{self, File};
use std::process::Stdio;

use super::*;
use crate::common::{BINARY, Outcome};

const SPEC: &str = "[corpus]\npath = 'text'\nmin_count = 1\n[word2vec]\n";

fn with_text(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("text", text).write("spec.toml", SPEC);
    sandbox
}

#[test]
fn a_second_preparation_is_a_silent_hit() {
    let sandbox = with_text(TEXT);
    let cold = sandbox.vecsweep(&["prepare", "spec.toml"]).exits(0).says("preparing");
    let warm = sandbox.vecsweep(&["prepare", "spec.toml"]).exits(0);
    assert!(
        cold.stdout.contains("tokens       16\n") && warm.stdout == cold.stdout && warm.stderr.is_empty()
    );
    sandbox.vecsweep(&["prepare", "spec.toml", "--set", "corpus.path=absent"]).exits(2);
    sandbox.vecsweep(&["prepare", "spec.toml", "--set", "corpus.min_count=9"]).exits(1);
    assert_eq!(fs::read_dir(sandbox.path("cache")).unwrap().count(), 1);
}

#[test]
fn messages_that_cannot_be_written_stop_nothing() {
    let sandbox = with_text(TEXT);
    for arguments in [["prepare", "spec.toml"], ["cache", "list"]] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let output = sandbox.program(BINARY, &arguments).stderr(full).output().unwrap();
        assert!(output.status.success() && !output.stdout.is_empty(), "{output:?}");
    }
}

#[test]
fn whatever_is_passed_over_gets_a_warning() {
    let sandbox = with_text("");
    let text = [b"the the caf\xe9 ", "x".repeat(2000).as_bytes()].concat();
    sandbox.write("twins/a", &text).write("twins/b", &text).write("vocab", "My words\nthe 2\nTotal 2\n");
    sandbox.write("spec.toml", SPEC.replace("'text'", "'twins'\nvocabulary = 'vocab'\non_invalid = 'skip'"));
    let messages = sandbox.vecsweep(&["prepare", "spec.toml"]).exits(0).stderr;
    let warnings =
        ["title: My words", "same text as", "were skipped: 2", "1000 bytes: 2", "lacks: 1, such as `Total`"];
    assert!(warnings.iter().all(|warning| messages.contains(warning)), "{messages}");
}

#[test]
fn a_change_that_keeps_size_and_time_is_noticed() {
    let sandbox = with_text("one two");
    let before = sandbox.prepare(&["text"], &[]).unwrap();
    let modified = fs::metadata(sandbox.path("text")).unwrap().modified().unwrap();
    sandbox.write("text", "six ten");
    File::options().write(true).open(sandbox.path("text")).unwrap().set_modified(modified).unwrap();
    assert_eq!(spelled(&sandbox.prepare(&["text"], &[]).unwrap()), "six ten\n");
    assert_eq!(spelled(&before), "one two\n");
    assert_eq!(sandbox.cache().list().unwrap().len(), 1);
}

#[test]
fn a_new_file_or_a_changed_word_list_is_noticed() {
    let sandbox = Sandbox::new();
    sandbox.write("texts/a", "one two");
    let stop = sandbox.saved("stop", "one");
    let prepared = || spelled(&sandbox.prepare(&["texts"], &[("corpus.stop_words", &stop)]).unwrap());
    assert_eq!(prepared(), "two\n");
    sandbox.write("texts/b", "three");
    assert_eq!(prepared(), "two\nthree\n");
    sandbox.write("stop", "two");
    assert_eq!(prepared(), "one\nthree\n");
}

#[test]
fn an_entry_that_is_damaged_anywhere_is_rebuilt() {
    let sandbox = with_text(TEXT);
    sandbox.prepare(&["text"], &[]).unwrap();
    let path = sandbox.cache().list().unwrap().remove(0).path;
    // The last eight bytes are the time when the entry was made.
    let timeless = || fs::read(&path).unwrap().split_last_chunk::<8>().unwrap().0.to_vec();
    let expected = timeless();
    for place in (0..expected.len()).step_by(7) {
        flip_silently(&path, place);
        assert_eq!(spelled(&sandbox.prepare(&["text"], &[]).unwrap()), TEXT);
        assert_eq!(timeless(), expected);
    }
    for length in (0..expected.len()).step_by(23) {
        fs::write(&path, &expected[..length]).unwrap();
        assert_eq!(spelled(&sandbox.prepare(&["text"], &[]).unwrap()), TEXT);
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
    let sandbox = with_text(TEXT);
    let corpus = sandbox.prepare(&["text"], &[]).unwrap();
    let input = format!("--input={}", corpus.fingerprint());
    sandbox.write("run/spec.toml", SPEC.replace("'text'", &format!("{:?}", corpus.files()[0])));
    let rank_prepares = || {
        let outcome = sandbox.vecsweep(&["worker", "run", "id", "1", &input]).exits(0);
        outcome.stdout.contains("preparing")
    };
    let path = sandbox.cache().list().unwrap().remove(0).path;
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
    let sandbox = Sandbox::new();
    sandbox.prepare(&[], &[("corpus.synthetic", "100 words")]).unwrap();
    let key = r#"{"revision":4,"documents":false,"path":[],"synthetic":[100,2000],"min_count":1,"encoding":"utf-8"}"#;
    let stem = format!("/corpus-{:.24}.", blake3::hash(key.as_bytes()).to_hex());
    assert!(sandbox.cache().list().unwrap()[0].path.to_string_lossy().contains(&stem));
}

#[test]
fn hosts_with_their_own_copies_keep_their_own_entries() {
    let sandbox = with_text(TEXT);
    // Each host sees another file under the same path.
    sandbox.write("first", TEXT).write("second", TEXT);
    let prepares_on = |host: &str| {
        let script = format!("hostname {host}; mount --bind {host} text; exec {BINARY} prepare spec.toml");
        let outcome = Outcome::of(sandbox.program("unshare", &["-rum", "sh", "-ec", &script]));
        outcome.exits(0).stderr.contains("preparing")
    };
    if Outcome::of(sandbox.program("unshare", &["-rum", "true"])).code != Some(0) {
        eprintln!("skipped: this machine allows no user namespaces");
        return;
    }
    assert_eq!(["first", "second", "first", "second"].map(prepares_on), [true, true, false, false]);
    sandbox.write("first", "other text");
    assert_eq!(["first", "second"].map(prepares_on), [true, false]);
    assert_eq!(sandbox.cache().list().unwrap().len(), 2);
}

#[test]
fn two_users_share_a_cache_and_each_sees_only_their_own_entries() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: only root can act as two users");
    }
    let sandbox = with_text(TEXT);
    // They may not be able to reach the build folder.
    sandbox.shell(&format!("cp {BINARY} vecsweep; mkdir cache; chmod -R a+rwX ."));
    let as_user = |user: &str, arguments: [&str; 2]| {
        let mut command = sandbox.program("setpriv", &["--reuid", user, "./vecsweep"]);
        command.args(arguments);
        Outcome::of(command).exits(0)
    };
    let prepares = |user| as_user(user, ["prepare", "spec.toml"]).stderr.contains("preparing");
    assert_eq!(["1001", "1002", "1001", "1002"].map(prepares), [true, true, false, false]);
    as_user("1001", ["cache", "list"]).says("1 entry");
    as_user("1001", ["cache", "clear"]).says("removed 1 entry");
    assert_eq!(["1001", "1002"].map(prepares), [true, false]);
}

#[test]
fn processes_with_any_threads_may_fill_at_once() {
    let sandbox = with_text(&(0..900_000).map(|n| n % 7919 * (n % 13)).join(" "));
    let mut prepare = sandbox.program(BINARY, &["prepare", "spec.toml"]);
    prepare.stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = |threads| prepare.env("RAYON_NUM_THREADS", threads).spawn();
    let outputs = ["1", "2", "5"].map(start).map(|child| child.unwrap().wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
    assert!(outputs.iter().map(|output| &output.stdout).all_equal());
    assert_eq!(fs::read_dir(sandbox.path("cache")).unwrap().count(), 1);
}

#[test]
fn a_cache_without_room_is_refused_before_reading() {
    let vast = ["prepare", "spec.toml", "--set", "corpus.synthetic=1000000000000000 words"];
    with_text(TEXT).vecsweep(&vast).exits(1).says("free; set VECSWEEP_CACHE");
}

#[test]
fn list_and_clear_touch_only_the_caches_own_files() {
    let sandbox = with_text(TEXT);
    sandbox.vecsweep(&["cache", "clear"]).exits(0);
    sandbox.vecsweep(&["prepare", "spec.toml"]).exits(0);
    sandbox.write("cache/corpus-notes.tokens", "mine");
    sandbox.write(&format!("cache/corpus-{:024}.x.partial", 0), "left by a killed run");
    let listing = sandbox.vecsweep(&["cache", "list"]).stdout;
    assert!(listing.contains("/text") && listing.contains("(unfinished)"), "{listing}");
    sandbox.vecsweep(&["cache", "clear"]).says("removed 2 entries");
    assert_eq!(sandbox.vecsweep(&["cache", "list"]).stdout, "");
    assert!(sandbox.path("cache/corpus-notes.tokens").exists());
}
