//! Runs requests through the filters' stages in the simulator, without a proxy or a network.

use std::{
    rc::Rc,
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::{Map, Value, json};
use toolgate_config::{Config, Profile};
use toolgate_protocol::{Outcome, Revision, meta};
use toolgate_simulator::{
    BackendRequest, BackendResponse, ClientRequest, LoadError, Simulator, Transcript,
};

const TOKEN_LIFETIME_SECONDS: u64 = 3600;
/// The value of every secret. A dry run never reads the environment.
const SECRET_PLACEHOLDER: &str = "<a secret from the environment of the proxy>";
/// The response to every callout. It is valid as both an OAuth token response and an MCP
/// `initialize` result, so the stages proceed to the backend request.
const CALLOUT_RESPONSE: &str =
    r#"{"access_token":"<token>","result":{"protocolVersion":"2025-11-25"}}"#;

/// Sends requests to one profile as one caller, with placeholders for secrets and callouts.
pub struct DryRun {
    simulator: Simulator,
    /// The caller's identity and the route's profile, with no headers and no body.
    template: ClientRequest,
    profile_name: String,
    endpoint_path: String,
}

impl DryRun {
    /// Creates a dry run for a caller with `claims`, which are treated as verified. `iss`, `aud`
    /// and `exp` default to values that `profile` accepts.
    pub fn new(
        config: &Rc<Config>,
        profile: &Profile,
        mut claims: Map<String, Value>,
    ) -> Result<DryRun, LoadError> {
        let now_seconds =
            SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs());
        let mut template =
            ClientRequest { route_profile: Some(profile.name.clone()), ..ClientRequest::default() };
        let peer = claims
            .get("sub")
            .and_then(Value::as_str)
            .filter(|id| profile.auth.mtls.is_some() && id.starts_with("spiffe://"));
        if let Some(id) = peer {
            template.peer = Some(id.into());
        } else if let Some(jwt) = &profile.auth.jwt {
            claims.entry("iss").or_insert_with(|| json!(jwt.issuer));
            claims.entry("aud").or_insert_with(|| json!(jwt.audiences));
            claims.entry("exp").or_insert_with(|| json!(now_seconds + TOKEN_LIFETIME_SECONDS));
            template.claims = Some(claims);
        }
        let simulator =
            Simulator::from_validated_config(config.clone(), now_seconds * 1000, |_| {
                Some(SECRET_PLACEHOLDER.into())
            })?;
        Ok(DryRun {
            simulator,
            template,
            profile_name: profile.name.clone(),
            endpoint_path: profile.endpoint.path.clone(),
        })
    }

    /// Sends a request as a 2026-07-28 client that supports elicitation, and disconnects before a
    /// backend would answer it. `params` is JSON members, each followed by a comma.
    pub fn send_request(
        &self,
        method: &str,
        params: &str,
        headers: &[(String, String)],
    ) -> Transcript {
        let version = Revision::July2026.as_str();
        let mut request = self.build_request(headers);
        request.headers.push(":method", "POST").push(":path", &self.endpoint_path);
        request.headers.push("mcp-protocol-version", version).push("mcp-method", method);
        if request.claims.is_some() {
            request.headers.push("authorization", "Bearer <token>");
        }
        let meta = json!({meta::VERSION: version, meta::CAPABILITIES: {"elicitation": {}}});
        request.body = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{{params}"_meta":{meta}}}}}"#
        )
        .into();
        let backend = &mut |_: &BackendRequest| BackendResponse::new(200, CALLOUT_RESPONSE);
        self.simulator.start(request, backend).disconnect(backend)
    }

    /// Returns the tools that the policy stage shows to this caller, or its denial.
    pub fn list_tools(&self, headers: &[(String, String)]) -> Option<Outcome> {
        self.simulator.list_visible_tools(&self.profile_name, &self.build_request(headers))
    }

    fn build_request(&self, headers: &[(String, String)]) -> ClientRequest {
        let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        ClientRequest { headers, ..self.template.clone() }
    }
}
