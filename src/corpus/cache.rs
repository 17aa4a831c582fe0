//! The folder of prepared corpora. An entry is written under a private name and renamed, so nothing is locked.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use indicatif::{HumanBytes, HumanCount};
use itertools::Itertools;
use tempfile::NamedTempFile;

use super::cache_name::{self, EntryKind, FINISHED, PIPED, UNFINISHED};
use super::documents::encode_documents;
use super::encode::encode_tokens;
use super::entry::{Entry, Verify, host_name};
use super::first_pass::{TOKEN_BYTES, WorkSizes};
use super::sources::Preparation;
use crate::io::atomic::if_present;
use crate::io::{Cancelled, Observer};

const VARIABLE: &str = "VECSWEEP_CACHE";
/// An unfinished entry that has not grown for this long was left by a killed process.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct Cache {
    pub folder: PathBuf,
}

/// A finished or unfinished entry, as the folder lists it.
pub struct CacheFile {
    pub path: PathBuf,
    pub bytes: u64,
    pub modified: SystemTime,
}

impl CacheFile {
    /// Gives `None` if the entry is unfinished or damaged.
    pub fn open(&self) -> Option<Entry> {
        if self.is_unfinished() { None } else { open(&self.path, Verify::IfStale) }
    }

    pub fn is_piped(&self) -> bool {
        self.path.extension() == Some(PIPED.as_ref())
    }

    pub fn is_unfinished(&self) -> bool {
        self.path.extension() == Some(UNFINISHED.as_ref())
    }
}

