//! Turns an experiment's CSV files into tables and plots. It names no model: each declares its own metrics.
//!
//! The runs are grouped into *points*. A point holds the runs that differ only in their seed. Tables have a
//! row for each point, and plots a mark or a curve.
//!
//! | Part | Job |
//! | --- | --- |
//! | `run_table`, `logs` | Read `runs.csv`, and each run's `syncs.csv` and `scores.csv` |
//! | `quantity`, `condition` | Cells as amounts with units, and the `KEY=VALUE` conditions on them |
//! | `pool` | Joins several tables by run id, and paths by their content |
//! | `search` | Joins a search's record to its runs |
//! | `trainers`, `timing` | Line up external programs with our models, and keep unlike speeds apart |
//! | `design`, `unlike` | The axes of the sweep and its points, and what parts runs of equal settings |
//! | `metric`, `stat`, `baseline` | The results to show, their means and deviations, and speed-ups |
//! | `inference` | Confidence intervals, analysis of variance and Pareto fronts |
//! | `finding` | The best point, the settings that mattered, and quality against cost |
//! | `summary`, `compare`, `excerpt`, `notes` | The tables, and the remarks beside them |
//! | `figures`, `chart` | Choose the plots, and draw them as SVG |
//! | `table`, `latex` | Render a table for a terminal, CSV, Markdown or LaTeX |
//! | `page` | The HTML page, with its style and script |
//! | `contents`, `output` | Put a [`Report`] together, and write its files |
//! | `ledger` | Which files a report wrote, and from which tables |
//! | `join` | All `syncs.csv` files as one table |

mod baseline;
mod chart;
mod compare;
mod condition;
mod contents;
mod design;
mod excerpt;
mod figures;
mod finding;
mod inference;
mod join;
mod latex;
mod ledger;
mod logs;
mod metric;
mod notes;
mod output;
mod page;
mod pool;
mod quantity;
mod run_table;
mod search;
mod stat;
mod summary;
mod table;
mod timing;
mod trainers;
mod unlike;

pub use contents::{Options, Report};
pub use output::{renew_if_stale, write_all, write_report};
pub use run_table::find_experiments;
pub use table::{Style, Table, one_line};
