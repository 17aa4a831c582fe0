//! The share of the objective's variance that each setting explains.

use itertools::Itertools;

use super::figure::{Figures, Section, Shown};
use crate::report::chart::share_bars;
use crate::report::design::Design;
use crate::report::finding::{Finding, Verdict};

pub fn draw(figures: &mut Figures, design: &Design, finding: &Finding) {
    let Some(importance) = finding.importance.as_ref().filter(|_| design.axes.len() > 1) else { return };
    let bars = importance
        .settings
        .iter()
        .map(|setting| (design.axes[setting.axis].keys[0], setting.share, setting.verdict == Verdict::Clear));
    let canvas =
        share_bars("Share of the variance (%)", ["clear effect", "slight or unclear"], &bars.collect_vec());
    let objective = finding.ranking.objective.name_in_a_sentence();
    let caption = format!(
        "The share of the variance in the {objective} that each setting explains alone, over its range among the \
         finished {}.",
        design.noun()
    );
    figures.add(
        Section::Importance,
        "importance",
        caption,
        canvas,
        Shown::Available(finding.ranking.order.len()),
    );
}
