//! The table that a model shows from the outputs of a sweep's best run.

use itertools::Itertools;
use serde::Serialize;

use super::design::Design;
use super::runs::Run;
use super::table::Table;

const MOST_ROWS: usize = 100;

#[derive(Serialize)]
pub struct Section {
    title: &'static str,
    caption: String,
    table: Table,
}

pub fn of_best_run(design: &Design, warnings: &mut Vec<String>) -> Option<Section> {
    let runs = design.runs;
    let excerpt = runs.models().find_map(|model| model.excerpt.as_ref())?;
    let measure = |run: &Run| run.number(excerpt.best_by).unwrap_or(f64::INFINITY);
    let candidates = runs.rows.iter().filter(|run| run.is_done() && runs.file_of(run, excerpt.file).exists());
    let run = candidates.min_by(|a, b| measure(a).total_cmp(&measure(b)))?;
    let path = runs.file_of(run, excerpt.file);
    let rows = crate::io::text::read(&path).map_err(Into::into).and_then(|text| (excerpt.rows)(&text));
    let rows =
        rows.map_err(|error| warnings.push(format!("cannot read {}: {error}", path.display()))).ok()?;

    let settings = design.varying_keys().into_iter().map(|key| format!(" {key}={}", run.text(key))).join("");
    let why = if measure(run).is_finite() {
        format!(", which has the lowest {}", excerpt.best_by)
    } else {
        String::new()
    };
    let shown = rows.len().min(MOST_ROWS);
    let caption = format!(
        "{shown} of {} {}, of run {}{settings}{why}.",
        rows.len(),
        excerpt.row_name,
        run.text("run_id")
    );
    let mut table = Table::new(excerpt.header, excerpt.header.len());
    table.rows = rows.into_iter().take(MOST_ROWS).collect();
    Some(Section { title: excerpt.title, caption, table })
}
