//! The input of every renderer.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::Value;
use toolgate_config::Config;

/// Envoy counts a body and its rewritten form, which escaping can enlarge, against one limit.
const BUFFER_PER_BODY: usize = 4;
/// The largest HTTP/2 window.
const MAX_BUFFER_BYTES: usize = (1 << 31) - 1;
const ENVOY_DEFAULT_BUFFER: usize = 1 << 20;

/// A validated config, with the contents of the files that it names.
#[derive(Debug)]
pub struct Gateway {
    /// The normalized config document, as the filters receive it.
    pub document: Value,
    /// The parsed form of `document`.
    pub config: Config,
    /// The files that the document names, by the name it uses.
    pub files: BTreeMap<String, File>,
}

/// A file that a config names, such as a JWKS or a certificate.
#[derive(Clone, Debug)]
pub struct File {
    /// The file's absolute path.
    pub path: PathBuf,
    /// The file's contents.
    pub text: String,
}

/// The reason why a valid config cannot be rendered for Envoy.
#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    /// The config names a file that is not in [`Gateway::files`].
    #[error("the file {0} was not read")]
    UnreadFile(String),
    /// The named profile accepts tokens, but has no keys to verify them.
    #[error(
        "profile `{0}` has no `auth.jwks`, so Envoy cannot verify its tokens; add `jwks: {{file: ...}}` or a `url`"
    )]
    NoKeys(String),
    /// Two profiles name different `auth.mtls` files.
    #[error("profiles share one listener, so all of them need the same `auth.mtls` files, or none")]
    SeveralCertificates,
    /// Tracing is enabled without a collector.
    #[error(
        "`telemetry.tracing` names no collector, and there is no mesh to provide one; add its OTLP/gRPC address as `url`"
    )]
    NoCollector,
}

impl Gateway {
    /// Returns the file that the config calls `name`.
    pub(crate) fn get_file(&self, name: &str) -> Result<&File, RenderError> {
        self.files.get(name).ok_or_else(|| RenderError::UnreadFile(name.into()))
    }

    /// Returns the buffer limit that Envoy needs in the `split` and `fused` layouts.
    pub(crate) fn get_buffer_bytes(&self) -> usize {
        let endpoints = self.config.profiles.iter().map(|profile| &profile.endpoint);
        let body = endpoints
            .map(|endpoint| endpoint.max_request_bytes.max(endpoint.max_response_bytes))
            .max();
        body.unwrap_or_default()
            .saturating_mul(BUFFER_PER_BODY)
            .clamp(ENVOY_DEFAULT_BUFFER, MAX_BUFFER_BYTES)
    }
}
