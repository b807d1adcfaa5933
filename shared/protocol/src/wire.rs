//! The binary format of messages between filters that run in different VMs, and of stored state.

use crate::response::ResponseEvent;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Incremented with any change to a type that crosses between filters. Filters of different
/// versions then deny requests, where they could otherwise misread each other.
pub const VERSION: u8 = 2;
const LENGTH_PREFIX_BYTES: usize = 4;

/// Appends `value` to `output`, with no version.
pub fn pack(value: &impl Serialize, output: Vec<u8>) -> Vec<u8> {
    // Not `to_extend`, which copies a byte at a time.
    postcard::serialize_with_flavor(value, output).unwrap_or_default()
}

/// Reads what [`pack`] wrote.
pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

/// Serializes a message for another filter, with [`VERSION`] first.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut output = Vec::with_capacity(512);
    output.push(VERSION);
    pack(message, output)
}

/// Reads what [`encode`] wrote. Returns `None` for another version.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    unpack(bytes.strip_prefix(&[VERSION])?)
}

/// Serializes an event for an HTTP body, with a length prefix.
pub fn encode_frame(event: &ResponseEvent) -> Vec<u8> {
    let mut frame = pack(event, vec![0; LENGTH_PREFIX_BYTES]);
    if let Some((prefix, content)) = frame.split_first_chunk_mut::<LENGTH_PREFIX_BYTES>() {
        *prefix = (content.len() as u32).to_le_bytes();
    }
    frame
}

/// Removes the complete frames from the front of `buffer`. A malformed frame yields `None`.
pub fn drain_frames(buffer: &mut Vec<u8>) -> Vec<Option<ResponseEvent>> {
    let mut events = Vec::new();
    let mut rest = buffer.as_slice();
    while let Some((length, after)) = rest.split_first_chunk::<LENGTH_PREFIX_BYTES>()
        && let Some((frame, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
    {
        events.push(unpack(frame));
        rest = after;
    }
    buffer.drain(..buffer.len() - rest.len());
    events
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Completion, Delivery, Failure, Reason};

    fn create_event(cause: &str) -> ResponseEvent {
        ResponseEvent::Complete(Completion::new(
            Failure::new(Reason::NoResult, cause),
            Delivery::Unconfirmed,
        ))
    }

    #[test]
    fn frames_are_reassembled_for_every_chunk_size() {
        let events = ["", "a", &"b".repeat(300)].map(create_event);
        let body = events.each_ref().map(encode_frame).concat();
        for chunk_size in 1..body.len() {
            let mut buffer = Vec::new();
            let mut decoded = Vec::new();
            for chunk in body.chunks(chunk_size) {
                buffer.extend(chunk);
                decoded.extend(drain_frames(&mut buffer).into_iter().map(Option::unwrap));
            }
            assert_eq!(format!("{decoded:?}"), format!("{events:?}"));
        }
    }

    #[test]
    fn a_message_of_another_version_is_not_read() {
        let mut bytes = encode(&"text");
        assert_eq!(decode::<String>(&bytes).as_deref(), Some("text"));
        bytes[0] += 1;
        assert_eq!(decode::<String>(&bytes), None);
    }

    /// If this fails, a type that crosses between filters has changed: increment `VERSION`.
    #[test]
    fn the_encoding_of_this_version_is_fixed() {
        assert_eq!(encode(&create_event("x")), [2, 2, 6, 80, 1, b'x', 1]);
    }
}
