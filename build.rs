//! Records the commit, so that results can say which build made them.

use std::path::Path;
use std::process::Command;

fn main() {
    // Without this check, a packaged crate inside another repository would take that one's commit.
    let in_checkout = Path::new(".git").exists();
    let described =
        Command::new("git").args(["describe", "--always", "--dirty", "--abbrev=10", "--exclude=*"]).output();
    let commit = described.ok().filter(|_| in_checkout).map(|output| output.stdout).unwrap_or_default();
    println!("cargo:rustc-env=VECSWEEP_COMMIT={}", String::from_utf8_lossy(&commit).trim());
    for watched in ["src", ".git/logs/HEAD"].into_iter().filter(|path| Path::new(path).exists()) {
        println!("cargo:rerun-if-changed={watched}");
    }
}
