//! The files that `corpus.path` names: listed in order, opened, and watched for changes.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use walkdir::{DirEntry, WalkDir};

use super::cache_name;
use super::chunks::Opened;
use super::progress::Progress;
use super::synthetic;
use super::unpack::Stream;
use crate::io::Observer;
use crate::spec::CorpusSettings;

/// Why the corpus's inputs cannot be found, if they cannot. Nothing is read.
pub fn missing_input(settings: &CorpusSettings) -> Option<String> {
    input_files(settings).err().map(|error| format!("{error:#}"))
}

/// Every file that preparing this corpus would read, including its word lists.
pub fn input_files(settings: &CorpusSettings) -> Result<Vec<PathBuf>> {
    let sources = list(&settings.path)?.into_iter().chain(word_lists(settings)?);
    Ok(sources.map(|source| source.path).collect())
}

#[derive(Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    pub metadata: Metadata,
}

impl Source {
    fn at(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).with_context(|| format!("cannot open {}", path.display()))?;
        ensure!(!metadata.is_dir(), "{} is a folder, not a file", path.display());
        ensure!(
            metadata.is_file(),
            "{} is a pipe or a device, which could not be read again by other ranks and later runs; \
             save it to a file (it may be compressed)",
            path.display()
        );
        Ok(Self { path: path.into(), metadata })
    }

    /// Prose has about six bytes a token, and a third of that when compressed.
    pub fn likely_tokens(&self) -> u64 {
        let extension = self.path.extension().unwrap_or_default();
        let compressed = ["gz", "dz", "zst", "bz2", "xz"].iter().any(|known| extension == *known);
        self.metadata.len() / if compressed { 2 } else { 6 }
    }

    /// Tools can put back a size and a modification time, but not a change time. The device is left out,
    /// because hosts that share a file system number it differently.
    fn state(&self) -> [i64; 6] {
        let file = &self.metadata;
        [
            file.len() as i64,
            file.ino() as i64,
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ]
    }
}

/// Differs once any of the files is changed, replaced, added or removed.
pub(super) fn stamp<'a>(sources: impl Iterator<Item = &'a Source>) -> String {
    let mut hasher = blake3::Hasher::new();
    for source in sources {
        hasher.update(source.path.as_os_str().as_encoded_bytes()).update(bytemuck::bytes_of(&source.state()));
    }
    hasher.finalize().to_string()
}

/// Waits out the file system's clock tick after a fresh write, within which another would leave no trace.
pub(super) fn settle<'a>(sources: impl Iterator<Item = &'a Source>) {
    let changes = sources.map(|source| (source.metadata.ctime(), source.metadata.ctime_nsec()));
    let Some((seconds, nanos)) = changes.max() else { return };
    let tick = Duration::from_millis(if nanos == 0 { 1010 } else { 10 });
    let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32);
    std::thread::sleep(tick.saturating_sub(changed.elapsed().unwrap_or_default()));
}

pub(super) fn check_unchanged<'a>(sources: impl Iterator<Item = &'a Source>) -> Result<()> {
    for source in sources {
        ensure!(
            Source::at(&source.path)?.state() == source.state(),
            "{} changed while it was being read; try again when it is complete",
            source.path.display()
        );
    }
    Ok(())
}

/// Every file that `patterns` name, in sorted order, and once however many names it has.
pub(super) fn list(patterns: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for pattern in patterns {
        let before = sources.len();
        for path in matches(pattern).context("corpus.path")? {
            add_files(&path, &mut sources).context("corpus.path")?;
        }
        ensure!(
            sources.len() > before,
            "corpus.path: there are no files in {}, apart from any specs, results and cache entries",
            pattern.display()
        );
    }
    sources.sort_by(|a, b| a.path.cmp(&b.path));
    let mut seen = HashSet::new();
    sources.retain(|source| seen.insert((source.metadata.dev(), source.metadata.ino())));
    Ok(sources)
}

/// The sources, each opened when its turn comes. Files advance the progress; generated words are the caller's to count.
pub(super) fn open<'a>(
    observer: &'a dyn Observer,
    task: &'static str,
    settings: &CorpusSettings,
    sources: &[Source],
) -> (Progress<'a>, impl Iterator<Item = Opened>) {
    let generated = settings.synthetic.map(|words| words.0);
    let stored_bytes = sources.iter().map(|source| source.metadata.len()).sum();
    let progress = Progress::new(observer, task, generated.unwrap_or(stored_bytes));
    let meter = progress.meter();
    let generate = |words| -> Opened {
        let text = synthetic::Text::new(words, settings.synthetic_vocabulary);
        ("corpus.synthetic".into(), Ok(Box::new(text) as Stream))
    };
    let open =
        move |source: &Source| (source.path.display().to_string(), File::open(&source.path).map(&meter));
    (progress, generated.map(generate).into_iter().chain(sources.iter().map(open)))
}

/// The vocabulary and stop-word files, where set.
pub(super) fn word_lists(settings: &CorpusSettings) -> Result<Vec<Source>> {
    let lists = [("corpus.vocabulary", &settings.vocabulary), ("corpus.stop_words", &settings.stop_words)];
    lists.into_iter().filter_map(|(key, path)| Some(Source::at(path.as_ref()?).context(key))).collect()
}

/// The part of `pattern` that exists is taken literally, since a folder's name may hold `[` or `*`.
fn matches(pattern: &Path) -> Result<Vec<PathBuf>> {
    let literal = pattern.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(Path::new(""));
    let rest = pattern.strip_prefix(literal)?;
    if !rest.to_string_lossy().contains(['*', '?', '[']) {
        return Ok(vec![pattern.into()]);
    }
    let escaped = Path::new(&glob::Pattern::escape(&literal.to_string_lossy())).join(rest);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut found: Vec<_> = glob::glob_with(&escaped.to_string_lossy(), options)
        .with_context(|| format!("{} is not a valid glob", pattern.display()))?
        .collect::<Result<_, _>>()?;
    if found.is_empty() {
        bail!("no file matches {}", pattern.display());
    }
    // The folders that the glob has gone through count too.
    let depth = |path: &Path| path.components().filter(|part| *part != Component::CurDir).count();
    found.retain(|path| !path.ancestors().take_while(|above| depth(above) >= depth(literal)).any(is_own));
    Ok(found)
}

fn add_files(path: &Path, sources: &mut Vec<Source>) -> Result<()> {
    if !path.is_dir() {
        sources.push(Source::at(path)?);
        return Ok(());
    }
    let walk = WalkDir::new(path).follow_links(true).into_iter();
    let wanted =
        |entry: &DirEntry| (entry.depth() == 0 || !is_clutter(entry.file_name())) && !is_own(entry.path());
    for entry in walk.filter_entry(wanted) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            sources.push(Source::at(entry.path())?);
        }
    }
    Ok(())
}

/// Whether it is a spec, a cache entry or an experiment's folder. These change with every run, and are not text to
/// train on.
fn is_own(path: &Path) -> bool {
    let is_spec = path.extension() == Some("toml".as_ref()) && !path.is_dir();
    is_spec || cache_name::is_entry(path) || path.join("sweep.json").exists()
}

/// What file managers, editors and version control leave in a folder.
fn is_clutter(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || name.ends_with('~') || ["Thumbs.db", "desktop.ini", "__MACOSX"].contains(&&*name)
}
