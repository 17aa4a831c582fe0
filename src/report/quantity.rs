//! Cells as amounts with a unit, so that `64KB` sorts before `1MB`.

use itertools::Itertools;

use super::stat::abbreviated;
use crate::spec::{Bytes, Period};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Unit {
    None,
    Words,
    Seconds,
    Bytes,
}

/// Sorts by unit, then by amount.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Quantity {
    pub unit: Unit,
    pub amount: f64,
}

impl Quantity {
    pub fn parse(cell: &str) -> Option<Self> {
        let (unit, amount) = match (cell.parse::<f64>(), cell.parse(), cell.parse()) {
            (Ok(number), ..) => (Unit::None, number),
            (_, Ok(Period::Words(words)), _) => (Unit::Words, words.0 as f64),
            (_, Ok(Period::Time(time)), _) => (Unit::Seconds, time.0.as_secs_f64()),
            (.., Ok(Bytes(bytes))) => (Unit::Bytes, bytes as f64),
            _ => return None,
        };
        amount.is_finite().then_some(Self { unit, amount })
    }
}

/// Whether rising values are spread more evenly by their logarithms.
pub fn is_geometric(values: &[f64]) -> bool {
    let unevenness = |place: fn(f64) -> f64| {
        let gaps = values.iter().tuple_windows().map(|(&a, &b)| place(b) - place(a));
        gaps.minmax().into_option().map_or(1.0, |(least, most)| most / least)
    };
    let is_wide = matches!(*values, [least, .., most] if least > 0.0 && most >= 8.0 * least);
    is_wide && unevenness(f64::ln) <= unevenness(|value| value)
}

/// A cell as a legend or a tick shows it.
pub fn short_form(cell: &str) -> String {
    const LONGEST: usize = 28;
    let length = cell.chars().count();
    match Quantity::parse(cell) {
        Some(Quantity { unit: Unit::Words, amount }) => format!("{} words", abbreviated(amount)),
        _ if cell.is_empty() => "unset".into(),
        // Paths differ at their end.
        _ if length > LONGEST => ['…'].into_iter().chain(cell.chars().skip(length + 1 - LONGEST)).collect(),
        _ => cell.into(),
    }
}

/// Whether two cells mean the same, as `200k words` and `200000 words` do.
pub fn same(left: &str, right: &str) -> bool {
    left == right || Quantity::parse(left).is_some_and(|left| Quantity::parse(right) == Some(left))
}
