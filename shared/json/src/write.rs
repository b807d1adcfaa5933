//! Writes JSON objects and strings to a byte buffer.

use crate::escape::write_quoted;

/// Appends one JSON object to a buffer, member by member. Dropping it writes the closing brace.
pub struct ObjectWriter<'a> {
    output: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    /// Starts an object at the end of `output`.
    pub fn new(output: &'a mut Vec<u8>) -> Self {
        output.push(b'{');
        ObjectWriter { output, is_empty: true }
    }

    /// Continues an unclosed object at the end of `output`, which must have at least one member.
    pub fn resume(output: &'a mut Vec<u8>) -> Self {
        ObjectWriter { output, is_empty: false }
    }

    /// Returns the text of a new object whose members `write_members` writes.
    pub fn build_string(write_members: impl FnOnce(&mut ObjectWriter)) -> String {
        let mut output = Vec::with_capacity(256);
        write_members(&mut ObjectWriter::new(&mut output));
        into_string(output)
    }

    /// Writes `key` and a colon, and returns the buffer. The caller must append one JSON value.
    pub fn write_key(&mut self, key: &str) -> &mut Vec<u8> {
        if !self.is_empty {
            self.output.push(b',');
        }
        self.is_empty = false;
        write_quoted(key, self.output);
        self.output.push(b':');
        self.output
    }

    /// Writes a member whose value is the string `text`.
    pub fn write_string(&mut self, key: &str, text: &str) -> &mut Self {
        write_quoted(text, self.write_key(key));
        self
    }

    /// Writes a member whose value is `json`, which is copied verbatim and must be valid JSON.
    pub fn write_json(&mut self, key: &str, json: &str) -> &mut Self {
        self.write_key(key).extend_from_slice(json.as_bytes());
        self
    }

    /// Writes a string member, unless `text` is `None`.
    pub fn write_optional_string(&mut self, key: &str, text: Option<&str>) -> &mut Self {
        if let Some(text) = text {
            self.write_string(key, text);
        }
        self
    }

    /// Writes a member whose value is `json` verbatim, unless `json` is `None`.
    pub fn write_optional_json(&mut self, key: &str, json: Option<&str>) -> &mut Self {
        if let Some(json) = json {
            self.write_json(key, json);
        }
        self
    }

    /// Starts a member whose value is an object, and returns the writer of that object.
    pub fn begin_object(&mut self, key: &str) -> ObjectWriter<'_> {
        ObjectWriter::new(self.write_key(key))
    }
}

impl Drop for ObjectWriter<'_> {
    fn drop(&mut self) {
        self.output.push(b'}');
    }
}

/// Converts a buffer that this crate's writers filled to a `String`.
///
/// The writers take only UTF-8 input, so the conversion cannot fail for their output. Any other
/// invalid buffer gives an empty string.
pub fn into_string(output: Vec<u8>) -> String {
    String::from_utf8(output).unwrap_or_default()
}

/// Returns `text` as a JSON string, escaped and in quotes.
pub fn to_json_string(text: &str) -> String {
    let mut output = Vec::with_capacity(text.len() + 2);
    write_quoted(text, &mut output);
    into_string(output)
}
