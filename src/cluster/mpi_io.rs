//! MPI-IO, which the `mpi` crate has only as C bindings. Handles are pointers in Open MPI and mostly
//! integers in MPICH, so only their names are relied on.
#![allow(unsafe_code)]

use std::ffi::{CString, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mpi::ffi;

use super::communicator::Cluster;

/// Counts are C ints, and libraries copy a call's bytes into buffers of their own.
const BYTES_PER_CALL: usize = 16 << 20;

/// ROMIO takes what precedes a colon for a driver, and Open MPI builds names from the path in 256 bytes.
pub fn accepts_path(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes();
    !name.contains(&b':') && name.len() < 200
}

/// Cuts `0..length` into as many pieces, some empty, as the rank with the most bytes needs.
pub fn pieces(cluster: &Cluster, length: usize) -> impl Iterator<Item = Range<usize>> {
    let longest = cluster.all_gather(length).into_iter().max().unwrap_or(0);
    let starts = (0..longest).step_by(BYTES_PER_CALL);
    starts.map(move |start| start.min(length)..(start + BYTES_PER_CALL).min(length))
}

/// An open file, in a process that has started MPI. Unlike other MPI calls, those on files return their errors.
pub struct MpiFile(ffi::MPI_File);

impl MpiFile {
    pub fn open(path: &Path, write: bool) -> io::Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes())?;
        let mode = if write { ffi::MPI_MODE_WRONLY } else { ffi::MPI_MODE_RDONLY } as c_int;
        // SAFETY: the statics are constants, `name` ends in NUL, and `file` is a place for a handle.
        unsafe {
            let world = ffi::RSMPI_COMM_WORLD;
            let mut file = ffi::RSMPI_FILE_NULL;
            check(ffi::MPI_File_open(world, name.as_ptr(), mode, ffi::RSMPI_INFO_NULL, &mut file))?;
            Ok(Self(file))
        }
    }

    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        // SAFETY: the call blocks, and writes at most `count` bytes, which is the slice's length.
        transfer(bytes.len(), |count, byte, status| unsafe {
            ffi::MPI_File_read_at_all(self.0, offset as _, bytes.as_mut_ptr().cast(), count, byte, status)
        })
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        // SAFETY: the call blocks, and reads `count` bytes, which is the slice's length.
        transfer(bytes.len(), |count, byte, status| unsafe {
            ffi::MPI_File_write_at_all(self.0, offset as _, bytes.as_ptr().cast(), count, byte, status)
        })
    }

    pub fn sync(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        check(unsafe { ffi::MPI_File_sync(self.0) })
    }

    pub fn close(mut self) -> io::Result<()> {
        // SAFETY: the handle is open, and is not used again.
        check(unsafe { ffi::MPI_File_close(&mut self.0) })
    }
}

/// MPI calls a short read or write a success.
fn transfer(
    length: usize,
    call: impl FnOnce(c_int, ffi::MPI_Datatype, *mut ffi::MPI_Status) -> c_int,
) -> io::Result<()> {
    let count = c_int::try_from(length).expect("a piece");
    let mut done = 0;
    let mut status = MaybeUninit::zeroed();
    // SAFETY: the static is a constant.
    let byte = unsafe { ffi::RSMPI_UINT8_T };
    check(call(count, byte, status.as_mut_ptr()))?;
    // SAFETY: a status is plain integers, which the call has filled in.
    check(unsafe { ffi::MPI_Get_count(status.as_ptr(), byte, &mut done) })?;
    if count > 0 && done != count {
        return Err(io::Error::other(format!("MPI-IO moved {done} of {count} bytes")));
    }
    Ok(())
}

fn check(code: c_int) -> io::Result<()> {
    if code == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let mut text = vec![0u8; ffi::MPI_MAX_ERROR_STRING as usize];
    let mut length = 0;
    // SAFETY: the buffer has the size that the standard asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
    Err(io::Error::other(String::from_utf8_lossy(&text[..length as usize])))
}
