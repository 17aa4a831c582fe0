//! The HTML page. It is one file that loads nothing, and all but the sorting, filter and plot work without its script.
//!
//! | Part | Job |
//! | --- | --- |
//! | `tables` | The page's own tables |
//! | `page.html`, `page.css` | The template, which reads the fields of [`Page`] by name, and its style |
//! | `table.js`, `plot.js` | Sort and filter the main table, and plot any two of its columns |
//!
//! The script takes its data from the table's cells, so no text of the user's is ever part of a script.

mod tables;

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

use super::baseline::Baseline;
use super::design::Design;
use super::excerpt::ExcerptTable;
use super::figures::Figure;
use super::finding::{Conclusion, Finding};
use super::summary;
use super::table::Table;
use tables::MainTable;

/// A browser takes seconds to lay out thousands of rows. The filter and the plot still take in all of them.
const MOST_LISTED_ROWS: usize = 500;

#[derive(Serialize)]
pub struct Page<'a> {
    pub name: &'a str,
    /// The digest of `runs.csv`.
    pub digest: &'a str,
    /// How many runs have each status.
    pub counts: String,
    pub noun: &'static str,
    pub conclusion: Option<&'a Conclusion>,
    pub leaders: Option<Table>,
    pub front: Option<Table>,
    pub main: MainTable,
    pub comparison: Option<&'a Table>,
    pub notes: &'a [String],
    pub warnings: &'a [String],
    pub figures: &'a [Figure],
    pub excerpt: Option<ExcerptTable>,
    pub errors: Table,
    pub fixed_settings: Table,
}

impl<'a> Page<'a> {
    /// A page with only its tables.
    pub fn of(design: &'a Design, baseline: Option<&Baseline>, finding: Option<&Finding>) -> Self {
        let runs = &design.runs.rows;
        let plural = if runs.len() == 1 { "" } else { "s" };
        let main = MainTable::of(design, baseline, finding);
        Self {
            name: &design.runs.name,
            digest: &design.runs.digest,
            counts: format!("{} run{plural}: {}", runs.len(), summary::statuses(runs.iter())),
            noun: design.noun(),
            conclusion: None,
            leaders: finding.and_then(|finding| main.leaders(design, &finding.ranking)),
            front: finding.and_then(|finding| Some(main.front(finding.front.as_ref()?))),
            main,
            comparison: None,
            notes: &[],
            warnings: &[],
            figures: &[],
            excerpt: None,
            errors: summary::errors(design),
            fixed_settings: summary::fixed_settings(design),
        }
    }

    pub fn render(&self) -> anyhow::Result<String> {
        let mut environment = Environment::new();
        environment.add_global("most_rows", MOST_LISTED_ROWS);
        environment.add_global("style", include_str!("page.css"));
        environment.add_global("script", concat!(include_str!("table.js"), include_str!("plot.js")));
        // The template's name ends in .html, which turns escaping on.
        Ok(environment.render_named_str("page.html", include_str!("page.html"), Serde(self))?)
    }
}
