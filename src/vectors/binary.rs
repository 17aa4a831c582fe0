//! word2vec's binary rows: a word, a space and the floats, with or without a line end.

use anyhow::{Context, ensure};

use super::{Shape, Vectors};

pub fn parse(body: &[u8], shape: Shape, limit: usize) -> anyhow::Result<Vectors> {
    let wanted = Shape { rows: shape.rows.min(limit), ..shape };
    wanted.check_fits(body.len(), size_of::<f32>())?;
    let mut rows = Vec::new();
    let mut rest = body;
    for number in 1..=wanted.rows {
        let (word, values, after) = split_row(rest, shape.dim)
            .with_context(|| format!("the file ends in row {number} of {}; it is cut short", shape.rows))?;
        // With a wrong `dim` the rows drift, and "words" are cut out of the floats.
        ensure!(
            !word.contains(&b'\n') && !word.contains(&0),
            "row {number} does not start with a word; the file is damaged, or its vectors are not {} 32-bit floats",
            shape.dim
        );
        rows.push((word, values));
        rest = after;
    }
    ensure!(
        limit <= shape.rows || rest.trim_ascii().is_empty(),
        "{} bytes follow the {} rows that the first line announces; correct that line",
        rest.len(),
        shape.rows
    );
    Vectors::parse_rows(rows.len(), shape.dim, |index, values| {
        let (word, bytes) = rows[index];
        bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
        // The C tools cut long words in the middle of a character.
        Ok(String::from_utf8_lossy(word).into_owned())
    })
}

/// The word, its floats and what follows them.
fn split_row(bytes: &[u8], dim: usize) -> Option<(&[u8], &[u8], &[u8])> {
    let line_ends = [&b"\n"[..], b"\r\n", b" \n"];
    let bytes = line_ends.iter().find_map(|end| bytes.strip_prefix(*end)).unwrap_or(bytes);
    let space = memchr::memchr(b' ', bytes)?;
    let (values, rest) = bytes[space + 1..].split_at_checked(dim * size_of::<f32>())?;
    Some((&bytes[..space], values, rest))
}
