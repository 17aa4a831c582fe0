//! The centres, the labels and, where the points have names, each name's class.

use std::io::{self, Write};

use super::input::PointsFile;
use super::points::own_rows;
use crate::cluster::file::write_parts;
use crate::models::trainer::Output;
use crate::spec::OutputFormat;
use crate::vectors::npy;
use crate::worker::Job;

const CENTRES: &str = "points.cluster_centres";
const MEMBERSHIP: &str = "points.membership";
const CLASSES: &str = "points.classes";

pub fn files(format: OutputFormat, named: bool) -> Vec<Output> {
    let extension = match format {
        OutputFormat::None => return Vec::new(),
        OutputFormat::Npy => ".npy",
        _ => "",
    };
    // Text and binary files have the same names.
    let variant = if format == OutputFormat::Text { "text" } else { "" };
    let matrices = [CENTRES, MEMBERSHIP]
        .map(|name| Output { name: format!("{name}{extension}"), variant: variant.into() });
    named.then(|| CLASSES.into()).into_iter().chain(matrices).collect()
}

/// Writes all outputs. `labels` are those of this rank's slice of the `input`.
pub fn save(
    job: &Job,
    input: &PointsFile,
    centres: &[f32],
    offsets: &[f64],
    labels: &[u32],
) -> anyhow::Result<()> {
    let format = job.run.settings().output.format;
    let [centres_file, labels_file] = &files(format, false)[..] else { return Ok(()) };
    job.write_output(&centres_file.name, |out| {
        write_centres(centres, offsets, input.shape.dim, format, out)
    })?;

    let mut part = Vec::new();
    if format == OutputFormat::Text {
        let rows = own_rows(job.cluster, input.shape.rows);
        rows.zip(labels).try_for_each(|(row, label)| writeln!(part, "{row} {label}"))?;
    } else {
        if job.cluster.is_root() {
            part = header(format, "<i4", &[input.shape.rows])?;
        }
        part.extend_from_slice(bytemuck::cast_slice(labels));
    }
    let path = job.logger.folder().map(|folder| folder.0.join(&labels_file.name));
    write_parts(job.cluster, path.as_deref(), &part)?;
    drop(part);

    let is_named = job.cluster.broadcast_json(Some(input.names.is_some())) == Some(true);
    if is_named { save_classes(job, input.names.as_deref().unwrap_or_default(), labels) } else { Ok(()) }
}

fn write_centres(
    centres: &[f32],
    offsets: &[f64],
    dim: usize,
    format: OutputFormat,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut centres: Vec<f64> = centres.iter().copied().map(f64::from).collect();
    centres.iter_mut().zip(offsets.iter().cycle()).for_each(|(value, offset)| *value += offset);
    let sizes = [centres.len() / dim, dim];
    if format == OutputFormat::Npy && !offsets.is_empty() {
        out.write_all(&header(format, "<f8", &sizes)?)?;
        return out.write_all(bytemuck::cast_slice(&centres));
    }
    if format != OutputFormat::Text {
        out.write_all(&header(format, "<f4", &sizes)?)?;
        return centres.iter().try_for_each(|&value| out.write_all(&(value as f32).to_le_bytes()));
    }
    centres.chunks(dim).enumerate().try_for_each(|(index, centre)| {
        write!(out, "{index} ")?;
        centre.iter().try_for_each(|value| write!(out, "{value:.6} "))?;
        writeln!(out)
    })
}

/// Only rank 0 has the names, so it gathers all labels.
fn save_classes(job: &Job, names: &[u8], own_labels: &[u32]) -> anyhow::Result<()> {
    let mut bytes = Vec::new();
    job.cluster.gather_stream(&mut bytes, |out| out.write_all(bytemuck::cast_slice(own_labels)))?;
    let labels = bytes.as_chunks().0.iter().map(|&label| u32::from_ne_bytes(label));
    let mut classes = names.split(|&byte| byte == b'\n').zip(labels);
    job.write_output(CLASSES, |out| {
        classes.try_for_each(|(name, label)| out.write_all(name).and_then(|()| writeln!(out, " {label}")))
    })
}

/// What precedes the numbers of an array in a `.npy` or binary file.
fn header(format: OutputFormat, number_type: &str, sizes: &[usize]) -> io::Result<Vec<u8>> {
    const TOO_MANY: &str = "the binary layout cannot count so many rows; set output.format = \"npy\"";
    if format == OutputFormat::Npy {
        return Ok(npy::header(number_type, sizes));
    }
    let sizes: Result<Vec<_>, _> = sizes.iter().map(|&size| i32::try_from(size)).collect();
    Ok(bytemuck::cast_slice(&sizes.map_err(|_| io::Error::other(TOO_MANY))?).to_vec())
}
