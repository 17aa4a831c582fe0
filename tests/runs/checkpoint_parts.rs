//! The checkpoint of a sharded model, of which each rank writes and reads its own part.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use itertools::Itertools;
use vecsweep::models::CATALOG;
use vecsweep::spec::Sweep;

use crate::common::{Outcome, Sandbox};

/// Of its 160 syncs, one in 64 gives a chance of a checkpoint.
const SHARDED: &str = "
corpus = { synthetic = '12k words', synthetic_vocabulary = 900, min_count = 1 }
cluster = { ranks = 3, threads = 2 }
sync = { placement = 'sharded', period = '25 words', min_words = 64, cycle = 4 }";
const WORD2VEC: &str = "word2vec = { dim = 5, epochs = 1, window = 2 }";
/// Its two matrices have different numbers of rows, and it has an auxiliary state.
const SENSES: &str = "senses = { dim = 5, epochs = 1, window = 2, top_words = 70 }";

/// By this path, a rank sees the results only if it stays in the sandbox's own folder.
const RESULTS: &str = "--results=/proc/self/cwd/results";
const SEEING: &str = "true";
const BLIND: &str = "cd elsewhere";

struct Project(Sandbox);

impl Project {
    fn new(model: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("e.toml", format!("{SHARDED}\n{model}")).write("elsewhere/empty", "");
        sandbox.write("site.toml", "launcher_options = './rank'");
        Self(sandbox)
    }

    /// Every rank but the first runs the shell command `before`.
    fn run(&self, before: &str, options: &[&str]) -> Outcome {
        self.0.script("rank", &format!("[ $PMIX_RANK = 0 ] || {before}\nexec \"$@\""));
        self.0.vecsweep(&[&["run", "e.toml", "--site=site.toml", RESULTS], options].concat())
    }

    /// Trains up to the next chance of a checkpoint.
    fn advance(&self, before: &str) -> Outcome {
        self.run(before, &["--set=limits.time=1ms"]).exits(1)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.file("e", &self.0.runs("e")[0], name)
    }

    /// The files below a folder of the run.
    fn files_in(&self, name: &str) -> Vec<PathBuf> {
        let all = walkdir::WalkDir::new(self.file(name)).sort_by_file_name().into_iter().flatten();
        all.map(|entry| entry.into_path()).filter(|path| path.is_file()).collect()
    }

    fn status(&self) -> String {
        self.0.vecsweep(&["status"]).exits(0).stdout
    }

    fn vectors(&self) -> Vec<u8> {
        assert!(!self.file("checkpoint.parts").exists());
        self.0.read(self.file("vectors.bin"))
    }

    /// What the run gives if it is never stopped.
    fn whole_vectors(&self) -> Vec<u8> {
        let whole = Self::new("");
        whole.0.write("e.toml", self.0.read("e.toml"));
        whole.run(SEEING, &[]).exits(0);
        whole.vectors()
    }
}

#[test]
fn a_run_goes_on_to_the_same_bytes_whichever_ranks_see_the_folder() {
    for (model, sync) in [(WORD2VEC, ""), (SENSES, ""), (WORD2VEC, ", full_every = 3")] {
        let project = Project::new(model);
        project.0.write("e.toml", project.0.text("e.toml").replace("cycle = 4", &format!("cycle = 4{sync}")));
        project.advance(BLIND);
        project.advance("[ $PMIX_RANK = 2 ] || cd elsewhere").says("resuming");
        assert!(project.status().contains("has a checkpoint in 3 parts"));
        assert_eq!(project.files_in("checkpoint.parts").len(), 3);
        project.run(SEEING, &[]).exits(0).says("resuming");
        assert!(project.vectors() == project.whole_vectors(), "{model}{sync}");
    }
}

