//! Reads and edits untyped JSON documents, in which any member may be missing or have the wrong
//! type.

use serde_json::{Map, Value};

/// A JSON object.
pub type Object = Map<String, Value>;

/// Accessors for an object's members that treat a missing or mistyped member as absent.
pub trait JsonExt {
    /// Returns the member `key`, or null if there is none.
    fn get_or_null(&self, key: &str) -> &Value;

    /// Returns the member `key`, trimmed, if it is a string that is not blank.
    fn get_text(&self, key: &str) -> Option<&str> {
        self.get_or_null(key).as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    /// Returns the member `key` if it is a boolean, or the string `true` or `false` in any case.
    fn get_bool(&self, key: &str) -> Option<bool> {
        let value = self.get_or_null(key);
        value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
    }

    /// Returns true if [`get_bool`](Self::get_bool) returns `Some(true)`.
    fn is_true(&self, key: &str) -> bool {
        self.get_bool(key) == Some(true)
    }

    /// Returns the items of the member `key`, or an empty slice if it is not an array.
    fn get_array(&self, key: &str) -> &[Value] {
        self.get_or_null(key).as_array().map_or(&[], Vec::as_slice)
    }

    /// Iterates over the members of the member `key`. Yields nothing if it is not an object.
    fn iter_members(&self, key: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.get_or_null(key).as_object().into_iter().flatten()
    }
}

impl JsonExt for Value {
    fn get_or_null(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&Value::Null)
    }
}

impl JsonExt for Object {
    fn get_or_null(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&Value::Null)
    }
}

/// Returns the text of a string, number or boolean, and `None` for any other value.
pub fn scalar_to_string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Returns true for null, an empty array and an empty object.
pub fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

/// Removes the members of an object for which [`is_empty`] is true. Does not recurse.
pub fn without_empty_members(mut value: Value) -> Value {
    if let Value::Object(members) = &mut value {
        members.retain(|_, member| !is_empty(member));
    }
    value
}

/// Sets the value at `path`. Each parent that is missing or not an object becomes an object.
pub fn set_value(root: &mut Value, path: &[&str], value: impl Into<Value>) {
    let Some((key, rest)) = path.split_first() else {
        *root = value.into();
        return;
    };
    if !root.is_object() {
        *root = Object::new().into();
    }
    if let Value::Object(members) = root {
        set_value(members.entry(*key).or_insert(Value::Null), rest, value);
    }
}

/// Sets the value at `path` if it is missing or null.
pub fn set_if_absent(root: &mut Value, path: &[&str], value: impl Into<Value>) {
    if root.pointer(&build_pointer(path)).is_none_or(Value::is_null) {
        set_value(root, path, value);
    }
}

/// Removes and returns the object member or array item at `path`.
pub fn remove_value(root: &mut Value, path: &[impl AsRef<str>]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    match root.pointer_mut(&build_pointer(parents))? {
        Value::Object(members) => members.shift_remove(last.as_ref()),
        Value::Array(items) => {
            let index = last.as_ref().parse().ok().filter(|index| *index < items.len())?;
            Some(items.remove(index))
        }
        _ => None,
    }
}

/// Returns the JSON Pointer (RFC 6901) for `path`.
pub fn build_pointer(path: &[impl AsRef<str>]) -> String {
    let escape = |segment: &str| format!("/{}", segment.replace('~', "~0").replace('/', "~1"));
    path.iter().map(|segment| escape(segment.as_ref())).collect()
}

/// Returns the member values of an object or the items of an array.
pub fn children_mut(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Object(members) => members.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    }
}
