//! The file by which a runner asks a run to take a checkpoint and stop. Unlike a signal, it gets through every launcher.
//!
//! An NFS client can remember for a minute that a file is missing, but it asks the server whenever a file is opened.
//! So the file exists from the start, and the request is a word in it.

use std::fs::{self, File};
use std::io::{self, Write};

use anyhow::Context;

use super::folder::RunFolder;
use crate::io::atomic;

/// The runner's end.
pub struct StopRequest(File);

impl StopRequest {
    pub fn prepare(folder: &RunFolder) -> anyhow::Result<Self> {
        let path = folder.stop_request();
        atomic::remove(&path)?;
        File::create_new(&path).map(Self).with_context(|| atomic::cannot_write(&path))
    }

    pub fn make(&mut self) -> io::Result<()> {
        self.0.write_all(b"stop\n")?;
        self.0.sync_data()
    }

    pub fn is_made(folder: &RunFolder) -> bool {
        fs::read(folder.stop_request()).is_ok_and(|content| !content.is_empty())
    }
}
