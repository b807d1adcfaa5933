//! The result cache, observed through the requests that the backend receives.

use toolgate_stage_tests::rules::*;
use toolgate_stage_tests::*;

const ROWS: &str = r#"[{"region":"eu","iban":"1"},{"region":"us","iban":"2"}]"#;
const TTL_MS: u64 = 600_000;

fn build_cached_tool(name: &str, fields: Value) -> Value {
    let cached = json!({
        "safety": {"read_only": true, "idempotent": true},
        "runtime": {"cacheTtlSeconds": TTL_MS / 1000},
    });
    build_tool(name, merge(cached, fields))
}

/// The config, in which the tool `private` has `private_entry`.
fn build_config(private_entry: Value) -> Value {
    let shared = json!({"runtime": {"cacheScope": "shared"}});
    let remote = json!({
        "apiType": "mcp",
        "backendMcpProtocol": "stateless",
        "backendCredentialMode": "anonymous",
    });
    let tools = [
        build_cached_tool("private", json!({})),
        build_cached_tool("shared", shared.clone()),
        build_cached_tool("orders", shared.clone()),
        build_cached_tool("remote", remote),
        build_tool("uncached", json!({"safety": {"read_only": true, "idempotent": true}})),
    ];
    let entries = json!({
        "private": private_entry,
        "shared": build_role_entry("clerk"),
        "orders": build_filter_entry(json!({
            "row": {"role": {"clerk": [build_condition("region", "=", "@region")]}},
            "col": {"role": {"clerk": "!iban"}},
        })),
        "remote": build_cel_entry("true"),
        "uncached": build_cel_entry("true"),
    });
    let twin_entries = json!({"shared": build_role_entry("clerk")});
    let mut twin = build_policy_config(twin_entries, [build_cached_tool("shared", shared)]);
    twin["mcp-router"]["path"] = "/twin".into();
    merge(build_policy_config(entries, tools), json!({"profiles": {"twin": twin}}))
}

fn create_gateway() -> Gateway {
    Gateway::new(&build_config(build_cel_entry("true")))
}

fn create_clerk(gateway: &Gateway, claims: Value) -> Client<'_> {
    gateway.create_caller(merge(json!({"role": "clerk"}), claims))
}

/// Asserts that the call succeeded, and returns true if it did not reach the backend.
#[track_caller]
fn is_cache_hit(response: McpResponse) -> bool {
    response.expect_content();
    response.transcript.backend_request.is_none()
}

#[test]
fn a_result_of_any_size_is_served_from_the_cache() {
    check_rows([10, 100_000, 2_000_000], |size| {
        let gateway = create_gateway();
        let clerk = create_clerk(&gateway, json!({}));
        let result = json!({"text": "x".repeat(size)});
        gateway.backend.queue_responses([BackendResponse::json(&result)]);
        for _ in 0..2 {
            assert!(*clerk.call_tool("private", json!({})).expect_structured() == result);
        }
        gateway.backend.take_single_request();
    });
}

