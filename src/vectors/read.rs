//! Opens a vectors file and tells the formats apart.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use flate2::read::MultiGzDecoder;
use infer::archive::is_gz;

use super::raw::Mapped;
use super::{Rows, Shape, Vectors, binary, npy, text};

const NUMBERS_PER_PIECE: usize = 1 << 19;

impl Vectors {
    /// Reads word2vec's text or binary layout, text without a header, or `.npy`; gzipped or not.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Self::read_leading(path, usize::MAX)
    }

    /// Reads at most `limit` rows, and does not look at the rest of the file.
    pub fn read_leading(path: &Path, limit: usize) -> anyhow::Result<Self> {
        let read = |stored: Stored| match stored.bytes() {
            bytes if is_gz(bytes) => inflate(bytes, path, limit),
            bytes => parse(bytes, path, limit),
        };
        Stored::open(path).and_then(read).with_context(|| unreadable(path))
    }

    /// Gives `each` the whole file's shape and its rows in order, about 2 MB at a time. Memory holds no more,
    /// unless the file is a pipe, gzipped, UTF-16 or text without a header.
    pub fn read_pieces(
        path: &Path,
        mut each: impl FnMut(Shape, Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let stored = Stored::open(path).and_then(Stored::inflated).with_context(|| unreadable(path))?;
        let bytes = decoded(stored.bytes());
        let mut rows = rows_of(&bytes, &without_gz(path)).with_context(|| unreadable(path))?;
        let shape = rows.shape().with_context(|| unreadable(path))?;
        let (count, mut released) = (NUMBERS_PER_PIECE / shape.dim, 0);
        loop {
            let piece = rows.take(count).with_context(|| unreadable(path))?;
            if let Stored::Mapped(file) = &stored {
                let read = file.len().saturating_sub(rows.unread_bytes());
                file.release(std::mem::replace(&mut released, read)..read);
            }
            match piece.rows() {
                0 => return Ok(()),
                _ => each(shape, piece)?,
            }
        }
    }
}

fn unreadable(path: &Path) -> String {
    format!("cannot read vectors from {}", path.display())
}

enum Stored {
    Mapped(Mapped),
    Copied(Vec<u8>),
}

impl Stored {
    fn open(path: &Path) -> anyhow::Result<Self> {
        anyhow::ensure!(!path.is_dir(), "it is a folder; name the file in it, such as vectors.bin");
        crate::io::input::refuse_device(path)?;
        let file = File::open(path)?;
        if file.metadata()?.is_file() { Ok(Self::Mapped(Mapped::new(&file)?)) } else { Self::copy_of(file) }
    }

    fn copy_of(mut source: impl Read) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        Ok(Self::Copied(bytes))
    }

    fn inflated(self) -> anyhow::Result<Self> {
        if is_gz(self.bytes()) { Self::copy_of(MultiGzDecoder::new(self.bytes())) } else { Ok(self) }
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(file) => file,
            Self::Copied(bytes) => bytes,
        }
    }
}

/// The name by which the format may be told, and an `.npy` file's words are found.
fn without_gz(path: &Path) -> PathBuf {
    if path.extension() == Some("gz".as_ref()) { path.with_extension("") } else { path.into() }
}

/// Inflates ever longer beginnings of the file, until one holds the rows that are wanted.
fn inflate(compressed: &[u8], path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    let inner_path = &without_gz(path);
    let mut decoder = MultiGzDecoder::new(compressed);
    let mut bytes = Vec::new();
    loop {
        let likely = likely_length(&bytes, inner_path, limit).unwrap_or(0);
        let more = likely.saturating_sub(bytes.len()).max(bytes.len() / 4).max(1 << 20);
        if decoder.by_ref().take(more as u64).read_to_end(&mut bytes)? < more {
            return parse(&bytes, inner_path, limit);
        }
        // A further row shows that the last wanted one is whole.
        if limit < bytes.len()
            && let Ok(mut vectors) = parse(&bytes, inner_path, limit + 1)
            && vectors.rows() > limit
        {
            vectors.words.truncate(limit);
            return Ok(vectors);
        }
    }
}

/// A little more than `rows` rows take, if they are like those in the file's `head`.
fn likely_length(head: &[u8], path: &Path, rows: usize) -> Option<usize> {
    const SAMPLE_ROWS: usize = 16;
    let mut reader = rows_of(head, path).ok()?;
    reader.take(SAMPLE_ROWS).ok()?;
    let row_bytes = (head.len() - reader.unread_bytes()) / SAMPLE_ROWS;
    Some(rows.saturating_mul(row_bytes + row_bytes / 20))
}

fn parse(bytes: &[u8], path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    rows_of(&decoded(bytes), path)?.take(limit)
}

/// Text that opens with a byte-order mark, as UTF-8 without one. Anything else as it is.
fn decoded(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => bytes[mark..].into(),
        Some((encoding, _)) => encoding.decode_with_bom_removal(bytes).0.into_owned().into_bytes().into(),
        None => bytes.into(),
    }
}

fn rows_of<'a>(bytes: &'a [u8], path: &Path) -> anyhow::Result<Box<dyn Rows + 'a>> {
    if let Some(kind) = infer::get(bytes).map(|kind| kind.extension())
        && ["zip", "bz2", "xz", "zst"].contains(&kind)
    {
        anyhow::bail!("it is a {kind} file; unpack it first, or pack it with gzip");
    }
    if bytes.starts_with(npy::MAGIC) {
        return Ok(Box::new(npy::Reader::new(bytes, path)?));
    }
    if let Some(header_end) = memchr::memchr(b'\n', bytes)
        && let Some(shape) = text::header(&bytes[..header_end])?
        && is_binary(&bytes[header_end + 1..], shape.dim, path)
    {
        return Ok(Box::new(binary::Reader::new(&bytes[header_end + 1..], shape)));
    }
    Ok(Box::new(text::Reader::new(bytes)?))
}

/// Both layouts have the same header, so the rows decide. The name counts only where a few floats
/// happen to be printable.
fn is_binary(body: &[u8], dim: usize, path: &Path) -> bool {
    let sample = String::from_utf8_lossy(&body[..body.len().min(4096)]);
    let unprintable = |c: char| c == '\u{fffd}' || c.is_ascii_control() && !c.is_ascii_whitespace();
    let printable = !sample.strip_suffix('\u{fffd}').unwrap_or(&sample).contains(unprintable);
    !text::opens_with_rows(body, dim) && (!printable || path.extension() == Some("bin".as_ref()))
}
