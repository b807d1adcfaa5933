//! The allowed characters of identifiers.

/// Returns true if `text` is not empty and contains only `A-Za-z0-9._-`, as required for the names
/// of tools and placeholders.
pub fn is_valid_name(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// Returns true if `text` is an OAuth scope token (RFC 6749, section 3.3), which can be quoted in a
/// `WWW-Authenticate` header without escaping.
pub fn is_valid_scope(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
}
