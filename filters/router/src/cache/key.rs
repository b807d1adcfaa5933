//! The cache key of a call: a digest of everything on which its result may depend.

use toolgate_config::backends::Destination;
use toolgate_json::{Json, to_json_string};
use toolgate_protocol::digest::{Key, derive_key};
use toolgate_protocol::{AuthorizationContext, Headers, ToolCall, meta, wire};
use toolgate_validate::Tool;
use toolgate_validate::spec::CacheScope;

/// `_meta` keys that differ between calls and do not affect a result.
const INCIDENTAL_META_KEYS: [&str; 4] = ["progressToken", "traceparent", "tracestate", "baggage"];

pub struct CacheKey(pub Key);

pub struct CacheKeyInputs<'a> {
    pub profile_name: &'a str,
    pub tool: &'a Tool,
    pub destination: &'a Destination,
    pub ttl_seconds: u32,
    pub call: &'a ToolCall,
    pub authorization: &'a AuthorizationContext,
    /// The client's headers.
    pub headers: &'a Headers,
}

impl CacheKeyInputs<'_> {
    pub fn derive_key(&self) -> CacheKey {
        let identity = &self.authorization.identity;
        let fingerprints =
            [self.tool.fingerprint.to_le_bytes(), self.destination.fingerprint.to_le_bytes()];
        let arguments = Json::new_unchecked(self.call.outbound_arguments()).to_canonical_text();
        let languages = self.headers.get_all("accept-language").collect::<Vec<_>>().join(&b',');
        let relayed_meta = self.serialize_relayed_meta();
        // The fingerprint omits these, but an operator changes them to discard stale results.
        let ttl_seconds = self.ttl_seconds.to_le_bytes();
        let version = self.tool.metadata.lifecycle.version.as_deref().unwrap_or_default();
        let mut parts = vec![
            // Shared data survives a module upgrade, which may change how a result is serialized.
            &[wire::VERSION][..],
            self.profile_name.as_bytes(),
            fingerprints.as_flattened(),
            &ttl_seconds,
            version.as_bytes(),
            arguments.as_bytes(),
            &languages,
            relayed_meta.as_bytes(),
            identity.host.as_deref().unwrap_or_default().as_bytes(),
            identity.tenant.as_deref().unwrap_or_default().as_bytes(),
        ];
        if self.tool.metadata.runtime.cache_scope == CacheScope::Principal {
            let token = self
                .headers
                .get("authorization")
                .filter(|_| self.destination.credential.needs_caller_token());
            // An MCP backend's result may depend on the state of the session.
            let session =
                self.authorization.session.as_ref().filter(|_| self.tool.mcp_binding().is_some());
            parts.extend([
                self.authorization.principal.as_bytes(),
                identity.user.as_deref().unwrap_or_default().as_bytes(),
                token.unwrap_or_default().as_bytes(),
                session.map_or(&[], |session| &session.id),
            ]);
        }
        CacheKey(derive_key(&parts))
    }

    /// The `_meta` members that an MCP backend receives, and on which its result may depend.
    fn serialize_relayed_meta(&self) -> String {
        let Some(json) = self.call.meta.as_deref().filter(|_| self.tool.mcp_binding().is_some())
        else {
            return String::new();
        };
        let mut members = Json::new_unchecked(json).collect_members();
        members.retain(|(key, _)| {
            !key.starts_with(meta::PREFIX) && !INCIDENTAL_META_KEYS.contains(&&**key)
        });
        members
            .iter()
            .map(|(key, value)| to_json_string(key) + &value.to_canonical_text())
            .collect()
    }
}
