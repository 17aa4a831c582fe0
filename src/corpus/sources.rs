//! The files that `corpus.path` names: listed in order, opened, and watched for changes.

use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::progress::ProgressMeter;
use super::source_text::{Opened, StoredBytes};
use super::structured::Layout;
use super::synthetic::SyntheticText;
use super::{cache_name, phrases};
use crate::io::decompress::has_compressed_extension;
use crate::io::{Observer, Silent};
use crate::spec::{CorpusFormat, CorpusSettings, STANDARD_INPUT};

/// Why the corpus's inputs cannot be found, if they cannot. Nothing is read.
pub fn missing_input(settings: &CorpusSettings) -> Option<String> {
    input_files(settings).err().map(|error| format!("{error:#}"))
}

/// Every file that preparing this corpus would read, including its word lists. Pipes are left out.
pub fn input_files(settings: &CorpusSettings) -> Result<Vec<PathBuf>> {
    let settings = without_pipes(settings);
    Ok(Preparation::new(&settings, &Silent)?.files().map(|file| file.path.clone()).collect())
}

/// The settings that the corpus's first file plainly needs, if it is not plain text. No pipe is read.
pub fn layout_of_first_file(settings: &CorpusSettings) -> Result<Option<Layout>> {
    let texts = Preparation::new(&without_pipes(settings), &Silent)?.texts;
    let Some(Source { path, .. }) = texts.iter().find(|text| text.metadata.len() > 0) else {
        return Ok(None);
    };
    let name = path.display().to_string();
    let bytes = StoredBytes::of_file(path).with_context(|| name.clone())?;
    bytes.layout(&name, settings).context(name)
}

/// Whether only this process can read it, or only once. A descriptor's path may lead to a file, but not for a rank.
pub fn is_pipe(path: &Path) -> bool {
    let is_descriptor = [STANDARD_INPUT, "/dev/fd", "/proc/self/fd"].iter().any(|own| path.starts_with(own));
    is_descriptor || path.metadata().is_ok_and(|found| found.file_type().is_fifo())
}

fn without_pipes(settings: &CorpusSettings) -> CorpusSettings {
    let path = settings.path.iter().filter(|path| !is_pipe(path)).cloned().collect();
    CorpusSettings { path, ..settings.clone() }
}

/// What a corpus is prepared from, with its files as they were when they were listed.
pub struct Preparation<'a> {
    pub settings: &'a CorpusSettings,
    pub observer: &'a dyn Observer,
    pub texts: Vec<Source>,
    word_lists: Vec<Source>,
}

impl<'a> Preparation<'a> {
    pub fn new(settings: &'a CorpusSettings, observer: &'a dyn Observer) -> Result<Self> {
        let has_columns = matches!(settings.format, CorpusFormat::Jsonl | CorpusFormat::Table);
        ensure!(
            has_columns || settings.text_column.is_none(),
            "corpus.text_column needs corpus.format = \"jsonl\" or \"table\""
        );
        phrases::check_settings(settings)?;
        let texts = list(&settings.path).context("corpus.path")?;
        let lists =
            [("corpus.vocabulary", &settings.vocabulary), ("corpus.stop_words", &settings.stop_words)];
        let lists = lists.into_iter().filter_map(|(key, path)| Some(Source::at(path.as_ref()?).context(key)));
        Ok(Self { settings, observer, texts, word_lists: lists.try_collect()? })
    }

    fn files(&self) -> impl Iterator<Item = &Source> {
        self.texts.iter().chain(&self.word_lists)
    }

    /// The input as the settings name it.
    pub fn name(&self) -> String {
        match self.settings.synthetic {
            Some(words) => format!("{} generated words", indicatif::HumanCount(words.0)),
            None => self.settings.path.iter().map(|path| path.display()).join(", "),
        }
    }

    /// Prose has about six bytes a token, and a third of that when compressed.
    pub fn likely_tokens(&self) -> u64 {
        let tokens =
            |text: &Source| text.metadata.len() / if has_compressed_extension(&text.path) { 2 } else { 6 };
        self.settings.synthetic.map_or_else(|| self.texts.iter().map(tokens).sum(), |words| words.0)
    }

