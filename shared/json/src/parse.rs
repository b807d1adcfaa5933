//! The methods of [`Json`] that read its text with a [`Cursor`].

use crate::cursor::Cursor;
use crate::error::Error;
use crate::value::{Json, Kind};
use crate::write::to_json_string;
use std::borrow::Cow;

/// The depth limit for text that is already validated: the largest `maxJsonDepth` a config may set.
const MAX_VALIDATED_DEPTH: usize = 512;

impl<'a> Json<'a> {
    /// Validates that `text` is exactly one JSON value, with at most `max_depth` levels of nesting.
    pub fn parse(text: &'a str, max_depth: usize) -> Result<Self, Error> {
        let mut cursor = Cursor::new(text, max_depth);
        let value = cursor.read_value()?;
        cursor.expect_end()?;
        Ok(value)
    }

    /// Like [`Json::parse`], but also rejects any object that has a duplicate key.
    pub fn parse_unique_keys(text: &'a str, max_depth: usize) -> Result<Self, Error> {
        let mut cursor = Cursor::new(text, max_depth);
        let value = cursor.read_value_with_unique_keys()?;
        cursor.expect_end()?;
        Ok(value)
    }

    /// Returns a cursor at the start of this value.
    pub fn cursor(self) -> Cursor<'a> {
        Cursor::new(self.as_str(), MAX_VALIDATED_DEPTH)
    }

    /// Returns an object's decoded keys and values in source order, or nothing for any other type.
    pub fn collect_members(self) -> Vec<(Cow<'a, str>, Json<'a>)> {
        let mut members = Vec::new();
        self.visit_members(&mut |key, value| members.push((key, value)));
        members
    }

    /// Returns an array's elements, or nothing for any other type.
    pub fn collect_elements(self) -> Vec<Json<'a>> {
        let mut elements = Vec::new();
        // The text is valid, so an error means only that it is not an array.
        let _ = self
            .cursor()
            .read_array(|cursor| cursor.read_value().map(|value| elements.push(value)));
        elements
    }

    /// Looks up all of `keys` in one pass over an object. Of duplicate members, the last is returned.
    pub fn get_members<const N: usize>(self, keys: [&str; N]) -> [Option<Json<'a>>; N] {
        let mut values = [None; N];
        self.visit_members(&mut |key, value| {
            if let Some(index) = keys.iter().position(|requested| *requested == key)
                && let Some(slot) = values.get_mut(index)
            {
                *slot = Some(value);
            }
        });
        values
    }

    /// Returns the member `key` of an object, or `None` if it is absent or this is not an object.
    pub fn get(self, key: &str) -> Option<Json<'a>> {
        let [value] = self.get_members([key]);
        value
    }

    /// Returns a canonical encoding for hashing and comparison: no whitespace, members sorted, and
    /// strings escaped uniformly. Numbers keep their source text.
    pub fn to_canonical_text(self) -> String {
        read_canonical_text(&mut self.cursor()).unwrap_or_default()
    }

    fn visit_members(self, visit: &mut dyn FnMut(Cow<'a, str>, Json<'a>)) {
        // The text is valid, so an error means only that it is not an object.
        let _ = self
            .cursor()
            .read_object(|key, cursor| cursor.read_value().map(|value| visit(key.decode(), value)));
    }
}

fn read_canonical_text(cursor: &mut Cursor) -> Result<String, Error> {
    let mut items = Vec::new();
    match cursor.peek_kind() {
        Kind::Object => {
            cursor.read_object(|key, cursor| {
                let value = read_canonical_text(cursor)?;
                items.push(to_json_string(&key.decode()) + ":" + &value);
                Ok::<_, Error>(())
            })?;
            items.sort_unstable();
            Ok(["{", &items.join(","), "}"].concat())
        }
        Kind::Array => {
            cursor
                .read_array(|cursor| read_canonical_text(cursor).map(|value| items.push(value)))?;
            Ok(["[", &items.join(","), "]"].concat())
        }
        Kind::String => Ok(to_json_string(&cursor.read_string()?.decode())),
        _ => Ok(cursor.read_value()?.as_str().into()),
    }
}
