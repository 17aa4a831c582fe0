//! Runs the real binary in a scratch folder, and reads what it leaves there.
// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub const BINARY: &str = env!("CARGO_BIN_EXE_vecsweep");
/// Only so that a hang fails the test; nothing here measures speed.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// What Open MPI's own launcher needs to run on one small host, also as root.
pub const MPIRUN_VARIABLES: [(&str, &str); 7] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
];

/// A file or folder of the project.
pub fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A row of a CSV file.
#[derive(Clone, Debug)]
pub struct Row(pub HashMap<String, String>);

impl Row {
    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).unwrap_or_else(|| panic!("no column {column} in {self:?}"))
    }

    pub fn number(&self, column: &str) -> f64 {
        self.text(column).parse().unwrap_or_else(|_| panic!("{column} is not a number in {self:?}"))
    }
}

impl Outcome {
    pub fn of(command: Command) -> Self {
        let output = assert_cmd::Command::from_std(command).timeout(PATIENCE).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes a shell script. A child process makes the file, so that no other test's fork can hold it open.
    pub fn script(&self, name: &str, body: &str) -> &Self {
        self.write("script.source", format!("#!/bin/sh\n{body}\n"));
        Outcome::of(self.program("install", &["-D", "script.source", name])).exits(0);
        self
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(name);
        fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    #[track_caller]
    pub fn text(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// `program`, in this folder and with a cache of its own.
    pub fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path(".")).env("VECSWEEP_CACHE", self.path("cache"));
        command.env_remove("VECSWEEP_SITE").env_remove("SLURM_JOB_ID");
        command
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        Outcome::of(self.program("sh", &["-ec", script])).exits(0).stdout
    }

    pub fn vecsweep(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.program(BINARY, arguments))
    }

    /// Runs `NAME.toml` with these `--set` options, and gives its `runs.csv`.
    #[track_caller]
    pub fn run(&self, name: &str, settings: &[&str]) -> Vec<Row> {
        let spec = format!("{name}.toml");
        let options = settings.iter().flat_map(|setting| ["--set", setting]);
        self.vecsweep(&["run", &spec].into_iter().chain(options).collect::<Vec<_>>()).exits(0);
        self.runs(name)
    }

    #[track_caller]
    pub fn csv(&self, name: impl AsRef<Path>) -> Vec<Row> {
        csv::Reader::from_reader(&self.read(name)[..]).deserialize().map(|row| Row(row.unwrap())).collect()
    }

    #[track_caller]
    pub fn runs(&self, name: &str) -> Vec<Row> {
        self.csv(format!("results/{name}/runs.csv"))
    }

    /// A file in the folder of a run of `NAME.toml`.
    pub fn file(&self, name: &str, run: &Row, file: &str) -> PathBuf {
        self.path(format!("results/{name}/{}/{file}", run.text("run_id")))
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
