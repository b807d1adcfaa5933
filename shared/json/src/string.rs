//! Finds the end of a JSON string, validates its escape sequences, and decodes it.

use crate::error::Error;
use crate::simd::{SpecialBytes, load_block};
use std::borrow::Cow;
use wide::u8x16;

/// The source text of a validated JSON string.
#[derive(Clone, Copy, Debug)]
pub struct JsonString<'a> {
    pub(crate) source: &'a str,
    pub(crate) has_escapes: bool,
}

impl<'a> JsonString<'a> {
    /// Returns the source text, with its quotes and escape sequences.
    pub fn as_quoted(&self) -> &'a str {
        self.source
    }

    /// Returns the string's value. It allocates only if the source has an escape sequence.
    #[inline]
    pub fn decode(&self) -> Cow<'a, str> {
        if self.has_escapes {
            return Cow::Owned(self.unescape());
        }
        Cow::Borrowed(self.source.get(1..self.source.len().saturating_sub(1)).unwrap_or_default())
    }

    #[inline(never)]
    fn unescape(&self) -> String {
        serde_json::from_str(self.source).unwrap_or_default()
    }
}

/// The source text of a key and its colon, prepared for fast comparison.
///
/// The rows of a result usually have the same keys in the same order, so
/// [`Cursor::skip_prefix`](crate::Cursor::skip_prefix) can match the previous row's text without
/// parsing it again.
#[derive(Clone, Copy)]
pub struct KeyPrefix<'a> {
    pub(crate) text: &'a str,
    first_block: u8x16,
    /// One bit for each byte of `first_block` that belongs to `text`.
    mask: u32,
}

impl<'a> KeyPrefix<'a> {
    /// Prepares `text`, which must be source text that a cursor has already validated.
    pub fn new(text: &'a str) -> Self {
        let first_block = load_block(text.as_bytes(), 0);
        KeyPrefix { text, first_block, mask: (1 << text.len().min(16)) - 1 }
    }

    #[inline(always)]
    pub(crate) fn matches_at(&self, bytes: &[u8], offset: usize) -> bool {
        load_block(bytes, offset).simd_eq(self.first_block).to_bitmask() & self.mask == self.mask
            && (self.text.len() <= 16
                || bytes.get(offset..).is_some_and(|rest| rest.starts_with(self.text.as_bytes())))
    }
}

/// Finds the ends of consecutive strings, using a cached bitmask of the special bytes in a 64-byte
/// window. A lookup in the bitmask avoids the latency of a vector load at the start of each string.
pub(crate) struct StringScanner {
    special_bytes: SpecialBytes,
    window_start: usize,
    window_bitmask: u64,
}

impl StringScanner {
    /// Creates a scanner whose window ends at `offset`, so that the first lookup loads a new one.
    #[inline(always)]
    pub fn new(offset: usize) -> StringScanner {
        StringScanner {
            special_bytes: SpecialBytes::load(),
            window_start: offset.wrapping_sub(64),
            window_bitmask: 0,
        }
    }

    /// Returns the offset after the closing quote of the string whose content starts at `offset`.
    #[inline(always)]
    pub fn find_end(&mut self, bytes: &[u8], mut offset: usize) -> Result<usize, Error> {
        let window_offset = offset.wrapping_sub(self.window_start);
        let mut remaining_bits =
            if window_offset < 64 { self.window_bitmask >> window_offset } else { 0 };
        while remaining_bits == 0 {
            offset = offset.max(self.window_start.wrapping_add(64));
            self.window_start = offset;
            let Some(window) = bytes.get(offset..).and_then(|rest| rest.first_chunk::<64>()) else {
                // Fewer than 64 bytes remain.
                let end = find_string_end(bytes, offset)?.offset;
                self.window_start = end.wrapping_sub(64);
                self.window_bitmask = 0;
                return Ok(end);
            };
            let (blocks, _) = window.as_chunks::<16>();
            self.window_bitmask = blocks
                .iter()
                .map(|block| self.special_bytes.compute_bitmask(u8x16::from_array(*block)))
                .rev()
                .fold(0, |bits, mask| bits << 16 | u64::from(mask));
            remaining_bits = self.window_bitmask;
        }
        offset += remaining_bits.trailing_zeros() as usize;
        if bytes.get(offset) == Some(&b'"') {
            Ok(offset + 1)
        } else {
            find_escaped_string_end(bytes, offset)
        }
    }
}