#[test]
fn each_rank_writes_and_reads_its_own_part() {
    let project = Project::new(WORD2VEC);
    project.advance("umask 0$PMIX_RANK$PMIX_RANK");
    let parts = project.files_in("checkpoint.parts");
    let modes = parts[1..].iter().map(|part| part.metadata().unwrap().permissions().mode() & 0o66);
    assert_eq!(modes.collect_vec(), [0o66, 0o44]);
    assert!(project.file("checkpoint.bin").metadata().unwrap().len() < 1000);

    // Now rank 0 sees no part but its own.
    project.0.shell("cp -r results elsewhere");
    parts[1..].iter().for_each(|part| fs::remove_file(part).unwrap());
    project.run(BLIND, &[]).exits(0).says("resuming");
}

#[test]
fn a_rank_that_is_killed_while_it_writes_leaves_the_last_checkpoint_whole() {
    let project = Project::new(WORD2VEC);
    project.advance(SEEING);
    let before = project.0.read(project.file("checkpoint.bin"));
    // The kernel kills a rank as its part grows past this limit.
    project
        .run("[ $PMIX_RANK = 1 ] || { ulimit -c 0; ulimit -f 8; }", &["--set=checkpoint.every=1ms"])
        .exits(1)
        .says("resuming");
    assert!(project.files_in("checkpoint.parts").len() > 3);
    assert_eq!(project.0.read(project.file("checkpoint.bin")), before);

    project.advance(SEEING).says("resuming");
    assert_eq!(project.files_in("checkpoint.parts").len(), 3);
}

#[test]
fn a_damaged_or_missing_part_is_named_and_the_run_starts_over() {
    let project = Project::new(WORD2VEC);
    project.advance(SEEING);
    let part = &project.files_in("checkpoint.parts")[2];
    let mut bytes = project.0.read(part);
    bytes[5000] ^= 1;
    fs::write(part, bytes).unwrap();
    project.advance(SEEING).says("the part of rank 2: its checksum is wrong").says("starts over");
    assert_eq!(project.files_in("checkpoint.damaged.parts").len(), 3);

    fs::remove_file(&project.files_in("checkpoint.parts")[1]).unwrap();
    assert!(project.status().contains("its checkpoint lacks 1 of 3 parts"));
    project.run(BLIND, &[]).exits(0).says("the part of rank 1: it is missing");
    assert!(project.vectors() == project.whole_vectors());
    assert_eq!(project.files_in("earlier").len(), 4);
}

#[test]
fn a_redo_and_clean_take_the_parts_along() {
    let project = Project::new(WORD2VEC);
    project.run(SEEING, &[]).exits(0);
    let first = project.vectors();
    project.run(SEEING, &["--force", "--set=limits.time=1ms"]).exits(1);
    project.run(SEEING, &[]).exits(0).says("resuming");
    assert!(project.vectors() == first);

    let project = Project::new(WORD2VEC);
    project.advance(SEEING);
    for options in [&["--dry-run"][..], &[]] {
        project.0.vecsweep(&[&["clean", "results"], options].concat()).exits(0).says(" 4 files");
    }
    assert!(!project.file("checkpoint.parts").exists() && !project.status().contains("has a checkpoint"));
}

#[test]
fn the_parts_are_carried_over_to_a_revision_that_keeps_other_rows() {
    let project = Project::new(WORD2VEC);
    project.advance(SEEING);
    // Other settings stand in for the change that a release would make.
    project.0.write("e.toml", project.0.text("e.toml").replace("'sharded'", "'replicated'"));
    let log = project.0.text(project.file("log.txt"));
    let fingerprint = log.split_once("--input=").unwrap().1.split(['\'', ' ']).next().unwrap();
    let spec = Sweep::load(&CATALOG, &project.0.path("e.toml"), &[]).unwrap().runs.remove(0);
    let revision = spec.model().revision - 1;
    let identity = format!("{revision}\n{fingerprint}\n{}", spec.identity(revision));
    let old = project.0.path(format!("results/e/r{:.12}", blake3::hash(identity.as_bytes()).to_hex()));
    fs::rename(project.file("spec.toml").parent().unwrap(), &old).unwrap();

    project.advance(SEEING).says("resuming");
    assert!(old.join("checkpoint.parts").exists());
    assert!(project.file("checkpoint.bin").exists() && !project.file("checkpoint.parts").exists());
}
