//! Which settings mattered: the share of the objective's variance that each explains, among the finished points.

use itertools::Itertools;

use super::cliff::Cliff;
use super::ranking::Ranking;
use crate::report::design::{Axis, Design, Point};
use crate::report::inference::{Effect, Factor, Feature, Noise, analyse_variance};
use crate::report::trainers::MODEL;

/// The time of a fit grows with the square of its features.
const MOST_FEATURES: usize = 200;
const STEPS_OVER_A_RANGE: u32 = 50;

/// How the runs are fitted, and what counts as a clear effect.
struct Rules {
    /// A setting with more amounts than this is fitted by a parabola, and not level by level.
    most_levels: usize,
    least_df: usize,
    least_share: f64,
    /// A verdict must also hold without any one of this many worst observations.
    worst_left_out: usize,
}

const GRID: Rules = Rules { most_levels: 32, least_df: 1, least_share: 0.01, worst_left_out: 0 };
/// Trials crowd together, so settings that interact can lend an idle one a slight but significant effect.
/// And a poor trial far from the crowd is odd in many settings, any of which could be made to explain it.
const SEARCH: Rules = Rules { most_levels: 3, least_df: 5, least_share: 0.03, worst_left_out: 10 };

/// A smaller share that is not clear counts as slight, and a larger one as uncertain.
const SLIGHT_SHARE: f64 = 0.05;
/// The factor by which leaving out one observation may change a share.
const MOST_SWAY: f64 = 2.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// The effect is larger than noise would explain.
    Clear,
    Slight,
    /// The effect seems large, but may be noise, or its size rests on a single trial.
    Uncertain,
    /// The setting varied only together with others, so its own effect is unknown.
    Confounded,
}

pub struct SettingEffect {
    pub axis: usize,
    pub share: f64,
    pub verdict: Verdict,
    pub cliff: Option<Cliff>,
}

pub struct Importance {
    /// One for each axis, the most important first.
    pub settings: Vec<SettingEffect>,
}

struct Observation<'a> {
    point: &'a Point<'a>,
    seed: &'a str,
    response: f64,
}

impl Importance {
    pub fn of(design: &Design, ranking: &Ranking) -> Option<Self> {
        let is_search = design.runs.is_search();
        let rules = if is_search { SEARCH } else { GRID };
        let observations = observations(design, ranking, is_search);
        let effects = fit(design, &observations.iter().collect_vec(), &rules)?;
        let without = |left_out: usize| {
            let rest = observations[..left_out].iter().chain(&observations[left_out + 1..]);
            fit(design, &rest.collect_vec(), &rules)
        };
        let refits =
            (0..observations.len()).rev().take(rules.worst_left_out).filter_map(without).collect_vec();

        let settings = effects.iter().take(design.axes.len()).enumerate().map(|(axis, effect)| {
            let mut other_shares = refits.iter().map(|effects| effects[axis].share);
            let verdict = match effect.share {
                _ if effect.p_value.is_none() => Verdict::Confounded,
                share if effect.is_significant() && share >= rules.least_share => {
                    let is_stable = other_shares.all(|other| other >= share / MOST_SWAY);
                    if is_stable { Verdict::Clear } else { Verdict::Uncertain }
                }
                share
                    if share < SLIGHT_SHARE && other_shares.all(|other| other < SLIGHT_SHARE * MOST_SWAY) =>
                {
                    Verdict::Slight
                }
                _ => Verdict::Uncertain,
            };
            SettingEffect { axis, share: effect.share, verdict, cliff: Cliff::along(design, axis) }
        });
        Some(Self { settings: settings.sorted_by(|a, b| b.share.total_cmp(&a.share)).collect() })
    }
}

