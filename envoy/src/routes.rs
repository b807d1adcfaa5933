//! The route table: dispatch routes, which carry an approved call to its backend, and the MCP paths.

pub mod dispatch;

use serde_json::{Value, json};
use toolgate_config::Profile;
use toolgate_config::headers::RESOURCE_METADATA_PREFIX;

use crate::{gateway::Gateway, json::merge_objects, layout::Layout};

/// The name of the route table and of its virtual host.
pub const NAME: &str = "toolgate";

/// The body of the 503 that an endpoint's route returns when no filter handled the request.
pub const NO_FILTERS: &str = "toolgate's filters are not running on this route\n";
const ROUTES_POINTER: &str = "/virtual_hosts/0/routes";

/// Renders the dispatch routes, followed by the routes of each profile's paths.
pub fn render_all(gateway: &Gateway, layout: Layout) -> Vec<Value> {
    let buffer = (layout != Layout::Paired).then(|| gateway.get_buffer_bytes());
    let mut routes = match layout {
        Layout::Paired => dispatch::render_by_header(gateway),
        Layout::Split | Layout::Fused => dispatch::render_by_filter_state(gateway),
    };
    for profile in sort_by_precedence(gateway) {
        routes.extend(
            list_paths(profile).iter().flat_map(|path| render_matches(profile, path)).map(
                |matched| {
                    let route = json!({
                        "name": get_name(profile),
                        "match": matched,
                        "direct_response": {"status": 503, "body": {"inline_string": NO_FILTERS}},
                        "metadata": {"filter_metadata": {"toolgate": {"profile": profile.name}}},
                    });
                    merge_objects(route, json!({"request_body_buffer_limit": buffer}))
                },
            ),
        );
    }
    routes
}

/// Renders a route table with one virtual host that has these `routes`.
pub fn render_table(routes: Vec<Value>) -> Value {
    let host = json!({"name": NAME, "domains": ["*"], "routes": routes});
    json!({
        "name": NAME,
        "validate_clusters": false,
        // It keeps the real path out of logs and spans, and this listener puts no path in either.
        "request_headers_to_remove": ["x-envoy-original-path"],
        "virtual_hosts": [host],
    })
}

/// Returns the route table `new`, preceded by the dispatch routes of `old` that it lacks.
pub fn retain_old_dispatch_routes(new: &Value, old: &Value) -> Value {
    let get_routes = |table: &Value| {
        table.pointer(ROUTES_POINTER).and_then(Value::as_array).cloned().unwrap_or_default()
    };
    let current = get_routes(new);
    let mut merged = get_routes(old);
    let is_dispatch =
        |route: &Value| route.get("name").is_some_and(|name| name == dispatch::ROUTE_NAME);
    merged.retain(|route| {
        is_dispatch(route) && current.iter().all(|kept| kept.get("match") != route.get("match"))
    });
    merged.extend(current);
    render_table(merged)
}

/// Returns the profiles in route order: those with `match.hosts`, those with no `match`, then those
/// with only `match.routes`.
pub fn sort_by_precedence(gateway: &Gateway) -> Vec<&Profile> {
    let mut profiles = Vec::from_iter(&gateway.config.profiles);
    profiles.sort_by_key(|profile| {
        (profile.selector.hosts.0.is_empty(), !profile.selector.routes.0.is_empty())
    });
    profiles
}

/// Returns the name of a profile's routes.
pub fn get_name(profile: &Profile) -> String {
    profile
        .selector
        .routes
        .0
        .first()
        .cloned()
        .unwrap_or_else(|| format!("toolgate.{}", profile.name))
}

/// Lists a profile's MCP path and, if it accepts tokens, the path of its OAuth resource metadata.
pub fn list_paths(profile: &Profile) -> Vec<String> {
    let path = &profile.endpoint.path;
    let metadata = profile.auth.jwt.as_ref().map(|_| format!("{RESOURCE_METADATA_PREFIX}{path}"));
    [path.clone()].into_iter().chain(metadata).collect()
}

/// Renders the route matches for `path` on the profile's hosts, with or without a port.
pub fn render_matches(profile: &Profile, path: &str) -> Vec<Value> {
    let hosts = &profile.selector.hosts.0;
    if hosts.is_empty() {
        return vec![json!({"path": path})];
    }
    let matchers = hosts
        .iter()
        .flat_map(|host| [json!({"exact": host}), json!({"prefix": format!("{host}:")})]);
    let header = |matcher| json!({"name": ":authority", "string_match": merge_objects(matcher, json!({"ignore_case": true}))});
    matchers.map(|matcher| json!({"path": path, "headers": [header(matcher)]})).collect()
}
