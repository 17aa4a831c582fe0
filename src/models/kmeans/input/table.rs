//! Points as lines of text. Every rank goes through the file, and parses only its own rows.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::points_file::{Hints, PointsFile, Sink, VALUES_PER_PIECE};
use super::table_format::{SAMPLE_LINES, TableFormat};
use crate::cluster::Cluster;
use crate::models::kmeans::points::own_rows;
use crate::vectors::Shape;

/// Calls `each` with the number and text of the lines that hold anything, until it gives `false`.
fn lines(path: &Path, mut each: impl FnMut(usize, &[u8]) -> anyhow::Result<bool>) -> anyhow::Result<()> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?);
    let mut text = BufReader::with_capacity(1 << 16, text);
    let mut buffer = Vec::new();
    let mut number = 0;
    while text.read_until(b'\n', &mut buffer)? > 0 {
        let ended = buffer.trim_ascii_end();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\r', ended).chain([ended.len()]) {
            let line = &ended[start..end];
            start = end + 1;
            number += 1;
            if line.iter().any(|byte| !b" \t,;\"\x1a".contains(byte)) && !each(number, line)? {
                return Ok(());
            }
        }
        buffer.clear();
        crate::io::heartbeat();
    }
    Ok(())
}

pub fn read(cluster: &Cluster, path: &Path, hints: Hints, sink: Sink) -> anyhow::Result<PointsFile> {
    let mut sample = Vec::new();
    lines(path, |number, line| {
        sample.push((number, line.to_vec()));
        Ok(sample.len() < SAMPLE_LINES)
    })?;
    ensure!(!sample.is_empty(), "it is empty");
    let format = TableFormat::of(&sample, hints)?;
    drop(sample);

    let mut names = (format.ids && cluster.is_root()).then(Vec::new);
    let mut shape = Shape { rows: 0, dim: format.dim };
    lines(path, |number, line| {
        if number >= format.first_line {
            shape.rows += 1;
            if let Some(names) = &mut names {
                names.extend_from_slice(if shape.rows > 1 { b"\n" } else { b"" });
                names.extend(format.dialect.name(line));
            }
        }
        Ok(true)
    })?;

    let last_name = names.as_deref().and_then(|names| names.rsplit(|&byte| byte == b'\n').next());
    ensure!(
        !last_name.is_some_and(|name| format.names_a_summary(name)),
        "its last row seems to sum up the others; remove it, or rename it if it is a point"
    );

    let own = own_rows(cluster, shape.rows);
    let mut row = 0;
    let mut piece = Vec::new();
    lines(path, |number, line| {
        if number >= format.first_line {
            if own.contains(&row) {
                format.parse(line, &mut piece).with_context(|| format!("line {number}"))?;
                if piece.len() >= VALUES_PER_PIECE || row + 1 == own.end {
                    sink(shape, row + 1 - piece.len() / shape.dim, &piece)?;
                    piece.clear();
                }
            }
            row += 1;
        }
        Ok(row < own.end)
    })?;
    let first_column = if format.ids { "ids in the first column" } else { "no id column" };
    let size = format!("{} points of {} coordinates", shape.rows, shape.dim);
    let reading = format!("{}: {size} from line {}, with {first_column}", path.display(), format.first_line);
    Ok(PointsFile { shape, names, reading: Some(reading) })
}
