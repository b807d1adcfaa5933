//! Checks that messages between filters are unchanged by a round trip and by any chunking. The input
//! is one byte that seeds the chunk sizes, then bytes to decode as each message type.

use crate::chunks::split_into_chunks;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Debug;
use toolgate_protocol::{Framing, Handoff, ResponseEvent, ResponseStart, wire};

pub fn check_input(input: &[u8]) {
    let [chunk_seed, bytes @ ..] = input else { return };
    check_round_trip::<Handoff>(bytes);
    check_round_trip::<(ResponseStart, Framing)>(bytes);
    if let Some(event) = check_round_trip::<ResponseEvent>(bytes) {
        let body = wire::encode_frame(&event).repeat(2);
        assert_debug_eq(
            &decode_frames(split_into_chunks(&body, *chunk_seed)),
            &(vec![Some(&event); 2], [0_u8; 0]),
        );
    }
    assert_debug_eq(
        &decode_frames(split_into_chunks(bytes, *chunk_seed)),
        &decode_frames([bytes].into_iter()),
    );
}

fn check_round_trip<T: Serialize + DeserializeOwned + Debug>(bytes: &[u8]) -> Option<T> {
    let _ = wire::decode::<T>(bytes);
    let message: T = wire::unpack(bytes)?;
    let encoded = wire::encode(&message);
    assert_debug_eq(&wire::decode::<T>(&encoded).unwrap(), &message);
    assert!(wire::decode::<T>(&encoded[..encoded.len() - 1]).is_none());
    Some(message)
}

/// Returns the decoded events, and the bytes of an incomplete last frame.
fn decode_frames<'a>(
    chunks: impl Iterator<Item = &'a [u8]>,
) -> (Vec<Option<ResponseEvent>>, Vec<u8>) {
    let mut events = Vec::new();
    let mut buffer = Vec::new();
    for chunk in chunks {
        buffer.extend(chunk);
        events.extend(wire::drain_frames(&mut buffer));
    }
    (events, buffer)
}

/// Compares the `Debug` output, because the messages do not implement `PartialEq`.
fn assert_debug_eq(left: &impl Debug, right: &impl Debug) {
    assert_eq!(format!("{left:?}"), format!("{right:?}"));
}
