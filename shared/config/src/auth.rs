//! The `auth` section, which configures how callers are authenticated.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use toolgate_validate::target::BaseUrl;
use toolgate_validate::{DiagnosticPath, OneOrMany, read_settings};

/// The dynamic metadata key under which `jwt_authn` reports why it did not verify a token.
pub const FAILURE_KEY: &str = "toolgate_failure";

/// `none`, or how tokens and certificates are verified.
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum AuthSetting {
    /// Every caller is anonymous.
    None(NoAuth),
    /// Callers present a token or a client certificate.
    Verified(Box<AuthSpec>),
}

/// The literal `none`.
#[derive(JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NoAuth {
    /// No authentication.
    None,
}

/// The settings for verifying tokens and client certificates.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct AuthSpec {
    /// The `iss` of accepted tokens.
    pub issuer: Option<String>,
    /// A token's `aud` must contain one of these. Usually this endpoint's public URL.
    pub audience: OneOrMany,
    /// The issuer's keys. Not needed where the mesh verifies tokens.
    pub jwks: Option<JwksSpec>,
    /// This endpoint's public URL, if no `audience` is a URL.
    pub resource: Option<String>,
    /// Where clients get tokens. Defaults to `issuer`.
    pub authorization_servers: OneOrMany,
    /// Scopes to advertise. Defaults to those that tools name.
    pub scopes_supported: Option<Vec<String>>,
    /// The scopes that a scope includes.
    pub scope_hierarchy: BTreeMap<String, Vec<String>>,
    /// The key under which `jwt_authn` leaves the claims. Defaults to `payload`.
    pub claims_key: Option<String>,
    /// Accepts client certificates.
    pub mtls: Option<Mtls>,
}

/// The source of the keys that verify tokens. Set exactly one field.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JwksSpec {
    /// A JWKS file, relative to the config file that names it.
    pub file: Option<String>,
    /// A JWKS URL, which Envoy fetches every 20 seconds.
    pub url: Option<String>,
}

/// Accepts a verified client certificate's SPIFFE id as the identity of a request with no token.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Mtls {
    /// The SPIFFE trust domain of accepted certificates, such as `cluster.local`.
    pub trust_domain: String,
    /// The certificate authority file for client certificates. With `cert` and `key`, the listener
    /// uses TLS.
    pub ca: Option<String>,
    /// The listener's certificate chain file.
    pub cert: Option<String>,
    /// The listener's private key file.
    pub key: Option<String>,
}

/// A profile's validated `auth` section. With neither field set, every caller is anonymous.
#[derive(Clone, Debug, Default)]
pub struct Auth {
    /// Set if the profile accepts bearer tokens.
    pub jwt: Option<Jwt>,
    /// Set if the profile accepts client certificates.
    pub mtls: Option<Mtls>,
}

/// The validated settings for bearer tokens.
#[derive(Clone, Debug)]
pub struct Jwt {
    /// The required `iss` claim.
    pub issuer: String,
    /// The `aud` claim must contain one of these.
    pub audiences: Vec<String>,
    /// The issuer's keys, or `None` if a mesh or another filter verifies tokens.
    pub jwks: Option<Jwks>,
    /// The endpoint's public URL. If `None`, it is derived from each request's host.
    pub resource: Option<String>,
    /// The authorization servers to advertise in the resource metadata.
    pub authorization_servers: Vec<String>,
    /// The scopes to advertise. `None` means those that tools name.
    pub scopes_supported: Option<Vec<String>>,
    /// The scopes that each scope includes.
    pub scope_hierarchy: BTreeMap<String, Vec<String>>,
    /// The dynamic metadata key of the verified claims.
    pub claims_key: String,
}

/// The source of the keys that verify tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Jwks {
    /// A JWKS file, by the name that the config uses.
    File(String),
    /// A JWKS URL.
    Url(BaseUrl),
}

impl Auth {
    pub(crate) fn read(source: &Value, at: &DiagnosticPath) -> Option<Auth> {
        if source.as_str().is_some_and(|text| text.eq_ignore_ascii_case("none")) {
            return Some(Auth::default());
        }
        let mut spec: AuthSpec = read_settings(source, at)?;
        let mtls = spec.mtls.take();
        if let Some(mtls) = &mtls {
            let files = [&mtls.ca, &mtls.cert, &mtls.key].map(Option::is_some);
            if files.contains(&true) && files.contains(&false) {
                at.join_key("mtls").report_error(
                    "`ca`, `cert` and `key` must be set together",
                    "give all three, or none where the mesh does TLS",
                );
            }
            if !toolgate_validate::tool::is_valid_name(&mtls.trust_domain) {
                at.join_keys(&["mtls", "trustDomain"])
                    .report_error("`trustDomain` is not a domain", "write it like cluster.local");
            }
        }
        let accepts_tokens = mtls.is_none()
            || spec.issuer.is_some()
            || spec.jwks.is_some()
            || !spec.audience.0.is_empty();
        Some(Auth { jwt: accepts_tokens.then(|| Jwt::check(spec, at)), mtls })
    }
}

impl Jwt {
    fn check(spec: AuthSpec, at: &DiagnosticPath) -> Jwt {
        let issuer = spec.issuer.unwrap_or_default();
        if issuer.is_empty() {
            at.report_error(
                "`issuer` is missing",
                "add the `iss` of your tokens, or write `auth: none`",
            );
        }
        let audiences = spec.audience.0;
        if audiences.is_empty() || audiences.iter().any(String::is_empty) {
            at.report_error(
                "`audience` is missing",
                "add it, so that tokens meant for other services are rejected",
            );
        }
        if spec.resource.as_deref().is_some_and(|url| BaseUrl::parse(url).is_err()) {
            at.join_key("resource").report_error(
                "`resource` is not an http or https URL",
                "write this endpoint's public URL",
            );
        }
        let jwks = spec.jwks.and_then(|jwks| match (jwks.file, jwks.url) {
            (Some(file), None) => Some(Jwks::File(file)),
            (None, Some(url)) => crate::backends::read_url(
                &url,
                BaseUrl::parse_with_query,
                &at.join_keys(&["jwks", "url"]),
            )
            .map(Jwks::Url),
            _ => {
                at.join_key("jwks")
                    .report_error("`jwks` needs either `file` or `url`", "give exactly one");
                None
            }
        });
        let servers = spec.authorization_servers.0;
        Jwt {
            resource: spec
                .resource
                .or_else(|| audiences.iter().find(|url| BaseUrl::parse(url).is_ok()).cloned()),
            authorization_servers: if servers.is_empty() { vec![issuer.clone()] } else { servers },
            scopes_supported: spec.scopes_supported,
            scope_hierarchy: spec.scope_hierarchy,
            claims_key: spec.claims_key.unwrap_or_else(|| "payload".into()),
            issuer,
            audiences,
            jwks,
        }
    }
}
