//! Reads gzip, zstd, bzip2 and xz. The content tells the format, since there are many names such as `.dz` and `.bgz`.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;
use infer::archive::{is_bz2, is_gz, is_xz, is_zst};

pub type Stream<'a> = Box<dyn Read + Send + 'a>;

/// The stream's first 8 KB, and the whole stream.
pub fn peek<'a>(stream: impl Read + Send + 'a) -> io::Result<(Vec<u8>, Stream<'a>)> {
    peek_up_to(stream, 8192)
}

pub fn peek_up_to<'a>(mut stream: impl Read + Send + 'a, bytes: usize) -> io::Result<(Vec<u8>, Stream<'a>)> {
    let mut head = Vec::with_capacity(bytes);
    stream.by_ref().take(bytes as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// Decompresses every member of the stream. One that is not compressed is given as it is.
pub fn decompress<'a>(stream: impl Read + Send + 'a) -> io::Result<Stream<'a>> {
    let (head, stream) = peek(stream)?;
    if !is_compressed(&head) {
        return Ok(stream);
    }
    let stream = BufReader::with_capacity(1 << 16, stream);
    Ok(if is_gz(&head) {
        Box::new(GzipMembers(Some(GzDecoder::new(stream))))
    } else if is_bz2(&head) {
        Box::new(bzip2::bufread::MultiBzDecoder::new(stream))
    } else if is_xz(&head) {
        Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(stream))
    } else {
        let mut decoder = zstd::Decoder::with_buffer(stream)?;
        // Large dumps are often packed with `zstd --long=31`.
        decoder.window_log_max(31)?;
        Box::new(decoder)
    })
}

/// Reads gzip members as gzip does, which allows the zeros that tapes and block devices pad a file with.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let rest = member.get_mut();
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

pub fn is_compressed(head: &[u8]) -> bool {
    // Text can begin with bzip2's `BZh`, so the marker of its first block must follow.
    let is_bzip2 = is_bz2(head) && matches!(head.get(4..10), Some(b"1AY&SY" | b"\x17rE8P\x90"));
    is_gz(head) || is_zst(head) || is_bzip2 || is_xz(head)
}

pub fn has_compressed_extension(path: &Path) -> bool {
    path.extension().is_some_and(|own| ["gz", "dz", "zst", "bz2", "xz"].iter().any(|known| own == *known))
}
