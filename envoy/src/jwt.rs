//! The `jwt_authn` filter. It only verifies: the policy filter decides, and writes the challenges.

use serde_json::{Map, Value, json};
use toolgate_config::{
    Profile,
    auth::{FAILURE_KEY, Jwks, Jwt},
    backends::Cluster,
};
use toolgate_validate::target::BaseUrl;

use crate::{
    clusters,
    gateway::{Gateway, RenderError},
    json::{build_extension, merge_objects},
    layout::Layout,
    routes,
};

/// The accepted prefixes of the `Authorization` header. Envoy compares them case-sensitively.
pub const PREFIXES: [&str; 2] = ["Bearer ", "bearer "];

/// Envoy fetches the keys at a URL again 5 s before this duration ends. If that fails, it keeps them.
pub const KEY_CACHE_DURATION: &str = "25s";

/// Lists the profiles' token settings that differ in issuer, keys or claims key.
pub fn list_verifiers(gateway: &Gateway) -> Vec<&Jwt> {
    let mut distinct = Vec::<&Jwt>::new();
    for jwt in gateway.config.profiles.iter().filter_map(get_verifier) {
        if !distinct.iter().any(|known| is_same_verifier(known, jwt)) {
            distinct.push(jwt);
        }
    }
    distinct
}

/// Whether another of `verifiers` has the issuer of `jwt` with different keys or claims key.
pub fn has_conflicting_jwks(jwt: &Jwt, verifiers: &[&Jwt]) -> bool {
    verifiers.iter().any(|other| other.issuer == jwt.issuer && !is_same_verifier(other, jwt))
}

/// Renders the `jwt_authn` filter, if any profile has keys.
pub fn render_filter(gateway: &Gateway, layout: Layout) -> Result<Option<Value>, RenderError> {
    let verifiers = list_verifiers(gateway);
    let mut providers = Map::new();
    for (index, jwt) in verifiers.iter().enumerate() {
        providers.insert(build_provider_name(index), render_provider(gateway, layout, jwt)?);
    }
    let mut rules = Vec::new();
    for profile in routes::sort_by_precedence(gateway) {
        let any_issuer = json!({"allow_missing_or_failed": {}});
        // Envoy uses its cache of verified tokens only for a provider that is named.
        let requires = match get_verifier(profile)
            .and_then(|jwt| verifiers.iter().position(|known| is_same_verifier(known, jwt)))
        {
            Some(index) => {
                json!({"requires_any": {"requirements": [{"provider_name": build_provider_name(index)}, any_issuer]}})
            }
            None => any_issuer,
        };
        let matches = routes::render_matches(profile, &profile.endpoint.path);
        rules.extend(
            matches.into_iter().map(|matched| json!({"match": matched, "requires": requires})),
        );
    }
    let settings = json!({"providers": providers, "rules": rules});
    let message = "filters.http.jwt_authn.v3.JwtAuthentication";
    Ok((!verifiers.is_empty())
        .then(|| build_extension("envoy.filters.http.jwt_authn", message, settings)))
}

/// Lists the clusters from which keys are fetched, each with its name.
pub fn list_jwks_clusters(gateway: &Gateway) -> impl Iterator<Item = (String, Cluster)> {
    list_verifiers(gateway).into_iter().filter_map(|jwt| match &jwt.jwks {
        Some(Jwks::Url(url)) => {
            Some((build_jwks_cluster_name(url), clusters::define_from_url(url)))
        }
        _ => None,
    })
}

/// Formats `url` with its origin, path and query.
pub fn format_url(url: &BaseUrl) -> String {
    format!("{}{}", url.origin(), url.path_and_query())
}

fn get_verifier(profile: &Profile) -> Option<&Jwt> {
    profile.auth.jwt.as_ref().filter(|jwt| jwt.jwks.is_some())
}

fn is_same_verifier(a: &Jwt, b: &Jwt) -> bool {
    (&a.issuer, &a.jwks, &a.claims_key) == (&b.issuer, &b.jwks, &b.claims_key)
}

fn build_provider_name(index: usize) -> String {
    format!("toolgate_{index}")
}

fn build_jwks_cluster_name(url: &BaseUrl) -> String {
    format!("toolgate_jwks_{}_{}_{}", url.scheme.as_str(), url.host, url.port)
}

fn render_provider(gateway: &Gateway, layout: Layout, jwt: &Jwt) -> Result<Value, RenderError> {
    let keys = match &jwt.jwks {
        Some(Jwks::File(name)) => {
            // New keys replace the filter, and with it the cache of verified tokens.
            json!({
                "local_jwks": {"inline_string": gateway.get_file(name)?.text},
                "jwt_cache_config": {"jwt_cache_size": 1024},
            })
        }
        // No cache of verified tokens: Envoy would keep accepting a token after its key is withdrawn.
        Some(Jwks::Url(url)) => json!({
            "remote_jwks": {
                "http_uri": {"uri": format_url(url), "cluster": build_jwks_cluster_name(url), "timeout": "5s"},
                "cache_duration": KEY_CACHE_DURATION,
                "async_fetch": {"fast_listener": true},
            },
            "failed_status_in_metadata": FAILURE_KEY,
        }),
        None => Value::Null,
    };
    let as_istio = (layout == Layout::Paired)
        .then(|| json!({"space_delimited_claims": ["scope", "permission"]}));
    let provider = json!({
        "issuer": jwt.issuer,
        // Naming the header also stops Envoy from taking a token out of the query.
        "from_headers": PREFIXES.map(|prefix| json!({"name": "authorization", "value_prefix": prefix})),
        "forward": true,
        "payload_in_metadata": jwt.claims_key,
    });
    Ok(merge_objects(
        merge_objects(provider, json!({"normalize_payload_in_metadata": as_istio})),
        keys,
    ))
}
