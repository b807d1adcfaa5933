//! The content blocks of a tool result.

use crate::response::append_texts;
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use toolgate_json::{Json, ObjectWriter, into_string, to_json_string, write_escaped};
use toolgate_protocol::{Failure, Payload, Reason, Revision};

/// Writes a text block whose text is the concatenation of `texts`.
pub fn write_text_block(texts: &[&str], output: &mut Vec<u8>) {
    append_texts(output, &[r#"{"type":"text","text":""#]);
    for text in texts {
        write_escaped(text, output);
    }
    append_texts(output, &["\"}"]);
}

pub fn build_text_block(text: &str) -> String {
    let mut output = Vec::new();
    write_text_block(&[text], &mut output);
    into_string(output)
}

/// Writes an image, audio or embedded resource block.
pub fn write_binary_block(
    payload: &Payload,
    tool_name: &str,
    revision: Revision,
    block: &mut ObjectWriter,
) -> Result<(), Failure> {
    let media_type = if payload.media_type.is_empty() {
        "application/octet-stream"
    } else {
        &payload.media_type
    };
    if Payload::is_text_type(media_type) {
        return Err(Failure::new(Reason::InvalidText, "its result is not valid UTF-8 text"));
    }
    let data = to_json_string(&BASE64.encode(&payload.bytes));
    let kind = media_type.split('/').next().unwrap_or_default();
    if kind == "image" || (kind == "audio" && revision > Revision::November2024) {
        block
            .write_string("type", kind)
            .write_string("mimeType", media_type)
            .write_json("data", &data);
    } else {
        let mut resource = block.write_string("type", "resource").begin_object("resource");
        resource.write_string("uri", &format!("toolgate://tools/{tool_name}/result"));
        resource.write_string("mimeType", media_type).write_json("blob", &data);
    }
    Ok(())
}

/// Turns each `resource_link` into text, for revisions before 2025-06-18. Returns `None` if
/// `content` has none.
pub fn replace_resource_links(content: Json) -> Option<String> {
    memchr::memmem::find(content.as_str().as_bytes(), b"resource_link")?;
    let blocks = content.collect_elements().into_iter().map(|block| {
        match block.get_members(["type", "uri"]).map(|value| value?.decode_string()) {
            [Some(kind), Some(uri)] if kind == "resource_link" => {
                build_text_block(&format!("Resource: {uri}"))
            }
            _ => block.as_str().into(),
        }
    });
    Some(format!("[{}]", blocks.collect::<Vec<_>>().join(",")))
}
