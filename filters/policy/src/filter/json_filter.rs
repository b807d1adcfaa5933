//! Filters rows and columns in one pass over the payload's bytes.

use super::columns::{ColumnFilter, ProjectionMask};
use super::error::{FilterError, NO_PAYLOAD};
use super::grants::GrantFilters;
use super::page_detection::{self, ITEMS_WITH_OTHER_KEYS};
use super::row_test::TestedColumns;
use super::rows::RowFilter;
use crate::expression::RowEvaluator;
use std::ops::Range;
use toolgate_config::access::RowLocation;
use toolgate_json::{Cursor, Json, JsonString, KeyPrefix, Kind};

const NO_ROWS: FilterError = FilterError::Failed("there are no rows where `rowsAt` points");
const MAX_ROW_FIELDS: usize = 65_536;
const TOO_MANY_FIELDS: FilterError =
    FilterError::Failed("a row has more than the limit of 65,536 members");
const ROW_DENIED: FilterError = FilterError::Denied("the one row does not pass");

/// A row expression, with the index in [`TestedColumns`] of each column that it reads.
pub struct CellPredicate<'a> {
    pub evaluator: RowEvaluator<'a>,
    pub cell_indexes: &'a [usize],
}

/// Filters one payload, whose text has the lifetime `'t`.
pub struct JsonFilter<'a, 't> {
    tested_columns: &'a TestedColumns,
    rows: Option<&'a RowFilter>,
    columns: Option<&'a ColumnFilter>,
    predicates: Vec<CellPredicate<'a>>,
    envelope_mask: ProjectionMask,
    /// Under one of these projections, a value is copied without inspecting its contents.
    passthrough_mask: ProjectionMask,
    output: Vec<u8>,
    search_buffer: Vec<u8>,
    /// The fields of the current row. The next row nearly always has the same keys in the same
    /// order, so what is computed from a key is reused.
    fields: Vec<Field<'t>>,
    /// The current row's value for each tested column.
    cells: Vec<Option<Json<'t>>>,
    /// Whether the current row repeats the key of a tested column.
    has_duplicate_cell: bool,
}

struct Field<'t> {
    key: JsonString<'t>,
    /// The text of the key and its colon.
    key_prefix: KeyPrefix<'t>,
    /// The projections that include this column.
    mask: ProjectionMask,
    cell_index: Option<usize>,
    /// The byte range of the entire member in the current row.
    span: Range<usize>,
    value: Json<'t>,
}

/// What to do with the keys beside the path to the rows.
#[derive(Clone, Copy)]
enum OtherKeys<'a> {
    /// Keep these and drop the rest.
    Keep(&'a [String]),
    /// Withhold the result, because the rows were inferred from a key `items`.
    Reject,
}

impl<'a, 't> JsonFilter<'a, 't> {
    pub fn new(
        tested_columns: &'a TestedColumns,
        grants: &'a GrantFilters,
        predicates: Vec<CellPredicate<'a>>,
    ) -> Self {
        let columns = grants.columns.as_ref();
        JsonFilter {
            tested_columns,
            rows: grants.rows.as_ref(),
            columns,
            predicates,
            envelope_mask: grants.get_envelope_mask(),
            passthrough_mask: columns
                .map_or(ProjectionMask::MAX, ColumnFilter::get_passthrough_mask),
            output: Vec::new(),
            search_buffer: Vec::new(),
            fields: Vec::new(),
            cells: vec![None; tested_columns.names.len()],
            has_duplicate_cell: false,
        }
    }

    /// Validates `payload` as JSON of at most `max_depth` levels, and returns what is left of it.
    pub fn filter_payload(
        mut self,
        payload: &'t str,
        row_location: &RowLocation,
        max_depth: usize,
    ) -> Result<Vec<u8>, FilterError> {
        self.output.reserve(payload.len());
        let cursor = &mut Cursor::new(payload, max_depth);
        match (row_location, cursor.peek_kind()) {
            (RowLocation::Envelope { path, kept_keys }, _) => {
                self.filter_envelope(cursor, path, OtherKeys::Keep(kept_keys))?;
            }
            (_, Kind::Array) => self.filter_array(cursor, false)?,
            (RowLocation::Inferred, Kind::Object)
                if page_detection::starts_with_items(cursor.clone()) =>
            {
                self.filter_envelope(cursor, &["items".into()], OtherKeys::Reject)?;
            }
            (_, Kind::Object) => {
                let is_kept = self.filter_row(cursor)?;
                cursor.expect_end()?;
                if *row_location == RowLocation::Inferred {
                    self.check_is_single_row(Json::new_unchecked(payload.trim_ascii()))?;
                }
                if !is_kept {
                    return Err(ROW_DENIED);
                }
            }
            _ => return Err(NO_PAYLOAD),
        }
        cursor.expect_end()?;
        Ok(self.output)
    }

