//! All `syncs.csv` files as one long table, each row with its run's settings.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::Context;
use itertools::{Itertools, chain};

use super::contents::Report;
use super::logs::{self, Log};
use super::run_table::RunTable;
use super::unlike::RESOLVED;
use crate::io::atomic;
use crate::io::table::Row;
use crate::io::text::spreadsheet_safe;

/// Whether the file starts with the header that `join_syncs` writes.
pub fn is_earlier_join(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = File::open(path).and_then(|file| file.take(1 << 16).read_to_end(&mut start)).is_ok();
    let start = String::from_utf8_lossy(&start);
    let header = start.lines().next().unwrap_or_default().split(',').collect_vec();
    is_read
        && matches!(header[..], ["experiment", "status", ..] | ["experiment", "run_id"])
        && header.contains(&"run_id")
}

/// Writes the syncs of all the reports' runs to `output`.
pub fn join_syncs(reports: &[Report], output: &Path) -> anyhow::Result<()> {
    let tables = reports.iter().map(|report| &report.runs);
    let all_runs = tables.clone().flat_map(|runs| runs.rows.iter().map(move |run| (runs, run)));
    let sources = all_runs.map(|(runs, run)| (runs, run, run.file(logs::SYNCS))).collect_vec();
    let is_set = |key: &&str| sources.iter().any(|(_, run, _)| !run.text(key).is_empty());
    let keys = chain!(["status", "seed"], RESOLVED, ["message_bytes"], tables.flat_map(RunTable::settings));
    let settings = keys.unique().filter(is_set).collect_vec();

    // Models log different columns, so all headers are read first.
    let mut logged = vec!["run_id".to_owned()];
    for (_, _, path) in &sources {
        for name in Log::open(path)?.header {
            if !logged.contains(&name) && !settings.contains(&name.as_str()) {
                logged.push(name);
            }
        }
    }

    let write = |file: &mut dyn Write| {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 20).from_writer(file);
        let header = chain!(["experiment"], settings.iter().copied(), logged.iter().map(String::as_str));
        writer.write_record(header.map(|name| spreadsheet_safe(name).into_owned()))?;
        for (runs, run, path) in sources {
            let cells = [runs.name.as_str()].into_iter().chain(settings.iter().map(|key| run.text(key)));
            let mut row: csv::ByteRecord = cells.map(|cell| spreadsheet_safe(cell).into_owned()).collect();
            let mut log = Log::open(&path)?;
            let places =
                logged.iter().map(|name| log.header.iter().position(|own| own == name)).collect_vec();
            let mut logged_row = Row::default();
            while log.read(&mut logged_row).with_context(|| logs::unreadable(&path))? {
                let record = logged_row.plain_texts(log.mark).collect_vec();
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
