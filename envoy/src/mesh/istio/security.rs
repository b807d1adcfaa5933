//! Token verification, and the rule that keeps clients off the paired layout's dispatch routes.

use serde_json::{Value, json};
use toolgate_config::{auth::Jwks, headers::CLUSTER_HEADER};

use super::options::Options;
use crate::{
    gateway::Gateway,
    json::merge_objects,
    jwt,
    layout::Layout,
    mesh::{error::MeshError, target::MeshTarget},
};

const SECURITY: &str = "security.istio.io/v1";

/// Renders the `RequestAuthentication` and, in `paired`, the `AuthorizationPolicy`.
pub fn render_resources(
    gateway: &Gateway,
    site: &MeshTarget,
    options: &Options,
) -> Result<Vec<Value>, MeshError> {
    let selected =
        |spec| merge_objects(json!({"selector": {"matchLabels": options.selector}}), spec);
    let mut resources = Vec::new();
    let rules = render_jwt_rules(gateway)?;
    if !rules.is_empty() {
        resources.push(site.build_resource(
            SECURITY,
            "RequestAuthentication",
            "",
            selected(json!({"jwtRules": rules})),
        ));
    }
    if site.layout == Layout::Paired {
        let ports = Vec::from_iter(options.ports.iter().map(u16::to_string));
        let rule = merge_objects(
            json!({"when": [{"key": format!("request.headers[{CLUSTER_HEADER}]"), "values": ["*"]}]}),
            json!({"to": (!ports.is_empty()).then(|| json!([{"operation": {"ports": ports}}]))}),
        );
        let spec = selected(json!({"action": "DENY", "rules": [rule]}));
        resources.push(site.build_resource(
            SECURITY,
            "AuthorizationPolicy",
            "dispatch-header",
            spec,
        ));
    }
    Ok(resources)
}

fn render_jwt_rules(gateway: &Gateway) -> Result<Vec<Value>, MeshError> {
    let verifiers = jwt::list_verifiers(gateway);
    let rules = verifiers.iter().map(|verifier| {
        if verifier.claims_key != "payload" {
            return Err(MeshError::ClaimsKey);
        }
        if jwt::has_conflicting_jwks(verifier, &verifiers) {
            return Err(MeshError::ConflictingJwks(verifier.issuer.clone()));
        }
        let keys = match &verifier.jwks {
            Some(Jwks::File(name)) => json!({"jwks": gateway.get_file(name)?.text}),
            Some(Jwks::Url(url)) => json!({"jwksUri": jwt::format_url(url)}),
            None => Value::Null,
        };
        let headers = jwt::PREFIXES.map(|prefix| json!({"name": "authorization", "prefix": prefix}));
        Ok(merge_objects(json!({"issuer": verifier.issuer, "fromHeaders": headers, "forwardOriginalToken": true}), keys))
    });
    rules.collect()
}
