//! Why an argument cannot be sent. No message contains an argument's value.

use toolgate_protocol::{Reason, RpcError};
use toolgate_validate::mapping::MappingError;

/// The limit for the URL and headers together, which is Envoy's default.
pub const MAX_HEAD_BYTES: usize = 60 << 10;
/// The limit for the number of headers, which is Envoy's default.
pub const MAX_HEADER_COUNT: usize = 100;
/// A form repeats a name for each item, so it can be far larger than its JSON.
pub const MAX_FORM_BYTES: usize = 32 << 20;
/// A part's headers are far larger than an item in a list of numbers.
pub const MAX_PART_COUNT: usize = 10_000;
/// The limit for the name of a multipart part or of a `deepObject` parameter.
pub const MAX_NAME_BYTES: usize = 1024;

/// What is wrong with an argument. The message continues a sentence that names the argument.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SerializationError {
    /// The tool's mapping has no location for it.
    #[error(transparent)]
    Unmapped(#[from] MappingError),
    /// A path placeholder has no value.
    #[error("is missing, and the path needs it")]
    Missing,
    /// It would remove a path segment or move up the path.
    #[error("is part of the path, so it cannot be empty or have a `.` or `..` segment")]
    ChangesPath,
    /// A header value has a control character.
    #[error("has a control character, which a header cannot contain")]
    ControlCharacter,
    /// An item contains the delimiter of its style.
    #[error("has an item that contains the delimiter, which the backend would read as two items")]
    ContainsDelimiter,
    /// Another argument is the whole body.
    #[error("cannot be sent together with the argument that is the whole body")]
    ConflictsWithBody,
    /// The whole body of a form is not an object.
    #[error("must be an object, since its members are the fields of a form")]
    NotAnObject,
    /// A multipart body has too many parts.
    #[error("has too many items: a multipart body may have {MAX_PART_COUNT} parts")]
    TooManyParts,
    /// A generated parameter name is too long.
    #[error("produces a name that is too long: the limit is {MAX_NAME_BYTES} bytes")]
    NameTooLong,
    /// An upload is not base64.
    #[error("is not valid base64")]
    InvalidBase64,
    /// The URL and headers are too large.
    #[error(
        "is too long once encoded: the limit for the URL and headers is {MAX_HEAD_BYTES} bytes and {MAX_HEADER_COUNT} headers"
    )]
    HeadTooLarge,
    /// The form is too large.
    #[error("is too long once encoded: the limit for a form is {MAX_FORM_BYTES} bytes")]
    FormTooLarge,
}

/// An argument that cannot be written into the request.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("The argument `{argument}` {cause}")]
pub struct ArgumentError {
    argument: String,
    cause: SerializationError,
}

impl ArgumentError {
    /// An error for the argument named `argument`.
    pub fn new(argument: &str, cause: impl Into<SerializationError>) -> ArgumentError {
        ArgumentError { argument: argument.into(), cause: cause.into() }
    }
}

impl From<ArgumentError> for RpcError {
    fn from(error: ArgumentError) -> RpcError {
        RpcError::new(Reason::UnsendableArgument, error.to_string())
    }
}
