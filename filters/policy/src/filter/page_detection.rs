//! Recognizes an object that may be a page of rows, for entries that do not say where the rows are.

use super::error::FilterError;
use super::row_test::TestedColumns;
use toolgate_json::{Cursor, Error, Json, Kind};

pub const ITEMS_WITH_OTHER_KEYS: FilterError = FilterError::Failed(
    "the object has `items` and other keys: set `payloadShape: object`, or `rowsAt` and `keepEnvelope`",
);
const CONTAINS_OBJECT_ARRAY: FilterError = FilterError::Failed(
    "the object contains an array of objects: set `rowsAt` and `keepEnvelope` if it is a page, or `payloadShape: object` if it is one row",
);
const CONTAINS_KEYED_ROWS: FilterError = FilterError::Failed(
    "the object contains several objects with a tested column: set `payloadShape: object` if it is one row",
);

/// Whether the first member of the object at `cursor` is an `items` array.
pub fn starts_with_items(mut cursor: Cursor) -> bool {
    let mut is_items = false;
    // The error only stops the scan after the first key.
    let _ = cursor.read_object(|key, cursor| {
        is_items = key.decode() == "items" && cursor.peek_kind() == Kind::Array;
        Err(ITEMS_WITH_OTHER_KEYS)
    });
    is_items
}

/// Fails if the member `key: value` of a top-level object suggests that the object is a page.
///
/// A row filter would test such an object as one row, and return the rows inside it unfiltered.
pub fn check_member(key: &str, value: Json, has_row_filter: bool) -> Result<(), FilterError> {
    if key == "items" && value.is_kind(Kind::Array) {
        return Err(ITEMS_WITH_OTHER_KEYS);
    }
    if has_row_filter && contains_object_array(&mut value.cursor(), false)? {
        return Err(CONTAINS_OBJECT_ARRAY);
    }
    Ok(())
}

/// Fails if `row` contains a map of rows: at any depth, an object with two or more members that
/// are objects with a tested column. `row` itself is no such map, since an order may well have a
/// billing and a shipping address with a `region` each.
pub fn check_no_keyed_rows(row: Json, columns: &TestedColumns) -> Result<(), FilterError> {
    let cursor = &mut row.cursor();
    cursor.read_object(|_, cursor| scan_for_keyed_rows(cursor, columns).map(drop))
}

/// Reads one value, and returns whether it is an object with a tested column.
fn scan_for_keyed_rows(cursor: &mut Cursor, columns: &TestedColumns) -> Result<bool, FilterError> {
    if cursor.peek_kind() != Kind::Object {
        cursor.read_value()?;
        return Ok(false);
    }
    let mut has_tested_column = false;
    let mut row_count = 0;
    cursor.read_object(|key, cursor| {
        has_tested_column |= columns.find_column(&key.decode()).is_some();
        row_count += usize::from(scan_for_keyed_rows(cursor, columns)?);
        if row_count > 1 { Err(CONTAINS_KEYED_ROWS) } else { Ok(()) }
    })?;
    Ok(has_tested_column)
}

/// Reads one value, and returns whether it has an object inside an array, at any depth.
fn contains_object_array(cursor: &mut Cursor, is_in_array: bool) -> Result<bool, Error> {
    let mut is_found = false;
    match cursor.peek_kind() {
        Kind::Object if !is_in_array => cursor.read_object(|_, cursor| {
            contains_object_array(cursor, false).map(|result| is_found |= result)
        })?,
        Kind::Array => cursor.read_array(|cursor| {
            contains_object_array(cursor, true).map(|result| is_found |= result)
        })?,
        _ => is_found = cursor.read_value()?.is_kind(Kind::Object),
    }
    Ok(is_found)
}
