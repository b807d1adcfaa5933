//! HTTP messages. Headers use the host's memory layout, so passing them to it takes one copy.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

/// A list of HTTP headers. Names are in lower case. Values are bytes, since a client may send any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers {
    /// Each name and value, with a zero byte after it.
    data: Vec<u8>,
    spans: Vec<HeaderSpan>,
}

/// The location of one header in the data of a [`Headers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct HeaderSpan {
    /// The offset of the name. The value follows the name's zero byte.
    start: u32,
    name_length: u32,
    value_length: u32,
}

/// A complete HTTP response.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpResponse {
    /// The headers, `:status` included.
    pub headers: Headers,
    /// The body, which may be empty.
    pub body: Vec<u8>,
}

/// The part of a REST request that a tool's arguments determine.
#[derive(Debug, Serialize, Deserialize)]
pub struct HttpRequest {
    /// The path and query, without the backend's base path.
    pub target: String,
    /// Headers that take precedence over forwarded and default ones.
    pub headers: Headers,
    /// The body, which may be empty.
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

/// How the end of an HTTP body is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Framing {
    /// By `content-length`.
    Length(usize),
    /// By `transfer-encoding: chunked`.
    Chunked,
    /// Only by the end of the stream, which trailers may mark.
    EndOfStream,
}

const BASE64_PREFIX: &str = "=?base64?";
const BASE64_SUFFIX: &str = "?=";

impl Headers {
    /// The media type of server-sent events.
    pub const EVENT_STREAM: &str = "text/event-stream";
    /// The client's headers that are forwarded to a backend.
    pub const FORWARDED: [&str; 4] =
        ["accept-language", "traceparent", "tracestate", "x-correlation-id"];

    /// An empty list with capacity for a typical request.
    pub fn new() -> Self {
        Headers { data: Vec::with_capacity(384), spans: Vec::with_capacity(16) }
    }

    /// Reads the host's layout: a count, the lengths of each pair, then the pairs.
    pub fn decode(data: Vec<u8>) -> Self {
        let mut words = data.as_chunks::<4>().0.iter().map(|word| u32::from_le_bytes(*word));
        let count = words.next().unwrap_or(0).min(data.len() as u32 / 8);
        let mut start = 4 + count * 8;
        let mut spans = Vec::with_capacity(count as usize);
        for _ in 0..count {
            let name_length = words.next().unwrap_or(0);
            let value_length = words.next().unwrap_or(0);
            spans.push(HeaderSpan { start, name_length, value_length });
            start = start.wrapping_add(name_length).wrapping_add(value_length).wrapping_add(2);
        }
        Headers { data, spans }
    }

