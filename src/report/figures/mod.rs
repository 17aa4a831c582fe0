//! Chooses the plots that an experiment gets. A plot that would be empty is left out.
//!
//! | Part | Job |
//! | --- | --- |
//! | `by_setting` | A grid's final results against each axis, and scaling against the ideal |
//! | `search` | A search's history, its trials against each setting, and their scores in training |
//! | `importance`, `fronts` | Which settings mattered, and quality against cost |
//! | `over_time`, `curve` | Curves from the runs' logs, averaged over seeds |
//! | `time_shares` | The shares of computing, waiting and transfer |
//! | `layout`, `scatter` | Divide points into panels and series, or draw them as dots if they are too many |
//! | `scales` | The scale for a setting |
//! | `figure` | A finished plot, which says so if it lacks some points |

mod by_setting;
mod curve;
mod figure;
mod fronts;
mod importance;
mod layout;
mod over_time;
mod scales;
mod scatter;
mod search;
mod time_shares;

pub use figure::Figure;
pub use scales::setting_scale;

use super::baseline::Baseline;
use super::design::Design;
use super::finding::Finding;

/// A log that cannot be read costs a warning, and not the report.
pub fn all(
    design: &Design,
    baseline: Option<&Baseline>,
    finding: Option<&Finding>,
    warnings: &mut Vec<String>,
) -> Vec<Figure> {
    let mut figures = figure::Figures::new(design, finding.map(|finding| &finding.ranking));
    match finding {
        Some(finding) if design.runs.is_search() => search::draw(&mut figures, design, finding),
        _ => by_setting::draw(&mut figures, design, baseline, finding),
    }
    if let Some(finding) = finding {
        importance::draw(&mut figures, design, finding);
        fronts::draw(&mut figures, design, finding.front.as_ref());
    }
    over_time::draw(&mut figures, design);
    time_shares::draw(&mut figures, design);
    if let Some(first) = figures.damaged_logs.first() {
        warnings.push(format!("The plots leave out {} damaged log(s): {first}", figures.damaged_logs.len()));
    }
    figures.drawn
}
