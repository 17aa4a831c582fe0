//! All `syncs.csv` files as one long table, each row with its run's settings.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;

use super::logs;
use super::runs::{FILE_NAME, Runs};
use super::setting::Condition;
use crate::io::atomic;
use crate::io::text::spreadsheet_safe;
use crate::spec::Catalog;

/// Columns of `runs.csv` that are no keys, but are wanted beside them.
const RESOLVED: [&str; 7] =
    ["status", "seed", "threads", "replicas", "period_s", "period_words", "message_bytes"];

pub fn join_syncs(
    catalog: &'static Catalog,
    experiment_dirs: &[PathBuf],
    only: &[Condition],
    output: &Path,
) -> anyhow::Result<()> {
    let read = |folder: &PathBuf| anyhow::Ok(Runs::read(catalog, &folder.join(FILE_NAME))?.meeting(only)?);
    let experiments: Vec<Runs> = experiment_dirs.iter().map(read).try_collect()?;
    let is_set =
        |key: &&str| experiments.iter().flat_map(|runs| &runs.rows).any(|run| !run.text(key).is_empty());
    let settings = RESOLVED
        .into_iter()
        .chain(experiments.iter().flat_map(Runs::settings))
        .unique()
        .filter(is_set)
        .collect_vec();
    let sources = experiments
        .iter()
        .flat_map(|runs| runs.rows.iter().map(move |run| (runs, run, runs.file_of(run, logs::SYNCS))));

    // Models log different columns, so all headers are read first.
    let mut logged = vec!["run_id".to_owned()];
    for (_, _, path) in sources.clone() {
        for name in logs::open(&path)?.headers().with_context(|| logs::unreadable(&path))? {
            if !logged.iter().any(|known| known == name) && !settings.contains(&name) {
                logged.push(name.to_owned());
            }
        }
    }

    let write = |file: &mut dyn Write| {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 20).from_writer(file);
        let header = ["experiment"]
            .into_iter()
            .chain(settings.iter().copied())
            .chain(logged.iter().map(String::as_str));
        writer.write_record(header.map(|name| spreadsheet_safe(name).into_owned()))?;
        for (runs, run, path) in sources {
            let cells = [runs.name.as_str()].into_iter().chain(settings.iter().map(|key| run.text(key)));
            let mut row: csv::ByteRecord = cells.map(|cell| spreadsheet_safe(cell).into_owned()).collect();
            let mut reader = logs::open(&path)?;
            let header = reader.headers()?;
            let places = logged.iter().map(|name| header.iter().position(|own| own == name)).collect_vec();
            let mut record = csv::StringRecord::new();
            while reader.read_record(&mut record).with_context(|| logs::unreadable(&path))? {
                row.truncate(1 + settings.len());
                for place in &places {
                    row.push_field(spreadsheet_safe(place.map_or("", |place| &record[place])).as_bytes());
                }
                writer.write_byte_record(&row)?;
            }
        }
        anyhow::Ok(writer.flush()?)
    };
    atomic::write_through(output, |file| write(file).map_err(|error| io::Error::other(format!("{error:#}"))))
}
