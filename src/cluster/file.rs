//! Files that all ranks read or write together, through collective MPI-IO.
//!
//! Every rank makes each call, with its own offset and bytes, which may be none. An error can be one rank's
//! alone, so a rank that gets one must exit.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Context;

use super::communicator::Cluster;
#[cfg(feature = "mpi")]
use super::mpi_io;
use crate::io::atomic::temporary_in;

pub struct SharedFile<'a> {
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    cluster: &'a Cluster,
    handle: Handle,
}

enum Handle {
    Plain(File),
    #[cfg(feature = "mpi")]
    Collective(mpi_io::MpiFile),
}

impl<'a> SharedFile<'a> {
    pub fn open(cluster: &'a Cluster, path: &Path) -> io::Result<Self> {
        Self::existing(cluster, path, false)
    }

    fn existing(cluster: &'a Cluster, path: &Path, write: bool) -> io::Result<Self> {
        // The system's errors say more than MPI's.
        let plain = File::options().read(!write).write(write).open(path)?;
        #[cfg(feature = "mpi")]
        if cluster.world.is_some() && mpi_io::accepts_path(path) {
            return Ok(Self { cluster, handle: Handle::Collective(mpi_io::MpiFile::open(path, write)?) });
        }
        Ok(Self { cluster, handle: Handle::Plain(plain) })
    }

    /// Fills `bytes`, or fails.
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        match &self.handle {
            Handle::Plain(file) => file.read_exact_at(bytes, offset),
            #[cfg(feature = "mpi")]
            Handle::Collective(file) => mpi_io::pieces(self.cluster, bytes.len())
                .try_for_each(|piece| file.read_at(offset + piece.start as u64, &mut bytes[piece])),
        }
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match &self.handle {
            Handle::Plain(file) => file.write_all_at(bytes, offset),
            #[cfg(feature = "mpi")]
            Handle::Collective(file) => mpi_io::pieces(self.cluster, bytes.len())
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

    /// This is not left to `drop`, where a failing rank would wait for the others.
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
    let name = cluster.broadcast_json(temporary.as_ref().map(|file| file.path().as_os_str().to_owned()));
    let Some(name) = name.as_ref().map(Path::new) else { return Ok(()) };

    let (lengths, seen): (Vec<_>, Vec<_>) =
        cluster.all_gather_json(&(part.len() as u64, name.exists())).into_iter().unzip();
    let folder_is_shared = !seen.contains(&false);
    if folder_is_shared {
        let file = SharedFile::existing(cluster, name, true)?;
        file.write_at(lengths[..cluster.rank()].iter().sum(), part)?;
        file.sync()?;
        file.close()?;
    } else if let Some(mut file) = temporary.as_ref().map(|temporary| temporary.as_file()) {
        cluster.gather_stream(&mut file, |out| out.write_all(part))?;
        file.sync_data()?;
    } else {
        cluster.gather_stream(&mut io::sink(), |out| out.write_all(part))?;
    }
    // A rank that failed never gets here.
    cluster.barrier();
    temporary.zip(path).map_or(Ok(()), |(temporary, path)| Ok(temporary.persist(path).map(drop)?))
}
