//! Points as rows of a table. Every rank goes through the file, and parses only its own rows.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use itertools::Itertools;

use super::points_file::{Hints, PointsFile, Sink, VALUES_PER_PIECE};
use super::rounding::Rounding;
use super::table_format::TableFormat;
use crate::cluster::Cluster;
use crate::io::decompress::decompress;
use crate::io::table::{DELIMITERS, Row, Table, integer, is_number, is_total_name};
use crate::models::kmeans::points::own_rows;
use crate::vectors::Shape;

const REMEDY: &str = "correct it, or set kmeans.skip_columns, kmeans.id_column or kmeans.header";

pub fn read(
    cluster: &Cluster,
    path: &Path,
    hints: Hints,
    rounding: &mut Rounding,
    sink: Sink,
) -> anyhow::Result<PointsFile> {
    let mut table = open(path, hints)?;
    let TableFormat { ids, coordinates } = TableFormat::of(&mut table, hints)?;
    let first_line = table.sample[0].line;
    let mut names = (ids.is_some() && cluster.is_root()).then(Vec::new);
    let mut shape = Shape { rows: 0, dim: coordinates.dim };
    let mut row = Row::default();
    let mut blank = None;
    let mut ends_in_summary = false;
    while table.rows.read(&mut row)? {
        if row.is_blank() {
            blank.get_or_insert(row.line);
            continue;
        }
        // Without ids, labels go by position, so no row may drop out.
        if let (Some(line), None) = (blank, ids) {
            bail!("line {line}: all its cells are empty; fill the row in or remove it");
        }
        shape.rows += 1;
        if let Some((names, column)) = names.as_mut().zip(ids) {
            let name = row.cell(column);
            ends_in_summary = str::from_utf8(name).is_ok_and(is_total_name);
            names.extend_from_slice(if shape.rows > 1 { b"\n" } else { b"" });
            names.extend(name.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
        }
        crate::io::heartbeat();
    }
    ensure!(
        !ends_in_summary || table.dialect.delimiter == b' ',
        "its last row seems to sum up the others; remove it, or rename it if it is a point"
    );

    let own = own_rows(cluster, shape.rows);
    let mut rows = open(path, hints)?.rows;
    let mut done = 0;
    let mut piece = Vec::new();
    rounding.begin(shape.dim);
    while done < own.end && rows.read(&mut row)? {
        crate::io::heartbeat();
        done += usize::from(row.line >= first_line && !row.is_blank());
        if done > own.start && !row.is_blank() {
            let parsed = coordinates.parse(&row, |index, value| piece.push(rounding.round(index, value)));
            parsed.map_err(|fault| anyhow!("line {}: {fault}; {REMEDY}", row.line))?;
            if piece.len() >= VALUES_PER_PIECE || done == own.end {
                sink(shape, done - piece.len() / shape.dim, &piece)?;
                piece.clear();
            }
        }
    }
    let unused = coordinates.used.iter().positions(|used| !used).filter(|&column| Some(column) != ids);
    let ids = ids.map_or("no id column".into(), |column| format!("ids in column {}", column + 1));
    let unused = unused.map(|column| column + 1).join(", ");
    let unused = if unused.is_empty() { unused } else { format!(", passing over column {unused}") };
    let size = format!("{} points of {} coordinates", shape.rows, shape.dim);
    let reading = format!("{}: {size} from line {first_line}, with {ids}{unused}", path.display());
    Ok(PointsFile { shape, names, reading: Some(reading) })
}

/// A row may also be an id, a space and then numbers between commas, as in `a 1.5,2.5`.
fn open(path: &Path, hints: Hints) -> anyhow::Result<Table<'static>> {
    let table = Table::new(decompress(File::open(path)?)?, DELIMITERS)?;
    // Gives whether the number after the space is plainly a coordinate.
    let joined = |row: &Row| {
        let first = row.text(0);
        let (id, number) = first.rsplit_once(' ').filter(|(_, number)| is_number(number.as_bytes()))?;
        let has_decimal_commas = row.cells().skip(1).any(|cell| cell.contains(&b' '));
        Some(!has_decimal_commas && (is_number(id.as_bytes()) || integer(number.as_bytes()).is_none()))
    };
    let joined = table.sample.iter().map(joined).collect::<Option<Vec<_>>>().unwrap_or_default();
    if table.dialect.delimiter != b',' || joined.is_empty() {
        return Ok(table);
    }
    if joined.contains(&true) {
        return Ok(Table::new(CommasAsSpaces(decompress(File::open(path)?)?), b" ")?);
    }
    ensure!(
        hints.id_column == Some(true),
        "its commas may be decimal marks or separators, and the number after each row's first space may be part \
         of the id or a coordinate; use one separator, or set kmeans.id_column = true if ids end at the comma"
    );
    Ok(table)
}

struct CommasAsSpaces<R>(R);

impl<R: Read> Read for CommasAsSpaces<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        buffer[..length].iter_mut().filter(|byte| **byte == b',').for_each(|byte| *byte = b' ');
        Ok(length)
    }
}
