//! How the gateway authenticates to a backend. A config names the variable of a secret, and never
//! contains the secret.

use super::{Backend, Targets, Upstream, read_url, upstream};
use schemars::JsonSchema;
use serde::Deserialize;
use toolgate_validate::spec::{BackendProtocol, CredentialMode};
use toolgate_validate::target::BaseUrl;
use toolgate_validate::tool::McpBinding;
use toolgate_validate::{DiagnosticPath, OneOrMany, header};

/// How the gateway authenticates to a backend.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CredentialSpec {
    /// The kind of credential. Required.
    pub mode: Option<CredentialMode>,
    /// `static`: the proxy's environment variable that holds the secret.
    pub env: Option<String>,
    /// `static`: send it in this header. The default is `Authorization: Bearer`.
    pub header: Option<String>,
    /// `static`: text before the secret in the header.
    pub prefix: Option<String>,
    /// `static`: send it as this query parameter.
    pub query: Option<String>,
    /// `static`: send it as this user's password, by HTTP basic.
    pub username: Option<String>,
    /// `service` and `exchange`: the OAuth token endpoint.
    pub token_url: Option<String>,
    /// A cluster that Envoy already has for `tokenUrl`.
    pub token_cluster: Option<String>,
    /// A file of certificate authorities for `tokenUrl`.
    pub token_ca: Option<String>,
    /// The gateway's client id at `tokenUrl`.
    pub client_id: Option<String>,
    /// The proxy's environment variable that holds the client secret.
    pub client_secret_env: Option<String>,
    /// How the client secret is sent to `tokenUrl`.
    pub client_auth: ClientAuth,
    /// The scopes to request.
    pub scopes: OneOrMany,
    /// The backend as a token's audience. Required for `exchange` and `caller`.
    pub resource: Option<String>,
    /// The `audience` parameter of a token request, for servers that require it.
    pub audience: Option<String>,
}

/// How the client secret reaches the token endpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    /// In an `Authorization: Basic` header.
    #[default]
    Basic,
    /// In the request body.
    Post,
}

/// A backend's validated credential settings.
#[derive(Debug, PartialEq)]
pub enum Credential {
    /// No credential is sent.
    Anonymous,
    /// A secret from the proxy's environment.
    Static {
        /// The environment variable that contains the secret.
        variable: String,
        /// Where the secret is sent.
        location: CredentialLocation,
    },
    /// The gateway's own token, from the client credentials grant.
    Service(Box<Issuer>),
    /// A token that is exchanged for the caller's (RFC 8693).
    Exchange(Box<Issuer>),
    /// The caller's own token.
    Caller {
        /// The audience that the token must have.
        resource: String,
    },
}

/// Where a static secret is sent in a request.
#[derive(Debug, PartialEq)]
pub enum CredentialLocation {
    /// In a header.
    Header {
        /// The header name, in lower case.
        name: String,
        /// The text before the secret.
        prefix: String,
    },
    /// In a query parameter.
    Query {
        /// The parameter name.
        name: String,
    },
    /// As the password of HTTP basic authentication.
    Basic {
        /// The user name.
        username: String,
    },
}

/// An OAuth token endpoint, and the parameters of a token request.
#[derive(Debug, PartialEq)]
pub struct Issuer {
    /// How Envoy reaches the endpoint.
    pub upstream: Upstream,
    /// The endpoint's path and query.
    pub path: String,
    /// The gateway's client id.
    pub client_id: String,
    /// The environment variable that contains the client secret.
    pub secret_variable: String,
    /// How the client secret is sent.
    pub client_auth: ClientAuth,
    /// The scopes to request, separated by spaces. It may be empty.
    pub scope: String,
    /// The `resource` parameter, which identifies the backend.
    pub resource: String,
    /// The `audience` parameter, if any.
    pub audience: Option<String>,
}