impl Cache {
    /// The cache in `$VECSWEEP_CACHE`, or else in the user's cache folder.
    pub fn locate() -> Result<Self> {
        let chosen = std::env::var_os(VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("vecsweep")));
        let folder =
            folder.with_context(|| format!("there is no home folder for the cache; set {VARIABLE}"))?;
        Ok(Self { folder })
    }

    /// The cache's own files, oldest first. The folder may hold others, and other users' entries.
    pub fn list(&self) -> Result<Vec<CacheFile>> {
        let listing = if_present(fs::read_dir(&self.folder));
        let listing = listing.with_context(|| format!("cannot list {}", self.folder.display()))?;
        let own = listing.into_iter().flatten().flatten().filter(|file| cache_name::is_entry(&file.path()));
        let describe = |file: fs::DirEntry| {
            let metadata = file.metadata().ok()?;
            Some(CacheFile { path: file.path(), bytes: metadata.len(), modified: metadata.modified().ok()? })
        };
        let is_forbidden = |file: &fs::DirEntry| {
            File::open(file.path()).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        };
        Ok(own
            .filter(|file| !is_forbidden(file))
            .filter_map(describe)
            .sorted_by_key(|file| file.modified)
            .collect())
    }

    /// Opens the entry for a corpus. It is made now if it is missing, damaged or outdated.
    pub(super) fn entry(&self, kind: EntryKind, verify: Verify, preparation: &Preparation) -> Result<Entry> {
        let stem = cache_name::stem(kind, preparation.settings);
        let path = self.folder.join(format!("{stem}{}.{FINISHED}", preparation.stamp()));
        let current = || open(&path, verify);
        if let Some(entry) = current() {
            return Ok(entry);
        }

        let files = preparation.texts.len();
        let files = if files > 1 { format!(" ({files} files)") } else { String::new() };
        preparation.observer.note(&format!("preparing {}{files}", preparation.name()));
        // While phrases are looked for, each token is also in a scratch file as a pair.
        let bytes_a_token = if preparation.settings.phrases > 0 { 3 * TOKEN_BYTES } else { TOKEN_BYTES };
        let temp_file = self.begin_file(&stem, preparation.likely_tokens().saturating_mul(bytes_a_token))?;
        // A source's errors come wrapped in its name, so a bare one is the cache's.
        self.write_entry(kind, preparation, temp_file.as_file()).map_err(|error| {
            let is_bare = error.chain().count() == 1 && error.is::<io::Error>();
            if is_bare { error.context(self.unwritable()) } else { error }
        })?;

        // Another process may have finished first, and over NFS its readers would not survive a replacement.
        if let Some(entry) = current() {
            return Ok(entry);
        }
        let file = temp_file.persist(&path).map_err(io::Error::from).with_context(|| self.unwritable())?;
        self.remove_outdated(&stem, &path)?;
        let entry = Entry::open(&file, Verify::IfStale);
        let entry = entry.with_context(|| format!("cannot map {}", path.display()))?;
        entry.with_context(|| format!("{} did not read back as written", path.display()))
    }

    /// Copies a stream to a file that is named by its content, so that the same text finds its entries again.
    pub(super) fn save_input(&self, mut input: impl Read, observer: &dyn Observer) -> Result<PathBuf> {
        // Users cannot read each other's files, so each gets other names.
        let mut content = blake3::Hasher::new();
        content.update(&rustix::process::geteuid().as_raw().to_le_bytes());
        let mut copy = self.begin_file(&cache_name::stem_of(content.finalize()), 0)?;
        let mut block = Vec::new();
        while input.by_ref().take(1 << 20).read_to_end(&mut block)? > 0 {
            ensure!(!observer.is_cancelled(), Cancelled);
            content.update(&block);
            copy.write_all(&block).with_context(|| self.unwritable())?;
            block.clear();
        }
        ensure!(copy.as_file().metadata()?.len() > 0, "it is empty; pipe the corpus into this command");
        let path = std::path::absolute(self.folder.join(cache_name::stem_of(content.finalize()) + PIPED))?;
        // Replacing an earlier copy would outdate its entries.
        if !path.exists() {
            copy.as_file().sync_data().with_context(|| self.unwritable())?;
            copy.persist(&path).map_err(io::Error::from).with_context(|| self.unwritable())?;
        }
        Ok(path)
    }

    fn begin_file(&self, stem: &str, likely_bytes: u64) -> Result<NamedTempFile> {
        fs::create_dir_all(&self.folder).with_context(|| self.unwritable())?;
        self.make_room(likely_bytes)?;
        let suffix = format!(".{UNFINISHED}");
        let file = tempfile::Builder::new().prefix(stem).suffix(&suffix).tempfile_in(&self.folder);
        file.with_context(|| self.unwritable())
    }

    /// Removes the entries that this user prepared on this host from earlier states of the same files. Another host's
    /// may be of its own copies, and still in use.
    fn remove_outdated(&self, stem: &str, current: &Path) -> Result<()> {
        let owner = |path: &Path| path.metadata().ok().map(|metadata| metadata.uid());
        for file in self.list()? {
            let has_stem = file.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(stem));
            let is_other_state = has_stem && file.path != current && owner(&file.path) == owner(current);
            if is_other_state && file.open().is_some_and(|entry| entry.summary.host == host_name()) {
                // Another process may have removed it already.
                _ = fs::remove_file(&file.path);
            }
        }
        Ok(())
    }

    fn write_entry(&self, kind: EntryKind, preparation: &Preparation, file: &File) -> Result<()> {
        let started = Instant::now();
        preparation.wait_for_clock_tick();
        let encoded = match kind {
            EntryKind::Tokens => encode_tokens(preparation, file, &self.folder, WorkSizes::default())?,
            EntryKind::Documents => encode_documents(preparation, file, &self.folder)?,
        };
        preparation.check_unchanged()?;
        Entry::finish(file, &encoded.vocabulary, &encoded.phrases, &encoded.summary(preparation))?;
        for warning in &encoded.warnings {
            preparation.observer.note(&format!("warning: {warning}"));
        }
        preparation.observer.note(&format!(
            "prepared in {:.2} s (tokens: {}; vocabulary: {})",
            started.elapsed().as_secs_f64(),
            HumanCount(encoded.tokens),
            HumanCount(encoded.vocabulary.len() as u64)
        ));
        Ok(())
    }

    fn unwritable(&self) -> String {
        format!("cannot write the cache in {}; set {VARIABLE} to another folder", self.folder.display())
    }

    /// Removes abandoned entries, and fails unless `needed` bytes are then free.
    fn make_room(&self, needed: u64) -> Result<()> {
        for file in self.list()? {
            if file.is_unfinished() && file.modified.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                // It may be gone already.
                _ = fs::remove_file(&file.path);
            }
        }
        let disk = rustix::fs::statvfs(&self.folder).with_context(|| self.unwritable())?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        // Some network file systems report no size at all.
        ensure!(
            needed <= free || disk.f_blocks == 0,
            "the corpus needs about {} in {}, which has {} free; set {VARIABLE} to another folder, \
             or run `vecsweep cache clear`",
            HumanBytes(needed),
            self.folder.display(),
            HumanBytes(free)
        );
        Ok(())
    }
}

fn open(path: &Path, verify: Verify) -> Option<Entry> {
    Entry::open(&File::open(path).ok()?, verify).ok()?
}
