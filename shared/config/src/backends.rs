//! The `backends` and `targets` sections, which resolve a tool's target to an Envoy cluster.

mod credential;
mod targets;
mod upstream;

pub use credential::{ClientAuth, Credential, CredentialLocation, CredentialSpec, Issuer};
pub use targets::{Allowed, Targets};
pub use upstream::{Cluster, Upstream};

use crate::endpoint::Endpoint;
use crate::sections::{read_section, visit_entries};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::sync::Arc;
use toolgate_validate::spec::{BackendProtocol, Scheme};
use toolgate_validate::target::{BaseUrl, Target, UrlError};
use toolgate_validate::tool::McpBinding;
use toolgate_validate::{
    DiagnosticPath, OneOrMany, Tool, digest, find_closest_match, header, read_settings,
};

/// The address and connection settings of one service. Set `url`, `cluster`, or both.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct BackendSpec {
    /// The service's base URL, or the base URLs of several replicas.
    pub url: OneOrMany,
    /// A cluster that Envoy already has. If it is set, `url` provides only the host and base path.
    pub cluster: Option<String>,
    /// The `Host` header. Defaults to the URL's, or the host in an Istio cluster's name.
    pub host: Option<String>,
    /// A file of certificate authorities, in place of the system's. Relative to the file that names it.
    pub ca: Option<String>,
    /// Use HTTP/2 for requests to the service.
    pub http2: bool,
    /// The limit on calls in flight to the service from one proxy. Defaults to 1024.
    pub max_concurrent_calls: Option<usize>,
    /// How the gateway authenticates to the service.
    pub credential: Option<CredentialSpec>,
}

/// The resolved address and credential of a tool's calls. Tools with the same backend and
/// credential share one.
#[derive(Debug, PartialEq)]
pub struct Destination {
    /// The backend's name in logs. It contains no secret.
    pub key: String,
    /// A hash of `key`, which identifies the backend in encrypted session ids.
    pub id: u64,
    /// A hash of the address and of the identity with which the gateway calls.
    pub fingerprint: u64,
    /// The Envoy cluster, `Host` header and base path.
    pub upstream: Upstream,
    /// How the gateway authenticates to the backend.
    pub credential: Credential,
}

#[derive(Clone, Debug, Default)]
struct Backend {
    urls: Vec<BaseUrl>,
    cluster: Option<String>,
    host: Option<String>,
    ca: Option<String>,
    http2: bool,
    max_calls: Option<usize>,
    credential: Option<CredentialSpec>,
}

/// The backends and target settings of a profile. A backend is `None` if it had errors, so that its
/// tools report no further ones.
#[derive(Clone, Default)]
pub(crate) struct Table {
    backends: BTreeMap<String, Option<Arc<Backend>>>,
    targets: Targets,
}

/// Parses `text` with `parse`, and reports a failure as a diagnostic.
pub(crate) fn read_url(
    text: &str,
    parse: fn(&str) -> Result<BaseUrl, UrlError>,
    at: &DiagnosticPath,
) -> Option<BaseUrl> {
    let report = |error| {
        at.report_error(
            format_args!("the URL is not usable: {error}"),
            "write it like https://host:8443/path",
        )
    };
    parse(text).map_err(report).ok()
}

impl Backend {
    fn read(source: &Value, at: &DiagnosticPath) -> Option<Backend> {
        let errors_before = at.error_count();
        let spec: BackendSpec = read_settings(source, at)?;
        let urls: Vec<_> = spec
            .url
            .0
            .iter()
            .filter_map(|url| read_url(url, BaseUrl::parse, &at.join_key("url")))
            .collect();
        if spec.url.0.is_empty() && spec.cluster.is_none() {
            at.report_error("the backend has no address", "add `url` or `cluster`");
        }
        if urls
            .windows(2)
            .any(|pair| matches!(pair, [a, b] if a.scheme != b.scheme || a.path != b.path))
        {
            at.join_key("url")
                .report_error("the replicas differ in scheme or path", "make them agree");
        }
        for (key, text) in [("cluster", &spec.cluster), ("host", &spec.host)] {
            if text.as_ref().is_some_and(|text| {
                text.is_empty() || text.contains(' ') || !header::is_valid_value(text)
            }) {
                at.join_key(key).report_error(
                    format_args!("`{key}` is not a name"),
                    "remove spaces and control characters",
                );
            }
        }
        if spec.ca.is_some() && urls.iter().all(|url| url.scheme == Scheme::Http) {
            at.join_key("ca")
                .report_error("`ca` is set but the URL is not https", "use https, or remove `ca`");
        }
        if let Some(credential) = &spec.credential {
            credential.check(&at.join_key("credential"));
        }
        let BackendSpec {
            cluster,
            host,
            ca,
            http2,
            max_concurrent_calls: max_calls,
            credential,
            ..
        } = spec;
        (at.error_count() == errors_before).then_some(Backend {
            urls,
            cluster,
            host,
            ca,
            http2,
            max_calls,
            credential,
        })
    }
}

