//! Opens a vectors file and tells the formats apart.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::binary::BinaryReader;
use super::fasttext::FastTextModel;
use super::file_bytes::FileBytes;
use super::matrix::{RowReader, Vectors};
use super::npy::{self, NpyReader};
use super::shape::Shape;
use super::text::{self, TextReader};
use crate::io::decompress::{decompress, has_compressed_extension, is_compressed};

const NUMBERS_PER_PIECE: usize = 1 << 19;

impl Vectors {
    /// Reads word2vec's text or binary layout, text without a header, `.npy` or a fastText model. The file may be
    /// compressed.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Self::read_leading(path, usize::MAX)
    }

    /// Reads at most `limit` rows, and does not look at the rest of the file.
    pub fn read_leading(path: &Path, limit: usize) -> anyhow::Result<Self> {
        let file = FileBytes::open(path).with_context(|| unreadable(path))?;
        if FastTextModel::is_in(&file) {
            return read_fasttext(file, limit).with_context(|| unreadable(path));
        }
        let parser = if is_compressed(file.bytes()) { parse_compressed } else { parse };
        parser(file.bytes(), &inner_name(path), limit).with_context(|| unreadable(path))
    }

    /// Gives `each` the whole file's shape and its rows in order, about 2 MB at a time. Memory holds no more,
    /// unless the file is a pipe, compressed, UTF-16, text without a header or a fastText model.
    pub fn read_pieces(
        path: &Path,
        mut each: impl FnMut(Shape, Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let file = open_decompressed(path).with_context(|| unreadable(path))?;
        if FastTextModel::is_in(&file) {
            let whole = read_fasttext(file, usize::MAX).with_context(|| unreadable(path))?;
            return each(Shape { rows: whole.rows(), dim: whole.dim() }, whole);
        }
        let bytes = decoded(file.bytes());
        let mut reader = reader_for(&bytes, &inner_name(path)).with_context(|| unreadable(path))?;
        let shape = reader.shape().with_context(|| unreadable(path))?;
        let mut released = 0;
        loop {
            let piece = reader.take(NUMBERS_PER_PIECE / shape.dim).with_context(|| unreadable(path))?;
            if piece.rows() == 0 {
                return Ok(());
            }
            let read = file.bytes().len().saturating_sub(reader.unread_bytes());
            file.release(released..read);
            released = read;
            each(shape, piece)?;
        }
    }
}

fn unreadable(path: &Path) -> String {
    format!("cannot read vectors from {}", path.display())
}

fn read_fasttext(file: FileBytes, limit: usize) -> anyhow::Result<Vectors> {
    FastTextModel::parse(file)?.into_vectors(limit)
}

fn open_decompressed(path: &Path) -> anyhow::Result<FileBytes> {
    let file = FileBytes::open(path)?;
    if is_compressed(file.bytes()) { FileBytes::copy_of(decompress(file.bytes())?) } else { Ok(file) }
}

/// The name without `.gz` or the like. It may tell the format, and it leads to an `.npy` file's words.
fn inner_name(path: &Path) -> PathBuf {
    if has_compressed_extension(path) { path.with_extension("") } else { path.into() }
}

/// Decompresses ever longer beginnings of the file, until one holds the rows that are wanted.
fn parse_compressed(compressed: &[u8], path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    let mut decoder = decompress(compressed)?;
    let mut bytes = Vec::new();
    loop {
        let likely = likely_length(&bytes, path, limit).unwrap_or(0);
        let more = likely.saturating_sub(bytes.len()).max(bytes.len() / 4).max(1 << 20);
        if decoder.by_ref().take(more as u64).read_to_end(&mut bytes)? < more {
            return parse(&bytes, path, limit);
        }
        // A further row shows that the last wanted one is whole.
        if limit < bytes.len()
            && let Ok(mut vectors) = parse(&bytes, path, limit + 1)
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
    let mut reader = reader_for(head, path).ok()?;
    reader.take(SAMPLE_ROWS).ok()?;
    let row_bytes = (head.len() - reader.unread_bytes()) / SAMPLE_ROWS;
    Some(rows.saturating_mul(row_bytes + row_bytes / 20))
}

fn parse(bytes: &[u8], path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    reader_for(&decoded(bytes), path)?.take(limit)
}

/// Turns text that opens with a byte-order mark into UTF-8 without one, and leaves anything else as it is.
fn decoded(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => bytes[mark..].into(),
        Some((encoding, _)) => encoding.decode_with_bom_removal(bytes).0.into_owned().into_bytes().into(),
        None => bytes.into(),
    }
}

fn reader_for<'a>(bytes: &'a [u8], path: &Path) -> anyhow::Result<Box<dyn RowReader + 'a>> {
    anyhow::ensure!(!infer::archive::is_zip(bytes), "it is a zip file; unpack it first");
    if bytes.starts_with(npy::MAGIC) {
        return Ok(Box::new(NpyReader::new(bytes, path)?));
    }
    if let Some(header_end) = memchr::memchr(b'\n', bytes)
        && let Some(shape) = text::header(&bytes[..header_end])?
        && is_binary(&bytes[header_end + 1..], shape.dim, path)
    {
        return Ok(Box::new(BinaryReader::new(&bytes[header_end + 1..], shape)));
    }
    Ok(Box::new(TextReader::new(bytes)?))
}

/// Both layouts have the same header, so the rows decide. The name counts only where a few floats
/// happen to be printable.
fn is_binary(body: &[u8], dim: usize, path: &Path) -> bool {
    let sample = String::from_utf8_lossy(&body[..body.len().min(4096)]);
    let unprintable = |c: char| c == '\u{fffd}' || c.is_ascii_control() && !c.is_ascii_whitespace();
    let printable = !sample.strip_suffix('\u{fffd}').unwrap_or(&sample).contains(unprintable);
    !text::opens_with_rows(body, dim) && (!printable || path.extension() == Some("bin".as_ref()))
}
