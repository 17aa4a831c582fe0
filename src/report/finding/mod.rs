//! What an experiment found.
//!
//! | Part | Job |
//! | --- | --- |
//! | `ranking` | The objective, and the points in its order |
//! | `importance` | Which settings mattered |
//! | `cliff` | The value of a setting beyond which training diverged |
//! | `front` | The points that no other beats in both quality and cost |
//! | `conclusion` | All of these in words |

mod cliff;
mod conclusion;
mod front;
mod importance;
mod ranking;

pub use conclusion::Conclusion;
pub use front::Front;
pub use importance::{Importance, Verdict};
pub use ranking::Ranking;

use super::design::Design;
use super::metric::ReportedMetric;
use crate::spec::SpecError;

pub struct Finding {
    pub ranking: Ranking,
    /// It is `None` if there are too few runs to tell.
    pub importance: Option<Importance>,
    pub front: Option<Front>,
    /// The axis of the leading plot: the one that the user named, or else the one that mattered most.
    pub main_axis: Option<usize>,
    pub is_axis_named: bool,
}

impl Finding {
    /// `x` and `y` are the user's choices. It gives `None` until some run has a result to rank by.
    pub fn of(design: &Design, x: Option<&str>, y: Option<&str>) -> Result<Option<Self>, SpecError> {
        let named_axis = x.and_then(|key| design.axis_of(key));
        let cost = x.filter(|_| named_axis.is_none()).map(|column| named_cost(design, column)).transpose()?;
        let Some(ranking) = Ranking::of(design, y)? else { return Ok(None) };
        let importance = Importance::of(design, &ranking);
        let most_important = importance.as_ref().and_then(|importance| importance.settings.first());
        let first_axis = (!design.axes.is_empty()).then_some(0);
        let main_axis = named_axis.or(most_important.map(|setting| setting.axis)).or(first_axis);
        let front = Front::leading(design, &ranking.objective, cost);
        Ok(Some(Self { ranking, importance, front, main_axis, is_axis_named: named_axis.is_some() }))
    }
}

fn named_cost<'a>(design: &'a Design, column: &str) -> Result<&'a ReportedMetric, SpecError> {
    let costs = design.metrics.iter().filter(|metric| !metric.is_quality());
    costs.clone().find(|metric| metric.column == column).ok_or_else(|| {
        let choices = [design.varying_keys(), costs.map(|metric| metric.column.as_str()).collect()].concat();
        SpecError(format!(
            "--x {column}: name a setting that varies, or a cost; {} has {}",
            design.runs.name,
            choices.join(", ")
        ))
    })
}
