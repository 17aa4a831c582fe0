//! The folder of prepared corpora. An entry is written under a private name and renamed, so nothing is locked.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use indicatif::{HumanBytes, HumanCount};
use itertools::Itertools;
use tempfile::NamedTempFile;

use super::cache_name::{self, FINISHED, Layout, UNFINISHED};
use super::entry::{Entry, Summary, Verify};
use super::fill::{Filled, Sizes, fill};
use super::sources::{self, Source};
use crate::io::Observer;
use crate::spec::CorpusSettings;

const VARIABLE: &str = "VECSWEEP_CACHE";
/// An unfinished entry that has not grown for this long was left by a killed process.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct Cache {
    folder: PathBuf,
}

/// A file in the cache.
pub struct Cached {
    pub path: PathBuf,
    pub bytes: u64,
    pub modified: SystemTime,
}

/// What a finished entry holds.
pub struct Content {
    pub tokens: u64,
    pub vocabulary_size: usize,
    pub source: String,
}

impl Cached {
    /// `None` if the entry is unfinished or torn.
    pub fn content(&self) -> Option<Content> {
        let Entry { summary, vocabulary, .. } =
            if self.is_unfinished() { None } else { open(&self.path, Verify::IfStale) }?;
        Some(Content { tokens: summary.tokens, vocabulary_size: vocabulary.len(), source: summary.source })
    }

    pub fn is_unfinished(&self) -> bool {
        self.path.extension() == Some(UNFINISHED.as_ref())
    }
}

impl Cache {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The cache in `$VECSWEEP_CACHE`, or else in the user's cache folder.
    pub fn locate() -> Result<Self> {
        let chosen = std::env::var_os(VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("vecsweep")));
        folder.map(Self::at).with_context(|| format!("there is no home folder for the cache; set {VARIABLE}"))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The cache's own files, oldest first. The folder may hold others.
    pub fn list(&self) -> Result<Vec<Cached>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.with_context(|| format!("cannot list {}", self.folder.display()))?,
        };
        let cached = |file: fs::DirEntry| {
            let metadata = file.metadata().ok().filter(|_| cache_name::is_entry(&file.path()))?;
            Some(Cached { path: file.path(), bytes: metadata.len(), modified: metadata.modified().ok()? })
        };
        Ok(listing.flatten().filter_map(cached).sorted_by_key(|file| file.modified).collect())
    }

    /// The entry for these settings, made now if it is missing, torn or outdated.
    pub(super) fn entry(
        &self,
        layout: Layout,
        settings: &CorpusSettings,
        files: &[Source],
        verify: Verify,
        observer: &dyn Observer,
    ) -> Result<Entry> {
        let stem = cache_name::stem(layout, settings);
        let path = self.folder.join(stem.clone() + FINISHED);
        let lists = sources::word_lists(settings)?;
        let inputs = || files.iter().chain(&lists);
        let stamp = sources::stamp(inputs());
        let current = || open(&path, verify).filter(|entry| entry.summary.stamp == stamp);
        if let Some(entry) = current() {
            return Ok(entry);
        }

        let (started, source) = (Instant::now(), source_of(settings));
        let count = if files.len() > 1 { format!(" ({} files)", files.len()) } else { String::new() };
        observer.note(&format!("preparing {source}{count}"));
        let draft = self.draft(&stem, settings, files)?;
        sources::settle(inputs());
        let Filled { tokens, vocabulary, digest, fingerprint, warnings } =
            self.fill(layout, settings, files, draft.as_file(), observer)?;
        sources::check_unchanged(inputs())?;

        let (stamp, lines) = (stamp.clone(), vocabulary.lines());
        let summary = Summary { source, stamp, digest, fingerprint, lines, tokens };
        Entry::finish(draft.as_file(), &vocabulary, &summary).with_context(|| self.unwritable())?;
        warnings.iter().for_each(|warning| observer.note(&format!("warning: {warning}")));
        observer.note(&format!(
            "prepared in {:.2} s (tokens: {}; vocabulary: {})",
            started.elapsed().as_secs_f64(),
            HumanCount(tokens),
            HumanCount(vocabulary.len() as u64)
        ));
        drop(vocabulary);
        // Another process may have finished first, and over NFS its readers would not survive a replacement.
        if let Some(entry) = current() {
            return Ok(entry);
        }
        let file =
            draft.persist(&path).map_err(|failure| failure.error).with_context(|| self.unwritable())?;
        let entry =
            Entry::open(&file, Verify::IfStale).with_context(|| format!("cannot map {}", path.display()))?;
        entry.with_context(|| format!("{} did not read back as written", path.display()))
    }

    fn unwritable(&self) -> String {
        format!("cannot write the cache in {}; set {VARIABLE} to another folder", self.folder.display())
    }

    /// An empty, unfinished entry, with room on the disk for the corpus.
    fn draft(&self, stem: &str, settings: &CorpusSettings, files: &[Source]) -> Result<NamedTempFile> {
        fs::create_dir_all(&self.folder).with_context(|| self.unwritable())?;
        self.make_room(settings, files)?;
        let suffix = format!(".{UNFINISHED}");
        let draft = tempfile::Builder::new().prefix(stem).suffix(&suffix).tempfile_in(&self.folder);
        draft.with_context(|| self.unwritable())
    }

    fn fill(
        &self,
        layout: Layout,
        settings: &CorpusSettings,
        files: &[Source],
        draft: &File,
        observer: &dyn Observer,
    ) -> Result<Filled> {
        let filled = match layout {
            Layout::Tokens => fill(settings, files, draft, &self.folder, Sizes::default(), observer),
            Layout::Documents => super::documents::fill(settings, files, draft, &self.folder, observer),
        };
        // A source's errors come wrapped in its name, so a bare one is the cache's.
        filled.map_err(|error| match error.chain().count() == 1 && error.is::<io::Error>() {
            true => error.context(self.unwritable()),
            false => error,
        })
    }

    fn make_room(&self, settings: &CorpusSettings, files: &[Source]) -> Result<()> {
        for file in self.list()? {
            if file.is_unfinished() && file.modified.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                // It may be gone already, or another user's.
                _ = fs::remove_file(&file.path);
            }
        }
        let tokens =
            settings.synthetic.map_or_else(|| files.iter().map(Source::likely_tokens).sum(), |words| words.0);
        let disk = rustix::fs::statvfs(&self.folder)?;
        let (needed, free) = (tokens.saturating_mul(4), disk.f_bavail.saturating_mul(disk.f_frsize));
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

/// The input as the settings name it.
fn source_of(settings: &CorpusSettings) -> String {
    match settings.synthetic {
        Some(words) => format!("{} generated words", HumanCount(words.0)),
        None => settings.path.iter().map(|path| path.display()).join(", "),
    }
}

fn open(path: &Path, verify: Verify) -> Option<Entry> {
    Entry::open(&File::open(path).ok()?, verify).ok()?
}