impl CredentialSpec {
    pub(super) fn check(&self, at: &DiagnosticPath) {
        let require = |key, value: &Option<String>| {
            if value.is_none() {
                at.report_error(format_args!("`{key}` is missing"), format_args!("add `{key}`"));
            }
        };
        match self.mode {
            None => require("mode", &None),
            Some(CredentialMode::Static) => require("env", &self.env),
            Some(CredentialMode::Service | CredentialMode::Exchange) => {
                require("tokenUrl", &self.token_url);
                require("clientId", &self.client_id);
                require("clientSecretEnv", &self.client_secret_env);
            }
            Some(CredentialMode::Anonymous | CredentialMode::Caller) => {}
        }
        if let Some(url) = &self.token_url {
            read_url(url, BaseUrl::parse_with_query, &at.join_key("tokenUrl"));
        }
        for (key, name) in [("env", &self.env), ("clientSecretEnv", &self.client_secret_env)] {
            let is_name = |name: &str| {
                !name.is_empty()
                    && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            };
            if name.as_ref().is_some_and(|name| !is_name(name) || name == crate::SECRET_VARIABLE) {
                at.join_key(key).report_error(
                    format_args!("`{key}` does not name a variable of its own"),
                    "write only the variable's name, such as CRM_KEY",
                );
            }
        }
        let locations =
            [("`header`", &self.header), ("`query`", &self.query), ("`username`", &self.username)];
        let set_keys: Vec<_> =
            locations.iter().filter(|(_, value)| value.is_some()).map(|(key, _)| *key).collect();
        if set_keys.len() > 1 {
            at.report_error(
                format_args!(
                    "`credential` sets {}, which are mutually exclusive",
                    set_keys.join(" and ")
                ),
                "keep one of `header`, `query` and `username`",
            );
        }
        if let Some(Err(error)) = self.header.as_deref().map(header::check_credential_header) {
            at.join_key("header")
                .report_error(format_args!("`header` {error}"), "choose another header");
        }
        if !self.prefix.as_deref().is_none_or(header::is_valid_value) {
            at.join_key("prefix").report_error("`prefix` has a control character", "remove it");
        }
    }

    fn get_location(&self) -> CredentialLocation {
        match (self.query.clone(), self.username.clone()) {
            (Some(name), _) => CredentialLocation::Query { name },
            (_, Some(username)) => CredentialLocation::Basic { username },
            _ => CredentialLocation::Header {
                name: self.header.as_deref().unwrap_or("authorization").to_ascii_lowercase(),
                prefix: self
                    .prefix
                    .clone()
                    .unwrap_or_else(|| if self.header.is_none() { "Bearer " } else { "" }.into()),
            },
        }
    }

    fn build_issuer(&self, resource: String, targets: &Targets) -> Option<Box<Issuer>> {
        let url = BaseUrl::parse_with_query(self.token_url.as_ref()?).ok()?;
        let server = Backend {
            urls: vec![url.clone()],
            cluster: self.token_cluster.clone(),
            ca: self.token_ca.clone(),
            ..Backend::default()
        };
        Some(Box::new(Issuer {
            upstream: Upstream::new(&url.authority, &server, upstream::Options::default(), targets),
            path: url.path_and_query(),
            client_id: self.client_id.clone()?,
            secret_variable: self.client_secret_env.clone()?,
            client_auth: self.client_auth,
            scope: self.scopes.0.join(" "),
            resource,
            audience: self.audience.clone(),
        }))
    }
}

