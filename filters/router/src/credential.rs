//! The credential with which the gateway authenticates to a backend.

use crate::profile::ToolTarget;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use toolgate_config::backends::{Credential, CredentialLocation};
use toolgate_mapping::percent_encode;
use toolgate_protocol::{AuthorizationContext, Headers, Reason, Redactor, RpcError};
use toolgate_stage::Host;

/// A shorter secret, such as the placeholder password `x`, also occurs in ordinary data. It is
/// redacted only together with its prefix or parameter name.
const MIN_SECRET_BYTES: usize = 6;

/// A credential that is ready to send. The default value sends nothing.
#[derive(Clone, Default)]
pub struct ResolvedCredential {
    location: Option<Location>,
    /// Removes the credential from what the backend answers.
    pub redactor: Redactor,
}

#[derive(Clone)]
enum Location {
    Header {
        name: String,
        value: String,
    },
    /// An encoded `name=value`.
    Query(String),
}

impl ResolvedCredential {
    fn new(location: Location, secrets: &[&str]) -> ResolvedCredential {
        let mut redactor = Redactor::default();
        let (Location::Header { value: sent_form, .. } | Location::Query(sent_form)) = &location;
        for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
            if secret.len() >= MIN_SECRET_BYTES {
                redactor.add_secret(secret);
            } else if sent_form != secret {
                redactor.add_secret(sent_form);
            }
        }
        ResolvedCredential { location: Some(location), redactor }
    }

    pub fn from_bearer_token(token: &str) -> ResolvedCredential {
        Self::new(
            Location::Header { name: "authorization".into(), value: format!("Bearer {token}") },
            &[token],
        )
    }

    /// Returns `None` if the credential must come from a token endpoint.
    pub fn resolve_without_callout(
        target: &ToolTarget,
        authorization: &AuthorizationContext,
        host: &dyn Host,
    ) -> Result<Option<ResolvedCredential>, RpcError> {
        match &target.destination.credential {
            Credential::Anonymous => Ok(Some(Self::default())),
            Credential::Static { variable, location } => {
                Ok(Some(Self::from_secret(location, target.profile.get_secret(variable))))
            }
            Credential::Caller { resource } if authorization.audiences.contains(resource) => {
                Ok(Some(Self::from_bearer_token(get_caller_token(authorization, host)?)))
            }
            Credential::Caller { .. } => {
                let message =
                    format!("The token is not meant for the backend of tool {}", target.tool.name);
                Err(RpcError::new(Reason::AudienceMismatch, message))
            }
            Credential::Service(_) | Credential::Exchange(_) => Ok(None),
        }
    }

    fn from_secret(location: &CredentialLocation, secret: &str) -> ResolvedCredential {
        match location {
            CredentialLocation::Header { name, prefix } => {
                // The secret may include its scheme, as in `Bearer abc`, and be echoed without it.
                let without_scheme = secret.split_once(' ').map_or("", |(_, token)| token);
                Self::new(
                    Location::Header { name: name.clone(), value: format!("{prefix}{secret}") },
                    &[secret, without_scheme],
                )
            }
            CredentialLocation::Query { name } => Self::new(
                Location::Query(format!("{}={}", percent_encode(name), percent_encode(secret))),
                &[secret],
            ),
            CredentialLocation::Basic { username } => {
                let encoded = encode_basic_credentials(username, secret);
                let value = format!("Basic {encoded}");
                Self::new(
                    Location::Header { name: "authorization".into(), value },
                    &[secret, &encoded, encoded.trim_end_matches('=')],
                )
            }
        }
    }

    /// Whether the credential is sent in the header `name`.
    pub fn uses_header(&self, name: &[u8]) -> bool {
        matches!(&self.location, Some(Location::Header { name: used, .. }) if used.as_bytes() == name)
    }

    /// Adds `:path` and the credential to `headers`.
    pub fn apply(&self, path: &str, headers: &mut Headers) {
        match &self.location {
            None => headers.push(":path", path),
            Some(Location::Header { name, value }) => headers.push(":path", path).push(name, value),
            Some(Location::Query(pair)) => {
                let separator = if path.contains('?') { "&" } else { "?" };
                headers.push(":path", [path, separator, pair].concat())
            }
        };
    }
}

/// The part of a Basic `Authorization` header after the scheme.
pub fn encode_basic_credentials(username: &str, password: &str) -> String {
    BASE64_STANDARD.encode(format!("{username}:{password}"))
}

/// Returns the bearer token whose claims the policy stage used.
pub fn get_caller_token<'a>(
    authorization: &AuthorizationContext,
    host: &'a dyn Host,
) -> Result<&'a str, RpcError> {
    let header = host.request_headers().get("authorization").unwrap_or_default();
    match header.split_once(' ') {
        Some((scheme, token))
            if scheme.eq_ignore_ascii_case("bearer")
                && !token.contains([' ', ','])
                && !authorization.audiences.is_empty() =>
        {
            Ok(token)
        }
        _ => Err(RpcError::new(
            Reason::CallerTokenMissing,
            "This tool's backend needs exactly one bearer token from the caller",
        )),
    }
}
