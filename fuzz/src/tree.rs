//! The reference JSON parser: `serde_json`, extended with a depth limit and duplicate key detection.

use crate::against_serde::is_out_of_range;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer, Map, Value, json};
use std::fmt;

/// The key that marks an object with a duplicate key.
const DUPLICATE_MARKER: &str = "duplicate";

pub enum ParseResult {
    Valid(Tree),
    /// Not JSON, or too deep.
    Invalid,
    /// It has a number that the reference cannot read.
    NumberOutOfRange,
}

pub struct Tree {
    pub value: Value,
    /// `value`, with the key [`DUPLICATE_MARKER`] in each object that has a duplicate key.
    pub marked: Value,
}

impl Tree {
    pub fn has_duplicate_keys(&self) -> bool {
        self.value != self.marked
    }
}

pub fn parse_json(bytes: &[u8], max_depth: usize) -> ParseResult {
    let marked = MarkingVisitor { remaining_depth: max_depth }
        .deserialize(&mut Deserializer::from_slice(bytes));
    match (serde_json::from_slice(bytes), marked) {
        (Ok(value), Ok(marked)) => ParseResult::Valid(Tree { value, marked }),
        (Err(error), _) if is_out_of_range(&error) => ParseResult::NumberOutOfRange,
        _ => ParseResult::Invalid,
    }
}

/// Parses an HTTP body, which may start with a byte order mark.
pub fn parse_body(bytes: &[u8], max_depth: usize) -> ParseResult {
    parse_json(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes), max_depth)
}

#[derive(Clone, Copy)]
struct MarkingVisitor {
    remaining_depth: usize,
}

impl MarkingVisitor {
    fn enter_container<E: Error>(self) -> Result<MarkingVisitor, E> {
        Ok(MarkingVisitor {
            remaining_depth: self.remaining_depth.checked_sub(1).ok_or(E::custom("too deep"))?,
        })
    }
}

impl<'de> DeserializeSeed<'de> for MarkingVisitor {
    type Value = Value;

    fn deserialize<D: serde::Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        from.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for MarkingVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let child_visitor = self.enter_container()?;
        std::iter::from_fn(|| items.next_element_seed(child_visitor).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let child_visitor = self.enter_container()?;
        let mut object = Map::new();
        let mut has_duplicate = false;
        while let Some(key) = members.next_key()? {
            has_duplicate |= object.insert(key, members.next_value_seed(child_visitor)?).is_some();
        }
        if has_duplicate {
            // Wrapped, so that the mark shows even where the text has that key itself.
            object.insert(DUPLICATE_MARKER.into(), json!([object.get(DUPLICATE_MARKER)]));
        }
        Ok(object.into())
    }
}
