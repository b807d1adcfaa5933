//! Writes what a backend answered as the result of `tools/call`.

mod blocks;
mod output_schema;

use crate::compiled::CompiledSchema;
use crate::response::{Chunks, ResponseBuilder, append_texts, finish_result};
use blocks::{build_text_block, replace_resource_links, write_binary_block, write_text_block};
use output_schema::{Wrapper, check_output, create_mismatch_failure, mask_output};
use std::ops::Range;
use toolgate_json::{Error, Json, Kind, ObjectWriter};
use toolgate_protocol::{Failure, InputRequired, Payload, Reason, Revision, ToolResult, meta};

/// From this size on, a backend's bytes are sent from the buffer that they arrived in.
const MIN_UNCOPIED_BYTES: usize = 8 << 10;
/// Twice the largest `maxResponseBodyBytes`, so only text with many control characters exceeds it.
const MAX_ESCAPED_TEXT_BYTES: usize = 64 << 20;
const STRUCTURED_CONTENT_KEY: &str = r#","structuredContent":"#;
const MOCK_NOTE: &str = "This is a sandbox mock. The backend was not called.";

pub struct ResultWriter<'a> {
    pub response_builder: &'a ResponseBuilder,
    pub revision: Revision,
    pub tool_name: &'a str,
    pub output_schema: Option<&'a CompiledSchema>,
    pub max_depth: usize,
}

