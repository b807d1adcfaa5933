//! A streaming reader that validates JSON text as it advances.

use crate::error::Error;
use crate::scan::{consume_separator, expect_byte, find_value_end, skip_whitespace};
use crate::string::{JsonString, KeyPrefix, find_string_end};
use crate::value::{Json, Kind};
use std::borrow::Cow;
use std::ops::Range;

/// A position in JSON text. Each read method validates and consumes its input, or returns an error.
#[derive(Clone)]
pub struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    /// How many more levels of arrays and objects may be entered.
    remaining_depth: usize,
}

impl<'a> Cursor<'a> {
    /// Creates a cursor at the start of `text` that allows `max_depth` levels of nesting.
    ///
    /// `max_depth` also bounds the recursion, so it must be at most a few hundred.
    pub fn new(text: &'a str, max_depth: usize) -> Self {
        Cursor { text, offset: 0, remaining_depth: max_depth }
    }

    /// Returns the offset of the next byte to read.
    #[inline]
    pub fn position(&self) -> usize {
        self.offset
    }

    /// Returns the source text in `range`, whose bounds come from [`Cursor::position`].
    #[inline]
    pub fn slice_range(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    /// Returns the source text from the earlier position `start` to the current position.
    #[inline]
    pub fn slice_from(&self, start: usize) -> &'a str {
        self.slice_range(start..self.offset)
    }

    /// Skips whitespace and returns the type of the next value, judging by its first byte only.
    #[inline]
    pub fn peek_kind(&mut self) -> Kind {
        Kind::from_first_byte(skip_whitespace(self.text.as_bytes(), &mut self.offset))
    }

    /// Reads one value of any type.
    #[inline]
    pub fn read_value(&mut self) -> Result<Json<'a>, Error> {
        skip_whitespace(self.text.as_bytes(), &mut self.offset);
        let start = self.offset;
        self.offset = find_value_end(self.text.as_bytes(), start, self.remaining_depth)?;
        Ok(Json::new_unchecked(self.slice_from(start)))
    }

    /// Reads one string.
    #[inline]
    pub fn read_string(&mut self) -> Result<JsonString<'a>, Error> {
        expect_byte(self.text.as_bytes(), &mut self.offset, b'"')?;
        let start = self.offset - 1;
        let end = find_string_end(self.text.as_bytes(), self.offset)?;
        self.offset = end.offset;
        Ok(JsonString { source: self.slice_from(start), has_escapes: end.has_escapes })
    }

    /// Reads one object. `read_value` is called with each key, and must read that member's value.
    #[inline]
    pub fn read_object<E: From<Error>>(
        &mut self,
        mut read_value: impl FnMut(JsonString<'a>, &mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.read_members(|cursor| read_value(cursor.read_key()?, cursor))
    }

    /// Reads one object. Each call of `read_member` must read one key and its value.
    #[inline(always)]
    pub fn read_members<E: From<Error>>(
        &mut self,
        read_member: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.read_container(b'{', b'}', read_member)
    }

    /// Reads a member's key and the colon after it.
    #[inline]
    pub fn read_key(&mut self) -> Result<JsonString<'a>, Error> {
        let key = self.read_string()?;
        expect_byte(self.text.as_bytes(), &mut self.offset, b':')?;
        Ok(key)
    }

    /// Consumes `prefix` and returns true if the remaining text starts with it.
    #[inline(always)]
    pub fn skip_prefix(&mut self, prefix: &KeyPrefix) -> bool {
        let is_match = prefix.matches_at(self.text.as_bytes(), self.offset);
        if is_match {
            self.offset += prefix.text.len();
        }
        is_match
    }

    /// Reads one array. Each call of `read_element` must read one element.
    #[inline]
    pub fn read_array<E: From<Error>>(
        &mut self,
        read_element: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.read_container(b'[', b']', read_element)
    }

    /// Reads one value, and returns [`Error::DuplicateKey`] if any object in it has two keys that
    /// are equal after decoding.
    pub fn read_value_with_unique_keys(&mut self) -> Result<Json<'a>, Error> {
        skip_whitespace(self.text.as_bytes(), &mut self.offset);
        let start = self.offset;
        self.check_unique_keys(&mut Vec::with_capacity(16))?;
        Ok(Json::new_unchecked(self.slice_from(start)))
    }

    /// Returns an error unless only whitespace remains.
    pub fn expect_end(&mut self) -> Result<(), Error> {
        skip_whitespace(self.text.as_bytes(), &mut self.offset);
        if self.offset == self.text.len() { Ok(()) } else { Err(Error::Syntax(self.offset)) }
    }

    #[inline(always)]
    fn read_container<E: From<Error>>(
        &mut self,
        opening_bracket: u8,
        closing_bracket: u8,
        mut read_item: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let bytes = self.text.as_bytes();
        expect_byte(bytes, &mut self.offset, opening_bracket)?;
        self.remaining_depth = self.remaining_depth.checked_sub(1).ok_or(Error::TooDeep)?;
        let mut has_next_item = skip_whitespace(bytes, &mut self.offset) != closing_bracket;
        self.offset += usize::from(!has_next_item);
        while has_next_item {
            read_item(self)?;
            has_next_item = consume_separator(bytes, &mut self.offset, closing_bracket)?;
        }
        self.remaining_depth += 1;
        Ok(())
    }

    /// `key_stack` contains the keys read so far in all enclosing objects, so that one allocation
    /// serves the entire value.
    fn check_unique_keys(&mut self, key_stack: &mut Vec<Cow<'a, str>>) -> Result<(), Error> {
        match self.peek_kind() {
            Kind::Array => self.read_array(|cursor| cursor.check_unique_keys(key_stack)),
            Kind::Object => {
                let outer_key_count = key_stack.len();
                self.read_object(|key, cursor| {
                    key_stack.push(key.decode());
                    cursor.check_unique_keys(key_stack)
                })?;
                if key_stack.get_mut(outer_key_count..).is_some_and(Json::has_duplicates) {
                    return Err(Error::DuplicateKey);
                }
                key_stack.truncate(outer_key_count);
                Ok(())
            }
            _ => self.read_value().map(drop),
        }
    }
}