    /// Fails if the object that was just read as a row may be a page of rows.
    fn check_is_single_row(&self, row: Json) -> Result<(), FilterError> {
        let has_row_filter = self.rows.is_some() || !self.predicates.is_empty();
        for field in self.fields.iter().filter(|field| field.value.kind().is_container()) {
            page_detection::check_member(&field.key.decode(), field.value, has_row_filter)?;
        }
        if has_row_filter {
            page_detection::check_no_keyed_rows(row, self.tested_columns)?;
        }
        Ok(())
    }

    /// Follows `path` to the rows, and filters them.
    fn filter_envelope(
        &mut self,
        cursor: &mut Cursor<'t>,
        path: &[String],
        other_keys: OtherKeys,
    ) -> Result<(), FilterError> {
        let (segment, remaining_path) = match (path.split_first(), cursor.peek_kind()) {
            (None, Kind::Array) => return self.filter_array(cursor, true),
            (None, Kind::Object) => {
                return if self.filter_row(cursor)? { Ok(()) } else { Err(ROW_DENIED) };
            }
            (Some(split_path), Kind::Object) => split_path,
            _ => return Err(NO_ROWS),
        };
        let mut match_count = 0;
        self.output.push(b'{');
        cursor.read_object(|key, cursor| {
            let name = key.decode();
            if name == *segment {
                match_count += 1;
                self.write_key(key);
                return self.filter_envelope(cursor, remaining_path, other_keys);
            }
            let OtherKeys::Keep(kept_keys) = other_keys else { return Err(ITEMS_WITH_OTHER_KEYS) };
            let is_kept = kept_keys.iter().any(|kept| *kept == name);
            self.copy_member(key, cursor, if is_kept { self.envelope_mask } else { 0 })
        })?;
        self.output.push(b'}');
        match other_keys {
            _ if match_count == 1 => Ok(()),
            OtherKeys::Keep(_) => Err(NO_ROWS),
            OtherKeys::Reject => Err(ITEMS_WITH_OTHER_KEYS),
        }
    }

    /// Filters an array of rows. Inside an envelope, `permission.row` drops a non-object element.
    fn filter_array(
        &mut self,
        cursor: &mut Cursor<'t>,
        is_in_envelope: bool,
    ) -> Result<(), FilterError> {
        self.output.push(b'[');
        cursor.read_array(|cursor| {
            let output_length = self.output.len();
            self.write_separator();
            let is_kept = match cursor.peek_kind() {
                Kind::Object => self.filter_row(cursor)?,
                _ if is_in_envelope && self.rows.is_some() => cursor.read_value().map(|_| false)?,
                _ if self.rows.is_some() || self.columns.is_some() => {
                    return Err(FilterError::Failed("a row is not an object"));
                }
                _ => {
                    let element = cursor.read_value()?;
                    self.output.extend_from_slice(element.as_str().as_bytes());
                    self.clear_cells();
                    self.evaluate_predicates(element)?
                }
            };
            if !is_kept {
                self.output.truncate(output_length);
            }
            Ok(())
        })?;
        self.output.push(b']');
        Ok(())
    }

    /// Reads a row. If the caller may see it, writes its visible fields and returns true.
    fn filter_row(&mut self, cursor: &mut Cursor<'t>) -> Result<bool, FilterError> {
        let start = cursor.position();
        self.read_fields(cursor)?;
        let mask = match self.rows {
            Some(rows) => rows.get_row_mask(&self.cells)?,
            None => ProjectionMask::MAX,
        };
        if mask == 0 || !self.evaluate_predicates(Json::new_unchecked(cursor.slice_from(start)))? {
            return Ok(false);
        }
        self.write_fields(cursor, mask)?;
        Ok(true)
    }

    fn clear_cells(&mut self) {
        self.cells.fill(None);
        self.has_duplicate_cell = false;
    }

    fn read_fields(&mut self, cursor: &mut Cursor<'t>) -> Result<(), FilterError> {
        let mut field_count = 0;
        self.clear_cells();
        cursor.read_members(|cursor| -> Result<(), FilterError> {
            cursor.peek_kind();
            let start = cursor.position();
            if !self.fields.get(field_count).is_some_and(|it| cursor.skip_prefix(&it.key_prefix)) {
                if field_count == MAX_ROW_FIELDS {
                    return Err(TOO_MANY_FIELDS);
                }
                let key = cursor.read_key()?;
                self.cache_field(field_count, key, KeyPrefix::new(cursor.slice_from(start)));
            }
            let value = cursor.read_value()?;
            if let Some(field) = self.fields.get_mut(field_count) {
                field.span = start..cursor.position();
                field.value = value;
                if let Some(cell) = field.cell_index.and_then(|index| self.cells.get_mut(index))
                    && cell.replace(value).is_some()
                {
                    // The client might read either value. An object fails every row test.
                    *cell = Some(Json::EMPTY_OBJECT);
                    self.has_duplicate_cell = true;
                }
            }
            field_count += 1;
            Ok(())
        })?;
        self.fields.truncate(field_count);
        Ok(())
    }

