//! Requests that are answered before their body, and so their id, has been read.

use toolgate_stage::{BodyError, Overflow};
use toolgate_stage_tests::rules::build_cel_entry;
use toolgate_stage_tests::*;

fn create_gateway() -> Gateway {
    Gateway::new(&build_policy_config(json!({"t": build_cel_entry("true")}), []))
}

#[test]
fn the_body_of_a_request_without_valid_credentials_is_not_read() {
    let gateway = create_gateway();
    let rows = [
        (gateway.create_client(), "missing_token"),
        (gateway.create_client().with_header("authorization", "Bearer forged"), "invalid_token"),
        (gateway.create_caller(json!({"aud": "https://other.example.com"})), "invalid_token"),
        (gateway.create_caller(json!({"exp": null})), "invalid_token"),
    ];
    for (client, reason) in rows {
        let response = client.call_tool("t", json!({}));
        response.expect_rejection(401, code::DENIED, reason);
        assert!(!response.transcript.is_body_read);
    }
    assert!(gateway.create_caller(json!({})).call_tool("t", json!({})).transcript.is_body_read);
}

#[test]
fn an_error_without_an_id_never_has_status_200() {
    let rows = [
        (BodyError::Overflow(Overflow::Memory), 503, code::OVER_QUOTA, "gateway_busy"),
        (BodyError::Timeout, 408, code::INVALID_REQUEST, "request_timeout"),
    ];
    let gateway = create_gateway();
    let client = gateway.create_caller(json!({}));
    check_rows(rows, |(error, status, code, reason)| {
        let request =
            ClientRequest { body_error: Some(error), ..client.build_call(json!({"name": "t"})) };
        let response = client.send_request(request);
        response.expect_rejection(status, code, reason);
        assert_eq!(response.message.get("id"), None);
    });
}

#[test]
fn no_version_header_means_2025_03_26_and_is_rejected_where_that_is_not_served() {
    let mut config = build_open_config([build_tool("t", json!({}))]);
    config["mcp-router"]["protocols"] = json!({"legacy": {"versions": [LEGACY]}});
    let gateway = Gateway::new(&config);
    let mut client = gateway.create_client().with_version(LEGACY);
    assert_eq!(client.initialize().expect_result()["protocolVersion"], LEGACY);
    assert!(client.call_tool("t", json!({})).is_success());

    let response = client.without_header("mcp-protocol-version").call_tool("t", json!({}));
    response.expect_rejection(400, code::UNSUPPORTED_VERSION, "unsupported_version");
    assert_eq!(response.message["error"]["data"]["requested"], "2025-03-26");
}

#[test]
fn a_body_limit_that_could_exhaust_the_vm_is_a_load_error() {
    for key in ["maxRequestBodyBytes", "maxResponseBodyBytes"] {
        let config = merge(build_open_config([]), json!({"mcp-router": {key: 128 << 20}}));
        assert_contains(&get_load_errors(&config), "33554432");
    }
}
