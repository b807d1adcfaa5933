//! `initialize` and `server/discover`.

use super::{ParsedRequest, PendingResponse, RequestInfo};
use crate::profile::McpProfile;
use crate::response::{add_cache_hints, finish_result};
use crate::version::serialize_supported_versions;
use toolgate_config::endpoint::Endpoint;
use toolgate_json::{Json, Kind, ObjectWriter};
use toolgate_protocol::{IMPLEMENTATION, Operation, Reason, Revision, RpcError, SessionOperation};

const SERVER_CAPABILITIES: &str = r#"{"tools":{}}"#;
/// What a legacy client can be asked for during a call, with the options of each.
const RELAYED_CAPABILITIES: [(&str, [&str; 2]); 2] =
    [("elicitation", ["form", "url"]), ("sampling", ["context", "tools"])];

impl RequestInfo {
    pub(super) fn parse_initialize(
        &mut self,
        params: Json,
        profile: &McpProfile,
    ) -> Result<ParsedRequest, RpcError> {
        let endpoint = &profile.endpoint;
        let [requested, capabilities] = params.get_members(["protocolVersion", "capabilities"]);
        let Some(requested) = requested.and_then(Json::decode_string) else {
            return Err(RpcError::new(Reason::InvalidParams, "`protocolVersion` must be a string"));
        };
        let versions = &endpoint.legacy_versions;
        let offered =
            versions.iter().find(|version| version.as_str() == requested).or(versions.first());
        self.revision = offered.copied().unwrap_or(self.revision);
        let result = ObjectWriter::build_string(|result| {
            result.write_string("protocolVersion", self.revision.as_str());
            result
                .write_json("capabilities", SERVER_CAPABILITIES)
                .write_json("serverInfo", IMPLEMENTATION);
            result.write_optional_string("instructions", endpoint.instructions.as_deref());
        });
        let operation = if profile.has_sessions {
            Operation::Session(SessionOperation::Initialize {
                capabilities: filter_relayed_capabilities(capabilities),
            })
        } else {
            Operation::LocalResponse
        };
        Ok(ParsedRequest::new(operation, PendingResponse::Result(result)))
    }
}

pub(super) fn build_discover_result(endpoint: &Endpoint) -> String {
    ObjectWriter::build_string(|result| {
        result.write_json("supportedVersions", &serialize_supported_versions(endpoint));
        result.write_json("capabilities", SERVER_CAPABILITIES);
        result.write_optional_string("instructions", endpoint.instructions.as_deref());
        add_cache_hints(result, endpoint.stateless.discover_ttl_ms);
        finish_result(result, Revision::July2026, "complete", &[]);
    })
}

/// Keeps only the names of capabilities and options, because the result goes in the session id.
fn filter_relayed_capabilities(capabilities: Option<Json>) -> String {
    ObjectWriter::build_string(|relayed| {
        for (name, options) in RELAYED_CAPABILITIES {
            let declared = capabilities.and_then(|capabilities| capabilities.get(name));
            let Some(declared) = declared.filter(|declared| declared.is_kind(Kind::Object)) else {
                continue;
            };
            let mut capability = relayed.begin_object(name);
            for option in options.into_iter().filter(|option| declared.get(option).is_some()) {
                capability.write_json(option, "{}");
            }
        }
    })
}
