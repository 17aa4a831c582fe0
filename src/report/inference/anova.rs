//! Analysis of variance for main effects.
//!
//! The response is fitted by least squares as a sum of one term for each factor. A factor's share is the variance of
//! its term over its whole range, so it does not depend on where the observations crowd. In a full grid that is η².
//! Its F test asks what the fit loses without it, so factors that vary together get no credit for each other.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::distributions::{SIGNIFICANCE, f_tail};

/// Less than this part of a sum of squares is rounding error.
const TOLERANCE: f64 = 1e-9;

/// One of the functions that a factor's term is a weighted sum of.
#[derive(Clone)]
pub struct Feature {
    /// Its value for each observation.
    pub observed: Vec<f64>,
    /// Its values at even steps over the factor's range.
    pub over_range: Vec<f64>,
}

pub type Factor = Vec<Feature>;

pub struct Effect {
    /// The part of the response's variance that this factor alone explains.
    pub share: f64,
    /// It is `None` if the other factors determine this one.
    pub p_value: Option<f64>,
}

impl Effect {
    pub fn is_significant(&self) -> bool {
        self.p_value.is_some_and(|p| p < SIGNIFICANCE)
    }
}

/// What the effects are tested against.
#[derive(Clone, Copy)]
pub enum Noise {
    /// Whatever the fit leaves, interactions included, if that has at least so many degrees of freedom.
    Residual { least_df: usize },
    /// The scatter among repeats of the same settings.
    Repeats { sum_of_squares: f64, df: usize },
}

impl Noise {
    /// Each group holds the repeats of one setting, as a block and a value. What all the values of a block have in
    /// common is no noise. It is `None` if there are too few repeats.
    pub fn among_repeats(groups: &[Vec<(&str, f64)>]) -> Option<Self> {
        let repeated = groups.iter().filter(|group| group.len() > 1);
        let deviations = repeated.clone().flat_map(|group| {
            let values = group.iter().map(|&(_, value)| value).collect_vec();
            group.iter().map(|&(block, _)| block).zip(centred(&values))
        });
        let (blocks, deviations): (Vec<_>, Vec<_>) = deviations.unzip();
        let df = deviations.len() - repeated.clone().count();
        let is_blocked = repeated.clone().count() > 1
            && repeated.map(|group| group.iter().map(|&(block, _)| block).sorted().collect_vec()).all_equal();
        if !is_blocked {
            return (df > 0).then(|| Self::Repeats { sum_of_squares: dot(&deviations, &deviations), df });
        }
        let by_block: BTreeMap<_, _> =
            blocks.into_iter().zip(deviations).into_group_map().into_iter().collect();
        let rest = by_block.values().flat_map(|deviations| centred(deviations)).collect_vec();
        Some(Self::Repeats { sum_of_squares: dot(&rest, &rest), df: df + 1 - by_block.len() })
    }
}