#[test]
fn the_key_has_the_canonical_arguments_and_the_language() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let rows = [
        (r#"{"a": 1, "b": "x"}"#, false),
        (r#"{"b":"\u0078","a":1}"#, true),
        (r#"{"a": 2, "b": "x"}"#, false),
        (r#"{"a": 9007199254740992}"#, false),
        (r#"{"a": 9007199254740993}"#, false),
    ];
    check_rows(rows, |(arguments, is_hit)| {
        assert_eq!(is_cache_hit(clerk.call_tool_with_text("private", arguments)), is_hit);
    });
    let french = clerk.with_header("accept-language", "fr");
    assert!(!is_cache_hit(french.call_tool("private", json!({"a": 1, "b": "x"}))));
}

#[test]
fn a_tool_without_a_ttl_is_not_cached() {
    let gateway = create_gateway();
    for _ in 0..2 {
        assert!(!is_cache_hit(create_clerk(&gateway, json!({})).call_tool("uncached", json!({}))));
    }
}

#[test]
fn a_result_expires_after_its_ttl() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    gateway.backend.queue_responses([1, 2].map(|version| BackendResponse::json(&json!([version]))));
    check_rows([(0, 1), (TTL_MS - 1, 1), (1, 2)], |(elapsed_ms, version)| {
        gateway.simulator().advance_clock(elapsed_ms);
        assert_eq!(*clerk.call_tool("private", json!({})).expect_rows(), json!([version]));
    });
}

#[test]
fn a_result_is_shared_only_if_declared_and_only_within_a_tenant_and_profile() {
    let gateway = create_gateway();
    let rows = [
        (json!({"sub": "alice"}), "/mcp", "private", false),
        (json!({"sub": "bob"}), "/mcp", "private", false),
        (json!({"sub": "alice"}), "/mcp", "shared", false),
        (json!({"sub": "bob"}), "/mcp", "shared", true),
        (json!({"sub": "alice", "tenant_id": "another"}), "/mcp", "shared", false),
        (json!({"sub": "alice"}), "/twin", "shared", false),
    ];
    check_rows(rows, |(claims, path, name, is_hit)| {
        let clerk = create_clerk(&gateway, claims).with_header(":path", path);
        assert_eq!(is_cache_hit(clerk.call_tool(name, json!({}))), is_hit);
    });
}

#[test]
fn one_cached_result_is_filtered_for_each_caller() {
    let gateway = create_gateway();
    check_rows(["eu", "us", "eu"], |region| {
        let clerk = create_clerk(&gateway, json!({"region": region}));
        let response = clerk.call_tool_returning("orders", ROWS);
        assert_eq!(*response.expect_rows(), json!([{"region": region}]));
    });
    gateway.backend.take_single_request();
}

#[test]
fn a_denied_call_neither_reads_nor_fills_the_cache() {
    let gateway = create_gateway();
    let call = |role| gateway.create_caller(json!({"role": role})).call_tool("shared", json!({}));
    call("guest").assert_denied("rule_denied");
    assert!(!is_cache_hit(call("clerk")));
    call("guest").assert_denied("rule_denied");
}

#[test]
fn a_pushed_policy_applies_to_a_cached_result() {
    let gateway = create_gateway();
    let call = || create_clerk(&gateway, json!({})).call_tool_returning("private", ROWS);
    assert_eq!(call().expect_rows().to_string(), ROWS);
    let filtered = build_filter_entry(json!({"col": {"role": {"clerk": "!iban"}}}));
    gateway.push_config(&build_config(filtered));
    assert_eq!(*call().expect_rows(), json!([{"region": "eu"}, {"region": "us"}]));
    gateway.push_config(&build_config(build_role_entry("manager")));
    call().assert_denied("rule_denied");
    gateway.backend.take_single_request();
}

#[test]
fn an_uncacheable_response_is_not_stored() {
    let build_response = |status| BackendResponse::from_content(status, "application/json", "{}");
    let rows = [
        ("500", build_response(500)),
        ("404", build_response(404)),
        ("partial", build_response(206)),
        ("no-store", build_response(200).with_header("cache-control", "max-age=9, No-Store")),
        ("cookie", build_response(200).with_header("set-cookie", "a=b")),
        ("vary", build_response(200).with_header("vary", "Accept, *")),
        ("stream", BackendResponse::from_events(&[json!(1)])),
    ];
    check_rows(rows, |(_, backend_response)| {
        let gateway = create_gateway();
        let clerk = create_clerk(&gateway, json!({}));
        gateway.backend.queue_responses([backend_response]);
        clerk.call_tool("private", json!({})).expect_result();
        assert_eq!(*clerk.call_tool("private", json!({})).expect_structured(), json!({"ok": true}));
    });
}

#[test]
fn a_response_that_varies_by_caller_is_not_shared() {
    let rows = [("Accept-Encoding", true), ("Accept, X-User-Id", false), ("Authorization", false)];
    check_rows(rows, |(vary, is_hit)| {
        let gateway = create_gateway();
        let clerk = create_clerk(&gateway, json!({}));
        gateway.backend.set_response(BackendResponse::json(&json!({})).with_header("vary", vary));
        assert!(!is_cache_hit(clerk.call_tool("shared", json!({}))));
        assert_eq!(is_cache_hit(clerk.call_tool("shared", json!({}))), is_hit);
    });
}

#[test]
fn only_a_successful_unstreamed_result_of_an_mcp_backend_is_stored() {
    check_rows([("result", 1), ("error", 2), ("stream", 2)], |(kind, request_count)| {
        let gateway = create_gateway();
        gateway.backend.set_handler(move |request| {
            let result = json!({
                "resultType": "complete",
                "content": [{"type": "text", "text": "hi"}],
                "isError": kind == "error",
            });
            let id = &request.parse_json()["id"];
            let message = json!({"jsonrpc": "2.0", "id": id, "result": result});
            if kind == "stream" {
                BackendResponse::from_events(&[message])
            } else {
                BackendResponse::json(&message)
            }
        });
        for _ in 0..2 {
            let response = create_clerk(&gateway, json!({})).call_tool("remote", json!({}));
            assert_eq!(response.expect_result()["content"][0]["text"], "hi");
        }
        assert_eq!(gateway.backend.take_requests().len(), request_count);
    });
}

#[test]
fn the_cache_stays_within_max_entries_and_max_bytes() {
    let mut config = build_open_config([build_cached_tool("t", json!({}))]);
    config["cache"] = json!({"maxEntries": 2, "maxBytes": 20_000});
    let gateway = Gateway::new(&config);
    let client = gateway.create_client();
    let keys = (0..8).chain((0..8).rev());
    let hits = keys.filter(|key| is_cache_hit(client.call_tool("t", json!({"q": key}))));
    // At most two keys are retained, and the last one always is.
    assert!((1..=2).contains(&hits.count()));

    let oversized = json!({"text": "x".repeat(20_000)}).to_string();
    for _ in 0..2 {
        assert!(!is_cache_hit(client.call_tool_returning("t", oversized.clone())));
    }
}

#[test]
fn a_new_lifetime_or_version_discards_cached_results() {
    let edits =
        [json!({"runtime": {"cacheTtlSeconds": 5}}), json!({"lifecycle": {"version": "2"}})];
    check_rows(edits, |edit| {
        let build_config = |fields| build_open_config([build_cached_tool("t", fields)]);
        let gateway = Gateway::new(&build_config(json!({})));
        let call = || is_cache_hit(gateway.create_client().call_tool("t", json!({})));
        assert_eq!([call(), call()], [false, true]);
        gateway.push_config(&build_config(edit));
        assert_eq!([call(), call()], [false, true]);
    });
}
