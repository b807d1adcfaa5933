//! A client's request, with what Envoy would have established about it.

use toolgate_protocol::Headers;
use toolgate_stage::{BodyError, Claims};

/// One HTTP request as the first filter receives it.
#[derive(Clone, Debug, Default)]
pub struct ClientRequest {
    /// The headers, `:method` and `:path` included.
    pub headers: Headers,
    /// The body. An empty body means that the headers end the request.
    pub body: Vec<u8>,
    /// What happens in place of reading the body, such as a timeout.
    pub body_error: Option<BodyError>,
    /// The claims that `jwt_authn` verified.
    pub claims: Option<Claims>,
    /// The URI in a verified client certificate.
    pub peer: Option<String>,
    /// The name of the matched Envoy route.
    pub route_name: Option<String>,
    /// The profile that the route's metadata names.
    pub route_profile: Option<String>,
}