impl Credential {
    /// Combines a backend's `credential` with the credential settings of an MCP tool.
    pub(super) fn resolve(
        declared: Option<&CredentialSpec>,
        binding: Option<&McpBinding>,
        default_resource: String,
        targets: &Targets,
        at: &DiagnosticPath,
    ) -> Option<Credential> {
        let default_spec = CredentialSpec::default();
        let spec = declared.unwrap_or(&default_spec);
        let on_tool = binding.and_then(|binding| binding.credential_mode);
        let fail = |message: &str, fix: &str| {
            at.join_key("backendCredentialMode").report_error(message, fix);
            None
        };
        let mode = match (on_tool, spec.mode) {
            (Some(a), Some(b)) if a != b => {
                return fail(
                    "`backendCredentialMode` differs from the backend's `credential.mode`",
                    "make them agree",
                );
            }
            (None, None)
                if binding
                    .is_some_and(|binding| binding.protocol == BackendProtocol::Stateless) =>
            {
                return fail(
                    "a stateless backend needs an explicit credential mode",
                    "add `backendCredentialMode`, such as `anonymous`",
                );
            }
            (a, b) => a.or(b).unwrap_or(CredentialMode::Anonymous),
        };
        let resource =
            binding.and_then(|binding| binding.resource.clone()).or_else(|| spec.resource.clone());
        let credential = match (mode, resource) {
            (CredentialMode::Anonymous, _) => Some(Credential::Anonymous),
            (CredentialMode::Static, _) => spec
                .env
                .clone()
                .map(|variable| Credential::Static { variable, location: spec.get_location() }),
            (CredentialMode::Service, resource) => spec
                .build_issuer(resource.unwrap_or(default_resource), targets)
                .map(Credential::Service),
            (CredentialMode::Exchange, Some(resource)) => {
                spec.build_issuer(resource, targets).map(Credential::Exchange)
            }
            (CredentialMode::Caller, Some(resource)) => Some(Credential::Caller { resource }),
            (_, None) => {
                return fail(
                    "this credential mode needs a resource",
                    "add `backendResource`, or `resource` to the backend's `credential`",
                );
            }
        };
        credential.or_else(|| {
            fail(
                "this credential mode needs settings that the backend lacks",
                "add `credential` to its entry in `backends`",
            )
        })
    }

    /// Describes the credential without its secret. The text is part of a destination's
    /// fingerprint.
    pub fn describe(&self) -> String {
        match self {
            Credential::Anonymous => "none".into(),
            Credential::Static { variable, location: CredentialLocation::Header { name, .. } } => {
                format!("${variable} in the header {name}")
            }
            Credential::Static { variable, location: CredentialLocation::Query { name } } => {
                format!("${variable} in the query parameter {name}")
            }
            Credential::Static { variable, location: CredentialLocation::Basic { username } } => {
                format!("${variable} as the password of {username}")
            }
            Credential::Caller { resource } => {
                format!("the caller's token, if it is for {resource}")
            }
            Credential::Service(issuer) | Credential::Exchange(issuer) => {
                let Issuer { upstream, path, client_id, scope, resource, .. } = &**issuer;
                let kind = if self.needs_caller_token() {
                    "exchanged for the caller's"
                } else {
                    "of its own"
                };
                format!(
                    "a token {kind}, from {}{path} as {client_id}, for {resource} {scope}",
                    upstream.authority
                )
            }
        }
    }

    /// Returns the token endpoint, if this mode uses one.
    pub fn issuer(&self) -> Option<&Issuer> {
        match self {
            Credential::Service(issuer) | Credential::Exchange(issuer) => Some(issuer),
            _ => None,
        }
    }

    /// Returns the upstream of the token endpoint, if this mode uses one.
    pub fn token_upstream(&self) -> Option<&Upstream> {
        self.issuer().map(|issuer| &issuer.upstream)
    }

    /// Returns the environment variable that contains the secret, if there is one.
    pub fn secret_variable(&self) -> Option<&str> {
        match self {
            Credential::Static { variable, .. } => Some(variable),
            _ => self.issuer().map(|issuer| issuer.secret_variable.as_str()),
        }
    }

    /// Whether the credential is derived from the caller's token.
    pub fn needs_caller_token(&self) -> bool {
        matches!(self, Credential::Exchange(_) | Credential::Caller { .. })
    }
}