    /// Makes `fields[index]` describe `key`.
    #[inline(never)]
    fn cache_field(&mut self, index: usize, key: JsonString<'t>, key_prefix: KeyPrefix<'t>) {
        if self.fields.get(index).is_some_and(|field| field.key.as_quoted() == key.as_quoted()) {
            return;
        }
        let name = key.decode();
        self.fields.truncate(index);
        self.fields.push(Field {
            key,
            key_prefix,
            mask: self.columns.map_or(ProjectionMask::MAX, |it| it.get_column_mask(&name)),
            cell_index: self.tested_columns.find_column(&name),
            span: 0..0,
            value: Json::EMPTY_OBJECT,
        });
    }

    #[inline]
    fn evaluate_predicates(&mut self, row: Json) -> Result<bool, FilterError> {
        for predicate in &mut self.predicates {
            let cells =
                predicate.cell_indexes.iter().map(|it| self.cells.get(*it).copied().flatten());
            if self.has_duplicate_cell || !predicate.evaluator.evaluate(row, cells)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes the fields that `row_mask` includes. Adjacent unchanged fields are copied together.
    fn write_fields(
        &mut self,
        cursor: &Cursor<'t>,
        row_mask: ProjectionMask,
    ) -> Result<(), FilterError> {
        let mut pending = 0..0;
        self.output.push(b'{');
        for index in 0..self.fields.len() {
            let Some(&Field { key, mask, ref span, value, .. }) = self.fields.get(index) else {
                break;
            };
            let mask = mask & row_mask;
            let mut may_remove_inside = || {
                value.kind().is_container()
                    && self.columns.is_some_and(|columns| {
                        columns.may_remove_from(value.as_str(), &mut self.search_buffer)
                    })
            };
            if mask & self.passthrough_mask != 0 || mask != 0 && !may_remove_inside() {
                let start = if pending.is_empty() { span.start } else { pending.start };
                pending = start..span.end;
                continue;
            }
            self.write_item(cursor.slice_range(std::mem::take(&mut pending)));
            if mask != 0 {
                self.write_key(key);
                self.copy_value(&mut value.cursor(), mask)?;
            }
        }
        self.write_item(cursor.slice_range(pending));
        self.output.push(b'}');
        Ok(())
    }

    /// Copies a member that is not a column of a row, or skips it if all of `mask` remove it.
    fn copy_member(
        &mut self,
        key: JsonString,
        cursor: &mut Cursor<'t>,
        mut mask: ProjectionMask,
    ) -> Result<(), FilterError> {
        if let Some(columns) = self.columns {
            mask &= columns.get_nested_field_mask(&key.decode());
        }
        if mask == 0 {
            cursor.read_value()?;
            return Ok(());
        }
        self.write_key(key);
        self.copy_value(cursor, mask)
    }

    /// Copies a value without the fields that every projection in `mask` removes.
    fn copy_value(
        &mut self,
        cursor: &mut Cursor<'t>,
        mask: ProjectionMask,
    ) -> Result<(), FilterError> {
        let is_filtered = mask & self.passthrough_mask == 0;
        match cursor.peek_kind() {
            Kind::Object if is_filtered => {
                self.output.push(b'{');
                cursor.read_object(|key, cursor| self.copy_member(key, cursor, mask))?;
                self.output.push(b'}');
            }
            Kind::Array if is_filtered => {
                self.output.push(b'[');
                cursor.read_array(|cursor| {
                    self.write_separator();
                    self.copy_value(cursor, mask)
                })?;
                self.output.push(b']');
            }
            _ => self.output.extend_from_slice(cursor.read_value()?.as_str().as_bytes()),
        }
        Ok(())
    }

    /// Writes `text`, unless it is empty, as the next part of the current object.
    #[inline]
    fn write_item(&mut self, text: &str) {
        if !text.is_empty() {
            self.write_separator();
            self.output.extend_from_slice(text.as_bytes());
        }
    }

    fn write_key(&mut self, key: JsonString) {
        self.write_item(key.as_quoted());
        self.output.push(b':');
    }

    /// No complete value ends in an opening bracket, so after one, the next item is the first.
    #[inline]
    fn write_separator(&mut self) {
        if !matches!(self.output.last(), Some(b'{' | b'[')) {
            self.output.push(b',');
        }
    }
}
