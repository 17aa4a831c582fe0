//! The bytes of a vectors file: mapped if it is a regular file, and otherwise copied.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use memmap2::{Mmap, UncheckedAdvice};

pub enum FileBytes {
    Mapped(Mmap),
    Copied(Vec<u8>),
}

impl FileBytes {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        anyhow::ensure!(!path.is_dir(), "it is a folder; name the file in it, such as vectors.bin");
        crate::io::input::refuse_device(path)?;
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return Self::copy_of(file);
        }
        // SAFETY: the map is only read, while the file is parsed. vecsweep replaces files by renaming, which leaves
        // a mapped file as it was. If another program cuts the file meanwhile, the process ends with SIGBUS.
        Ok(Self::Mapped(unsafe { Mmap::map(&file) }?))
    }

    pub fn copy_of(mut source: impl Read) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        Ok(Self::Copied(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Copied(bytes) => bytes,
        }
    }

    /// Takes these bytes out of the process's resident memory, if they are mapped.
    pub fn release(&self, bytes: Range<usize>) {
        let Self::Mapped(map) = self else { return };
        assert!(bytes.end <= map.len());
        // SAFETY: the range lies in a shared map of a file, from which a later read gets the same bytes.
        _ = unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, bytes.start, bytes.len()) };
    }
}
