//! Means, differences and ratios, each with a 95% confidence interval from Student's t.

use itertools::Itertools;

use super::distributions::t_critical;
use crate::report::stat::Stat;

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    /// It is `None` if there are too few values to know their spread.
    pub interval: Option<[f64; 2]>,
    /// Whether the values were compared seed by seed.
    pub is_paired: bool,
}

impl Estimate {
    fn around(value: f64, margin: Option<f64>, is_paired: bool) -> Option<Self> {
        let interval =
            margin.filter(|margin| margin.is_finite()).map(|margin| [value - margin, value + margin]);
        value.is_finite().then_some(Self { value, interval, is_paired })
    }

    /// Applies a rising function to the value and to its interval.
    pub fn map(self, rising: impl Fn(f64) -> f64) -> Option<Self> {
        let interval = self.interval.map(|ends| ends.map(&rising));
        let interval = interval.filter(|ends| ends.iter().all(|end| end.is_finite()));
        let value = rising(self.value);
        value.is_finite().then_some(Self { value, interval, ..self })
    }

    /// Whether the interval leaves out zero, if there is one.
    pub fn differs_from_zero(&self) -> Option<bool> {
        self.interval.map(|[low, high]| low > 0.0 || high < 0.0)
    }
}

/// One value for each run, with its seed. An empty seed is unknown.
#[derive(Clone, Debug, Default)]
pub struct Sample<'a>(Vec<(&'a str, f64)>);

impl<'a> FromIterator<(&'a str, f64)> for Sample<'a> {
    fn from_iter<Values: IntoIterator<Item = (&'a str, f64)>>(values: Values) -> Self {
        Self(values.into_iter().sorted_by_key(|&(seed, _)| seed).collect())
    }
}