/// The result of scanning one string.
pub(crate) struct StringEnd {
    /// The offset after the closing quote.
    pub offset: usize,
    pub has_escapes: bool,
}

/// Finds the end of the string whose content starts at `offset`.
#[inline(always)]
pub(crate) fn find_string_end(bytes: &[u8], mut offset: usize) -> Result<StringEnd, Error> {
    let special_bytes = SpecialBytes::load();
    loop {
        let bitmask = special_bytes.compute_bitmask(load_block(bytes, offset));
        if bitmask == 0 {
            offset += 16;
            continue;
        }
        offset += bitmask.trailing_zeros() as usize;
        return match bytes.get(offset) {
            Some(b'"') => Ok(StringEnd { offset: offset + 1, has_escapes: false }),
            _ => find_escaped_string_end(bytes, offset)
                .map(|offset| StringEnd { offset, has_escapes: true }),
        };
    }
}

/// Returns the offset after a string's closing quote, given the `offset` of its first backslash or
/// control character.
///
/// A string that embeds JSON has an escaped quote every few bytes, so the escaped bytes are computed
/// for 16 bytes at once. A byte is escaped if it follows a run of backslashes of odd length, and the
/// borrows of one subtraction give the parity of every run.
#[inline(never)]
fn find_escaped_string_end(bytes: &[u8], mut offset: usize) -> Result<usize, Error> {
    const ODD_BITS: u32 = 0xaaaa_aaaa;
    let special_bytes = SpecialBytes::load();
    // 1 if the previous block ended with a backslash that escapes this block's first byte.
    let mut escape_carry = 0;
    // The low half of a surrogate pair is validated together with the high half.
    let mut validated_end = 0;
    loop {
        let block = load_block(bytes, offset);
        let quotes = block.simd_eq(special_bytes.quote).to_bitmask();
        let backslashes = block.simd_eq(special_bytes.backslash).to_bitmask();
        let escape_candidates = backslashes & !escape_carry;
        let run_parity =
            ((escape_candidates << 1) | ODD_BITS).wrapping_sub(escape_candidates) ^ ODD_BITS;
        let escaped = (run_parity ^ (backslashes | escape_carry)) & 0xffff;
        escape_carry = (run_parity & backslashes) >> 15;
        // The index of the first unescaped quote or control character, or 16 if there is none.
        let stop_index =
            ((quotes & !escaped) | special_bytes.match_controls(block).to_bitmask() | 1 << 16)
                .trailing_zeros();
        // `\"` and `\\` are always valid. Every other escape sequence is validated individually.
        let mut other_escapes = escaped & !quotes & !backslashes & ((2 << stop_index) - 1);
        while other_escapes != 0 {
            let escape_offset = offset + other_escapes.trailing_zeros() as usize;
            if escape_offset >= validated_end {
                validated_end = validate_escape(bytes, escape_offset)?;
            }
            other_escapes &= other_escapes - 1;
        }
        if stop_index < 16 {
            let stop_offset = offset + stop_index as usize;
            return if bytes.get(stop_offset) == Some(&b'"') {
                Ok(stop_offset + 1)
            } else {
                Err(Error::unexpected_at(bytes, stop_offset))
            };
        }
        offset += 16;
    }
}

/// Validates the escape sequence whose backslash precedes `offset`, and returns the offset after it.
/// An unpaired surrogate is rejected, because it has no UTF-8 encoding.
#[inline]
fn validate_escape(bytes: &[u8], offset: usize) -> Result<usize, Error> {
    let parse_code_unit = |offset: usize| {
        let digits = bytes.get(offset..)?.first_chunk::<4>()?;
        digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?))
    };
    match bytes.get(offset) {
        Some(b'/' | b'b' | b'f' | b'n' | b'r' | b't') => Ok(offset + 1),
        Some(b'u') => match parse_code_unit(offset + 1) {
            Some(0xd800..0xdc00)
                if bytes.get(offset + 5..offset + 7) == Some(b"\\u")
                    && matches!(parse_code_unit(offset + 7), Some(0xdc00..0xe000)) =>
            {
                Ok(offset + 11)
            }
            Some(0xd800..0xe000) | None => Err(Error::Syntax(offset)),
            Some(_) => Ok(offset + 5),
        },
        _ => Err(Error::unexpected_at(bytes, offset)),
    }
}