impl ResultWriter<'_> {
    pub fn write_failure(&self, text: &str) -> Vec<u8> {
        self.response_builder.build_result(|result| {
            result
                .write_json("content", &format!("[{}]", build_text_block(text)))
                .write_json("isError", "true");
            finish_result(result, self.revision, "complete", &[]);
        })
    }

    pub fn write_input_required(&self, input: &InputRequired) -> Vec<u8> {
        self.response_builder.build_result(|result| {
            result.write_optional_json("inputRequests", input.requests.as_deref());
            result.write_optional_string("requestState", input.state.as_deref());
            finish_result(result, self.revision, "input_required", &[]);
        })
    }

    /// Writes a REST backend's response, or a filtered result.
    pub fn write_payload(&self, mut payload: Payload) -> Result<Chunks, Failure> {
        let text = payload.text();
        let json = match text {
            Some(text) => self.parse_payload(text, &payload)?,
            None => None,
        };
        let Some(json) = json else { return self.write_unstructured_payload(&payload, text) };
        let mut range = get_range(&payload.bytes, json.as_str());
        let mut wrapper = if json.is_kind(Kind::Array) { Wrapper::ITEMS } else { Wrapper::NONE };
        let mut output = self.start_content();
        let is_structured = json.kind().is_container() || self.revision.is_stateless();
        let mut masked = None;
        if let Some(schema) = self.output_schema {
            let checked = check_output(schema, json, self.revision)?;
            wrapper = checked.wrapper;
            masked = checked.masked;
        }
        let text = masked.as_deref().unwrap_or(json.as_str());
        let copied_length = if text.len() < MIN_UNCOPIED_BYTES { text.len() } else { 0 };
        // Escaping typical JSON adds less than a third.
        output.reserve(text.len() + text.len() / 3 + copied_length + 384);
        write_text_block(&[wrapper.prefix, text, wrapper.suffix], &mut output);
        let extra_meta = finish_content(&payload, &mut output);
        if !is_structured {
            return Ok(vec![self.finish_message(output, extra_meta)]);
        }
        if let Some(masked) = masked {
            range = 0..masked.len();
            payload.bytes = masked.into_bytes();
        }
        append_texts(&mut output, &[STRUCTURED_CONTENT_KEY, wrapper.prefix]);
        let mut tail = Vec::with_capacity(128);
        append_texts(&mut tail, &[wrapper.suffix]);
        Ok(join_chunks(output, payload.bytes, range, self.finish_message(tail, extra_meta)))
    }

    /// Writes an MCP backend's result.
    pub fn write_relayed_result(&self, result: ToolResult) -> Result<Chunks, Failure> {
        let structured = result.structured.clone().filter(|_| !result.is_error);
        let mut masked = None;
        if let Some(schema) = self.output_schema.filter(|_| !result.is_error) {
            let range = structured
                .as_ref()
                .ok_or_else(|| create_mismatch_failure("it has no structuredContent"))?;
            let json = result.get_json(range);
            schema
                .validator
                .validate(json.as_str())
                .map_err(|violations| create_mismatch_failure(&violations.message))?;
            masked = mask_output(schema, json)?;
        }
        let is_object = |range: &Range<usize>| result.message.get(range.start) == Some(&b'{');
        let needs_wrapper =
            !self.revision.is_stateless() && !structured.as_ref().is_none_or(is_object);
        let wrapper = if needs_wrapper { Wrapper::RESULT } else { Wrapper::NONE };
        if let Some(masked) = masked {
            return Ok(vec![self.write_masked_result(&masked, wrapper)]);
        }
        let members = result
            .meta
            .as_ref()
            .map(|range| result.get_json(range).collect_members())
            .unwrap_or_default();
        let relayed_meta = members.iter().filter(|(key, _)| !key.starts_with(meta::PREFIX));
        let extra_meta: Vec<_> =
            relayed_meta.map(|(key, value)| (&**key, value.as_str())).collect();
        let mut head = self.response_builder.start_message("result");
        append_texts(&mut head, &[r#"{"content":"#]);
        let mut verbatim = result.content.clone();
        if self.revision < Revision::June2025
            && let Some(content) = replace_resource_links(result.get_json(&verbatim))
        {
            append_texts(&mut head, &[&content]);
            verbatim = 0..0;
        }
        let mut tail = Vec::with_capacity(128);
        if let Some(range) = structured {
            let follows_content = result.message.get(verbatim.end..range.start)
                == Some(STRUCTURED_CONTENT_KEY.as_bytes());
            if follows_content && !needs_wrapper {
                verbatim.end = range.end;
            } else {
                append_texts(
                    &mut tail,
                    &[
                        STRUCTURED_CONTENT_KEY,
                        wrapper.prefix,
                        result.get_json(&range).as_str(),
                        wrapper.suffix,
                    ],
                );
            }
        }
        append_texts(
            &mut tail,
            &[r#","isError":"#, if result.is_error { "true" } else { "false" }],
        );
        let tail = self.finish_message(tail, &extra_meta);
        Ok(join_chunks(head, result.message, verbatim, tail))
    }

    /// The backend's own content blocks and `_meta` may repeat a masked value, so they are dropped.
    fn write_masked_result(&self, masked: &str, wrapper: Wrapper) -> Vec<u8> {
        let mut output = self.start_content();
        write_text_block(&[wrapper.prefix, masked, wrapper.suffix], &mut output);
        append_texts(
            &mut output,
            &["]", STRUCTURED_CONTENT_KEY, wrapper.prefix, masked, wrapper.suffix],
        );
        self.finish_message(output, &[])
    }

    /// `text` is the payload's body, if that is UTF-8.
    fn write_unstructured_payload(
        &self,
        payload: &Payload,
        text: Option<&str>,
    ) -> Result<Chunks, Failure> {
        if self.output_schema.is_some() {
            return Err(create_mismatch_failure("the reply is not JSON"));
        }
        let mut output = self.start_content();
        let is_text_type =
            payload.media_type.is_empty() || Payload::is_text_type(&payload.media_type);
        match text {
            _ if payload.bytes.is_empty() => {
                append_texts(&mut output, &[&build_text_block("success")])
            }
            Some(text) if is_text_type => {
                check_escaped_length(text)?;
                write_text_block(&[text], &mut output)
            }
            _ => write_binary_block(
                payload,
                self.tool_name,
                self.revision,
                &mut ObjectWriter::new(&mut output),
            )?,
        }
        let extra_meta = finish_content(payload, &mut output);
        Ok(vec![self.finish_message(output, extra_meta)])
    }

    /// Returns the payload as JSON if it is an object or an array, or any value that a schema expects.
    fn parse_payload<'t>(
        &self,
        text: &'t str,
        payload: &Payload,
    ) -> Result<Option<Json<'t>>, Failure> {
        if payload.is_valid_json {
            return Ok(Some(Json::new_unchecked(text)));
        }
        match Json::parse(text, self.max_depth) {
            Ok(json) if json.kind().is_container() || self.output_schema.is_some() => {
                Ok(Some(json))
            }
            Err(Error::TooDeep) => {
                let cause = format!(
                    "its result is nested over {} levels deep (maxJsonDepth)",
                    self.max_depth
                );
                Err(Failure::new(Reason::ResponseTooDeep, cause))
            }
            Err(_)
                if payload.is_unframed
                    && !text.is_empty()
                    && Payload::is_json_type(&payload.media_type) =>
            {
                let cause = "its result is not valid JSON, and may have been cut short";
                Err(Failure::new(Reason::ResponseTruncated, cause))
            }
            Ok(_) | Err(_) => Ok(None),
        }
    }

    /// Writes the message up to its first content block.
    fn start_content(&self) -> Vec<u8> {
        let mut output = self.response_builder.start_message("result");
        append_texts(&mut output, &[r#"{"content":["#]);
        output
    }

    /// Closes the result whose members so far are in `output`, and then its message.
    fn finish_message(&self, mut output: Vec<u8>, extra_meta: &[(&str, &str)]) -> Vec<u8> {
        finish_result(
            &mut ObjectWriter::resume(&mut output),
            self.revision,
            "complete",
            extra_meta,
        );
        output.push(b'}');
        output
    }
}

/// Fails if `text` is too long once JSON has escaped each control character as six bytes.
fn check_escaped_length(text: &str) -> Result<(), Failure> {
    if text.len() <= MAX_ESCAPED_TEXT_BYTES / 6 {
        return Ok(());
    }
    let control_count =
        text.bytes().filter(|byte| *byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')).count();
    if text.len() + 5 * control_count <= MAX_ESCAPED_TEXT_BYTES {
        return Ok(());
    }
    let cause = format!(
        "its result has {control_count} control characters, and would exceed the limit of 64 MiB as JSON text"
    );
    Err(Failure::new(Reason::ResponseTooLarge, cause))
}

/// Appends the payload's notes, closes `content`, and returns the payload's `_meta` members.
fn finish_content(
    payload: &Payload,
    output: &mut Vec<u8>,
) -> &'static [(&'static str, &'static str)] {
    if !payload.shown_headers.is_empty() {
        append_texts(output, &[",", &build_text_block(&payload.shown_headers)]);
    }
    if payload.is_mock {
        append_texts(output, &[",", &build_text_block(MOCK_NOTE)]);
    }
    output.push(b']');
    if payload.is_mock { &[("toolgate/mock", "true")] } else { &[] }
}

/// The position of `slice` in the `buffer` that it borrows from.
fn get_range(buffer: &[u8], slice: &str) -> Range<usize> {
    let start = slice.as_ptr().addr().saturating_sub(buffer.as_ptr().addr());
    start..start + slice.len()
}

/// Returns `head`, then `range` of `source`, then `tail`.
fn join_chunks(
    mut head: Vec<u8>,
    mut source: Vec<u8>,
    range: Range<usize>,
    tail: Vec<u8>,
) -> Chunks {
    if range.len() < MIN_UNCOPIED_BYTES {
        head.extend_from_slice(source.get(range).unwrap_or_default());
        head.extend_from_slice(&tail);
        return vec![head];
    }
    // Overwriting the bytes before the range with white space avoids moving the rest.
    source.truncate(range.end);
    if let Some(before) = source.get_mut(..range.start) {
        before.fill(b' ');
    }
    vec![head, source, tail]
}
