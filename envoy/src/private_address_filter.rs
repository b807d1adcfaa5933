//! Upstream filters that reject a request to a `targetHost` whose name resolved to a private
//! address.

use std::net::IpAddr;

use serde_json::{Value, json};
use toolgate_validate::target::PRIVATE_RANGES;

use crate::{
    filters::RBAC,
    json::{build_extension, merge_objects},
};

const ADDRESS_HEADER: &str = "x-toolgate-address";

/// Renders the filters in chain order. Upstream RBAC rejects a request before a connection is
/// opened, but it skips callouts, and Envoy before 1.39 lacks it. The Lua script covers both cases,
/// by rejecting before the request is sent.
pub fn render_filters() -> [Value; 3] {
    [
        merge_objects(render_rbac(), json!({"is_optional": true})),
        render_address_header(),
        render_script(),
    ]
}

fn render_rbac() -> Value {
    let ranges = PRIVATE_RANGES.map(|network| {
        let range =
            json!({"upstream_ip": {"address_prefix": network.addr().to_string(), "prefix_len": network.prefix_len()}});
        let message = "rbac.matchers.upstream_ip_port.v3.UpstreamIpPortMatcher";
        json!({"matcher": build_extension("envoy.rbac.matchers.upstream_ip_port", message, range)})
    });
    let policy = json!({"permissions": ranges.as_slice(), "principals": [{"any": true}]});
    let rules = json!({"action": "DENY", "policies": {"private-address": policy}});
    build_extension("envoy.filters.http.upstream_rbac", RBAC, json!({"rules": rules}))
}

/// Renders a filter that puts the selected upstream address in a header, since Lua has no API for
/// it.
fn render_address_header() -> Value {
    let header = json!({"key": ADDRESS_HEADER, "value": "%UPSTREAM_HOST%"});
    let set = json!({"append": {"header": header, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"}});
    let mutations = json!({"request_mutations": [{"remove": ADDRESS_HEADER}, set]});
    let message = "filters.http.header_mutation.v3.HeaderMutation";
    build_extension("envoy.filters.http.header_mutation", message, json!({"mutations": mutations}))
}

fn render_script() -> Value {
    let v4 = format_prefix_ranges(IpAddr::is_ipv4);
    let v6 = format_prefix_ranges(IpAddr::is_ipv6);
    let constants = format!(
        "local HEADER, PRIVATE_V4, PRIVATE_V6 = \"{ADDRESS_HEADER}\", {{{v4}}}, {{{v6}}}\n"
    );
    let source =
        json!({"inline_string": constants + include_str!("private_address_filter/reject.lua")});
    build_extension(
        "envoy.filters.http.lua",
        "filters.http.lua.v3.Lua",
        json!({"default_source_code": source}),
    )
}

/// Formats the private ranges of one address family as Lua pairs of their first 16 bits. The
/// truncation can only widen a range.
fn format_prefix_ranges(is_in_family: fn(&IpAddr) -> bool) -> String {
    let ranges =
        PRIVATE_RANGES.iter().filter(|network| is_in_family(&network.addr())).map(|network| {
            let first = match network.addr() {
                IpAddr::V4(address) => address.to_bits() >> 16,
                IpAddr::V6(address) => (address.to_bits() >> 112) as u32,
            };
            format!("{{{first},{}}},", first | 0xffff >> network.prefix_len().min(16))
        });
    ranges.collect()
}
