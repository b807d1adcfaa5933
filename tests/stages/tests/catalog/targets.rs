//! Each tool is sent to its own backend, and the filters serve only the endpoint's path.

use crate::create_single_tool_gateway;
use toolgate_stage_tests::*;

const API: &str = "127.0.0.1:9001";
const OTHER: &str = "127.0.0.1:9002";

#[track_caller]
fn assert_ignored(response: &McpResponse) {
    assert_eq!(response.status, 0, "the filters answered: {response:?}");
    assert!(!response.transcript.is_body_read);
    response.assert_not_sent();
}

#[test]
fn a_tool_is_sent_to_its_own_target() {
    let backends = json!({
        "shop": {"url": format!("http://{API}")},
        "shop|test": {"url": format!("http://{OTHER}")},
        "prefixed": {"url": format!("http://{API}/v1/")},
    });
    let private = json!({"allowPrivateTargetHost": true});
    let url = format!("http://{OTHER}");
    let rows = [
        (json!({}), API, "/t"),
        (json!({"serviceId": "other", "protocol": "http"}), OTHER, "/t"),
        (json!({"serviceId": "shop", "envTag": "test"}), OTHER, "/t"),
        (json!({"serviceId": "shop"}), API, "/t"),
        (json!({"envTag": "test"}), API, "/t"),
        (json!({"targetHost": format!("{url}/direct"), "runtime": private}), OTHER, "/direct/t"),
        (json!({"serviceId": "api", "targetHost": url, "toolMetadata": private}), OTHER, "/t"),
        (json!({"serviceId": "prefixed", "path": "/orders"}), API, "/v1/orders"),
        (json!({"serviceId": "prefixed", "path": "/v1/orders"}), API, "/v1/orders"),
        (json!({"serviceId": "prefixed", "path": "/v1beta/orders"}), API, "/v1/v1beta/orders"),
        (json!({"method": "POST", "path": "/mcp"}), API, "/mcp"),
    ];
    check_rows(rows, |(fields, authority, target)| {
        let mut config = build_open_config([build_tool("t", fields)]);
        config["backends"] = backends.clone();
        let response = Gateway::new(&config).create_client().call_tool("t", json!({}));
        let request = response.expect_backend_request();
        assert_eq!((request.authority.as_str(), request.target()), (authority, target));
    });
}

#[test]
fn the_query_of_the_mcp_request_is_not_forwarded() {
    let gateway = create_single_tool_gateway(json!({}));
    let client = gateway.create_client().with_header(":path", "/mcp?admin=true");
    assert_eq!(client.call_tool("t", json!({})).expect_backend_request().target(), "/t");
}

#[test]
fn the_filters_ignore_every_other_path() {
    let gateway = create_single_tool_gateway(json!({"path": "/at"}));
    let client = gateway.create_client();
    check_rows(["/", "/at", "/mcpx", "/mcp/at", "/MCP", "/x/mcp"], |path| {
        assert_ignored(&client.with_header(":path", path).call_tool("t", json!({})));
        assert_ignored(&client.send_bodiless_request("GET", path));
    });
}
