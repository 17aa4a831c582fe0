//! Files that all ranks read or write together, through collective MPI-IO.
//!
//! Every rank makes each call, with its own offset and bytes, which may be none. An error can be one rank's
//! alone, so a rank that gets one must exit.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Context;

use super::Cluster;
use crate::record::files::temporary_in;

pub struct SharedFile<'a> {
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    cluster: &'a Cluster,
    handle: Handle,
}

enum Handle {
    Plain(File),
    #[cfg(feature = "mpi")]
    Collective(collective::File),
}

impl<'a> SharedFile<'a> {
    pub fn open(cluster: &'a Cluster, path: &Path) -> io::Result<Self> {
        Self::existing(cluster, path, false)
    }

    fn existing(cluster: &'a Cluster, path: &Path, write: bool) -> io::Result<Self> {
        // The system's errors say more than MPI's.
        let plain = File::options().read(!write).write(write).open(path)?;
        #[cfg(feature = "mpi")]
        if cluster.world.is_some() && collective::takes(path) {
            return Ok(Self { cluster, handle: Handle::Collective(collective::File::open(path, write)?) });
        }
        Ok(Self { cluster, handle: Handle::Plain(plain) })
    }

    /// Fills `bytes`, or fails.
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        match &self.handle {
            Handle::Plain(file) => file.read_exact_at(bytes, offset),
            #[cfg(feature = "mpi")]
            Handle::Collective(file) => collective::pieces(self.cluster, bytes.len())
                .try_for_each(|piece| file.read_at(offset + piece.start as u64, &mut bytes[piece])),
        }
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match &self.handle {
            Handle::Plain(file) => file.write_all_at(bytes, offset),
            #[cfg(feature = "mpi")]
            Handle::Collective(file) => collective::pieces(self.cluster, bytes.len())
                .try_for_each(|piece| file.write_at(offset + piece.start as u64, &bytes[piece])),
        }
    }

    fn sync(&self) -> io::Result<()> {
        match &self.handle {
            Handle::Plain(file) => file.sync_data(),
            #[cfg(feature = "mpi")]
            Handle::Collective(file) => file.sync(),
        }
    }

    /// Not left to `drop`, where a failing rank would wait for the others.
    pub fn close(self) -> io::Result<()> {
        match self.handle {
            Handle::Plain(_file) => Ok(()),
            #[cfg(feature = "mpi")]
            Handle::Collective(file) => file.close(),
        }
    }
}

/// Makes a file of every rank's `part`, in rank order. It appears at rank 0's `path` only when it is whole.
pub fn write_parts(cluster: &Cluster, path: Option<&Path>, part: &[u8]) -> anyhow::Result<()> {
    let path = path.filter(|_| cluster.is_root());
    write_beside(cluster, path, part).with_context(|| match path {
        Some(path) => format!("cannot write {}", path.display()),
        None => format!("rank {} cannot write its part of an output", cluster.rank()),
    })
}

fn write_beside(cluster: &Cluster, path: Option<&Path>, part: &[u8]) -> io::Result<()> {
    let temporary = path.map(|path| temporary_in(&path.with_file_name(""))).transpose()?;
    let name = cluster.follow_root(temporary.as_ref().map(|file| file.path().as_os_str().to_owned()));
    let Some(name) = name.as_ref().map(Path::new) else { return Ok(()) };

    let (lengths, seen): (Vec<_>, Vec<_>) =
        cluster.all_describe(&(part.len() as u64, name.exists())).into_iter().unzip();
    let offset = |rank: usize| lengths[..rank].iter().sum();
    if !seen.contains(&false) {
        let file = SharedFile::existing(cluster, name, true)?;
        file.write_at(offset(cluster.rank()), part)?;
        file.sync()?;
        file.close()?;
    } else if let Some(file) = temporary.as_ref().map(|temporary| temporary.as_file()) {
        // The hosts do not share this folder.
        file.write_all_at(part, 0)?;
        for (rank, &length) in lengths.iter().enumerate().skip(1) {
            let mut theirs = vec![0; length as usize];
            cluster.receive(rank, &mut theirs);
            file.write_all_at(&theirs, offset(rank))?;
        }
        file.sync_data()?;
    } else {
        cluster.send(0, part);
    }
    // A rank that failed never gets here.
    cluster.barrier();
    temporary.zip(path).map_or(Ok(()), |(temporary, path)| Ok(temporary.persist(path).map(drop)?))
}

/// Handles are pointers in Open MPI and mostly integers in MPICH, so only their names are relied on.
#[cfg(feature = "mpi")]
#[allow(unsafe_code)]
mod collective {
    use std::ffi::{CString, c_int};
    use std::io;
    use std::mem::MaybeUninit;
    use std::ops::Range;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use mpi::ffi;

    use super::Cluster;

    /// Counts are C ints, and libraries copy a call's bytes into buffers of their own.
    const BYTES_PER_CALL: usize = 16 << 20;

    /// ROMIO takes what precedes a colon for a driver, and Open MPI builds names from the path in 256 bytes.
    pub fn takes(path: &Path) -> bool {
        let name = path.as_os_str().as_bytes();
        !name.contains(&b':') && name.len() < 200
    }

    /// Cuts `0..length` into as many pieces, some empty, as the rank with the most bytes needs.
    pub fn pieces(cluster: &Cluster, length: usize) -> impl Iterator<Item = Range<usize>> {
        let longest = cluster.all_gather(length).into_iter().max().unwrap_or(0);
        let starts = (0..longest).step_by(BYTES_PER_CALL);
        starts.map(move |start| start.min(length)..(start + BYTES_PER_CALL).min(length))
    }

    /// Open, in a process that has joined MPI. Unlike other MPI calls, those on files return their errors.
    pub struct File(ffi::MPI_File);

    impl File {
        pub fn open(path: &Path, write: bool) -> io::Result<Self> {
            let name = CString::new(path.as_os_str().as_bytes())?;
            let mode = if write { ffi::MPI_MODE_WRONLY } else { ffi::MPI_MODE_RDONLY } as c_int;
            // SAFETY: the statics are constants, `name` ends in NUL, and `file` is a place for a handle.
            unsafe {
                let (world, mut file) = (ffi::RSMPI_COMM_WORLD, ffi::RSMPI_FILE_NULL);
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
        let (count, mut done) = (c_int::try_from(length).expect("a piece"), 0);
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
        let (mut text, mut length) = (vec![0u8; ffi::MPI_MAX_ERROR_STRING as usize], 0);
        // SAFETY: the buffer has the size that the standard asks for.
        unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
        Err(io::Error::other(String::from_utf8_lossy(&text[..length as usize])))
    }
}