    /// Writes the layout that [`Headers::decode`] reads.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(4 + self.spans.len() * 8 + self.data.len());
        out.extend((self.spans.len() as u32).to_le_bytes());
        for span in &self.spans {
            out.extend(span.name_length.to_le_bytes());
            out.extend(span.value_length.to_le_bytes());
        }
        let start = self.spans.first().map_or(self.data.len(), |span| span.start as usize);
        out.extend_from_slice(self.data.get(start..).unwrap_or_default());
        out
    }

    /// Appends a header. `name` must be in lower case.
    pub fn push(&mut self, name: &str, value: impl AsRef<[u8]>) -> &mut Self {
        self.push_bytes(name.as_bytes(), value.as_ref())
    }

    /// Appends a header whose name is given as bytes.
    pub fn push_bytes(&mut self, name: &[u8], value: &[u8]) -> &mut Self {
        self.spans.push(HeaderSpan {
            start: self.data.len() as u32,
            name_length: name.len() as u32,
            value_length: value.len() as u32,
        });
        for bytes in [name, value] {
            self.data.extend_from_slice(bytes);
            self.data.push(0);
        }
        self
    }

    /// Iterates over the names and values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.spans.iter().filter_map(|span| self.get_pair(*span))
    }

    /// Iterates over every value of the header `name`.
    pub fn get_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        let candidates = self.spans.iter().filter(|span| span.name_length as usize == name.len());
        candidates
            .filter_map(|span| self.get_pair(*span))
            .filter(|(candidate, _)| *candidate == name.as_bytes())
            .map(|(_, value)| value)
    }

    /// The approximate size of the headers on the wire.
    pub fn byte_count(&self) -> usize {
        self.data.len()
    }

    /// Whether the header `name` is present.
    pub fn has(&self, name: &str) -> bool {
        self.get_all(name).next().is_some()
    }

    /// Returns the value of the header `name`. A header that is repeated or is not UTF-8 is
    /// ambiguous, so it is returned as U+FFFD, which equals no valid value.
    pub fn get(&self, name: &str) -> Option<&str> {
        let mut values = self.get_all(name);
        let first = values.next()?;
        match std::str::from_utf8(first) {
            Ok(value) if values.next().is_none() => Some(value),
            _ => Some("\u{fffd}"),
        }
    }

    /// The `:status`, or 0 if there is none.
    pub fn status(&self) -> u16 {
        self.get(":status").and_then(|status| status.parse().ok()).unwrap_or(0)
    }

    /// How the end of the body that follows these headers is known.
    pub fn framing(&self) -> Framing {
        match self.content_length() {
            Some(length) => Framing::Length(length),
            None if self.has("transfer-encoding") => Framing::Chunked,
            None => Framing::EndOfStream,
        }
    }

    /// The `content-length`, saturated at `usize::MAX`.
    pub fn content_length(&self) -> Option<usize> {
        self.get("content-length")
            .and_then(|length| length.parse::<u64>().ok())
            .map(|length| length.try_into().unwrap_or(usize::MAX))
    }

    /// The content type in lower case, without its parameters. Empty if there is none.
    pub fn media_type(&self) -> String {
        self.get_raw_media_type().to_ascii_lowercase()
    }

    /// Whether the content type is `media_type`, in any letter case and with any parameters.
    pub fn has_media_type(&self, media_type: &str) -> bool {
        self.get_raw_media_type().eq_ignore_ascii_case(media_type)
    }

    /// The `charset` parameter of the content type.
    pub fn charset(&self) -> Option<&str> {
        let mut parameters = self.get("content-type")?.split(';').skip(1);
        parameters.find_map(|parameter| {
            let (name, value) = parameter.split_once('=')?;
            name.trim().eq_ignore_ascii_case("charset").then(|| value.trim().trim_matches('"'))
        })
    }

    fn get_raw_media_type(&self) -> &str {
        let content_type = self.get("content-type").unwrap_or_default();
        content_type.split(';').next().unwrap_or_default().trim()
    }

    /// Decodes a header that repeats part of an MCP message. Returns `None` if it is malformed.
    pub fn decode_header_value(value: &str) -> Option<Cow<'_, str>> {
        match value.strip_prefix(BASE64_PREFIX).and_then(|rest| rest.strip_suffix(BASE64_SUFFIX)) {
            Some(encoded) => {
                String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned)
            }
            None => value.is_ascii().then_some(Cow::Borrowed(value)),
        }
    }

    /// Encodes text for a header that repeats part of an MCP message.
    pub fn encode_header_value(text: &str) -> Cow<'_, str> {
        let is_printable_ascii =
            text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
        if is_printable_ascii && !(text.starts_with(BASE64_PREFIX) && text.ends_with(BASE64_SUFFIX))
        {
            return Cow::Borrowed(text);
        }
        Cow::Owned([BASE64_PREFIX, &BASE64_STANDARD.encode(text), BASE64_SUFFIX].concat())
    }

    fn get_pair(&self, span: HeaderSpan) -> Option<(&[u8], &[u8])> {
        let (name, rest) =
            self.data.get(span.start as usize..)?.split_at_checked(span.name_length as usize)?;
        Some((name, rest.get(1..)?.get(..span.value_length as usize)?))
    }
}

impl Serialize for Headers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.encode())
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let decoded = Headers::decode(serde_bytes::deserialize(deserializer)?);
        let mut headers = Headers::default();
        for (name, value) in decoded.iter() {
            headers.push_bytes(name, value);
        }
        Ok(headers)
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Headers {
    fn from_iter<T: IntoIterator<Item = (&'a str, &'a str)>>(pairs: T) -> Self {
        let mut headers = Headers::new();
        for (name, value) in pairs {
            headers.push(name, value);
        }
        headers
    }
}

#[cfg(test)]
mod tests {
    use super::Headers;

    #[test]
    fn headers_survive_the_host_layout_and_ambiguous_ones_match_nothing() {
        let mut headers: Headers =
            [("a", "1"), ("twice", "x"), ("twice", "x"), ("empty", "")].into_iter().collect();
        headers.push("binary", [0xff]);
        let headers = Headers::decode(Headers::decode(headers.encode()).encode());
        assert_eq!(
            [headers.get("a"), headers.get("empty"), headers.get("b")],
            [Some("1"), Some(""), None]
        );
        assert_eq!([headers.get("twice"), headers.get("binary")], [Some("\u{fffd}"); 2]);
    }

    #[test]
    fn header_values_survive_encoding() {
        for text in ["plain", " padded", "São", "a\nb", "=?base64?QQ==?=", ""] {
            assert_eq!(
                Headers::decode_header_value(&Headers::encode_header_value(text)).as_deref(),
                Some(text)
            );
        }
        assert_eq!(Headers::decode_header_value("=?base64?*?="), None);
    }
}
