//! From data to positions along an axis, with round ticks.

use itertools::Itertools;

use crate::report::stat::{abbreviated, rounded};

/// What a figure asks of an axis.
#[derive(Clone, Default)]
pub struct Scale {
    pub label: String,
    /// It is honoured only if all values are positive.
    pub logarithmic: bool,
    pub from_zero: bool,
    /// Values and their labels, in rising order. When empty, round numbers are chosen.
    pub ticks: Vec<(f64, String)>,
    /// The ticks are names, at 0, 1, 2 and so on.
    pub categorical: bool,
    /// The values are counts, so no tick falls between two.
    pub whole: bool,
}

/// An axis fitted to its data.
pub struct FittedScale {
    low: f64,
    high: f64,
    logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    pub fn labelled(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    pub fn starting_at_zero(label: impl Into<String>) -> Self {
        Self { from_zero: true, ..Self::labelled(label) }
    }

    pub(super) fn fit(&self, values: impl Iterator<Item = f64>) -> FittedScale {
        let values =
            values.chain(self.ticks.iter().map(|(value, _)| *value)).filter(|value| value.is_finite());
        let (least, most) = values.minmax().into_option().unwrap_or((0.0, 1.0));
        let logarithmic = self.logarithmic && least > 0.0;
        let from_zero = self.from_zero && !logarithmic && least >= 0.0;
        let (low, high) = match (logarithmic, from_zero) {
            (true, _) => (least.log10(), most.log10()),
            (_, true) => (0.0, most),
            _ => (least, most),
        };
        let margin = match high - low {
            _ if self.categorical => 0.5,
            span if span > 1e-9 * high.abs() => 0.05 * span,
            _ if high == 0.0 => 1.0,
            _ => 0.05 * high.abs(),
        };
        let low = if from_zero { 0.0 } else { low - margin };
        let high = high + margin;
        let ticks = match (self.ticks.is_empty(), logarithmic) {
            (false, _) => self.ticks.clone(),
            (_, true) if high - low > 1.0 => with_labels(decades(low, high)),
            (_, true) => with_labels(even_steps(10f64.powf(low), 10f64.powf(high))),
            _ => with_labels(
                even_steps(low, high)
                    .into_iter()
                    .filter(|tick| !self.whole || rounded(*tick).fract() == 0.0)
                    .collect(),
            ),
        };
        FittedScale { low, high, logarithmic, ticks }
    }
}

impl FittedScale {
    /// From 0 at the axis's start to 1 at its end.
    pub fn fraction(&self, value: f64) -> f64 {
        let place = if self.logarithmic { value.max(f64::MIN_POSITIVE).log10() } else { value };
        ((place - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }
}

fn with_labels(values: Vec<f64>) -> Vec<(f64, String)> {
    let ordinary = values.iter().all(|&value| value == 0.0 || (1e-4..1e4).contains(&value.abs()));
    let decimals =
        |value: &f64| rounded(*value).to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    let evenly_spaced = values.iter().tuple_windows().map(|(a, b)| format!("{:.3e}", b - a)).all_equal();
    let shared_decimals = values.iter().map(decimals).max().filter(|_| evenly_spaced);
    let label = |value: f64| match ordinary {
        true => format!("{value:.*}", shared_decimals.unwrap_or_else(|| decimals(&value))),
        false => abbreviated(value),
    };
    values.iter().map(|&value| (value, label(value))).collect()
}

/// Three to seven multiples of 1, 2 or 5 times a power of ten.
fn even_steps(low: f64, high: f64) -> Vec<f64> {
    let rough = (high - low) / 7.0;
    let power = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= rough).unwrap_or(10.0) * power;
    let first = (low / step).ceil();
    (0..8).map(|index| (first + f64::from(index)) * step).take_while(|&value| value <= high).collect()
}

/// Powers of ten between two exponents: with 2 and 5 between when they are few, and thinned when many.
fn decades(low: f64, high: f64) -> Vec<f64> {
    let factors: &[f64] = if high - low < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let exponents = (low.floor() as i32..=high.ceil() as i32).step_by(((high - low) / 8.0).ceil() as usize);
    let values =
        exponents.flat_map(|exponent| factors.iter().map(move |factor| factor * 10f64.powi(exponent)));
    values.filter(|value| (low..=high).contains(&value.log10())).collect()
}

/// Whether the values are positive and lie at least `factor` apart, which calls for a logarithmic axis.
pub fn spans(factor: f64, values: impl Iterator<Item = f64>) -> bool {
    values.minmax().into_option().is_some_and(|(least, most)| least > 0.0 && most >= factor * least)
}
