//! Configures a client for each replica of a backend, with the addresses, `Host` header,
//! certificate authorities and credential that the gateway would use.

use std::{
    env, io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use toolgate_config::backends::{ClientAuth, Credential, CredentialLocation, Issuer, Upstream};
use toolgate_import::mcp::{RequestError, Server};
use toolgate_validate::target::{BaseUrl, UrlError, is_private_address};

use super::{endpoint::Endpoint, options::Options};

/// The reason why a server's tool list could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("the address of its cluster is known only to Envoy: pass --url {0}=URL")]
    ExternalCluster(String),
    #[error("this command cannot obtain its type of credential: pass --token {0}=VARIABLE")]
    UnsupportedCredential(String),
    #[error("the environment variable {0} is not set")]
    UnsetVariable(String),
    #[error("cannot resolve {0}: {1}")]
    Resolve(String, io::Error),
    #[error("{0} resolves to a private address, which a `targetHost` may not reach")]
    PrivateAddress(String),
    #[error("its URL is not usable: {0}")]
    Url(#[from] UrlError),
    #[error("the token endpoint's response has no `access_token`")]
    MissingAccessToken,
}

/// One replica of a backend.
pub struct Replica {
    /// The replica's `host:port`, for display.
    pub address: String,
    /// The connection settings.
    pub server: Server,
}

/// Returns the replicas of `endpoint`. `url_override` replaces the configured addresses, and
/// `token_variable` names a bearer token that replaces the configured credential.
pub fn resolve_replicas(
    endpoint: &Endpoint,
    url_override: Option<&BaseUrl>,
    token_variable: Option<&String>,
    options: &Options,
) -> Result<Vec<Replica>, ConnectionError> {
    let upstream = &endpoint.destination.upstream;
    let binding = endpoint.tools.first().and_then(|tool| tool.mcp_binding());
    let path = upstream.join_path(binding.map_or("", |binding| &binding.path));
    let mut replicas = match url_override {
        Some(url) => {
            let path = if url.path == "/" { path } else { url.path_and_query() };
            let mut server =
                Server::new(BaseUrl::parse_with_query(&format!("{}{path}", url.origin()))?);
            server.ca = get_ca_file(upstream, options);
            vec![Replica { address: url.authority.clone(), server }]
        }
        None => resolve_cluster_replicas(upstream, &path, options)?,
    };
    if replicas.is_empty() {
        return Err(ConnectionError::ExternalCluster(endpoint.backend_key().into()));
    }
    let bearer =
        CredentialLocation::Header { name: "authorization".into(), prefix: "Bearer ".into() };
    let credential = match (token_variable, &endpoint.destination.credential) {
        (Some(variable), _) => Some((&bearer, read_secret(variable)?)),
        (None, Credential::Anonymous) => None,
        (None, Credential::Static { variable, location }) => {
            Some((location, read_secret(variable)?))
        }
        (None, Credential::Service(issuer)) if issuer.upstream.definition.is_some() => {
            Some((&bearer, fetch_token(issuer, options)?))
        }
        (None, _) => {
            return Err(ConnectionError::UnsupportedCredential(endpoint.backend_key().into()));
        }
    };
    for Replica { server, .. } in &mut replicas {
        server.protocol = binding.map(|binding| binding.protocol);
        server.timeout = options.timeout;
        if let Some((location, secret)) = &credential {
            attach_credential(server, location, secret);
        }
    }
    Ok(replicas)
}

/// Returns one replica per configured address, or none if the cluster is defined outside toolgate.
fn resolve_cluster_replicas(
    upstream: &Upstream,
    path: &str,
    options: &Options,
) -> Result<Vec<Replica>, ConnectionError> {
    let Some(cluster) = &upstream.definition else { return Ok(Vec::new()) };
    let mut replicas = Vec::new();
    for (host, port) in &cluster.addresses {
        let addresses: Vec<SocketAddr> = (host.as_str(), *port)
            .to_socket_addrs()
            .map_err(|error| ConnectionError::Resolve(host.clone(), error))?
            .collect();
        let is_private = |address: &SocketAddr| is_private_address(address.ip());
        if cluster.is_guarded && addresses.iter().any(is_private) {
            return Err(ConnectionError::PrivateAddress(host.clone()));
        }
        // The client can override the resolution of a host name, but not an IP address in a URL.
        let name =
            if cluster.server_name.parse::<IpAddr>().is_ok() { host } else { &cluster.server_name };
        let name = if name.contains(':') { format!("[{name}]") } else { name.clone() };
        let scheme = cluster.scheme.as_str();
        let url = BaseUrl::parse_with_query(&format!("{scheme}://{name}:{port}{path}"))?;
        let server = Server {
            headers: vec![("host".into(), upstream.authority.clone())],
            addresses,
            ca: get_ca_file(upstream, options),
            http2: cluster.http2,
            ..Server::new(url)
        };
        replicas.push(Replica { address: format!("{host}:{port}"), server });
    }
    Ok(replicas)
}

fn get_ca_file(upstream: &Upstream, options: &Options) -> Option<PathBuf> {
    let name = upstream.definition.as_ref()?.ca.as_ref()?;
    Some(options.files.get(name).cloned().unwrap_or_else(|| name.into()))
}

fn read_secret(variable: &str) -> Result<String, ConnectionError> {
    let secret = env::var(variable).ok().map(|secret| secret.trim().to_owned());
    secret
        .filter(|secret| !secret.is_empty())
        .ok_or_else(|| ConnectionError::UnsetVariable(variable.into()))
}

fn percent_encode(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).collect()
}

fn attach_credential(server: &mut Server, location: &CredentialLocation, secret: &str) {
    match location {
        CredentialLocation::Header { name, prefix } => {
            server.headers.push((name.clone(), format!("{prefix}{secret}")))
        }
        CredentialLocation::Basic { username } => {
            let encoded = BASE64_STANDARD.encode(format!("{username}:{secret}"));
            server.headers.push(("authorization".into(), format!("Basic {encoded}")));
        }
        CredentialLocation::Query { name } => {
            let parameter = format!("{}={}", percent_encode(name), percent_encode(secret));
            server.url.query = Some(match server.url.query.take() {
                Some(query) => format!("{query}&{parameter}"),
                None => parameter,
            });
        }
    }
}

/// Obtains the gateway's access token with the OAuth client credentials grant.
fn fetch_token(issuer: &Issuer, options: &Options) -> Result<String, ConnectionError> {
    let Replica { mut server, .. } =
        resolve_cluster_replicas(&issuer.upstream, &issuer.path, options)?
            .pop()
            .ok_or(ConnectionError::MissingAccessToken)?;
    server.timeout = options.timeout;
    let secret = read_secret(&issuer.secret_variable)?;
    let audience = issuer.audience.as_deref().unwrap_or_default();
    let mut form = vec![
        ("grant_type", "client_credentials"),
        ("scope", &issuer.scope),
        ("resource", &issuer.resource),
        ("audience", audience),
    ];
    match issuer.client_auth {
        ClientAuth::Basic => attach_credential(
            &mut server,
            &CredentialLocation::Basic { username: percent_encode(&issuer.client_id) },
            &percent_encode(&secret),
        ),
        ClientAuth::Post => {
            form.extend([("client_id", issuer.client_id.as_str()), ("client_secret", &secret)])
        }
    }
    form.retain(|(_, value)| !value.is_empty());
    let response = server.post_form(&form)?;
    match response.get("access_token").and_then(Value::as_str).map(str::trim) {
        Some(token) if !token.is_empty() => Ok(token.into()),
        _ => Err(ConnectionError::MissingAccessToken),
    }
}
