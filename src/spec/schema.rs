//! A JSON schema of the spec, for editors.

use itertools::Itertools;
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::keys::Key;
use super::relocate::SAVED_IN;
use super::search::SEARCH_KEYS;
use super::value_type::ValueType;

/// The schema, in draft 7.
pub fn schema(catalog: &Catalog) -> Value {
    let list = |item: Value| json!({ "type": "array", "items": item });
    let plain = keys(catalog, |key| {
        let mut value = type_schema(&key.value_type);
        if let Some(default) = catalog.default_value(key.name) {
            value["default"] = json!(default);
        }
        value
    });
    let axes = keys(catalog, |key| list(type_schema(&key.value_type)));
    let point = json!({ "$ref": "#/definitions/point" });
    let number = json!({ "type": "number" });

    let mut root = plain.clone();
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["definitions"] = json!({ "point": plain, "axes": axes });
    let axes = json!({ "$ref": "#/definitions/axes" });
    root["properties"]["extends"] = json!({ "type": "string", "description": "A spec to start from." });
    root["properties"][SAVED_IN] =
        json!({ "type": "string", "description": "The folder that a run saved this spec in." });
    root["properties"]["sweep"] = table(
        json!({ "grid": axes, "zip": axes, "include": list(point.clone()), "exclude": list(point.clone()) }),
    );
    let range = table(json!({ "min": number, "max": number, "log": { "type": "boolean" } }));
    let mut search = json!({ "space": keys(catalog, |key| json!({ "anyOf": [list(type_schema(&key.value_type)), range] })) });
    for key in SEARCH_KEYS {
        search[key.split().1] = described(key, type_schema(&key.value_type));
    }
    root["properties"]["search"] = table(search);
    root["properties"]["expect"] =
        list(table(json!({ "column": { "type": "string" }, "min": number, "max": number, "where": point })));
    root
}

fn described(key: &Key, mut schema: Value) -> Value {
    schema["description"] = format!("{} Accepts {}.", key.meaning(), key.value_type.accepts()).into();
    schema
}

fn table(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// Every key, both within its table and quoted whole.
fn keys(catalog: &Catalog, value: impl Fn(&Key) -> Value) -> Value {
    let mut properties = json!({});
    for key in &catalog.keys {
        let value = described(key, value(key));
        if let Some((group, name)) = key.name.split_once('.') {
            if properties[group].is_null() {
                properties[group] = table(json!({}));
            }
            if let Some(open_table) = name.strip_suffix(".*") {
                let any_names = json!({ "type": "object", "additionalProperties": value });
                properties[group]["properties"][open_table] = any_names;
                properties[group]["patternProperties"] = json!({ name: value });
                continue;
            }
            properties[group]["properties"][name] = value.clone();
        }
        properties[key.name] = value;
    }
    table(properties)
}

fn type_schema(accepted: &ValueType) -> Value {
    match *accepted {
        ValueType::Integer(least, most) => json!({ "type": "integer", "minimum": least, "maximum": most }),
        ValueType::Number(least, most) => json!({ "type": "number", "minimum": least, "maximum": most }),
        ValueType::Flag => json!({ "type": "boolean" }),
        // Editors offer the list, and the pattern keeps them from marking a valid spec as wrong.
        ValueType::Choice(names) => {
            json!({ "anyOf": [{ "enum": names }, { "type": "string", "pattern": in_any_case(names) }] })
        }
        ValueType::Scalar => json!({ "type": ["number", "boolean", "string"] }),
        ValueType::Column => json!({ "type": ["string", "integer"], "minimum": 1 }),
        ValueType::Bytes => json!({ "type": ["string", "number"] }),
        ValueType::Text
        | ValueType::Encoding
        | ValueType::Path
        | ValueType::Words
        | ValueType::Time
        | ValueType::Period => {
            json!({ "type": "string" })
        }
        ValueType::List(item) => {
            json!({ "anyOf": [type_schema(item), { "type": "array", "items": type_schema(item) }] })
        }
        ValueType::Either(first, second) => json!({ "anyOf": [type_schema(first), type_schema(second)] }),
    }
}

/// A schema's regular expressions have no flag for this.
fn in_any_case(names: &[&str]) -> String {
    let either =
        |letter: char| format!("[{}]", [letter, letter.to_ascii_uppercase()].iter().dedup().format(""));
    format!("^({})$", names.iter().map(|name| name.chars().map(either).join("")).format("|"))
}
