//! Converts rendered JSON to protobuf. A field that Envoy's API lacks is an error here, before any
//! proxy sees it.

use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorError, DescriptorPool, DynamicMessage, prost_types::Any};
use serde_json::Value;

use crate::json::build_type_url;

static DESCRIPTORS: LazyLock<Result<DescriptorPool, DescriptorError>> = LazyLock::new(|| {
    DescriptorPool::decode(
        include_bytes!(concat!(env!("OUT_DIR"), "/envoy.descriptors")).as_slice(),
    )
});

/// The reason why a rendered resource cannot be encoded as protobuf.
#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    /// The build script compiled no descriptor for this message type.
    #[error("this build has no descriptor of {0}")]
    UnknownMessage(&'static str),
    /// The JSON does not match this message type.
    #[error("not a valid {0}: {1}")]
    Invalid(&'static str, serde_json::Error),
}

/// Encodes `json` as the protobuf type `message`.
pub fn encode(message: &'static str, json: &Value) -> Result<Any, EncodeError> {
    let descriptor = DESCRIPTORS.as_ref().ok().and_then(|pool| pool.get_message_by_name(message));
    let descriptor = descriptor.ok_or(EncodeError::UnknownMessage(message))?;
    let value = DynamicMessage::deserialize(descriptor, json)
        .map_err(|error| EncodeError::Invalid(message, error))?;
    Ok(Any { type_url: build_type_url(message), value: value.encode_to_vec() })
}
