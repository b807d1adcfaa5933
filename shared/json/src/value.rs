//! The [`Json`] type, and its methods that need no cursor. The others are in `parse.rs`.

use crate::string::JsonString;
use std::borrow::Cow;

/// Up to this many keys, duplicates are found by pairwise comparison and not by sorting.
const MAX_PAIRWISE_KEYS: usize = 32;

/// The type of a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `{...}`
    Object,
    /// `[...]`
    Array,
    /// `"..."`
    String,
    /// An integer or a decimal number.
    Number,
    /// `true` or `false`.
    Boolean,
    /// `null`
    Null,
}

impl Kind {
    /// Returns the type of the value that starts with `first_byte`. A byte that starts no value
    /// gives [`Kind::Number`].
    #[inline]
    pub fn from_first_byte(first_byte: u8) -> Kind {
        match first_byte {
            b'"' => Kind::String,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b't' | b'f' => Kind::Boolean,
            b'n' => Kind::Null,
            _ => Kind::Number,
        }
    }

    /// Returns true for an object or an array.
    pub fn is_container(self) -> bool {
        matches!(self, Kind::Object | Kind::Array)
    }
}

/// The source text of one validated JSON value, without surrounding whitespace.
///
/// Each access to a member or element scans the text again, so use [`Json::cursor`] to traverse a
/// nested value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    /// The value `{}`.
    pub const EMPTY_OBJECT: Json<'static> = Json("{}");

    /// Wraps `text` without validating it. The caller must know that it is one valid JSON value.
    /// Invalid text causes no panic, but accessors then return empty or partial results.
    #[inline]
    pub fn new_unchecked(text: &'a str) -> Self {
        Json(text)
    }

    /// Returns the source text.
    #[inline]
    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// Returns the value's type.
    #[inline]
    pub fn kind(self) -> Kind {
        Kind::from_first_byte(self.0.bytes().next().unwrap_or(b'n'))
    }

    /// Returns true if the value's type is `kind`.
    pub fn is_kind(self, kind: Kind) -> bool {
        self.kind() == kind
    }

    /// Returns the decoded value of a string, or `None` for any other type.
    #[inline]
    pub fn decode_string(self) -> Option<Cow<'a, str>> {
        if !self.is_kind(Kind::String) {
            return None;
        }
        Some(JsonString { source: self.0, has_escapes: self.0.contains('\\') }.decode())
    }

    /// Returns the decoded value of a string, or the compact JSON text of any other type.
    pub fn to_unquoted_text(self) -> Cow<'a, str> {
        self.decode_string().unwrap_or_else(|| self.to_compact_text())
    }

    /// Returns the source text without whitespace between tokens.
    pub fn to_compact_text(self) -> Cow<'a, str> {
        if !self.kind().is_container() || !self.0.bytes().any(|byte| byte <= b' ') {
            return Cow::Borrowed(self.0);
        }
        let mut is_in_string = false;
        let mut is_escaped = false;
        let significant_chars = self.0.chars().filter(|character| {
            is_in_string ^= *character == '"' && !is_escaped;
            is_escaped = *character == '\\' && !is_escaped;
            is_in_string || *character > ' '
        });
        Cow::Owned(significant_chars.collect())
    }

    /// Returns true if two of an object's decoded `keys` are equal. It may reorder `keys`.
    pub fn has_duplicates(keys: &mut [Cow<'_, str>]) -> bool {
        if keys.len() > MAX_PAIRWISE_KEYS {
            keys.sort_unstable();
            return keys.windows(2).any(|pair| pair.first() == pair.last());
        }
        // A 64-bit Bloom filter skips most comparisons: keys nearly always differ in their length,
        // first byte or last byte.
        let mut bloom_filter = 0_u64;
        for (index, key) in keys.iter().enumerate() {
            let first_byte = usize::from(key.as_bytes().first().copied().unwrap_or(0));
            let last_byte = usize::from(key.as_bytes().last().copied().unwrap_or(0));
            let bit = 1 << ((key.len() * 7 + first_byte * 3 + last_byte) % 64);
            if bloom_filter & bit != 0 && keys.iter().take(index).any(|earlier| earlier == key) {
                return true;
            }
            bloom_filter |= bit;
        }
        false
    }
}
