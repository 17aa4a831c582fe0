//! An estimate of a rank's peak memory, made before the points are loaded. It leaves out the points' names.

use super::search::bytes_per_point;
use super::settings::{Init, KMeansSettings};
use super::sums::COPIES_BYTES;
use crate::spec::OutputFormat;
use crate::vectors::Shape;
use crate::worker::Job;

/// The sums three times over in 64 bits, and the centres three times in 32.
const BYTES_PER_CENTRE_VALUE: usize = 36;

pub fn peak_bytes(job: &Job, settings: &KMeansSettings, Shape { rows, dim }: Shape) -> u64 {
    let own = rows.div_ceil(job.cluster.size());
    let clusters = settings.clusters;
    // k-means++ keeps each point's distance to the nearest centre so far.
    let values = dim + usize::from(settings.init == Init::PlusPlus);
    let points = own * (values * size_of::<f32>() + bytes_per_point(own, dim, clusters));
    let further_sums = ((job.threads - 1) * clusters * (dim + 1) * size_of::<i64>()).min(COPIES_BYTES);
    let training = points + clusters * (dim + 1) * BYTES_PER_CENTRE_VALUE + further_sums;

    // The points are dropped before the labels are written, and rank 0 may then gather all labels.
    let digits = |number: usize| number.to_string().len();
    let is_text = job.run.settings().output.format == OutputFormat::Text;
    let line = if is_text { digits(rows) + digits(clusters) + 2 } else { size_of::<u32>() };
    let writing = own * size_of::<u32>() + (own * line).max(rows * size_of::<u32>());
    training.max(writing) as u64
}
