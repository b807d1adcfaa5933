//! A backend's response that is buffered completely, then decompressed and decoded.

use crate::failure::{describe_status, is_success};
use encoding_rs::{Encoding, UTF_8};
use flate2::bufread::{GzDecoder, ZlibDecoder};
use std::io::Read;
use toolgate_json::decode_utf8;
use toolgate_protocol::{Content, Failure, Headers, Payload, Reason};
use toolgate_stage::{BoundedBuffer, Direction};

/// Each member costs a new decoder, however little it contains.
const MAX_GZIP_MEMBERS: usize = 10_000;

/// How much of an error's body is read, so that the connection can be reused.
const MAX_ERROR_BYTES: usize = 64 << 10;

pub struct BufferedResponse {
    pub status: u16,
    pub is_event_stream: bool,
    pub body: BoundedBuffer,
    /// In lower case. `None` for `identity`.
    content_encoding: Option<String>,
    /// `None` for UTF-8 and for a binary type.
    charset: Option<String>,
}

impl BufferedResponse {
    /// `limit` is `maxResponseBodyBytes`.
    pub fn new(headers: &Headers, limit: usize) -> BufferedResponse {
        let status = headers.status();
        let charset = headers.charset().filter(|label| {
            Encoding::for_label(label.as_bytes()) != Some(UTF_8)
                && Payload::is_text_type(&headers.media_type())
        });
        let content_encoding =
            headers.get("content-encoding").map(|coding| coding.trim().to_ascii_lowercase());
        let limit = if is_success(status) { limit } else { limit.min(MAX_ERROR_BYTES) };
        BufferedResponse {
            status,
            is_event_stream: headers.has_media_type(Headers::EVENT_STREAM),
            body: BoundedBuffer::new(limit, Direction::Response),
            content_encoding: content_encoding
                .filter(|coding| !coding.is_empty() && coding != "identity"),
            charset: charset.map(String::from),
        }
    }

    /// Whether [`BufferedResponse::decode_body`] would change the bytes.
    pub fn needs_decoding(&self) -> bool {
        self.is_compressed() || self.charset.is_some()
    }

    pub fn is_compressed(&self) -> bool {
        self.content_encoding.is_some()
    }

    /// Takes the body, decompressed and converted to UTF-8.
    pub fn decode_body(&mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = self.body.take();
        if let Some(coding) = self.content_encoding.as_deref().filter(|_| !bytes.is_empty()) {
            bytes = decompress(&bytes, coding, self.body.limit())?;
        }
        let Some(label) = &self.charset else { return Ok(bytes) };
        let Some(encoding) = Encoding::for_label(label.as_bytes()) else {
            return Err(Failure::new(Reason::InvalidText, "its reply is in an unknown charset"));
        };
        let (text, _, has_errors) = encoding.decode(&bytes);
        if has_errors {
            return Err(Failure::new(
                Reason::InvalidText,
                "its reply is not valid text in its declared charset",
            ));
        }
        // UTF-8 can be three times the size of its source.
        if text.len() > self.body.limit() && is_success(self.status) {
            return Err(Failure::response_too_large(self.body.limit()));
        }
        Ok(text.into_owned().into())
    }
}

/// The failure for an error status. The model gets the body of a 4xx, so that it can correct its
/// call, unless the status is about the gateway's own credential.
pub fn describe_error_response(status: u16, body: &[u8]) -> Result<Content, Failure> {
    let failure = describe_status(status);
    if !(400..500).contains(&status) || [401, 403, 407].contains(&status) {
        return Err(failure);
    }
    // The body may have been truncated within a character.
    let text = (0..4).find_map(|excess| decode_utf8(body.get(..body.len().checked_sub(excess)?)?));
    Ok(Content::Failure { failure, detail: text.unwrap_or_default().into() })
}

fn decompress(compressed: &[u8], coding: &str, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    match coding {
        "gzip" | "x-gzip" => read_gzip_members(compressed, limit, &mut bytes)?,
        "deflate" => read_decoded(ZlibDecoder::new(compressed), limit, &mut bytes)?,
        _ => {
            let cause = "its backend sent a Content-Encoding other than gzip or deflate, although asked for none";
            return Err(Failure::new(Reason::UnsupportedEncoding, cause));
        }
    }
    Ok(bytes)
}

fn read_gzip_members(mut input: &[u8], limit: usize, output: &mut Vec<u8>) -> Result<(), Failure> {
    for _ in 0..MAX_GZIP_MEMBERS {
        read_decoded(GzDecoder::new(&mut input), limit, output)?;
        if input.is_empty() {
            return Ok(());
        }
    }
    let cause =
        format!("its compressed reply has more than the limit of {MAX_GZIP_MEMBERS} gzip members");
    Err(Failure::new(Reason::BadEncoding, cause))
}

/// Appends what `decoder` yields, and fails if `output` would exceed `limit` bytes.
fn read_decoded(decoder: impl Read, limit: usize, output: &mut Vec<u8>) -> Result<(), Failure> {
    let remaining = limit.saturating_sub(output.len());
    if decoder.take(remaining as u64 + 1).read_to_end(output).is_err() {
        return Err(Failure::new(Reason::BadEncoding, "its compressed reply is damaged"));
    }
    if output.len() > limit { Err(Failure::response_too_large(limit)) } else { Ok(()) }
}
