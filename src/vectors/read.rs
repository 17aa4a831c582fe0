//! Opens a vectors file and tells the formats apart.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use flate2::read::MultiGzDecoder;

use super::{Vectors, binary, npy, raw, text};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

impl Vectors {
    /// Reads word2vec's text or binary layout, text without a header, or `.npy`; gzipped or not.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Self::read_leading(path, usize::MAX)
    }

    /// Reads at most `limit` rows, and does not look at the rest of the file.
    pub fn read_leading(path: &Path, limit: usize) -> anyhow::Result<Self> {
        open(path, limit).with_context(|| format!("cannot read vectors from {}", path.display()))
    }
}

fn open(path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    anyhow::ensure!(!path.is_dir(), "it is a folder; name the file in it, such as vectors.bin");
    let mut file = File::open(path)?;
    let (mapped, mut piped);
    let bytes: &[u8] = if file.metadata()?.is_file() {
        mapped = raw::map(&file)?;
        &mapped
    } else {
        piped = Vec::new();
        file.read_to_end(&mut piped)?;
        &piped
    };
    if bytes.starts_with(GZIP_MAGIC) { inflate(bytes, path, limit) } else { parse(bytes, path, limit) }
}

/// Inflates ever longer beginnings of the file, until one holds the rows that are wanted.
fn inflate(compressed: &[u8], path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    let inner_path = if path.extension() == Some("gz".as_ref()) { &path.with_extension("") } else { path };
    let mut decoder = MultiGzDecoder::new(compressed);
    let mut bytes = Vec::new();
    loop {
        let more = bytes.len().max(1 << 20);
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

fn parse(bytes: &[u8], path: &Path, limit: usize) -> anyhow::Result<Vectors> {
    if bytes.starts_with(npy::MAGIC) {
        return npy::parse(bytes, path, limit);
    }
    if let Some((encoding, mark)) = encoding_rs::Encoding::for_bom(bytes) {
        return text::parse(encoding.decode_without_bom_handling(&bytes[mark..]).0.as_bytes(), limit);
    }
    if let Some(header_end) = memchr::memchr(b'\n', bytes)
        && let Some(shape) = text::header(&bytes[..header_end])?
        && is_binary(&bytes[header_end + 1..], shape.dim, path)
    {
        return binary::parse(&bytes[header_end + 1..], shape, limit);
    }
    let vectors = text::parse(bytes, limit)?;
    anyhow::ensure!(
        vectors.dim() > 1 || !bytes.starts_with(b"</s> "),
        "it is a vocabulary, with counts and no vectors"
    );
    Ok(vectors)
}

/// Both layouts have the same header, so the rows decide. The name counts only where a few floats
/// happen to be printable.
fn is_binary(body: &[u8], dim: usize, path: &Path) -> bool {
    let sample = String::from_utf8_lossy(&body[..body.len().min(4096)]);
    let unprintable = |c: char| c == '\u{fffd}' || c.is_ascii_control() && !c.is_ascii_whitespace();
    let printable = !sample.strip_suffix('\u{fffd}').unwrap_or(&sample).contains(unprintable);
    !text::opens_with_rows(body, dim) && (!printable || path.extension() == Some("bin".as_ref()))
}
