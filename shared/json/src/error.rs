//! The error type of the JSON reader.

/// Why a text was rejected as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The byte at this offset violates the JSON grammar.
    #[error("invalid JSON at byte {0}")]
    Syntax(usize),
    /// The text ends inside a value.
    #[error("unexpected end of JSON input")]
    Truncated,
    /// Arrays and objects are nested deeper than the `max_depth` that the caller passed.
    #[error("the JSON exceeds the maximum nesting depth")]
    TooDeep,
    /// An object has two members with the same key, and the caller requires unique keys.
    #[error("an object has a duplicate key")]
    DuplicateKey,
}

impl Error {
    /// Returns the error for unexpected input at `offset`, which may be past the end of `bytes`.
    #[cold]
    pub(crate) fn unexpected_at(bytes: &[u8], offset: usize) -> Error {
        if offset < bytes.len() { Error::Syntax(offset) } else { Error::Truncated }
    }
}