impl Table {
    /// Whether no backend is configured.
    pub(crate) fn is_empty(&self) -> bool {
        self.backends.is_empty()
    }

    /// Returns a copy with the `backends` and `targets` of `sections` merged in.
    pub(crate) fn merge_sections(&self, sections: &Value, at: &DiagnosticPath) -> Table {
        let mut table = self.clone();
        if let Some(targets) = read_section::<Targets>(sections, "targets", at) {
            targets.check(&at.join_key("targets"));
            table.targets = targets;
        }
        visit_entries(sections, "backends", at, |key, source, at| {
            table.backends.insert(key.into(), Backend::read(source, at).map(Arc::new));
        });
        table
    }

    pub(crate) fn build_destination(
        &self,
        tool: &Tool,
        endpoint: &Endpoint,
        at: &DiagnosticPath,
    ) -> Option<Arc<Destination>> {
        let target = &tool.backend.as_ref()?.target;
        let (name, backend, is_guarded) = match target {
            Target::Host { url, allow_private } => {
                self.targets.check_host(url, &at.join_key("targetHost"));
                (
                    format!("{}{}", url.origin(), url.path),
                    Arc::new(Backend { urls: vec![url.clone()], ..Backend::default() }),
                    !allow_private,
                )
            }
            Target::Service { id, env_tag, scheme } => {
                let (name, backend) =
                    self.find_backend(id, env_tag.as_deref(), &at.join_key("serviceId"))?;
                if scheme
                    .zip(backend.urls.first())
                    .is_some_and(|(scheme, url)| scheme != url.scheme)
                {
                    at.join_key("protocol").report_error(
                        format_args!("`protocol` differs from the URL of backend `{name}`"),
                        "make them agree",
                    );
                }
                (name, backend, false)
            }
        };
        let binding: Option<&McpBinding> = tool.mcp_binding();
        let options = upstream::Options {
            is_guarded,
            is_sticky: binding.is_some_and(|binding| binding.protocol == BackendProtocol::Legacy),
            max_calls: backend
                .max_calls
                .or(endpoint.stateless.max_concurrent_backend_calls_per_target),
        };
        let upstream = Upstream::new(&name, &backend, options, &self.targets);
        let path = upstream.join_path(binding.map_or("", |binding| &binding.path));
        let default_resource = backend
            .urls
            .first()
            .map_or_else(|| name.clone(), |url| format!("{}{path}", url.origin()));
        let credential = Credential::resolve(
            backend.credential.as_ref(),
            binding,
            default_resource,
            &self.targets,
            at,
        )?;
        let key = if binding.is_some() { format!("{name} {path}") } else { name };
        let digest = |text: &str| digest::truncate_to_u64(Sha256::digest(text).into());
        let fingerprint = digest(
            &[&upstream.cluster, &upstream.authority, &path, &credential.describe()]
                .map(String::as_str)
                .join("\0"),
        );
        Some(Arc::new(Destination { id: digest(&key), key, fingerprint, upstream, credential }))
    }

    fn find_backend(
        &self,
        id: &str,
        env_tag: Option<&str>,
        at: &DiagnosticPath,
    ) -> Option<(String, Arc<Backend>)> {
        let has_tagged = || {
            self.backends
                .keys()
                .any(|key| key.split_once('|').is_some_and(|(service, _)| service == id))
        };
        let tagged = env_tag.map(|tag| format!("{id}|{tag}"));
        let key = tagged
            .filter(|key| self.backends.contains_key(key) || has_tagged())
            .unwrap_or_else(|| id.into());
        if let Some(backend) = self.backends.get(&key) {
            return backend.clone().map(|backend| (key, backend));
        }
        if let Some(cluster) =
            self.targets.get_service_cluster(id, env_tag).filter(|_| !has_tagged())
        {
            return Some((
                cluster.clone(),
                Arc::new(Backend { cluster: Some(cluster), ..Backend::default() }),
            ));
        }
        let message = format_args!("no backend is named `{key}`");
        match find_closest_match(&key, self.backends.keys().map(String::as_str)) {
            Some(suggestion) => {
                at.report_error(message, format_args!("did you mean `{suggestion}`?"))
            }
            None => {
                at.report_error(message, format_args!("add `{key}: {{url: ...}}` to `backends`"))
            }
        }
        None
    }
}