    /// A hash that differs once any of the files is changed, replaced, added or removed. It differs between users too,
    /// who cannot read each other's entries.
    pub fn stamp(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&rustix::process::geteuid().as_raw().to_le_bytes());
        for file in self.files() {
            hasher.update(file.path.as_os_str().as_encoded_bytes()).update(bytemuck::bytes_of(&file.state()));
        }
        hasher.finalize().to_hex()[..24].into()
    }

    /// Waits out the file system's clock tick after a fresh write, within which another would leave no trace.
    pub fn wait_for_clock_tick(&self) {
        let changes = self.files().map(|file| (file.metadata.ctime(), file.metadata.ctime_nsec()));
        let Some((seconds, nanos)) = changes.max() else { return };
        let tick = Duration::from_millis(if nanos == 0 { 1010 } else { 10 });
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32);
        std::thread::sleep(tick.saturating_sub(changed.elapsed().unwrap_or_default()));
    }

    pub fn check_unchanged(&self) -> Result<()> {
        for file in self.files() {
            let unchanged = Source::at(&file.path)?.state() == file.state();
            let name = file.path.display();
            ensure!(unchanged, "{name} changed while it was being read; try again when it is complete");
        }
        Ok(())
    }

    /// The texts, each opened when its turn comes, and a meter that follows their reading.
    pub fn open(&self, task: &'static str) -> (ProgressMeter<'a>, impl Iterator<Item = Opened>) {
        let words = self.settings.synthetic.map(|words| words.0);
        let stored_bytes = self.texts.iter().map(|text| text.metadata.len()).sum();
        let meter = ProgressMeter::new(self.observer, task, words.unwrap_or(stored_bytes));
        let generate = |words| -> Opened {
            let text = SyntheticText::new(words, self.settings.synthetic_vocabulary);
            ("corpus.synthetic".into(), Ok(StoredBytes::of_stream(text)))
        };
        let metered = meter.count_bytes_read();
        let open = move |text: &Source| {
            (text.path.display().to_string(), StoredBytes::of_file(&text.path).map(&metered))
        };
        (meter, words.map(generate).into_iter().chain(self.texts.iter().map(open)))
    }
}

pub struct Source {
    pub path: PathBuf,
    metadata: Metadata,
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

    /// Tools can put back a size and a modification time, but not a change time. The device is left out,
    /// because hosts that share a file system number it differently.
    fn state(&self) -> [[i64; 2]; 3] {
        let file = &self.metadata;
        let modified = [file.mtime(), file.mtime_nsec()];
        [[file.len() as i64, file.ino() as i64], modified, [file.ctime(), file.ctime_nsec()]]
    }
}

/// Every file that `patterns` name, in sorted order, and once however many names it has.
fn list(patterns: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for pattern in patterns {
        let before = sources.len();
        for path in matches(pattern)? {
            add_files(&path, &mut sources)?;
        }
        let name = pattern.display();
        ensure!(
            sources.len() > before,
            "there are no files in {name}, apart from any specs, results and cache"
        );
    }
    sources.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(sources.into_iter().unique_by(|source| (source.metadata.dev(), source.metadata.ino())).collect())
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
    ensure!(!found.is_empty(), "no file matches {}", pattern.display());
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
    let is_clutter = |entry: &DirEntry| entry.depth() > 0 && is_clutter(entry.file_name());
    for entry in walk.filter_entry(|entry| !is_clutter(entry) && !is_own(entry.path())) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            sources.push(Source::at(entry.path())?);
        }
    }
    Ok(())
}

/// Whether it is a spec, a cache entry or the folder of an experiment or a report. These change with every run, and are not text to
/// train on.
fn is_own(path: &Path) -> bool {
    let is_spec = path.extension() == Some("toml".as_ref()) && !path.is_dir();
    is_spec
        || cache_name::is_entry(path)
        || ["sweep.json", ".vecsweep-report.json"].iter().any(|mark| path.join(mark).exists())
}

/// Whether a file manager, an editor or version control has left it in the folder.
fn is_clutter(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || name.ends_with('~') || ["Thumbs.db", "desktop.ini", "__MACOSX"].contains(&&*name)
}
