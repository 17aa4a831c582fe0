//! Word similarity: how well cosines correlate with people's ratings.

use std::borrow::Cow;

use itertools::Itertools;

use super::lexicon::WordId;
use super::score::Score;
use crate::vectors::cosine;

#[derive(Debug)]
pub struct RatedPair {
    pub words: [WordId; 2],
    pub rating: f64,
}

pub fn score<'a>(
    name: &str,
    pairs: &[RatedPair],
    vector_of: impl Fn(WordId) -> Option<Cow<'a, [f32]>>,
) -> Score {
    let measure = |pair: &RatedPair| {
        let [left, right] = pair.words.map(&vector_of);
        // The cosine is rounded, so that pairs of equal vectors tie.
        Some((f64::from(cosine(&left?, &right?) as f32), pair.rating))
    };
    let (cosines, ratings): (Vec<_>, Vec<_>) = pairs.iter().filter_map(measure).unzip();
    let spearman = correlation(&ranks(&cosines), &ranks(&ratings));
    let pearson = correlation(&cosines, &ratings);
    Score { pearson, ..Score::new(name, spearman, cosines.len(), pairs.len()) }
}

/// Equal values share the mean of their ranks.
fn ranks(values: &[f64]) -> Vec<f64> {
    let sorted = values.iter().copied().sorted_by(f64::total_cmp).collect_vec();
    let rank = |value| {
        sorted.partition_point(|other| other < value) + sorted.partition_point(|other| other <= value)
    };
    values.iter().map(|value| rank(value) as f64 / 2.0).collect()
}

/// 100 times Pearson's correlation, which is undefined when either side is constant.
fn correlation(left: &[f64], right: &[f64]) -> Option<f64> {
    if left.iter().all_equal() || right.iter().all_equal() {
        return None;
    }
    let centred = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter().map(|value| value - mean).collect_vec()
    };
    let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>();
    let [left, right] = [left, right].map(centred);
    let percent = 100.0 * dot(&left, &right) / (dot(&left, &left) * dot(&right, &right)).sqrt();
    percent.is_finite().then_some(percent)
}
