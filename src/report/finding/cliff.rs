//! The value of a setting beyond which training diverged. No share of the variance shows it, since such runs have no result.

use itertools::Itertools;

use crate::report::design::{Design, Outcome};

/// Fewer can lie beyond all finished points by chance.
const LEAST_DIVERGED: usize = 3;

pub struct Cliff {
    /// The outermost level that a finished point has.
    pub level: usize,
    pub is_above: bool,
    /// The diverged points beyond that level, which are most of all `diverged` ones.
    pub beyond: usize,
    pub diverged: usize,
}

impl Cliff {
    pub fn along(design: &Design, axis: usize) -> Option<Self> {
        let quantities = design.axes[axis].quantities()?;
        // Amounts are in the order of their levels.
        let levels = |outcome: Outcome| {
            let points = design.points.iter().filter(move |point| point.outcome == outcome);
            points.map(|point| point.levels[axis]).filter(|&level| quantities[level].is_some())
        };
        let (lowest, highest) = levels(Outcome::Finished).minmax().into_option()?;
        let diverged = design.points.iter().filter(|point| point.outcome == Outcome::Diverged).count();
        let above = levels(Outcome::Diverged).filter(|&level| level > highest).count();
        let below = levels(Outcome::Diverged).filter(|&level| level < lowest).count();
        let sides = [
            Self { level: highest, is_above: true, beyond: above, diverged },
            Self { level: lowest, is_above: false, beyond: below, diverged },
        ];
        sides.into_iter().find(|side| side.beyond >= LEAST_DIVERGED && 2 * side.beyond > diverged)
    }
}
