//! A backend's credential is removed from everything that the backend sends.

use crate::mcp_server::*;
use toolgate_stage_tests::*;

const SECRET: &str = "sk/Live+9f86d081884c7d65=";
/// The part of `SECRET` that every encoding of it contains.
const SECRET_CORE: &str = "9f86d081884c7d65";

fn create_gateway(tool: Value, location: Value) -> Gateway {
    let credential = merge(json!({"mode": "static", "env": "API_KEY"}), location);
    let backends =
        json!({"backends": {"api": {"url": "http://127.0.0.1:9001", "credential": credential}}});
    Gateway::with_environment(&merge(build_open_config([tool]), backends), &[("API_KEY", SECRET)])
}

/// The credential as the backend received it.
fn get_credential(request: &BackendRequest) -> String {
    let header = request.headers.get("authorization").or(request.headers.get("x-api-key"));
    header.unwrap_or(request.target()).into()
}

#[track_caller]
fn assert_redacted(response: &McpResponse) {
    assert_contains(&response.body, "******");
    assert_excludes(&response.get_raw_text(), SECRET_CORE);
}

#[test]
fn a_rest_response_never_contains_the_credential() {
    let locations =
        [json!({}), json!({"header": "x-api-key", "prefix": "key="}), json!({"query": "key"})];
    let responses: [fn(&str) -> BackendResponse; 7] = [
        |echo| BackendResponse::json(&json!({"headers": {"seen": echo}})),
        |echo| BackendResponse::json(&json!({echo: [json!({"nested": echo}).to_string()]})),
        |echo| {
            BackendResponse::from_content(
                200,
                "application/json",
                json!([echo]).to_string().replace('/', "\\/"),
            )
        },
        |echo| BackendResponse::from_content(200, "text/html", echo.replace('+', "&#43;")),
        |echo| BackendResponse::new(422, format!("bad key {echo}")),
        |echo| BackendResponse::json(&json!({})).with_header("link", echo),
        |echo| BackendResponse::chunked(200, echo.bytes().map(|byte| vec![byte]).collect()),
    ];
    for location in locations {
        let tool = build_tool("t", json!({"routing": {"responseHeaders": ["Link"]}}));
        let gateway = create_gateway(tool, location);
        for build_response in responses {
            gateway.backend.set_handler(move |request| build_response(&get_credential(request)));
            assert_redacted(&gateway.create_client().call_tool("t", json!({})));
        }
    }
}

#[test]
fn a_basic_credential_is_removed_both_encoded_and_decoded() {
    let gateway = create_gateway(build_tool("t", json!({})), json!({"username": "bot"}));
    gateway.backend.set_handler(|request| {
        BackendResponse::json(&json!({"header": get_credential(request), "password": SECRET}))
    });
    let response = gateway.create_client().call_tool("t", json!({}));
    assert_eq!(
        *response.expect_structured(),
        json!({"header": "Basic ******", "password": "******"})
    );
}

#[test]
fn a_cached_result_is_stored_without_the_credential() {
    let fields = json!({
        "safety": {"read_only": true, "idempotent": true},
        "runtime": {"cacheTtlSeconds": 60},
    });
    let gateway = create_gateway(build_tool("t", fields), json!({}));
    gateway.backend.set_response(BackendResponse::json(&json!([SECRET])));
    for expected in ["miss", "hit"] {
        let response = gateway.create_client().call_tool("t", json!({}));
        assert_eq!(response.transcript.audit["cache"], expected);
        assert_redacted(&response);
    }
}

#[test]
fn a_token_from_a_token_endpoint_is_removed() {
    let credential = json!({
        "mode": "service", "tokenUrl": "https://id.example.com/token",
        "clientId": "gateway", "clientSecretEnv": "CLIENT_SECRET",
    });
    let backends =
        json!({"backends": {"api": {"url": "http://127.0.0.1:9001", "credential": credential}}});
    let config = merge(build_open_config([build_tool("t", json!({}))]), backends);
    let gateway = Gateway::with_environment(&config, &[("CLIENT_SECRET", "unrelated")]);
    gateway.backend.queue_responses([BackendResponse::json(&json!({"access_token": SECRET}))]);
    gateway.backend.set_handler(|request| BackendResponse::json(&json!([get_credential(request)])));
    assert_redacted(&gateway.create_client().call_tool("t", json!({})));
}

#[test]
fn an_mcp_result_or_error_never_contains_the_credential() {
    let block = json!({"type": "text", "text": format!("rejected {SECRET}")});
    let elicitation =
        json!({"mode": "url", "url": format!("https://a.example/?k={SECRET}"), "message": ""});
    let messages = [
        json!({"result": {"content": [block], "isError": true}}),
        json!({"result": {"content": [], "structuredContent": {"key": SECRET}}}),
        json!({"result": {"content": [], "_meta": {"debug": SECRET}}}),
        json!({"error": {"code": -32603, "message": SECRET}}),
        json!({"error": {"code": -32042, "message": "", "data": {"elicitations": [elicitation]}}}),
    ];
    check_rows(messages, |message| {
        let gateway = create_gateway(build_mcp_tool("t", json!({})), json!({}));
        serve_mcp(&gateway, move |request| {
            let envelope = json!({"jsonrpc": "2.0", "id": request.parse_json()["id"]});
            BackendResponse::json(&merge(envelope, message.clone()))
        });
        let client = gateway.create_client().with_capabilities(json!({"elicitation": {"url": {}}}));
        assert_redacted(&client.call_tool("t", json!({})));
        assert_redacted(&open_session(&client).call_tool("t", json!({})));
    });
}

#[test]
fn a_notification_or_request_never_contains_the_credential() {
    let gateway = create_gateway(build_mcp_tool("t", json!({})), json!({}));
    serve_mcp(&gateway, |request| {
        let progress = json!({"progressToken": 1, "progress": 1, "message": SECRET});
        BackendResponse::from_events(&[
            json!({"method": "notifications/message", "params": {"level": "error", "data": SECRET}}),
            json!({"method": "notifications/progress", "params": progress}),
            json!({"id": 9, "method": "elicitation/create", "params": {"message": SECRET}}),
            build_text_result(request, "done"),
        ])
    });
    let client = gateway.create_client().with_capabilities(json!({"elicitation": {}}));
    let meta = json!({"progressToken": 1, "io.modelcontextprotocol/logLevel": "debug"});
    for client in [open_session(&client), client] {
        let response = client.call_method("tools/call", json!({"name": "t", "_meta": meta}));
        assert_eq!(response.server_messages.len(), 2, "{response:?}");
        assert_redacted(&response);
    }
}

#[test]
fn a_very_short_secret_is_removed_only_in_the_form_that_was_sent() {
    let backend =
        json!({"url": "http://127.0.0.1:9001", "credential": {"mode": "static", "env": "API_KEY"}});
    let config = merge(
        build_open_config([build_tool("t", json!({}))]),
        json!({"backends": {"api": backend}}),
    );
    let gateway = Gateway::with_environment(&config, &[("API_KEY", "admin")]);
    let body = json!({"role": "admin", "seen": "Bearer admin"});
    gateway.backend.set_response(BackendResponse::json(&body));
    let response = gateway.create_client().call_tool("t", json!({}));
    assert_eq!(*response.expect_structured(), json!({"role": "admin", "seen": "******"}));
}
