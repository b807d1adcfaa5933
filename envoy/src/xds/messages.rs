//! The fields of Envoy's discovery messages that the server uses. Protobuf decoders skip the others.
//!
//! `envoy-types` has these messages too, but only as part of 97,000 generated lines, which take
//! longer to compile than any other dependency of the command.

use prost::Message;
use prost_reflect::prost_types::Any;

/// `envoy.service.discovery.v3.DiscoveryRequest`: a subscription, an ACK or a NACK.
#[derive(Clone, Message)]
pub struct DiscoveryRequest {
    /// The last version of this resource type that the proxy accepted.
    #[prost(string, tag = "1")]
    pub version_info: String,
    /// The proxy's identity. Only the first request of a stream has it.
    #[prost(message, optional, tag = "2")]
    pub node: Option<Node>,
    /// The resources to which the proxy subscribes.
    #[prost(string, repeated, tag = "3")]
    pub resource_names: Vec<String>,
    /// The resource type.
    #[prost(string, tag = "4")]
    pub type_url: String,
    /// The nonce of the response that this request acknowledges.
    #[prost(string, tag = "5")]
    pub response_nonce: String,
    /// Present in a NACK.
    #[prost(message, optional, tag = "6")]
    pub error_detail: Option<ErrorDetail>,
}

/// `envoy.config.core.v3.Node`.
#[derive(Clone, Message)]
pub struct Node {
    /// The proxy's `--service-node`.
    #[prost(string, tag = "1")]
    pub id: String,
}

/// `google.rpc.Status`.
#[derive(Clone, Message)]
pub struct ErrorDetail {
    /// Why the proxy rejected a response.
    #[prost(string, tag = "2")]
    pub message: String,
}

/// `envoy.service.discovery.v3.DiscoveryResponse`: a push of resources of one type.
#[derive(Clone, Message)]
pub struct DiscoveryResponse {
    /// The version that the proxy reports once it has accepted these resources.
    #[prost(string, tag = "1")]
    pub version_info: String,
    /// The encoded resources.
    #[prost(message, repeated, tag = "2")]
    pub resources: Vec<Any>,
    /// The resource type.
    #[prost(string, tag = "4")]
    pub type_url: String,
    /// The value that the proxy returns in its ACK or NACK.
    #[prost(string, tag = "5")]
    pub nonce: String,
}
