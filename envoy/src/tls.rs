//! TLS transport sockets, for backends and for the listener.

use std::net::IpAddr;

use serde_json::{Value, json};
use toolgate_config::auth::Mtls;
use toolgate_validate::digest;

use crate::{
    gateway::{Gateway, RenderError},
    json::{build_extension, merge_objects},
};

/// The path of Debian's bundle of public certificate authorities, which Envoy's and Istio's images
/// also have.
pub const DEFAULT_CA_BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
const NAME: &str = "envoy.transport_sockets.tls";

/// Renders an Envoy `DataSource` that reads the file at `path`.
pub fn render_file_source(path: impl AsRef<std::path::Path>) -> Value {
    json!({"filename": path.as_ref().to_string_lossy()})
}

/// Renders the TLS context field that presents a certificate. Both arguments are data sources.
pub fn render_identity(certificate: Value, key: Value) -> Value {
    json!({"tls_certificates": [{"certificate_chain": certificate, "private_key": key}]})
}

/// Renders a client transport socket that verifies the server's chain against `trusted`, and its
/// name. `extra_fields` are added to the common TLS context.
pub fn render_upstream(
    server_name: &str,
    trusted: Value,
    http2: bool,
    extra_fields: Value,
) -> Value {
    let is_address = server_name.parse::<IpAddr>().is_ok();
    let name = json!({"san_type": if is_address { "IP_ADDRESS" } else { "DNS" }, "matcher": {"exact": server_name}});
    let common = json!({
        // As a client Envoy stops at TLS 1.2 unless told otherwise.
        "tls_params": {"tls_maximum_protocol_version": "TLSv1_3"},
        "alpn_protocols": [if http2 { "h2" } else { "http/1.1" }],
        "validation_context": {"trusted_ca": trusted, "match_typed_subject_alt_names": [name]},
    });
    let context = json!({"sni": (!is_address).then_some(server_name), "common_tls_context": merge_objects(common, extra_fields)});
    build_extension(
        NAME,
        "transport_sockets.tls.v3.UpstreamTlsContext",
        merge_objects(json!({}), context),
    )
}

/// Renders the listener's filter chain fields for TLS, if `auth.mtls` names files. The private key
/// is referenced by path and never copied into the config.
pub fn render_downstream(gateway: &Gateway) -> Result<Option<Value>, RenderError> {
    let profiles = &gateway.config.profiles;
    let mut file_names = profiles.iter().filter_map(|profile| match &profile.auth.mtls {
        Some(Mtls { ca: Some(ca), cert: Some(cert), key: Some(key), .. }) => Some((ca, cert, key)),
        _ => None,
    });
    let Some(files @ (ca, cert, key)) = file_names.next() else { return Ok(None) };
    if file_names.any(|other| other != files) {
        return Err(RenderError::SeveralCertificates);
    }
    let path = |name| gateway.get_file(name).map(|found| render_file_source(&found.path));
    let common = json!({"alpn_protocols": ["h2", "http/1.1"], "validation_context": {"trusted_ca": path(ca)?}});
    let is_certificate_required =
        profiles.iter().all(|profile| profile.auth.mtls.is_some() && profile.auth.jwt.is_none());
    let context = json!({
        "require_client_certificate": is_certificate_required,
        "common_tls_context": merge_objects(common, render_identity(path(cert)?, path(key)?)),
    });
    // Envoy reads the files only when the filter chain changes, so its name follows their contents.
    let contents = json!([gateway.get_file(ca)?.text, gateway.get_file(cert)?.text]);
    Ok(Some(json!({
        "name": format!("toolgate_{:016x}", digest::truncate_to_u64(digest::hash_value(&contents))),
        "transport_socket": build_extension(NAME, "transport_sockets.tls.v3.DownstreamTlsContext", context),
    })))
}
