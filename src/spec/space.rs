//! `[search.space]`: the values that each searched key may take.
//!
//! A sampler sees a key's values as positions from 0 to 1, in which equal steps are equally likely.

use std::path::Path;

use itertools::Itertools;
use toml::{Table, Value};

use super::catalog::Catalog;
use super::document::{self, Entry, Item};
use super::error::{Origin, SpecError, unknown_key};
use super::keys::{Key, Role};
use super::value_type::ValueType;

pub const SPACE: &str = "search.space";
const FIELDS: [&str; 3] = ["min", "max", "log"];
const FORMS: &str = "use a range such as { min = 1, max = 9 }, or a list of choices";
/// A drawn number is rounded so that it is easy to read, and a range still has at least this many values.
const STEPS_IN_A_RANGE: f64 = 1000.0;

/// A searched key.
#[derive(Clone, Debug)]
pub struct Dimension {
    pub key: &'static Key,
    pub domain: Domain,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub enum Domain {
    /// Canonical values, all different.
    Choice(Vec<Value>),
    Range(Range),
}

/// Both bounds are allowed, and `min` is below `max`.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub min: f64,
    pub max: f64,
    pub log: bool,
    pub integer: bool,
}

impl Domain {
    /// The value at a position, and that value's own position.
    pub fn snap(&self, position: f64) -> (Value, f64) {
        match self {
            Self::Choice(values) => {
                let index = ((position * values.len() as f64) as usize).min(values.len() - 1);
                (values[index].clone(), (index as f64 + 0.5) / values.len() as f64)
            }
            Self::Range(range) => {
                let number = range.number_at(position);
                let value = if range.integer { Value::Integer(number as i64) } else { Value::Float(number) };
                (value, range.position_of(number))
            }
        }
    }

    /// How many values it has, unless they are real numbers.
    pub fn count(&self) -> Option<u64> {
        match self {
            Self::Choice(values) => Some(values.len() as u64),
            Self::Range(range) => range.integer.then_some((range.max - range.min + 1.0) as u64),
        }
    }

    /// The position of the value with this index, in a domain that has a `count`.
    pub fn position_at(&self, index: u64) -> f64 {
        match self {
            Self::Choice(values) => (index as f64 + 0.5) / values.len() as f64,
            Self::Range(range) => range.position_of(range.min + index as f64),
        }
    }

    /// Every choice, or both ends of a range.
    pub fn extremes(&self) -> Vec<Value> {
        match self {
            Self::Choice(values) => values.clone(),
            Self::Range(_) => vec![self.snap(0.0).0, self.snap(1.0).0],
        }
    }
}

impl Range {
    fn scaled(&self, number: f64) -> f64 {
        if self.log { libm::log(number) } else { number }
    }

    /// The scaled ends. Each whole number has the stretch that rounds to it, the first and last too.
    fn ends(&self) -> (f64, f64) {
        let margin = if self.integer { 0.5 } else { 0.0 };
        (self.scaled(self.min - margin), self.scaled(self.max + margin))
    }

    fn position_of(&self, number: f64) -> f64 {
        let (low, high) = self.ends();
        (self.scaled(number) - low) / (high - low)
    }

    fn number_at(&self, position: f64) -> f64 {
        let (low, high) = self.ends();
        let scaled = low + position.clamp(0.0, 1.0) * (high - low);
        let exact = if self.log { libm::exp(scaled) } else { scaled };
        let step = (high - low) / STEPS_IN_A_RANGE * if self.log { exact } else { 1.0 };
        let decimals = if self.integer { 0 } else { (-libm::log10(step)).ceil().max(0.0) as usize };
        let rounded: f64 = format!("{exact:.decimals$}").parse().expect("it was printed as a number");
        // Adding zero turns -0.0 into 0.0.
        rounded.clamp(self.min, self.max) + 0.0
    }
}

