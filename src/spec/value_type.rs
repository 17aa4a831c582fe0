//! The types that a value may have. Each can check a value and say what it accepts.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use itertools::Itertools;
use toml::Value;

use super::error::{Origin, SpecError};
use super::units::{Bytes, Period, Time, Words};

/// The path that `-` stands for.
pub const STANDARD_INPUT: &str = "/dev/stdin";

/// What a key accepts.
#[derive(Clone, Copy, Debug)]
pub enum ValueType {
    /// Both bounds are allowed.
    Integer(i64, i64),
    /// Both bounds are allowed.
    Number(f64, f64),
    Flag,
    Choice(&'static [&'static str]),
    Text,
    /// A number, a flag or a text, which stays as it was written.
    Scalar,
    /// A table's column, by name or by number from 1.
    Column,
    Encoding,
    Path,
    Words,
    Bytes,
    Time,
    Period,
    /// A single value stands for a list of one.
    List(&'static ValueType),
    Either(&'static ValueType, &'static ValueType),
}

impl ValueType {
    /// The canonical value, or an error that repeats the bad one and gives the accepted form.
    pub(crate) fn check(
        &self,
        name: &str,
        value: &Value,
        folder: &Path,
        origin: &Origin,
    ) -> Result<Value, SpecError> {
        let sweep = if value.is_array() && !matches!(self, Self::List(_)) {
            "; for a sweep, put the list under [sweep.grid]"
        } else {
            ""
        };
        let invalid =
            || origin.error(format!("{name} = {value} is not valid: use {}{sweep}", self.accepts()));
        self.canonical(value, folder).ok_or_else(invalid)
    }

    /// The one spelling of `value` that runs are hashed and logged by. Paths are relative to `folder`.
    pub fn canonical(&self, value: &Value, folder: &Path) -> Option<Value> {
        match *self {
            Self::Integer(least, most) => {
                let as_float = || number(value).filter(|n| n.fract() == 0.0 && n.abs() < 9e15);
                let whole = value.as_integer().or_else(|| as_float().map(|n| n as i64))?;
                (least..=most).contains(&whole).then_some(whole.into())
            }
            // Adding zero turns -0.0 into 0.0.
            Self::Number(least, most) => {
                number(value).filter(|n| (least..=most).contains(n)).map(|n| (n + 0.0).into())
            }
            Self::Flag => value.as_bool().or_else(|| lower(value)?.parse().ok()).map(Value::from),
            Self::Choice(names) => lower(value).filter(|name| names.contains(&&**name)).map(Value::from),
            Self::Text => value.as_str().filter(|text| !text.is_empty()).map(Value::from),
            Self::Scalar => {
                let is_number = value.is_integer() || value.as_float().is_some_and(f64::is_finite);
                if is_number || value.is_bool() {
                    Some(value.clone())
                } else {
                    Self::Text.canonical(value, folder)
                }
            }
            Self::Column if value.is_str() => Self::Text.canonical(value, folder),
            Self::Column => Self::Integer(1, i64::MAX).canonical(value, folder),
            Self::Encoding => encoding_rs::Encoding::for_label_no_replacement(value.as_str()?.as_bytes())
                .map(|encoding| encoding.name().to_lowercase().into()),
            Self::Path => absolute(value.as_str().filter(|text| !text.is_empty())?, folder).map(Value::from),
            Self::Words => quantity::<Words>(value),
            Self::Bytes => quantity::<Bytes>(value),
            Self::Time => quantity::<Time>(value),
            Self::Period => quantity::<Period>(value),
            Self::List(item) => {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                items
                    .iter()
                    .map(|value| item.canonical(value, folder))
                    .collect::<Option<_>>()
                    .map(Value::Array)
            }
            Self::Either(first, second) => {
                first.canonical(value, folder).or_else(|| second.canonical(value, folder))
            }
        }
    }

    pub fn accepts(&self) -> String {
        match *self {
            Self::Integer(least, i64::MAX) => format!("a whole number from {least}"),
            Self::Integer(least, most) => format!("a whole number from {least} to {most}"),
            Self::Number(least, most) => format!("a number from {least:?} to {most:?}"),
            Self::Flag => "true or false".into(),
            Self::Choice(names) => names.iter().map(|name| format!("{name:?}")).join(" or "),
            Self::Text => "text".into(),
            Self::Scalar => "a number, true or false, or text".into(),
            Self::Column => "a column's name or its number from 1".into(),
            Self::Encoding => r#"an encoding such as "utf-8", "latin1" or "shift_jis""#.into(),
            Self::Path => "a path".into(),
            Self::Words => r#"a count such as "2M words""#.into(),
            Self::Bytes => r#"a size such as "64KB" or "1024MB" (a bare number is MB)"#.into(),
            Self::Time => r#"a time such as "30s" or "10min""#.into(),
            Self::Period => r#"a time such as "0.1s" or a count such as "200k words""#.into(),
            Self::List(item) => format!("{}, or a list of them", item.accepts()),
            Self::Either(first, second) => format!("{} or {}", first.accepts(), second.accepts()),
        }
    }

    /// Whether `--set key=2024` means the text "2024".
    pub(super) fn is_textual(&self) -> bool {
        matches!(self, Self::Text | Self::Path | Self::List(Self::Path))
    }
}

/// Quoted numbers are taken too: nothing else could be meant.
fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(whole) => Some(*whole as f64),
        Value::Float(number) => Some(*number),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
}

fn lower(value: &Value) -> Option<String> {
    value.as_str().map(|text| text.trim().to_lowercase())
}

fn quantity<T: FromStr + ToString>(value: &Value) -> Option<Value> {
    let text = value.as_str().map(str::to_owned).or_else(|| number(value).map(|n| n.to_string()))?;
    text.parse::<T>().ok().map(|quantity| quantity.to_string().into())
}

/// Where a path leads that a file in `folder` names.
pub(super) fn resolve(text: &str, folder: &Path) -> PathBuf {
    let text = if text == "-" { STANDARD_INPUT } else { text };
    let in_home = text.strip_prefix("~/").and_then(|below| Some(dirs::home_dir()?.join(below)));
    in_home.unwrap_or_else(|| folder.join(text))
}

fn absolute(text: &str, folder: &Path) -> Option<String> {
    std::path::absolute(resolve(text, folder)).ok()?.into_os_string().into_string().ok()
}
