//! The scale for a setting.

use itertools::Itertools;

use crate::report::chart::Scale;
use crate::report::design::Axis;
use crate::report::quantity::{Quantity, Unit, short_form};
use crate::report::stat::abbreviated;

/// A setting with more values gets round ticks, and not one for each.
const MAX_TICKS: usize = 16;

/// Gives the scale, and each level's place on it. Where the setting is an amount, an unset level has no place.
pub fn setting_scale(axis: &Axis) -> (Scale, Vec<Option<f64>>) {
    let key = axis.keys[0];
    let name = match key {
        "cluster.ranks" => "Ranks",
        "cluster.threads" => "Threads per rank",
        "sync.period" => "Sync period",
        "sync.message_size" => "Message size",
        _ => key,
    };
    let Some(quantities) = axis.quantities() else {
        let ticks = axis.levels.iter().enumerate().map(|(index, level)| (index as f64, short_form(level)));
        let places = (0..axis.levels.len()).map(|index| Some(index as f64)).collect();
        return (Scale { ticks: ticks.collect(), categorical: true, ..Scale::labelled(name) }, places);
    };
    let places = quantities.iter().map(|&quantity| Some(quantity?.amount)).collect_vec();
    let amounts = places.iter().flatten().copied().collect_vec();
    let unit = match quantities.iter().flatten().next().map(|quantity| quantity.unit) {
        Some(Unit::Words) => " (words)",
        Some(Unit::Seconds) => " (s)",
        _ => "",
    };
    let tick = |(quantity, &level): (&Option<Quantity>, &&str)| {
        let amount = quantity.as_ref()?.amount;
        Some((amount, if unit.is_empty() { level.to_owned() } else { abbreviated(amount) }))
    };
    let has_own_ticks = axis.is_log_range.is_none() && amounts.len() <= MAX_TICKS;
    let scale = Scale {
        ticks: quantities.iter().zip(&axis.levels).filter(|_| has_own_ticks).filter_map(tick).collect(),
        logarithmic: axis.is_logarithmic(),
        whole: amounts.iter().all(|amount| amount.fract() == 0.0),
        ..Scale::labelled(format!("{name}{unit}"))
    };
    (scale, places)
}
