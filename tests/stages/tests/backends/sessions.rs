//! A legacy client's sessions with MCP backends: their limits, and their stored format.

use crate::mcp_server::*;
use toolgate_stage_tests::*;

/// Issued by release 0.1.0 to `alice`, under the test secret, for the config in the test below.
const RELEASED_SESSION_ID: &str = "urNWoGCdky2V1hmikE4nN7wQTvcnnZrqDtASALXAGE6EqCyqAcTzIgaDkEztaNruY5LUrgm3MqbElNTn2mb1HC234psEOyDhPBcIKemgxyaaCduyo_Vq-_Wg8PRG8_5A_AgMKmGMMyCG7ZpZKdlMU8eN1ipwcMPJy8tnj4iAHaH8uW9Lbamdx0H7kB68";

/// Answers each call with the backend session that it arrived on.
fn serve_session_ids(gateway: &Gateway) {
    serve_mcp(gateway, |request| {
        let session_id = request.headers.get("mcp-session-id").unwrap();
        BackendResponse::json(&build_text_result(request, session_id))
    });
}

/// Takes the recorded requests, and returns the number of each backend session that was closed.
fn take_closed_sessions(gateway: &Gateway) -> Vec<u32> {
    let requests = gateway.backend.take_requests();
    let closing = requests.iter().filter(|request| request.method() == "DELETE");
    closing.map(|request| request.headers.get("mcp-session-id").unwrap().parse().unwrap()).collect()
}

fn build_config(tools: impl IntoIterator<Item = Value>) -> Value {
    json!({"access-control": {"enabled": false}, "mcp-router": {"tools": Value::from_iter(tools)}})
}

#[test]
fn a_session_id_of_the_first_release_still_opens() {
    let tool = build_mcp_tool("remote", json!({"backendCredentialMode": "anonymous"}));
    let gateway = Gateway::new(&build_config([tool]));
    serve_session_ids(&gateway);
    let mut client = gateway.create_caller(json!({})).with_version(LEGACY);
    client.session_id = Some(RELEASED_SESSION_ID.into());

    let response = client.call_tool("remote", json!({}));

    assert_eq!(response.expect_text(), "backend-session-7");
    let headers = &response.expect_backend_request().headers;
    assert_eq!(headers.get("mcp-protocol-version"), Some("2025-06-18"));
    assert_eq!(headers.get("x-toolgate-affinity"), Some("882276173"));
    client.claims.as_mut().unwrap()["sub"] = json!("bob");
    client.call_tool("remote", json!({})).expect_rejection(
        403,
        code::DENIED,
        "session_owner_mismatch",
    );
}

#[test]
fn a_caller_keeps_only_its_newest_sessions_and_other_callers_keep_theirs() {
    let gateway = Gateway::new(&build_config([build_mcp_tool("t", json!({}))]));
    serve_session_ids(&gateway);
    open_session(&gateway.create_caller(json!({"sub": "bob"})));
    for _ in 0..130 {
        open_session(&gateway.create_caller(json!({})));
    }
    // Bob has session 1, and alice keeps the last 100 of hers.
    assert_eq!(take_closed_sessions(&gateway), Vec::from_iter(2..=31));
}

#[test]
fn a_closed_session_does_not_count_towards_the_limit() {
    let mut config = build_config([build_mcp_tool("t", json!({}))]);
    config["mcp-router"]["maxSessionsPerClient"] = json!(2);
    let gateway = Gateway::new(&config);
    serve_session_ids(&gateway);
    let caller = gateway.create_caller(json!({}));
    open_session(&caller);
    let second = open_session(&caller).with_header(":method", "DELETE");
    assert_eq!(second.send_notification("", Value::Null).status, 204);
    open_session(&caller);
    assert_eq!(take_closed_sessions(&gateway), [2]);
}

#[test]
fn seventy_backends_each_keep_one_session() {
    let names = Vec::from_iter((0..70).map(|index| format!("t{index}")));
    let tools = names.iter().map(|name| build_mcp_tool(name, json!({"path": format!("/{name}")})));
    let gateway = Gateway::new(&build_config(tools));
    serve_session_ids(&gateway);
    let client = open_session(&gateway.create_caller(json!({})));
    assert!(client.session_id.as_ref().unwrap().len() <= 4096);
    let call_every_tool = || {
        let call =
            |name: &String| client.call_tool(name, json!({})).expect_text().parse::<u32>().unwrap();
        let mut sessions = Vec::from_iter(names.iter().map(call));
        sessions.sort_unstable();
        sessions
    };
    assert_eq!(call_every_tool(), Vec::from_iter(1..=70));

    // A proxy that did not open the session has only what fits in its id, and opens the rest for each call.
    gateway.simulator_mut().restart().unwrap();
    gateway.backend.take_requests();
    let opened_for_one_call =
        Vec::from_iter(call_every_tool().into_iter().filter(|session| *session > 70));
    assert!((1..20).contains(&opened_for_one_call.len()), "{opened_for_one_call:?}");
    assert_eq!(take_closed_sessions(&gateway), opened_for_one_call);
}

#[test]
fn a_session_in_use_outlasts_newer_idle_ones() {
    let mut config = build_config([build_mcp_tool("t", json!({}))]);
    config["mcp-router"]["maxSessionsPerClient"] = json!(2);
    let gateway = Gateway::new(&config);
    serve_session_ids(&gateway);
    let caller = gateway.create_caller(json!({}));
    let active = open_session(&caller);
    for _ in 0..3 {
        open_session(&caller);
        gateway.simulator().advance_clock(10_000);
        assert_eq!(active.call_tool("t", json!({})).expect_text().parse(), Ok(1));
    }
    assert_eq!(take_closed_sessions(&gateway), [2, 3]);
}
