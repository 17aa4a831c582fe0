//! The table that a model shows from the outputs of a sweep's best run.

use itertools::Itertools;
use serde::Serialize;

use super::design::Design;
use super::run_table::RunRow;
use super::table::Table;
use crate::io::text;

const MOST_ROWS: usize = 100;

#[derive(Serialize)]
pub struct ExcerptTable {
    title: &'static str,
    caption: String,
    table: Table,
}

pub fn of_best_run(design: &Design, warnings: &mut Vec<String>) -> Option<ExcerptTable> {
    let runs = design.runs;
    let excerpt = runs.models.iter().copied().find_map(|model| model.excerpt.as_ref())?;
    let measure = |run: &RunRow| run.number(excerpt.best_by).unwrap_or(f64::INFINITY);
    let candidates = runs.finished().filter(|run| run.file(excerpt.file).exists());
    let run = candidates.min_by(|a, b| measure(a).total_cmp(&measure(b)))?;
    let path = run.file(excerpt.file);
    let rows = match text::read(&path).map_err(Into::into).and_then(|text| (excerpt.rows)(&text)) {
        Ok(rows) => rows,
        Err(error) => {
            warnings.push(format!("cannot read {}: {error}", path.display()));
            return None;
        }
    };

    let shown = format!("{} of {} {}", rows.len().min(MOST_ROWS), rows.len(), excerpt.row_name);
    let settings = design.varying_keys().into_iter().map(|key| format!(" {key}={}", run.text(key))).join("");
    let why = run.number(excerpt.best_by).map(|_| format!(", which has the lowest {}", excerpt.best_by));
    let caption = format!("{shown}, of run {}{settings}{}.", run.text("run_id"), why.unwrap_or_default());
    let mut table = Table::new(excerpt.header, excerpt.header.len());
    table.rows = rows.into_iter().take(MOST_ROWS).collect();
    Some(ExcerptTable { title: excerpt.title, caption, table })
}
