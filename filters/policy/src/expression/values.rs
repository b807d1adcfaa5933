//! Conversion of JSON to CEL values, limited to a [`Projection`].

use super::projection::Projection;
use cel::Value;
use cel::objects::{Key, Map};
use serde_json::Value as JsonValue;
use std::collections::HashMap;
use std::sync::Arc;
use toolgate_json::{Cursor, Decimal, Json, Kind};

pub fn create_map<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let members =
        members.into_iter().map(|(key, value)| (Key::String(Arc::new(key.into())), value));
    Value::Map(Map { map: Arc::new(members.collect()) })
}

/// Converts the members that `projection` includes to a map.
pub fn convert_members<'a>(
    members: impl IntoIterator<Item = (&'a (impl AsRef<str> + ?Sized + 'a), &'a JsonValue)>,
    projection: &Projection,
) -> Value {
    create_map(members.into_iter().filter_map(|(key, value)| {
        let key = key.as_ref();
        Some((key, convert_value(value, projection.get_member(key)?)))
    }))
}

pub fn convert_value(json: &JsonValue, projection: &Projection) -> Value {
    match json {
        JsonValue::Null => Value::Null,
        JsonValue::Bool(flag) => Value::Bool(*flag),
        JsonValue::Number(number) => {
            let integer =
                number.as_i64().map(Value::Int).or_else(|| number.as_u64().map(Value::UInt));
            integer.unwrap_or_else(|| Value::Float(number.as_f64().unwrap_or(f64::NAN)))
        }
        JsonValue::String(text) => text.as_str().into(),
        JsonValue::Array(items) => {
            let items = items.iter().map(|item| convert_value(item, &Projection::All));
            Value::List(Arc::new(items.collect()))
        }
        JsonValue::Object(members) => convert_members(members, projection),
    }
}

/// Converts JSON text that has already been validated.
pub fn convert_text(json: &str, projection: &Projection) -> Option<Value> {
    read_value(&mut Json::new_unchecked(json).cursor(), projection).ok()
}

fn read_value(cursor: &mut Cursor, projection: &Projection) -> Result<Value, toolgate_json::Error> {
    Ok(match cursor.peek_kind() {
        Kind::Object => {
            let mut members = HashMap::new();
            cursor.read_object(|key, cursor| {
                let key = key.decode();
                let Some(projection) = projection.get_member(&key) else {
                    return cursor.read_value().map(drop);
                };
                members.insert(Key::String(Arc::new(key.into())), read_value(cursor, projection)?);
                Ok(())
            })?;
            Value::Map(Map { map: Arc::new(members) })
        }
        Kind::Array => {
            let mut items = Vec::new();
            cursor.read_array(|cursor| {
                read_value(cursor, &Projection::All).map(|it| items.push(it))
            })?;
            Value::List(Arc::new(items))
        }
        Kind::String => Value::String(Arc::new(cursor.read_string()?.decode().into())),
        Kind::Number => convert_number(cursor.read_value()?.as_str()),
        Kind::Boolean => Value::Bool(cursor.read_value()?.as_str() == "true"),
        Kind::Null => cursor.read_value().map(|_| Value::Null)?,
    })
}

/// An integer too large for a double stays exact even if it is written with a fraction or an
/// exponent, because the backend receives all of its digits.
fn convert_number(text: &str) -> Value {
    if let Some(integer) = parse_integer(text) {
        return integer;
    }
    let rounded: f64 = text.parse().unwrap_or(f64::NAN);
    if rounded.abs() >= 2_f64.powi(53)
        && let Some(digits) = Decimal::parse(text).and_then(|number| number.to_integer_string())
        && let Some(integer) = parse_integer(&digits)
    {
        return integer;
    }
    Value::Float(rounded)
}

fn parse_integer(text: &str) -> Option<Value> {
    text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::UInt)).ok()
}