/// Reads one layer's entries below `search.space`.
pub(super) fn read_space(
    catalog: &Catalog,
    entries: Vec<Entry>,
    folder: &Path,
) -> Result<Vec<Dimension>, SpecError> {
    let below = |name: &str| name.strip_prefix(SPACE).unwrap_or(name).trim_start_matches('.').to_owned();
    let mut space = Vec::new();
    let mut ranges: Vec<(&'static Key, Origin, Table)> = Vec::new();
    for Entry { name, item, origin } in &entries {
        if let (Item::Table, Some(key)) = (item, catalog.key(&below(name))) {
            ranges.push((key, origin.clone(), Table::new()));
        }
    }
    let names = entries.iter().map(|entry| below(&entry.name)).collect_vec();
    for entry in document::values(entries) {
        let (name, value, origin) = entry?;
        let name = below(&name);
        let (table, field) = name.rsplit_once('.').unwrap_or(("", &name));
        if let Some((.., fields)) = ranges.iter_mut().find(|(key, ..)| key.name == table) {
            if !FIELDS.contains(&field) {
                return Err(origin.error(format!("a range has `min`, `max` and `log`, and no `{field}`")));
            }
            fields.insert(field.into(), value);
        } else if FIELDS.contains(&field) && !value.is_array() {
            return Err(unknown_key(table, catalog.keys.iter().map(|key| key.name), &origin));
        } else {
            let key = catalog.known_key(&name, &origin)?;
            space.push(Dimension { key, domain: read_choices(key, &value, folder, &origin)?, origin });
        }
    }
    for (key, origin, fields) in ranges {
        space.push(Dimension {
            key,
            domain: Domain::Range(read_range(key, &fields, folder, &origin)?),
            origin,
        });
    }
    space.sort_by_key(|dimension| names.iter().position(|name| name == dimension.key.name));
    space.iter().try_for_each(check_can_be_searched)?;
    match space.iter().duplicates_by(|dimension| dimension.key.name).next() {
        Some(Dimension { key, origin, .. }) => Err(origin.error(format!("`{}` is searched twice", key.name))),
        None => Ok(space),
    }
}

fn check_can_be_searched(Dimension { key, origin, .. }: &Dimension) -> Result<(), SpecError> {
    let reason = match key.role {
        _ if key.name == "seed" => {
            "a lucky seed is no setting; to repeat each trial, list seeds in [sweep.grid]"
        }
        Role::NotHashed => "it does not change what is trained",
        Role::Hashed | Role::Input => return Ok(()),
    };
    Err(origin.error(format!("`{}` cannot be searched: {reason}", key.name)))
}

fn read_choices(key: &Key, written: &Value, folder: &Path, origin: &Origin) -> Result<Domain, SpecError> {
    let Some(choices) = written.as_array().filter(|choices| !choices.is_empty()) else {
        return Err(origin.error(format!("{} = {written} cannot be searched: {FORMS}", key.name)));
    };
    let check = |choice| key.value_type.check(key.name, choice, folder, origin);
    let choices: Vec<_> = choices.iter().map(check).try_collect()?;
    Ok(Domain::Choice(choices.into_iter().unique_by(Value::to_string).collect()))
}

fn read_range(key: &Key, fields: &Table, folder: &Path, origin: &Origin) -> Result<Range, SpecError> {
    let invalid = |problem: &str| origin.error(format!("the range of `{}` {problem}", key.name));
    let bound = |field: &str| {
        let written = fields.get(field).ok_or_else(|| invalid(&format!("has no `{field}`: {FORMS}")))?;
        match key.value_type.check(key.name, written, folder, origin)? {
            Value::Integer(whole) => Ok((whole as f64, true)),
            Value::Float(number) => Ok((number, false)),
            _ => Err(invalid("needs a key that takes plain numbers: use a list of choices")),
        }
    };
    let (min, min_is_whole) = bound("min")?;
    let (max, max_is_whole) = bound("max")?;
    let log = fields.get("log").map(|log| ValueType::Flag.check("log", log, folder, origin)).transpose()?;
    let range = Range { min, max, log: log == Some(true.into()), integer: min_is_whole && max_is_whole };
    if min >= max {
        return Err(invalid("needs a `min` below its `max`"));
    }
    if range.log && min <= 0.0 {
        return Err(invalid("has `log = true`, so it needs a `min` above 0"));
    }
    Ok(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_position_gives_a_value_in_the_range_that_keeps_its_place() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (log, integer) = (random.bool(), random.bool());
            let size = |random: &mut fastrand::Rng| {
                let size = 10f64.powf(random.f64() * 12.0 - 6.0);
                if integer { size.ceil() } else { size }
            };
            let min = size(&mut random) * if log || random.bool() { 1.0 } else { -1.0 };
            let max = min + size(&mut random);
            let domain = Domain::Range(Range { min, max, log, integer });
            let position = [0.0, 1.0, random.f64()][random.usize(..3)];
            let (value, snapped) = domain.snap(position);
            let number = value.as_float().or(value.as_integer().map(|whole| whole as f64)).unwrap();
            assert!((min..=max).contains(&number) && value.is_integer() == integer, "{domain:?} {value}");
            assert!(integer || (snapped - position).abs() < 0.002, "{domain:?} {position} {value}");
            assert!(!integer || domain.snap(snapped).0 == value, "{domain:?} {value}");
        }
    }

    #[test]
    fn whole_numbers_are_equally_likely_and_a_log_range_is_even_in_ratios() {
        let whole = Domain::Range(Range { min: 2.0, max: 5.0, log: false, integer: true });
        let counts =
            (0..400).counts_by(|step| whole.snap((step as f64 + 0.5) / 400.0).0.as_integer().unwrap());
        assert_eq!(counts.into_iter().sorted().collect_vec(), [(2, 100), (3, 100), (4, 100), (5, 100)]);
        let log = Domain::Range(Range { min: 1e-5, max: 1e-1, log: true, integer: false });
        assert_eq!([0.25, 0.5, 0.6].map(|at| log.snap(at).0.as_float().unwrap()), [1e-4, 1e-3, 2.51e-3]);
    }
}
