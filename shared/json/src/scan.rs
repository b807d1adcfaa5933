//! Validates JSON tokens and values on raw bytes.
//!
//! These functions are the hot loops of the crate. They take the offset as an argument, and not
//! through a `Cursor`, so that it stays in a register.

use crate::error::Error;
use crate::string::{StringScanner, find_string_end};

/// The nesting levels that one call of [`find_container_end`] tracks in its `u64` bit stack.
const BIT_STACK_DEPTH: usize = 63;

/// Advances `offset` past whitespace and returns the byte there. Returns 0 at the end of the input
/// or at a control character.
#[inline(always)]
pub(crate) fn skip_whitespace(bytes: &[u8], offset: &mut usize) -> u8 {
    loop {
        match bytes.get(*offset) {
            Some(byte) if *byte > b' ' => return *byte,
            Some(b' ' | b'\n' | b'\r' | b'\t') => *offset += 1,
            _ => return 0,
        }
    }
}

/// Advances `offset` past optional whitespace and the byte `expected`.
#[inline(always)]
pub(crate) fn expect_byte(bytes: &[u8], offset: &mut usize, expected: u8) -> Result<(), Error> {
    if bytes.get(*offset) != Some(&expected) && skip_whitespace(bytes, offset) != expected {
        return Err(Error::unexpected_at(bytes, *offset));
    }
    *offset += 1;
    Ok(())
}

/// Advances `offset` past the comma or `closing_bracket` that follows an item. Returns true for a
/// comma.
#[inline(always)]
pub(crate) fn consume_separator(
    bytes: &[u8],
    offset: &mut usize,
    closing_bracket: u8,
) -> Result<bool, Error> {
    if bytes.get(*offset) == Some(&b',') {
        *offset += 1;
        return Ok(true);
    }
    let separator = skip_whitespace(bytes, offset);
    if separator != b',' && separator != closing_bracket {
        return Err(Error::unexpected_at(bytes, *offset));
    }
    *offset += 1;
    Ok(separator == b',')
}

/// Validates the value at `offset` and returns the offset after it.
#[inline(always)]
pub(crate) fn find_value_end(
    bytes: &[u8],
    mut offset: usize,
    remaining_depth: usize,
) -> Result<usize, Error> {
    match skip_whitespace(bytes, &mut offset) {
        b'{' | b'[' => find_container_end(bytes, offset, remaining_depth),
        first_byte => find_scalar_end(bytes, offset, first_byte),
    }
}

/// Returns the offset after the one or more decimal digits at `offset`.
#[inline(always)]
fn find_digits_end(bytes: &[u8], mut offset: usize) -> Result<usize, Error> {
    let start = offset;
    while bytes.get(offset).is_some_and(u8::is_ascii_digit) {
        offset += 1;
    }
    if offset > start { Ok(offset) } else { Err(Error::unexpected_at(bytes, offset)) }
}

/// Validates the string, number or literal at `offset` and returns the offset after it.
#[inline(always)]
fn find_scalar_end(bytes: &[u8], mut offset: usize, first_byte: u8) -> Result<usize, Error> {
    let expect_literal = |literal: &[u8]| match bytes.get(offset..offset + literal.len()) {
        Some(actual) if actual == literal => Ok(offset + literal.len()),
        _ => Err(Error::Syntax(offset)),
    };
    if first_byte == b'"' {
        return find_string_end(bytes, offset + 1).map(|end| end.offset);
    }
    if first_byte > b'9' {
        return match first_byte {
            b't' => expect_literal(b"true"),
            b'f' => expect_literal(b"false"),
            _ => expect_literal(b"null"),
        };
    }
    offset += usize::from(first_byte == b'-');
    offset =
        if bytes.get(offset) == Some(&b'0') { offset + 1 } else { find_digits_end(bytes, offset)? };
    if bytes.get(offset) == Some(&b'.') {
        offset = find_digits_end(bytes, offset + 1)?;
    }
    if matches!(bytes.get(offset), Some(b'e' | b'E')) {
        let has_sign = matches!(bytes.get(offset + 1), Some(b'+' | b'-'));
        offset = find_digits_end(bytes, offset + 1 + usize::from(has_sign))?;
    }
    Ok(offset)
}

/// Validates the array or object at `offset` and returns the offset after it.
///
/// This loop accounts for most of the CPU time of a large result. It recurses only once per
/// [`BIT_STACK_DEPTH`] levels of nesting.
#[inline(never)]
fn find_container_end(
    bytes: &[u8],
    mut offset: usize,
    remaining_depth: usize,
) -> Result<usize, Error> {
    let mut strings = StringScanner::new(offset);
    // Below a sentinel 1, one bit per open container: 1 for an object and 0 for an array.
    let mut stack = 1_u64;
    loop {
        let first_byte = skip_whitespace(bytes, &mut offset);
        // In ASCII, `[` and `{` differ only in bit 0x20, and each closing bracket is 2 above its
        // opening bracket.
        let mut has_next_item = if first_byte == b'"' {
            offset = strings.find_end(bytes, offset + 1)?;
            false
        } else if first_byte | 0x20 != b'{' {
            offset = find_scalar_end(bytes, offset, first_byte)?;
            false
        } else if let depth @ ..BIT_STACK_DEPTH = stack.ilog2() as usize {
            if depth >= remaining_depth {
                return Err(Error::TooDeep);
            }
            offset += 1;
            let is_empty = skip_whitespace(bytes, &mut offset) == first_byte + 2;
            offset += usize::from(is_empty);
            stack = if is_empty { stack } else { stack << 1 | u64::from(first_byte == b'{') };
            !is_empty
        } else {
            offset = find_container_end(bytes, offset, remaining_depth - BIT_STACK_DEPTH)?;
            false
        };
        while !has_next_item {
            if stack == 1 {
                return Ok(offset);
            }
            let closing_bracket = if stack & 1 == 1 { b'}' } else { b']' };
            has_next_item = consume_separator(bytes, &mut offset, closing_bracket)?;
            if !has_next_item {
                stack >>= 1;
            }
        }
        if stack & 1 == 1 {
            expect_byte(bytes, &mut offset, b'"')?;
            offset = strings.find_end(bytes, offset)?;
            expect_byte(bytes, &mut offset, b':')?;
        }
    }
}