/// The effect of each axis, and then that of the seeds if they have a term.
fn fit(design: &Design, observations: &[&Observation], rules: &Rules) -> Option<Vec<Effect>> {
    // An empty cell is then a key that does not apply, and no value of it.
    let skips_unset = design.runs.is_search() || design.axis_of(MODEL).is_some();
    let mut factors = Vec::new();
    for (index, axis) in design.axes.iter().enumerate() {
        let levels = observations.iter().map(|observation| observation.point.levels[index]);
        let levels =
            levels.map(|level| Some(level).filter(|_| !skips_unset || !axis.levels[level].is_empty()));
        let levels = levels.collect_vec();
        factors.push(parabola(axis, &levels, rules.most_levels).or_else(|| level_by_level(&levels))?);
    }
    // A term for the seeds keeps a lucky one from favouring the points that have it so far.
    let seeds = observations.iter().map(|observation| Some(observation.seed)).collect_vec();
    if seeds.iter().counts().values().all(|&count| count > 1) {
        factors.extend(level_by_level(&seeds));
    }
    if factors.iter().flatten().count() > MOST_FEATURES {
        return None;
    }

    let responses = observations.iter().map(|observation| observation.response).collect_vec();
    let by_point = observations.chunk_by(|a, b| a.point.levels == b.point.levels);
    let repeats =
        by_point.map(|runs| runs.iter().map(|run| (run.seed, run.response)).collect()).collect_vec();
    let noise = Noise::among_repeats(&repeats);
    analyse_variance(&factors, &responses, noise.unwrap_or(Noise::Residual { least_df: rules.least_df }))
}

/// A grid's runs or a search's trials, the best first. The seeds of a trial would all miss a fitted curve alike, so they count once.
fn observations<'a>(design: &'a Design, ranking: &Ranking, is_search: bool) -> Vec<Observation<'a>> {
    let column = &ranking.objective.column;
    let points = ranking.order.iter().map(|&index| &design.points[index]);
    if is_search {
        return points
            .filter_map(|point| Some(Observation { point, seed: "", response: point.stat(column)?.mean }))
            .collect();
    }
    let runs = points.flat_map(|point| point.finished().map(move |run| (point, run)));
    runs.filter_map(|(point, run)| {
        Some(Observation { point, seed: run.text("seed"), response: run.number(column)? })
    })
    .collect()
}

/// An observation without a value gets the mean over the range, and so tells nothing about the factor.
fn feature<T: Copy>(values: &[Option<T>], range: &[T], function: impl Fn(T) -> f64) -> Feature {
    let over_range = range.iter().copied().map(&function).collect_vec();
    let mean = over_range.iter().sum::<f64>() / range.len() as f64;
    Feature { observed: values.iter().map(|value| value.map_or(mean, &function)).collect(), over_range }
}

/// A feature for each level, unless they are too many.
fn level_by_level<T: Copy + Eq + std::hash::Hash>(levels: &[Option<T>]) -> Option<Factor> {
    let range = levels.iter().flatten().copied().unique().collect_vec();
    let indicator = |&wanted: &T| feature(levels, &range, |level| f64::from(level == wanted));
    (range.len() <= MOST_FEATURES / 2).then(|| range.iter().map(indicator).collect())
}

/// It is `None` unless the setting has more than `most_levels` amounts, and nothing else.
fn parabola(axis: &Axis, levels: &[Option<usize>], most_levels: usize) -> Option<Factor> {
    let quantities = axis.quantities().filter(|_| levels.iter().flatten().unique().count() > most_levels)?;
    let place = if axis.is_logarithmic() { f64::ln } else { std::convert::identity };
    let places = levels.iter().map(|&level| Some(place(quantities[level?]?.amount))).collect_vec();
    let (low, high) =
        places.iter().flatten().copied().minmax().into_option().filter(|(low, high)| low < high)?;
    let fractions = places.iter().map(|&place| Some((place? - low) / (high - low))).collect_vec();
    let steps = (0..STEPS_OVER_A_RANGE).map(|step| (f64::from(step) + 0.5) / f64::from(STEPS_OVER_A_RANGE));
    let range = steps.collect_vec();
    Some([1, 2].map(|power| feature(&fractions, &range, |fraction| (fraction - 0.5).powi(power))).into())
}