/// Gives each factor's effect, or `None` if the response is constant or the noise is unknown.
pub fn analyse_variance(factors: &[Factor], response: &[f64], noise: Noise) -> Option<Vec<Effect>> {
    let features = factors
        .iter()
        .enumerate()
        .flat_map(|(owner, factor)| factor.iter().map(move |feature| (owner, feature)));
    let (owners, features): (Vec<_>, Vec<_>) = features.unzip();
    let columns =
        features.iter().map(|feature| &feature.observed[..]).chain([response]).map(centred).collect_vec();
    let gram =
        columns.iter().map(|row| columns.iter().map(|column| dot(row, column)).collect()).collect_vec();

    let total = Fit::of(&gram, |_| false).residual;
    let full = Fit::of(&gram, |_| true);
    let (noise_squares, noise_df) = match noise {
        Noise::Residual { least_df } => {
            (full.residual, response.len().checked_sub(full.rank + 1).filter(|&df| df >= least_df)?)
        }
        Noise::Repeats { sum_of_squares, df } => (sum_of_squares, df),
    };
    if !total.is_normal() {
        return None;
    }
    let noise_variance = noise_squares.max(TOLERANCE * total) / noise_df as f64;
    let p_value = |factor: usize| {
        let without = Fit::of(&gram, |column| owners[column] != factor);
        let explained = (without.residual - full.residual).max(0.0);
        let df = full.rank.saturating_sub(without.rank) as f64;
        (df > 0.0).then(|| f_tail(explained / df / noise_variance, df, noise_df as f64))
    };
    let variance = |factor: usize| {
        let own = owners.iter().positions(|&owner| owner == factor).collect_vec();
        let steps = own.first().map_or(0, |&column| features[column].over_range.len());
        let term = |step: usize| {
            own.iter().map(|&column| full.weights[column] * features[column].over_range[step]).sum()
        };
        let deviations = centred(&(0..steps).map(term).collect_vec());
        dot(&deviations, &deviations) / steps.max(1) as f64
    };
    let variances = (0..factors.len()).map(variance).collect_vec();
    let whole = variances.iter().sum::<f64>() + full.residual / response.len() as f64;
    let effect = |(factor, variance): (usize, &f64)| {
        let p_value = p_value(factor);
        Effect { share: if p_value.is_some() { variance / whole } else { 0.0 }, p_value }
    };
    whole.is_normal().then(|| variances.iter().enumerate().map(effect).collect())
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

/// Subtracting the first value beforehand makes a constant column exactly zero.
fn centred(values: &[f64]) -> Vec<f64> {
    let shifted = values.iter().map(|value| value - values[0]);
    let mean = shifted.clone().sum::<f64>() / values.len() as f64;
    shifted.map(|value| value - mean).collect()
}

struct Fit {
    /// One for each column. It is zero for a column that is unused, or that earlier ones determine.
    weights: Vec<f64>,
    /// The sum of squares that is left.
    residual: f64,
    /// How many columns have a weight.
    rank: usize,
}

impl Fit {
    /// Regresses the last column of a Gram matrix on the `used` ones, by Gaussian elimination.
    fn of(gram: &[Vec<f64>], used: impl Fn(usize) -> bool) -> Self {
        let mut rest = gram.to_vec();
        let last = gram.len() - 1;
        let mut pivots = Vec::new();
        for pivot in (0..last).filter(|&column| used(column)) {
            let pivot_row = rest[pivot].clone();
            if pivot_row[pivot] <= TOLERANCE * gram[pivot][pivot] {
                continue;
            }
            pivots.push(pivot);
            for row in &mut rest[pivot + 1..] {
                let multiple = row[pivot] / pivot_row[pivot];
                row.iter_mut().zip(&pivot_row).for_each(|(cell, above)| *cell -= multiple * above);
            }
        }
        let mut weights = vec![0.0; last];
        for &pivot in pivots.iter().rev() {
            let row = &rest[pivot];
            weights[pivot] = (row[last] - dot(row, &weights)) / row[pivot];
        }
        Self { weights, residual: rest[last][last].max(0.0), rank: pivots.len() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{normal, seeded};
    use super::*;

    const RESIDUAL: Noise = Noise::Residual { least_df: 1 };

    fn indicators(levels: &[usize]) -> Factor {
        let range = levels.iter().copied().unique().collect_vec();
        let column =
            |levels: &[usize], wanted| levels.iter().map(|level| f64::from(level == wanted)).collect();
        let feature =
            |wanted| Feature { observed: column(levels, wanted), over_range: column(&range, wanted) };
        range.iter().map(feature).collect()
    }

    #[test]
    fn an_unbalanced_design_gives_the_values_of_numpy_and_scipy() {
        let factors =
            [[0, 0, 0, 1, 1, 2, 2, 2, 2], [0, 0, 1, 0, 1, 1, 1, 1, 0]].map(|levels| indicators(&levels));
        let response = [3.1, 2.7, 4.0, 5.2, 5.1, 8.3, 7.1, 7.9, 6.6];
        // From nested fits with `lstsq`, and `f.sf`.
        let expected = [(0.886676709, 0.000825116), (0.058534264, 0.086058121)];
        for (effect, (share, p)) in
            analyse_variance(&factors, &response, RESIDUAL).unwrap().iter().zip(expected)
        {
            assert!((effect.share - share).abs() < 1e-8 && (effect.p_value.unwrap() - p).abs() < 1e-8);
        }
    }

    #[test]
    fn two_settings_with_the_same_seeds_are_tested_as_pairs() {
        let values = [61.2, 58.9, 63.4, 60.1, 60.0, 58.1, 61.9, 59.4];
        let p_value = |seeds: [&str; 8]| {
            let repeats = seeds.into_iter().zip(values).collect_vec();
            let noise = Noise::among_repeats(&[repeats[..4].to_vec(), repeats[4..].to_vec()]).unwrap();
            analyse_variance(&[indicators(&[0, 0, 0, 0, 1, 1, 1, 1])], &values, noise).unwrap()[0]
                .p_value
                .unwrap()
        };
        // From scipy's `ttest_rel` and `ttest_ind`.
        assert!((p_value(["1", "2", "3", "4", "1", "2", "3", "4"]) - 0.010810822).abs() < 1e-8);
        assert!((p_value(["1", "2", "3", "4", "5", "6", "7", "8"]) - 0.429817496).abs() < 1e-8);
        assert!(Noise::among_repeats(&[vec![("1", 2.0)], vec![("1", 3.0)]]).is_none());
    }

    #[test]
    fn what_the_data_cannot_tell_is_not_told() {
        let factor = indicators(&[0, 0, 1, 1]);
        let twins =
            analyse_variance(&[factor.clone(), factor.clone()], &[1.0, 2.0, 8.0, 9.0], RESIDUAL).unwrap();
        assert!(twins.iter().all(|effect| effect.p_value.is_none() && effect.share < 1e-9));
        assert!(analyse_variance(&[factor], &[0.1; 4], RESIDUAL).is_none());
        assert!(analyse_variance(&[indicators(&[0, 1, 2])], &[1.0, 2.0, 4.0], RESIDUAL).is_none());
        assert!(analyse_variance(&[], &[], RESIDUAL).is_none());
    }

    #[test]
    fn an_idle_factor_that_follows_a_strong_one_is_blamed_once_in_twenty() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut alarms = 0;
        for _ in 0..2000 {
            let strong = (0..20).map(|_| random.usize(..3)).collect_vec();
            let idle = strong.iter().map(|level| (level + random.usize(..2)) % 3).collect_vec();
            let response = strong.iter().map(|&level| 9.0 * level as f64 + normal(&mut random)).collect_vec();
            let effects =
                analyse_variance(&[indicators(&strong), indicators(&idle)], &response, RESIDUAL).unwrap();
            alarms += u32::from(effects[1].is_significant());
        }
        assert!((70..=130).contains(&alarms), "{alarms}");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn in_a_full_grid_a_share_is_the_variance_of_the_level_means(
            sizes in prop::collection::vec(2..5_usize, 2..4),
            seed: u64,
        ) {
            let mut random = fastrand::Rng::with_seed(seed);
            let cells = sizes.iter().map(|&size| 0..size).multi_cartesian_product().collect_vec();
            let response = cells.iter().map(|cell| 1e3 + cell[0] as f64 + normal(&mut random)).collect_vec();
            let levels = (0..sizes.len()).map(|axis| cells.iter().map(|cell| cell[axis]).collect_vec()).collect_vec();
            let factors = levels.iter().map(|levels| indicators(levels)).collect_vec();

            let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
            let variance = |values: &[f64]| mean(&values.iter().map(|value| (value - mean(values)).powi(2)).collect_vec());
            for (effect, levels) in analyse_variance(&factors, &response, RESIDUAL).unwrap().iter().zip(&levels) {
                let groups = levels.iter().zip(response.iter().copied()).into_group_map();
                let means = groups.values().map(|group| mean(group)).collect_vec();
                prop_assert!((effect.share - variance(&means) / variance(&response)).abs() < 1e-9);
            }
        }
    }
}
