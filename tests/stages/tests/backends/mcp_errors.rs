//! How an MCP backend's errors, requests and cancellations reach the client.

use crate::mcp_server::*;
use toolgate_stage_tests::rules::build_filter_entry;
use toolgate_stage_tests::*;

const SIGN_IN_URL: &str = "https://id.example.com/connect?state=7";

fn create_gateway() -> Gateway {
    Gateway::new(&build_open_config([build_mcp_tool("t", json!({}))]))
}

fn serve_url_elicitation(gateway: &Gateway) {
    serve_mcp(gateway, |request| {
        let elicitation =
            json!({"mode": "url", "elicitationId": "e1", "url": SIGN_IN_URL, "message": "Sign in"});
        let error = json!({"code": -32042, "message": "Sign in first", "data": {"elicitations": [elicitation]}});
        BackendResponse::json(&build_error(request, error))
    });
}

#[test]
fn a_400_about_the_call_is_relayed_and_keeps_the_session() {
    let rows = [
        (-32602, "no such session_id argument"),
        (-32603, "database session closed"),
        (-32000, "too long"),
        (-32000, "the therapy session is fully booked"),
    ];
    check_rows(rows, |(code, message)| {
        let gateway = create_gateway();
        serve_mcp(&gateway, move |request| {
            let error = build_error(request, json!({"code": code, "message": message}));
            BackendResponse::from_content(400, "application/json", error.to_string())
        });
        for client in [open_session(&gateway.create_client()), gateway.create_client()] {
            let response = client.call_tool("t", json!({}));
            assert_contains(
                response.expect_failure("backend_error"),
                &format!("{code}: {message}"),
            );
        }
    });
}

#[test]
fn a_404_or_a_400_about_the_session_ends_it() {
    let build_body = |code, message| {
        json!({"jsonrpc": "2.0", "error": {"code": code, "message": message}}).to_string()
    };
    let rows = [
        (404, String::new()),
        (400, "Invalid session ID".into()),
        (400, build_body(-32000, "Bad Request: No valid session ID provided")),
        (400, build_body(-32000, "Bad Request: Server not initialized")),
        (400, build_body(-32600, "Bad Request: Missing session ID")),
    ];
    check_rows(rows, |(status, body)| {
        let gateway = create_gateway();
        serve_mcp(&gateway, move |_| BackendResponse::new(status, body.clone()));
        let response = open_session(&gateway.create_client()).call_tool("t", json!({}));
        response.expect_error(404, code::INVALID_REQUEST, "session_not_found");
    });
}

#[test]
fn a_sign_in_url_reaches_a_client_that_declared_url_elicitation() {
    let gateway = create_gateway();
    serve_url_elicitation(&gateway);
    let client = gateway.create_client().with_capabilities(json!({"elicitation": {"url": {}}}));

    let legacy = open_session(&client).call_tool("t", json!({}));
    assert_eq!(legacy.expect_error(200, -32042, "url_elicitation_required"), "Sign in first");
    assert_eq!(legacy.message["error"]["data"]["elicitations"][0]["url"], SIGN_IN_URL);

    let stateless = client.call_tool("t", json!({}));
    assert_eq!(stateless.expect_result()["inputRequests"]["url_0"]["params"]["url"], SIGN_IN_URL);
}

#[test]
fn a_sign_in_url_is_not_sent_to_other_clients_or_past_a_filter() {
    let gateway = create_gateway();
    serve_url_elicitation(&gateway);
    let client = gateway.create_client().with_capabilities(json!({"elicitation": {"form": {}}}));
    for client in [open_session(&client), client] {
        let response = client.call_tool("t", json!({}));
        assert_contains(response.expect_failure("backend_error"), "URL elicitation");
        assert_excludes(&response.body, SIGN_IN_URL);
    }

    let entry = build_filter_entry(json!({"col": {"role": {"clerk": "!iban"}}}));
    let gateway =
        Gateway::new(&build_policy_config(json!({"t": entry}), [build_mcp_tool("t", json!({}))]));
    serve_url_elicitation(&gateway);
    let client = gateway
        .create_caller(json!({"role": "clerk"}))
        .with_capabilities(json!({"elicitation": {"url": {}}}));
    for (client, reason) in [(open_session(&client), "backend_error"), (client, "filter_failed")] {
        let response = client.call_tool("t", json!({}));
        response.expect_failure(reason);
        assert_excludes(&response.body, "Sign in");
    }
}

#[test]
fn a_flood_of_backend_requests_causes_a_bounded_number_of_callouts() {
    check_rows(["ping", "roots/list"], |method| {
        let gateway = create_gateway();
        serve_mcp(&gateway, move |request| {
            let requests = (0..2000)
                .map(|id| json!({"jsonrpc": "2.0", "id": format!("r{id}"), "method": method}));
            BackendResponse::from_events(&Vec::from_iter(
                requests.chain([build_text_result(request, "done")]),
            ))
        });
        let response = open_session(&gateway.create_client()).call_tool("t", json!({}));
        assert_eq!(response.expect_text(), "done");
        assert_eq!(response.transcript.callouts.len(), 16);
    });
}

#[test]
fn a_cancelled_call_is_counted_as_interrupted_however_it_ends() {
    check_rows(["poll", "error", "closed stream"], |ending| {
        let gateway = create_gateway();
        serve_mcp(&gateway, move |request| match ending {
            "error" => BackendResponse::from_events(&[build_error(
                request,
                json!({"code": 0, "message": "cancelled"}),
            )]),
            _ => BackendResponse::from_content(200, "text/event-stream", ":\n\n"),
        });
        let client = open_session(&gateway.create_client());
        let backend = &mut |request: &BackendRequest| gateway.backend.handle_request(request);
        let message = client.build_message("tools/call", json!({"name": "t"}));
        let mut stream = gateway.simulator().start(client.build_request(&message), backend);

        client.send_notification("notifications/cancelled", json!({"requestId": message["id"]}));
        if ending == "poll" {
            stream.fire_timer(backend);
        }

        let response = McpResponse::new(stream.finish(backend));
        response.expect_failure("cancelled");
        assert_eq!(response.transcript.audit["outcome"], "interrupted");
    });
}
