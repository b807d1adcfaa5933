//! The gateway as an OAuth resource server: its metadata document, its challenges, and scope
//! checks.

use crate::caller::Caller;
use serde_json::json;
use std::borrow::Cow;
use std::collections::BTreeSet;
use toolgate_config::access::parse_tokens;
use toolgate_config::auth::Jwt;
use toolgate_config::headers::RESOURCE_METADATA_PREFIX;
use toolgate_config::plan::PolicyProfilePlan;
use toolgate_protocol::{Outcome, Reason, RpcError};
use toolgate_stage::Host;
use toolgate_validate::Tool;
use toolgate_validate::tool::is_valid_scope;

fn get_resource_url(jwt: &Jwt, profile: &PolicyProfilePlan, host: &dyn Host) -> String {
    jwt.resource
        .clone()
        .unwrap_or_else(|| format!("{}{}", get_request_origin(host), profile.endpoint.path))
}

fn get_request_origin(host: &dyn Host) -> String {
    let headers = host.request_headers();
    let scheme = if headers.get("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    format!(
        "{scheme}://{}",
        headers.get(":authority").filter(|host| is_valid_scope(host)).unwrap_or("localhost")
    )
}

fn build_metadata_url(jwt: &Jwt, profile: &PolicyProfilePlan, host: &dyn Host) -> String {
    let origin =
        jwt.resource.as_ref().map(|url| url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/"));
    format!(
        "{}{RESOURCE_METADATA_PREFIX}{}",
        origin.unwrap_or_else(|| get_request_origin(host)),
        profile.endpoint.path
    )
}

fn list_supported_scopes<'a>(jwt: &'a Jwt, profile: &'a PolicyProfilePlan) -> BTreeSet<&'a str> {
    match &jwt.scopes_supported {
        Some(listed) => listed.iter().map(String::as_str).collect(),
        None => {
            profile.iter_served_tools().flat_map(|tool| &tool.scopes).map(String::as_str).collect()
        }
    }
}

/// Returns the profile's protected resource metadata (RFC 9728), or a 404 if it accepts no tokens.
pub fn build_resource_metadata(profile: &PolicyProfilePlan, host: &dyn Host) -> Outcome {
    let Some(jwt) = &profile.auth.jwt else {
        return RpcError::new(Reason::NoMetadata, "This endpoint does not use OAuth").into();
    };
    let mut document = json!({
        "resource": get_resource_url(jwt, profile, host),
        "authorization_servers": jwt.authorization_servers,
        "bearer_methods_supported": ["header"],
    });
    let scopes = list_supported_scopes(jwt, profile);
    if !scopes.is_empty()
        && let Some(members) = document.as_object_mut()
    {
        members.insert("scopes_supported".into(), json!(scopes));
    }
    Outcome::Document(document.to_string())
}

/// Adds the `WWW-Authenticate` header that tells a client where to get a token. `code` is the OAuth
/// error code, and `scopes` defaults to `auth.scopesSupported`.
pub fn add_challenge(
    error: RpcError,
    code: Option<&str>,
    scopes: Option<&[String]>,
    profile: &PolicyProfilePlan,
    host: &dyn Host,
) -> RpcError {
    let Some(jwt) = &profile.auth.jwt else { return error };
    let mut parameters = Vec::new();
    if let Some(code) = code {
        parameters.push(format!("error=\"{code}\""));
    }
    let scopes = scopes.or(jwt.scopes_supported.as_deref()).unwrap_or_default();
    let scopes: Vec<&str> =
        scopes.iter().map(String::as_str).filter(|it| is_valid_scope(it)).collect();
    let scope = scopes.join(" ");
    if !scope.is_empty() {
        parameters.push(format!("scope=\"{scope}\""));
    }
    parameters.push(format!("resource_metadata=\"{}\"", build_metadata_url(jwt, profile, host)));
    error.with_header("www-authenticate", format!("Bearer {}", parameters.join(", ")))
}

/// Builds the 401 for a request with neither a token nor an accepted client certificate.
pub fn build_missing_credentials_error(profile: &PolicyProfilePlan, host: &dyn Host) -> RpcError {
    let error = match profile.auth.jwt {
        Some(_) => RpcError::new(Reason::MissingToken, "This endpoint needs a bearer token"),
        None => RpcError::new(
            Reason::MissingIdentity,
            "This endpoint needs a client certificate of its trust domain",
        ),
    };
    add_challenge(error, None, None, profile, host)
}

/// Builds the 401 for a request whose token was rejected.
pub fn build_invalid_token_error(profile: &PolicyProfilePlan, host: &dyn Host) -> RpcError {
    let error = RpcError::new(
        Reason::InvalidToken,
        "The token is invalid, expired, or meant for another service",
    );
    add_challenge(error, Some("invalid_token"), None, profile, host)
}

/// Checks that the caller has every scope of `tool`, directly or through `auth.scopeHierarchy`. The
/// error is a 403 with a challenge.
pub fn check_scopes(
    tool: &Tool,
    caller: &Caller,
    profile: &PolicyProfilePlan,
    host: &dyn Host,
) -> Result<(), RpcError> {
    if tool.scopes.is_empty() {
        return Ok(());
    }
    let mut pending: Vec<Cow<str>> = Vec::new();
    for claim in ["scope", "scp"].iter().filter_map(|name| caller.get_claim(name)) {
        match claim.as_str() {
            // Only a space separates scopes: a comma may be part of one.
            Some(text) => pending.extend(text.split(' ').map(Cow::from)),
            None => pending.extend(parse_tokens(claim)),
        }
    }
    let mut granted = BTreeSet::new();
    while let Some(scope) = pending.pop() {
        let included = profile.auth.jwt.as_ref().and_then(|jwt| jwt.scope_hierarchy.get(&*scope));
        if granted.insert(scope) {
            pending.extend(included.into_iter().flatten().map(Cow::from));
        }
    }
    if tool.scopes.iter().all(|scope| granted.contains(scope.as_str())) {
        return Ok(());
    }
    let error = RpcError::new(
        Reason::InsufficientScope,
        format!("This tool needs the scopes: {}", tool.scopes.join(" ")),
    );
    Err(add_challenge(error, Some("insufficient_scope"), Some(&tool.scopes), profile, host))
}
