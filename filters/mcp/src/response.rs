//! The JSON-RPC envelope and the HTTP headers of a response.

use toolgate_config::endpoint::Endpoint;
use toolgate_json::ObjectWriter;
use toolgate_protocol::{
    BodyFormat, Headers, HttpResponse, IMPLEMENTATION, OutcomeLabel, Revision, RpcError,
    ServerMessage, meta,
};

const MAX_MESSAGE_BYTES: usize = 1024;
pub const JSON_MEDIA_TYPE: &str = "application/json";

/// A message as buffers that are sent one after the other, so that a large one is not copied.
pub type Chunks = Vec<Vec<u8>>;

/// Shortens text that may quote a client to a length that is safe to send back.
pub fn truncate_message(text: &str) -> &str {
    text.get(..text.floor_char_boundary(MAX_MESSAGE_BYTES)).unwrap_or_default()
}

/// Builds responses to one request.
#[derive(Default)]
pub struct ResponseBuilder {
    /// The request's id as JSON, once it has been read.
    pub id: Option<String>,
    /// An origin that may read the response.
    pub origin: Option<String>,
}

impl ResponseBuilder {
    /// Writes a response message up to the value of `member`.
    pub fn start_message(&self, member: &str) -> Vec<u8> {
        let mut output = Vec::with_capacity(256);
        append_texts(&mut output, &[r#"{"jsonrpc":"2.0","#]);
        if let Some(id) = &self.id {
            append_texts(&mut output, &[r#""id":"#, id, ","]);
        }
        append_texts(&mut output, &["\"", member, "\":"]);
        output
    }

    pub fn build_result(&self, add_members: impl FnOnce(&mut ObjectWriter)) -> Vec<u8> {
        self.build_message("result", add_members)
    }

    pub fn build_headers(&self, status: u16, format: Option<BodyFormat>) -> Headers {
        let mut headers = Headers::new();
        match status {
            200 => headers.push(":status", "200"),
            _ => headers.push(":status", status.to_string()),
        };
        match format {
            Some(BodyFormat::Json) => {
                headers.push("content-type", JSON_MEDIA_TYPE);
            }
            Some(BodyFormat::EventStream) => {
                headers.push("content-type", Headers::EVENT_STREAM);
                headers.push("cache-control", "no-cache").push("x-accel-buffering", "no");
            }
            None => {}
        }
        self.add_cors_headers(&mut headers);
        headers
    }

    pub fn add_cors_headers(&self, headers: &mut Headers) {
        if let Some(origin) = &self.origin {
            headers.push("access-control-allow-origin", origin).push("vary", "Origin");
            headers.push(
                "access-control-expose-headers",
                "Mcp-Session-Id, WWW-Authenticate, Retry-After",
            );
        }
    }

    pub fn build_error_response(&self, error: &RpcError) -> HttpResponse {
        // A client cannot match an error that has no id to its request, so the status must fail it.
        let status = match error.reason.label() {
            _ if error.status != 200 || self.id.is_some() => error.status,
            OutcomeLabel::Invalid => 400,
            _ => 503,
        };
        let mut headers = self.build_headers(status, Some(BodyFormat::Json));
        if let Some((name, value)) = error.header.as_deref() {
            headers.push(name, value);
        }
        let body = self.build_message("error", |object| {
            object.write_json("code", &error.reason.code().to_string());
            object.write_string("message", truncate_message(&error.message));
            let mut data = object.begin_object("data");
            data.write_string("reason", error.reason.as_str());
            for (key, json) in &error.data {
                data.write_json(key, json);
            }
        });
        HttpResponse { headers, body }
    }

    fn build_message(&self, member: &str, add_members: impl FnOnce(&mut ObjectWriter)) -> Vec<u8> {
        let mut output = self.start_message(member);
        add_members(&mut ObjectWriter::new(&mut output));
        output.push(b'}');
        output
    }
}

pub fn append_texts(output: &mut Vec<u8>, texts: &[&str]) {
    for text in texts {
        output.extend_from_slice(text.as_bytes());
    }
}

/// Lists vary by caller, so no cache may share one.
pub fn add_cache_hints(result: &mut ObjectWriter, ttl_ms: u64) {
    result.write_json("ttlMs", &ttl_ms.to_string()).write_string("cacheScope", "private");
}

/// Adds the members that end a list result.
pub fn finish_list(result: &mut ObjectWriter, endpoint: &Endpoint, revision: Revision) {
    if revision.is_stateless() {
        add_cache_hints(result, endpoint.stateless.tools_list_ttl_ms);
    }
    finish_result(result, revision, "complete", &[]);
}

/// Adds `resultType` and `_meta`, as far as the revision has them. `extra_meta` has keys and JSON.
pub fn finish_result(
    result: &mut ObjectWriter,
    revision: Revision,
    result_type: &str,
    extra_meta: &[(&str, &str)],
) {
    if revision.is_stateless() {
        result.write_string("resultType", result_type);
    } else if extra_meta.is_empty() {
        return;
    }
    let mut members = result.begin_object("_meta");
    members.write_optional_json(meta::SERVER, revision.is_stateless().then_some(IMPLEMENTATION));
    for (key, json) in extra_meta {
        members.write_json(key, json);
    }
}

pub fn serialize_server_message(message: &ServerMessage) -> Vec<u8> {
    let text = ObjectWriter::build_string(|object| {
        object.write_string("jsonrpc", "2.0").write_optional_string("id", message.id.as_deref());
        object
            .write_string("method", &message.method)
            .write_optional_json("params", message.params.as_deref());
    });
    text.into_bytes()
}

/// Wraps a message as one server-sent event. In JSON, a line break can only be white space.
pub fn wrap_in_event(mut chunks: Chunks) -> Chunks {
    for chunk in chunks.iter_mut().filter(|chunk| memchr::memchr2(b'\n', b'\r', chunk).is_some()) {
        for byte in chunk.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')) {
            *byte = b' ';
        }
    }
    chunks.insert(0, b"event: message\ndata: ".into());
    chunks.push(b"\n\n".into());
    chunks
}
