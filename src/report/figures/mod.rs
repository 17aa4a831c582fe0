//! Chooses the plots that an experiment gets. A plot that would be empty is left out.
//!
//! | Part | Job |
//! | --- | --- |
//! | `by_setting` | Final results against each axis, and scaling against the ideal |
//! | `over_time`, `curve` | Curves from the runs' logs, averaged over seeds |
//! | `time_shares` | The shares of computing, waiting and transfer |
//! | `thinning` | Chooses the points to show when one plot cannot hold them all |
//! | `figure` | A finished plot, and the list of them |

mod by_setting;
mod curve;
mod figure;
mod over_time;
mod thinning;
mod time_shares;

pub use figure::Figure;

use super::baseline::Baseline;
use super::design::Design;

/// A log that cannot be read costs a warning, and not the report.
pub fn all(design: &Design, baseline: Option<&Baseline>, warnings: &mut Vec<String>) -> Vec<Figure> {
    let mut figures = figure::Figures::default();
    by_setting::draw(&mut figures, design, baseline);
    over_time::draw(&mut figures, design);
    time_shares::draw(&mut figures, design);
    if let Some(first) = figures.damaged_logs.first() {
        warnings.push(format!("The plots leave out {} damaged log(s): {first}", figures.damaged_logs.len()));
    }
    figures.drawn
}
