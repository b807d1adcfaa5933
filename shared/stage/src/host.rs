//! Everything that a stage can read outside its events.

use std::rc::Rc;
use toolgate_protocol::{Headers, RandomSource};

/// The claims of a token.
pub type Claims = serde_json::Map<String, serde_json::Value>;

/// An attribute of the request that Envoy knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Property {
    /// The name of the matched route.
    RouteName,
    /// The `toolgate.profile` in the route's metadata.
    RouteProfile,
    /// The URI in a verified client certificate.
    Peer,
    /// `via_upstream` for a backend's response, and otherwise why Envoy generated one.
    ResponseDetails,
}

/// The proxy, as a stage sees it. The host adapter and [`crate::InMemoryHost`] implement it.
pub trait Host: RandomSource {
    /// The Unix time in milliseconds.
    fn now_ms(&self) -> u64;

    /// The client's headers. The first call must be in the request phase.
    fn request_headers(&self) -> &Headers;

    /// Returns `property`, or `None` if it is absent or empty.
    fn get_property(&self, property: Property) -> Option<String>;

    /// Returns the claims that `jwt_authn` verified and stored under `key`.
    fn get_claims(&self, key: &str) -> Option<Rc<Claims>>;

    /// Returns a value that all workers of this proxy share, with its version.
    fn get_shared_data(&self, key: &str) -> Option<(Vec<u8>, u32)>;

    /// Writes a shared value, and returns whether it did. With a `version`, it writes only if the
    /// stored value still has that version.
    fn set_shared_data(&self, key: &str, value: &[u8], version: Option<u32>) -> bool;
}

impl dyn Host + '_ {
    /// Returns `N` random bytes.
    pub fn generate_random<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill_random(&mut bytes);
        bytes
    }
}
