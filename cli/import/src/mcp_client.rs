//! A blocking MCP client that reads a server's complete tool list.

use crate::text::escape_invisible;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::model::{PaginatedRequestParams, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use serde_json::Value;
use std::collections::BTreeSet;
use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io, iter};
use toolgate_validate::spec::BackendProtocol;
use toolgate_validate::target::BaseUrl;

const MAX_PAGES: usize = 1000;

/// The connection settings of one MCP server.
#[derive(Clone)]
pub struct Server {
    /// The URL of the MCP endpoint.
    pub url: BaseUrl,
    /// The protocol variant to use. `None` negotiates it with the server.
    pub protocol: Option<BackendProtocol>,
    /// The names and values of the headers to send with every request.
    pub headers: Vec<(String, String)>,
    /// A PEM file of certificate authorities to trust instead of the system's.
    pub ca: Option<PathBuf>,
    /// The addresses to connect to. If empty, the URL's host is resolved.
    pub addresses: Vec<SocketAddr>,
    /// Whether to use HTTP/2 with prior knowledge instead of HTTP/1.1.
    pub http2: bool,
    /// The timeout for a complete operation, such as reading all pages of the tool list.
    pub timeout: Duration,
}

/// All pages of a server's `tools/list` result.
pub struct ToolList {
    /// The protocol variant that the server used.
    pub protocol: BackendProtocol,
    /// The tool definitions, in the server's order.
    pub tools: Vec<Value>,
}

/// A request to a [`Server`] failed. The message omits the URL's query, which may contain a secret.
#[derive(Debug, thiserror::Error)]
#[error("{url}: {}", escape_invisible(&kind.to_string()))]
pub struct RequestError {
    url: String,
    kind: RequestErrorKind,
}

#[derive(Debug, thiserror::Error)]
enum RequestErrorKind {
    #[error("{0}")]
    Transport(String),
    #[error(
        "the server requires authorization (HTTP 401): put a valid bearer token in an environment variable, and name that with --token"
    )]
    Unauthorized,
    #[error("header `{0}` has a name or value that HTTP does not allow")]
    InvalidHeader(String),
    #[error("{0}: {1}")]
    CaFile(PathBuf, io::Error),
    #[error("the request exceeded the timeout of {0:?}")]
    Timeout(Duration),
    #[error("the response to tools/list is not a list of tools")]
    InvalidToolList,
    #[error("the server repeats a cursor, so its tool list never ends")]
    RepeatedCursor,
    #[error("the tool list exceeds the limit of {MAX_PAGES} pages")]
    TooManyPages,
    #[error("the server lists `{0}` twice")]
    DuplicateTool(String),
}

impl Server {
    /// Creates settings for `url` with no headers, protocol negotiation and a 30-second timeout.
    pub fn new(url: BaseUrl) -> Server {
        Server {
            url,
            protocol: None,
            headers: Vec::new(),
            ca: None,
            addresses: Vec::new(),
            http2: false,
            timeout: Duration::from_secs(30),
        }
    }

    /// Connects to the server and reads every page of its tool list.
    pub fn list_tools(&self) -> Result<ToolList, RequestError> {
        self.run_with_timeout(self.fetch_tool_list())
    }

    /// Posts `form` to the URL, as for an OAuth token request, and parses the response as JSON.
    pub fn post_form(&self, form: &[(&str, &str)]) -> Result<Value, RequestError> {
        self.run_with_timeout(async {
            let request = self.build_http_client()?.post(self.build_url()).form(form);
            let response = async { request.send().await?.error_for_status()?.json().await };
            response.await.map_err(|error| self.classify_error(&error))
        })
    }

    fn run_with_timeout<T>(
        &self,
        future: impl Future<Output = Result<T, RequestErrorKind>>,
    ) -> Result<T, RequestError> {
        let timed = async {
            tokio::time::timeout(self.timeout, future)
                .await
                .unwrap_or(Err(RequestErrorKind::Timeout(self.timeout)))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let result = runtime
            .map_err(|error| self.classify_error(&error))
            .and_then(|runtime| runtime.block_on(timed));
        result.map_err(|kind| RequestError {
            url: format!("{}{}", self.url.origin(), self.url.path),
            kind,
        })
    }

    fn build_url(&self) -> String {
        format!("{}{}", self.url.origin(), self.url.path_and_query())
    }

    /// Builds a client that does not follow redirects, which could send the headers to another
    /// server.
    fn build_http_client(&self) -> Result<reqwest::Client, RequestErrorKind> {
        // Installing a TLS provider fails only if one is already installed.
        #[allow(deprecated, reason = "the other provider is a large C build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let parse_header = |(name, value): &(String, String)| {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            parsed.ok_or_else(|| RequestErrorKind::InvalidHeader(name.clone()))
        };
        let headers: HeaderMap = self.headers.iter().map(parse_header).collect::<Result<_, _>>()?;
        let mut builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .default_headers(headers);
        if let Some(file) = &self.ca {
            let pem =
                fs::read(file).map_err(|error| RequestErrorKind::CaFile(file.clone(), error))?;
            builder = builder.tls_certs_only(
                reqwest::Certificate::from_pem_bundle(&pem)
                    .map_err(|error| self.classify_error(&error))?,
            );
        }
        if !self.addresses.is_empty() {
            builder = builder.no_proxy().resolve_to_addrs(&self.url.host, &self.addresses);
        }
        builder = if self.http2 { builder.http2_prior_knowledge() } else { builder.http1_only() };
        builder.build().map_err(|error| self.classify_error(&error))
    }

