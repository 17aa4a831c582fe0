//! Reads files that a user has named, which may turn out to be pipes or devices.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::Context;
use rustix::fs::{Mode, OFlags};

const MAX_PIPE_BYTES: usize = 128 << 20;

/// A device such as `/dev/zero` would never end, and a terminal would wait for ever.
pub fn refuse_device(path: &Path) -> io::Result<()> {
    let kind = fs::metadata(path)?.file_type();
    if (kind.is_char_device() || kind.is_block_device()) && path != Path::new("/dev/null") {
        return Err(io::Error::other("it is a device, not a file"));
    }
    Ok(())
}

/// Reads a whole file, or a pipe that already has a writer and soon ends.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    refuse_device(path)?;
    if !fs::metadata(path)?.file_type().is_fifo() {
        return fs::read(path);
    }
    // Opening must not wait for a writer, but reading must wait for its data.
    let pipe = rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    rustix::fs::fcntl_setfl(&pipe, OFlags::empty())?;
    let mut bytes = Vec::new();
    match File::from(pipe).take(MAX_PIPE_BYTES as u64).read_to_end(&mut bytes)? {
        0 => Err(io::Error::other("it is a pipe that nothing writes to")),
        MAX_PIPE_BYTES => Err(io::Error::other("it is a pipe that gives 128 MB or more; save it to a file")),
        _ => Ok(bytes),
    }
}

/// Copies a stream to a file without a name, to seek in. Each of the two handles has its own position.
pub fn temporary_copy(mut stream: impl Read) -> anyhow::Result<[File; 2]> {
    let named = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let handles = [named.reopen()?, named.reopen()?];
    io::copy(&mut stream, &mut named.into_file()).context("cannot copy it to a temporary file")?;
    Ok(handles)
}