impl Sample<'_> {
    pub fn mean(&self) -> Option<Estimate> {
        let stat = self.stat()?;
        let margin = self.squared_error().map(|squared| t_critical(self.df()) * squared.sqrt());
        Estimate::around(stat.mean, margin, false)
    }

    /// The difference of the means. It is paired if both have the same seeds, and otherwise Welch's.
    pub fn minus(&self, other: &Self) -> Option<Estimate> {
        let difference = self.stat()?.mean - other.stat()?.mean;
        if self.pairs_with(other) {
            let pairs = self.0.iter().zip(&other.0);
            let differences = Self(pairs.map(|(own, other)| (own.0, own.1 - other.1)).collect());
            return Some(Estimate { is_paired: true, ..differences.mean()? });
        }
        let margin = self.squared_error().zip(other.squared_error()).map(|(own, theirs)| {
            let df = (own + theirs).powi(2) / (own.powi(2) / self.df() + theirs.powi(2) / other.df());
            if own + theirs > 0.0 { t_critical(df) * (own + theirs).sqrt() } else { 0.0 }
        });
        Estimate::around(difference, margin, false)
    }

    /// The ratio of two positive means. The interval is found for its logarithm, by the delta method.
    pub fn over(&self, other: &Self) -> Option<Estimate> {
        let [own, theirs] = [self.stat()?.mean, other.stat()?.mean];
        let error = self.divided_by(own).minus(&other.divided_by(theirs))?;
        error.map(|log_error| own / theirs * (log_error - error.value).exp())
    }

    fn divided_by(&self, divisor: f64) -> Self {
        Self(self.0.iter().map(|&(seed, value)| (seed, value / divisor)).collect())
    }

    fn pairs_with(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|sample| sample.0.iter().map(|&(seed, _)| seed).collect_vec());
        own == theirs && !own.contains(&"") && own.iter().all_unique()
    }

    fn stat(&self) -> Option<Stat> {
        Stat::of(self.0.iter().map(|&(_, value)| value))
    }

    fn df(&self) -> f64 {
        self.0.len() as f64 - 1.0
    }

    /// The square of the mean's standard error.
    fn squared_error(&self) -> Option<f64> {
        Some(self.stat()?.std_dev?.powi(2) / self.0.len() as f64)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{normal, seeded};
    use super::*;

    const SEEDS: [&str; 8] = ["1", "2", "3", "4", "5", "6", "7", "8"];

    fn sample(first_seed: usize, values: &[f64]) -> Sample<'static> {
        SEEDS[first_seed..].iter().copied().zip(values.iter().copied()).collect()
    }

    #[track_caller]
    fn assert_interval(estimate: Option<Estimate>, expected: [f64; 2]) {
        let found = estimate.unwrap().interval.unwrap();
        assert!((0..2).all(|end| (found[end] - expected[end]).abs() < 1e-6), "{found:?}, not {expected:?}");
    }

    #[test]
    fn intervals_are_those_of_scipy() {
        let [now, before] = [[61.2, 58.9, 63.4, 60.1], [60.0, 58.1, 61.9, 59.4]];
        // `confidence_interval()` of `ttest_1samp`, `ttest_rel`, and `ttest_ind` with unequal variances.
        assert_interval(sample(0, &now).mean(), [57.8558109, 63.9441891]);
        assert_interval(sample(0, &now).minus(&sample(0, &before)), [0.4617494, 1.6382506]);
        assert_interval(sample(0, &now).minus(&sample(0, &before[..3])), [-2.9777378, 4.7777378]);
        assert_interval(sample(0, &now).minus(&sample(1, &before)), [-2.012184, 4.112184]);
    }

    #[test]
    fn one_value_has_no_interval_and_unknown_seeds_no_pairs() {
        for other in [&[3.0][..], &[2.0, 4.0]] {
            let difference = sample(0, &[4.0]).minus(&sample(0, other)).unwrap();
            assert_eq!((difference.value, difference.interval), (1.0, None));
        }
        let unknown: Sample = [("", 1.0), ("", 2.0)].into_iter().collect();
        assert!(!unknown.minus(&unknown).unwrap().is_paired);
        assert_interval(sample(0, &[2.0, 2.0]).minus(&sample(1, &[1.0, 1.0])), [1.0, 1.0]);
        assert!(sample(0, &[1.0]).minus(&sample(0, &[])).is_none());
        assert!(sample(0, &[1.0]).over(&sample(0, &[0.0])).is_none());
    }

    #[test]
    fn nineteen_intervals_in_twenty_hold_the_truth() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut hits = [0; 4];
        for _ in 0..2000 {
            let luck = [(); 8].map(|()| 0.04 * normal(&mut random));
            let mut draw = |mean: f64, seeds: std::ops::Range<usize>| {
                let values =
                    luck[seeds.clone()].iter().map(|luck| mean * (1.0 + luck + 0.02 * normal(&mut random)));
                sample(seeds.start, &values.collect_vec())
            };
            let (fast, same_seeds, other_seeds) = (draw(80.0, 0..4), draw(10.0, 0..4), draw(10.0, 4..8));
            let estimates = [
                (fast.minus(&same_seeds), 70.0),
                (fast.minus(&other_seeds), 70.0),
                (fast.over(&same_seeds), 8.0),
                (fast.over(&other_seeds), 8.0),
            ];
            for (hits, (estimate, truth)) in hits.iter_mut().zip(estimates) {
                let [low, high] = estimate.unwrap().interval.unwrap();
                *hits += u32::from((low..=high).contains(&truth));
            }
        }
        assert!(hits.iter().all(|hits| (1870..=1940).contains(hits)), "{hits:?}");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn pairing_ignores_the_order_of_runs_and_the_luck_of_a_seed(
            runs in prop::collection::vec((1.0..9.0, 1.0..9.0, -50.0..50.0), 2..8),
        ) {
            let (own, theirs, luck): (Vec<f64>, Vec<f64>, Vec<f64>) = runs.into_iter().multiunzip();
            let lucky = |values: &[f64]| (0..values.len()).map(|run| (SEEDS[run], values[run] + luck[run])).collect_vec();
            let reversed: Sample = lucky(&own).into_iter().rev().collect();
            let plain = sample(0, &own).minus(&sample(0, &theirs)).unwrap();
            prop_assert!(plain.is_paired);
            assert_interval(reversed.minus(&lucky(&theirs).into_iter().collect()), plain.interval.unwrap());
        }

        #[test]
        fn swapping_the_sides_mirrors_the_interval(
            own in prop::collection::vec(5.0..9.0, 3..8),
            theirs in prop::collection::vec(5.0..9.0, 3..8),
        ) {
            let [own, theirs] = [&own, &theirs].map(|values| sample(0, values));
            let [low, high] = own.minus(&theirs).unwrap().interval.unwrap();
            assert_interval(theirs.minus(&own), [-high, -low]);
            let [low, high] = own.over(&theirs).unwrap().interval.unwrap();
            assert_interval(theirs.over(&own), [1.0 / high, 1.0 / low]);
        }
    }
}