    async fn fetch_tool_list(&self) -> Result<ToolList, RequestErrorKind> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let lifecycle = match self.protocol {
            Some(BackendProtocol::Legacy) => ClientLifecycleMode::Initialize,
            Some(BackendProtocol::Stateless) => {
                ClientLifecycleMode::Discover { preferred_versions }
            }
            None => ClientLifecycleMode::Auto { preferred_versions, legacy_version: None },
        };
        let mut client_config = rmcp::model::ClientConfig::default();
        client_config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        client_config.client_info =
            rmcp::model::Implementation::new("toolgate", env!("CARGO_PKG_VERSION"));
        let config = StreamableHttpClientTransportConfig::with_uri(self.build_url());
        let transport =
            StreamableHttpClientTransport::with_client(self.build_http_client()?, config);
        let client = client_config
            .serve_with_lifecycle(transport, lifecycle)
            .await
            .map_err(|error| self.classify_error(&error))?;
        let is_stateless = client
            .peer_info()
            .is_some_and(|info| info.protocol_version == ProtocolVersion::V_2026_07_28);
        let tools = self.fetch_all_pages(&client).await;
        // Ends the server's session. The list is complete even if this fails.
        _ = client.cancel().await;
        Ok(ToolList {
            protocol: if is_stateless {
                BackendProtocol::Stateless
            } else {
                BackendProtocol::Legacy
            },
            tools: tools?,
        })
    }

    async fn fetch_all_pages(
        &self,
        peer: &Peer<RoleClient>,
    ) -> Result<Vec<Value>, RequestErrorKind> {
        let mut tools = Vec::new();
        let mut names = BTreeSet::new();
        let mut cursors = BTreeSet::new();
        let mut cursor = None;
        while cursors.len() < MAX_PAGES {
            let request = PaginatedRequestParams::default().with_cursor(cursor);
            let page = peer.list_tools(Some(request)).await.map_err(|error| match error {
                ServiceError::UnexpectedResponse => RequestErrorKind::InvalidToolList,
                other => self.classify_error(&other),
            })?;
            cursor = page.next_cursor;
            if cursor.is_some() && !cursors.insert(cursor.clone()) {
                return Err(RequestErrorKind::RepeatedCursor);
            }
            for tool in page.tools {
                if !names.insert(tool.name.clone()) {
                    return Err(RequestErrorKind::DuplicateTool(tool.name.into()));
                }
                tools
                    .push(serde_json::to_value(tool).map_err(|error| self.classify_error(&error))?);
            }
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(RequestErrorKind::TooManyPages)
    }

    /// Converts a library error. The message includes its sources, and omits the URL's query, which
    /// may contain a credential.
    fn classify_error(&self, error: &(dyn Error + 'static)) -> RequestErrorKind {
        let error = unwrap_transport_error(error);
        if is_unauthorized(error) {
            return RequestErrorKind::Unauthorized;
        }
        let mut message = error.to_string();
        for source in iter::successors(error.source(), |&error| error.source()) {
            let source = source.to_string();
            if !message.contains(&source) {
                message = format!("{message}: {source}");
            }
        }
        if let Some(query) = &self.url.query {
            message = message.replace(&format!("?{query}"), "");
        }
        RequestErrorKind::Transport(message)
    }
}

/// Returns the HTTP error inside an rmcp error. rmcp does not expose it as a `source`, and its own
/// message names internal types.
fn unwrap_transport_error<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    use ClientInitializeError::{LegacyFallbackFailed, TransportError};
    if let Some(LegacyFallbackFailed { fallback, .. }) = error.downcast_ref() {
        return unwrap_transport_error(&**fallback);
    }
    if let Some(TransportError { error, .. }) = error.downcast_ref() {
        return unwrap_transport_error(&*error.error);
    }
    if let Some(ServiceError::TransportSend(error)) = error.downcast_ref() {
        return unwrap_transport_error(&*error.error);
    }
    if let Some(StreamableHttpError::<reqwest::Error>::Client(error)) = error.downcast_ref() {
        return error;
    }
    error
}

fn is_unauthorized(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::AuthRequired(_)) => true,
        // If the response has no `WWW-Authenticate` header, rmcp reports the status only as text.
        Some(StreamableHttpError::UnexpectedServerResponse(text)) => text.starts_with("HTTP 401"),
        _ => false,
    }
}
