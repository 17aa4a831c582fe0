//! Opens one source as a stream of text bytes: decompressed, and refused if it is not text.

use std::io::{BufReader, Cursor, Read};

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;
use infer::{MatcherType, archive};

pub type Stream = Box<dyn Read + Send>;

pub const DAMAGED: &str = "the file is damaged, cut short or unreadable";
const HEAD_BYTES: u64 = 8192;

/// Compression is told by content, since names such as `.dz` and `.bgz` are many.
pub fn text_bytes(raw: Stream, encoding: &'static Encoding) -> Result<Stream> {
    let (head, raw) = peek(raw)?;
    let buffered = |raw| BufReader::with_capacity(1 << 16, raw);
    let unpacked: Stream = if archive::is_gz(&head) {
        Box::new(flate2::bufread::MultiGzDecoder::new(buffered(raw)))
    } else if archive::is_zst(&head) {
        let mut decoder = zstd::Decoder::new(raw)?;
        // Large dumps are often packed with `zstd --long=31`.
        decoder.window_log_max(31)?;
        Box::new(decoder)
    } else if archive::is_bz2(&head) && matches!(head.get(4..10), Some(b"1AY&SY" | b"\x17rE8P\x90")) {
        Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(raw)))
    } else if archive::is_xz(&head) {
        Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(buffered(raw)))
    } else {
        raw
    };
    let (head, stream) = peek(unpacked)?;
    refuse_binary(&head, encoding)?;
    Ok(stream)
}

/// The stream's first bytes, and the whole stream.
fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head).context(DAMAGED)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// A signature alone proves nothing, as prose may begin with `BM` or `MZ`; control bytes do.
fn refuse_binary(head: &[u8], encoding: &'static Encoding) -> Result<()> {
    let (text, ..) = encoding.decode(head);
    let controls = text.bytes().filter(|byte| matches!(byte, 0..=6 | 14..=25 | 28..=31)).count();
    let pdf = head.starts_with(b"%PDF-");
    if controls == 0 && !pdf {
        return Ok(());
    }
    let known = infer::get(head).filter(|kind| kind.matcher_type() != MatcherType::Text);
    let dense = controls > 3 && controls > head.len() / 50;
    match known {
        Some(kind) if dense || pdf || kind.extension() == "zip" => {
            bail!("this {} file is not text; extract the text and name that in corpus.path", kind.extension())
        }
        _ if dense => bail!(
            "this is binary data, not text; if it is UTF-16 without a byte-order mark, \
             set corpus.encoding = \"utf-16le\" or \"utf-16be\""
        ),
        _ => Ok(()),
    }
}
