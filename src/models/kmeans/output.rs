//! The centres, the labels and, where the points have names, each name's class.

use std::io::{self, Write};

use super::input;
use crate::cluster::{self, MAX_MESSAGE_BYTES};
use crate::models::Output;
use crate::spec::OutputFormat;
use crate::vectors::{Shape, npy};
use crate::worker::Job;

const CENTRES: &str = "points.cluster_centres";
const MEMBERSHIP: &str = "points.membership";
const CLASSES: &str = "points.classes";

pub fn files(format: OutputFormat, named: bool) -> Vec<Output> {
    let extension = match format {
        OutputFormat::None => return Vec::new(),
        OutputFormat::Npy => ".npy",
        OutputFormat::Binary | OutputFormat::Text => "",
    };
    // Text and binary files have the same names.
    let variant = if format == OutputFormat::Text { "text" } else { "" };
    let matrices = [CENTRES, MEMBERSHIP]
        .map(|name| Output { name: format!("{name}{extension}"), variant: variant.into() });
    named.then(|| CLASSES.into()).into_iter().chain(matrices).collect()
}

pub struct Clustering {
    /// Of the points.
    pub shape: Shape,
    pub centres: Vec<f32>,
    /// This rank's.
    pub labels: Vec<u32>,
    /// A line for each point, on rank 0.
    pub names: Option<Vec<u8>>,
}

impl Clustering {
    pub fn save(&self, job: &Job) -> anyhow::Result<()> {
        let (cluster, format) = (job.cluster, job.run.settings().output.format);
        let [centres, membership] = &files(format, false)[..] else { return Ok(()) };
        job.write_output(&centres.name, |out| self.write_centres(format, out))?;

        let mut part = match format {
            OutputFormat::Binary if cluster.is_root() => binary_header(&[self.shape.rows])?,
            OutputFormat::Npy if cluster.is_root() => npy::header("<i4", &[self.shape.rows]),
            _ => Vec::new(),
        };
        if format == OutputFormat::Text {
            let rows = input::slice(cluster, self.shape.rows);
            rows.zip(&self.labels).try_for_each(|(row, label)| writeln!(part, "{row} {label}"))?;
        } else {
            part.extend_from_slice(bytemuck::cast_slice(&self.labels));
        }
        let path = job.logger.folder().map(|folder| folder.0.join(&membership.name));
        cluster::file::write_parts(cluster, path.as_deref(), &part)?;
        self.save_classes(job)
    }

    fn write_centres(&self, format: OutputFormat, out: &mut dyn Write) -> io::Result<()> {
        let (clusters, dim) = (self.centres.len() / self.shape.dim, self.shape.dim);
        let header = match format {
            OutputFormat::Npy => npy::header("<f4", &[clusters, dim]),
            OutputFormat::Binary => binary_header(&[clusters, dim])?,
            _ => {
                return self.centres.chunks(dim).enumerate().try_for_each(|(index, centre)| {
                    write!(out, "{index} ")?;
                    centre.iter().try_for_each(|value| write!(out, "{value:.6} "))?;
                    writeln!(out)
                });
            }
        };
        out.write_all(&header)?;
        out.write_all(bytemuck::cast_slice(&self.centres))
    }

    fn save_classes(&self, job: &Job) -> anyhow::Result<()> {
        let cluster = job.cluster;
        if cluster.broadcast_json(self.names.as_ref().map(|_| true)).is_none() {
            return Ok(());
        }
        let own: &[u8] = bytemuck::cast_slice(&self.labels);
        let (mut outgoing, mut parts) = (vec![&[][..]; cluster.size()], vec![Vec::new(); cluster.size()]);
        (outgoing[0], parts[cluster.rank()]) = (own, own.to_vec());
        cluster.all_to_all_v(&outgoing, &mut parts, MAX_MESSAGE_BYTES);
        let labels = parts.iter().flat_map(|part| part.as_chunks().0).map(|&bytes| u32::from_ne_bytes(bytes));
        let names = self.names.as_deref().unwrap_or_default().split(|&byte| byte == b'\n');
        job.write_output(CLASSES, |out| {
            names.zip(labels).try_for_each(|(name, label)| out.write_all(name).and(writeln!(out, " {label}")))
        })
    }
}

fn binary_header(sizes: &[usize]) -> io::Result<Vec<u8>> {
    let too_many =
        |_| io::Error::other("the binary layout cannot count so many rows; set output.format = \"npy\"");
    let sizes: Vec<_> =
        sizes.iter().map(|&size| i32::try_from(size).map_err(too_many)).collect::<Result<_, _>>()?;
    Ok(bytemuck::cast_slice(&sizes).to_vec())
}
