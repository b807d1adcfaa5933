//! A backend's error status becomes an `isError` result.

use toolgate_stage_tests::*;

fn call_tool(version: &'static str, backend_response: BackendResponse) -> McpResponse {
    let tool = build_tool("fetch", json!({"path": "/private/path"}));
    let gateway = Gateway::new(&build_open_config([tool]));
    gateway.backend.set_response(backend_response);
    let response = gateway.create_client().with_version(version).call_tool("fetch", json!({}));
    gateway.backend.take_single_request();
    response
}

#[test]
fn the_body_of_a_client_error_is_shown() {
    check_rows([400, 404, 409, 422, 429], |status| {
        check_rows(LATEST_REVISIONS, |version| {
            let body = r#"{"problem":"size must be even"}"#;
            let response =
                call_tool(version, BackendResponse::from_content(status, "application/json", body));
            for part in ["fetch", &status.to_string(), "size must be even"] {
                assert_contains(response.expect_failure("backend_status"), part);
            }
        });
    });
}

#[test]
fn the_body_of_a_client_error_is_truncated_at_2_kib() {
    check_rows(0..3, |padding| {
        let body = "x".repeat(padding) + &"€".repeat(5000);
        let response = call_tool(MODERN, BackendResponse::from_content(400, "text/plain", body));
        let text = response.expect_failure("backend_status");
        assert!((601..=2048 / 3).contains(&text.matches('€').count()), "{text}");
        assert_excludes(text, "\u{fffd}");
    });
}

#[test]
fn the_body_of_an_authentication_or_server_error_is_withheld() {
    check_rows([401, 403, 407, 500, 502, 503, 504], |status| {
        check_rows(LATEST_REVISIONS, |version| {
            let error = BackendResponse::from_content(
                status,
                "application/json",
                r#"{"trace":"db password"}"#,
            );
            let response = call_tool(version, error.with_header("www-authenticate", "Basic"));
            for part in ["fetch", &status.to_string()] {
                assert_contains(response.expect_failure("backend_status"), part);
            }
            for part in ["db password", "/private", "127.0.0.1", "www-authenticate"] {
                assert_excludes(&response.get_raw_text(), part);
            }
        });
    });
}

#[test]
fn an_error_without_a_body_is_converted() {
    check_rows([304, 404, 500], |status| {
        let response = call_tool(MODERN, BackendResponse::new(status, ""));
        assert_contains(response.expect_failure("backend_status"), &status.to_string());
    });
}

#[test]
fn a_redirect_is_a_failure_that_omits_its_location() {
    check_rows([301, 302, 307, 308], |status| {
        let redirect = BackendResponse::new(status, "moved");
        let response =
            call_tool(MODERN, redirect.with_header("location", "http://127.0.0.1:9002/there"));
        assert_contains(response.expect_failure("backend_status"), &status.to_string());
        assert_excludes(&response.get_raw_text(), "127.0.0.1");
    });
}
