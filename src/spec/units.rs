//! Quantities that carry a unit: word counts, sizes, durations and the sync period.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

/// Text that is not a quantity of the wanted kind. The key's type says what would be.
#[derive(Debug, thiserror::Error)]
#[error("not a number with a known unit")]
pub struct BadUnit;

/// Splits `"1.5 MB"` into a positive number and its lower-case unit, without spaces.
fn number_and_unit(text: &str) -> Result<(f64, String), BadUnit> {
    let text = text.to_lowercase().replace([' ', '_'], "");
    let unit_start = text.trim_end_matches(char::is_alphabetic).len();
    let number: f64 = text[..unit_start].parse().map_err(|_| BadUnit)?;
    (number.is_finite() && number > 0.0).then(|| (number, text[unit_start..].to_owned())).ok_or(BadUnit)
}

/// Rounds to a count that TOML can hold.
fn to_count(amount: f64) -> Result<u64, BadUnit> {
    (1.0..9e18).contains(&amount).then(|| amount.round() as u64).ok_or(BadUnit)
}

macro_rules! deserialize_from_text {
    ($($unit:ty),*) => {$(
        impl<'de> Deserialize<'de> for $unit {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                String::deserialize(source)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
deserialize_from_text!(Words, Bytes, Time, Period);

/// A number of words, as in `"200k words"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Words(pub u64);

impl FromStr for Words {
    type Err = BadUnit;

    fn from_str(text: &str) -> Result<Self, BadUnit> {
        let (number, unit) = number_and_unit(text)?;
        let scale = match unit.trim_end_matches('s').strip_suffix("word").ok_or(BadUnit)? {
            "" => 1.0,
            "k" => 1e3,
            "m" => 1e6,
            "b" | "g" => 1e9,
            _ => return Err(BadUnit),
        };
        to_count(number * scale).map(Self)
    }
}

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} words", self.0)
    }
}

/// A size. As in pWord2Vec, MB is 2^20 bytes and a bare number is MB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bytes(pub u64);

impl FromStr for Bytes {
    type Err = BadUnit;

    fn from_str(text: &str) -> Result<Self, BadUnit> {
        let (number, unit) = number_and_unit(text)?;
        let shift = match unit.as_str() {
            "b" | "byte" | "bytes" => 0,
            "k" | "kb" | "kib" => 10,
            "" | "m" | "mb" | "mib" => 20,
            "g" | "gb" | "gib" => 30,
            _ => return Err(BadUnit),
        };
        to_count(number * (1u64 << shift) as f64).map(Self)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.trailing_zeros() {
            20.. => write!(f, "{}MB", self.0 >> 20),
            10.. => write!(f, "{}KB", self.0 >> 10),
            _ => write!(f, "{}B", self.0),
        }
    }
}

/// A duration, as in `"0.1s"` or `"1h 30min"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Time(pub Duration);

impl FromStr for Time {
    type Err = BadUnit;

    fn from_str(text: &str) -> Result<Self, BadUnit> {
        // Lower-casing also keeps "10M" from meaning ten months.
        let duration = humantime::parse_duration(&text.to_lowercase()).map_err(|_| BadUnit)?;
        (!duration.is_zero()).then_some(Self(duration)).ok_or(BadUnit)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Exact digits: as a float, 1.14 s would gain some that no longer parse.
        let seconds = format!("{}.{:09}", self.0.as_secs(), self.0.subsec_nanos());
        write!(f, "{}s", seconds.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// How much a rank trains between two syncs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Time(Time),
    Words(Words),
}

impl FromStr for Period {
    type Err = BadUnit;

    fn from_str(text: &str) -> Result<Self, BadUnit> {
        // "100k" could be meant as words, and "5m" as words or minutes.
        if text.trim().to_lowercase().ends_with('m') {
            return Err(BadUnit);
        }
        text.parse().map(Self::Words).or_else(|_| text.parse().map(Self::Time))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Time(time) => time.fmt(f),
            Self::Words(words) => words.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical<T: FromStr + ToString>(text: &str) -> Option<String> {
        text.parse::<T>().ok().map(|value| value.to_string())
    }

    #[test]
    fn periods_need_an_unambiguous_unit() {
        for (typed, meant) in [
            ("200k words", "200000 words"),
            ("1.5M Words", "1500000 words"),
            ("2e5 words", "200000 words"),
            ("0.1s", "0.1s"),
            ("100 MS", "0.1s"),
            ("2min", "120s"),
        ] {
            assert_eq!(canonical::<Period>(typed).as_deref(), Some(meant));
            assert_eq!(canonical::<Period>(meant).as_deref(), Some(meant));
        }
        for refused in ["0.1", "200k", "5m", "0s", "-1s", "0 words", "1e30 words", "words", "", "1,5s"] {
            assert_eq!(canonical::<Period>(refused), None, "{refused}");
        }
    }

    #[test]
    fn every_time_reads_back_from_its_spelling() {
        let mut random = fastrand::Rng::with_seed(1);
        let any = (0..5000).map(|n| Duration::from_nanos(random.u64(1..=u64::MAX >> (n % 64))));
        for time in (1..5000).map(Duration::from_millis).chain(any).chain([Duration::MAX]).map(Time) {
            assert_eq!(time.to_string().parse::<Time>().ok(), Some(time), "{time}");
        }
    }

    #[test]
    fn sizes_are_binary_and_default_to_megabytes() {
        for (typed, bytes) in [("1024", 1 << 30), ("4gb", 4 << 30), ("0.5 MiB", 1 << 19), ("100B", 100)] {
            let size: Bytes = typed.parse().unwrap();
            assert_eq!(size, Bytes(bytes));
            assert_eq!(size.to_string().parse::<Bytes>().unwrap(), size);
        }
    }
}
