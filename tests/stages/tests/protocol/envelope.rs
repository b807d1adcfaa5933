//! Anything but one well-formed JSON-RPC request is rejected, and reaches no backend.

use toolgate_stage_tests::*;

const CALL: &str = r#""method":"tools/call","params":{"name":"echo"}"#;

fn create_gateway() -> Gateway {
    let tools = ["echo", "erase"].map(|name| build_tool(name, json!({"method": "POST"})));
    Gateway::new(&build_open_config(tools))
}

/// A request whose members after `id` are `members`.
fn build_body(members: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,{members}}}"#)
}

#[test]
fn malformed_json_is_a_parse_error() {
    let gateway = create_gateway();
    let valid = build_body(CALL);
    let build_with_argument = |value: &[u8]| {
        let head = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","#;
        [head, &br#""arguments":{"a":"#[..], value, b"}}}"].concat()
    };
    let utf16 = format!("\u{feff}{valid}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bodies: [(&str, Vec<u8>); _] = [
        ("empty", "".into()),
        ("white space", " ".into()),
        ("open brace", "{".into()),
        ("text", "not json".into()),
        ("truncated", valid.strip_suffix('}').unwrap().into()),
        ("trailing comma", build_body(&format!("{CALL},")).into()),
        ("trailing text", format!("{valid} trailing").into()),
        ("second value", format!("{valid}{{}}").into()),
        ("leading zero", valid.replace(r#""id":1"#, r#""id":01"#).into()),
        ("invalid UTF-8", build_with_argument(b"\"\xff\"")),
        ("NaN", build_with_argument(b"NaN")),
        ("raw line feed", build_with_argument(b"\"\n\"")),
        ("invalid escape", build_with_argument(br#""\x""#)),
        ("UTF-16", utf16),
    ];
    check_rows(bodies, |(_, body)| {
        check_rows(LATEST_REVISIONS, |version| {
            let response =
                gateway.create_client().with_version(version).post_body("echo", body.clone());
            response.expect_rejection(400, code::PARSE, "parse_error");
        });
    });
}

#[test]
fn json_that_is_not_one_request_is_invalid() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version(LEGACY);
    let rows: [(String, &str); _] = [
        ("null".into(), "invalid_request"),
        ("7".into(), "invalid_request"),
        (r#""tools/call""#.into(), "invalid_request"),
        ("{}".into(), "invalid_request"),
        ("[]".into(), "batch_not_supported"),
        (format!("[{}]", build_body(CALL)), "batch_not_supported"),
        (r#"["2.0",1,"tools/call",{"name":"echo"}]"#.into(), "batch_not_supported"),
        (format!(r#"{{"id":1,{CALL}}}"#), "invalid_request"),
        (format!(r#"{{"jsonrpc":"1.0","id":1,{CALL}}}"#), "invalid_request"),
        (format!(r#"{{"jsonrpc":2.0,"id":1,{CALL}}}"#), "invalid_request"),
        (r#"{"jsonrpc":"2.0","id":1}"#.into(), "invalid_request"),
        (build_body(r#""method":7"#), "invalid_request"),
        (build_body(r#""Method":"tools/call","params":{"name":"echo"}"#), "invalid_request"),
    ];
    check_rows(rows, |(body, reason)| {
        client.post_body("echo", body).expect_rejection(400, code::INVALID_REQUEST, reason);
    });
}

#[test]
fn an_invalid_id_is_rejected_and_not_echoed() {
    let gateway = create_gateway();
    check_rows([json!(null), json!(true), json!(1.5), json!([]), json!({})], |id| {
        check_rows(LATEST_REVISIONS, |version| {
            let client = gateway.create_client().with_version(version);
            let mut message = client.build_message("tools/call", json!({"name": "echo"}));
            message["id"] = id.clone();
            let response = client.post_message(&message);
            response.expect_rejection(400, code::INVALID_REQUEST, "invalid_request");
            assert_eq!(response.message.get("id"), None);
        });
    });
}

#[test]
fn an_id_is_echoed_exactly_in_a_result_and_in_an_error() {
    let gateway = create_gateway();
    let ids = json!([0, -7, 9007199254740993_u64, "", "7", "a\"b\\c\n", "é😀", "x".repeat(200)]);
    check_rows(ids.as_array().unwrap(), |id| {
        check_rows(LATEST_REVISIONS, |version| {
            let client = gateway.create_client().with_version(version);
            let [known, unknown] = ["echo", "unknown"].map(|name| {
                let mut message = client.build_message("tools/call", json!({"name": name}));
                message["id"] = id.clone();
                client.post_message(&message)
            });
            known.expect_content();
            unknown.expect_rejection(200, code::INVALID_PARAMS, "unknown_tool");
            assert_eq!([&known.message["id"], &unknown.message["id"]], [id, id]);
        });
    });
}

#[test]
fn a_duplicate_key_is_rejected_at_any_depth() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version(LEGACY);
    let build_call = |members| format!(r#""method":"tools/call","params":{{{members}}}"#);
    let rows = [
        format!(r#""id":2,{CALL}"#),
        format!(r#""method":"ping",{CALL}"#),
        format!(r#"{CALL},"params":{{"name":"erase"}}"#),
        build_call(r#""name":"echo","name":"erase""#),
        build_call(r#""name":"echo","n\u0061me":"erase""#),
        build_call(r#""name":"echo","arguments":{},"arguments":{"a":1}"#),
        build_call(r#""name":"echo","arguments":{"a":1,"a":2}"#),
        build_call(r#""name":"echo","arguments":{"a":1,"\u0061":2}"#),
        build_call(r#""name":"echo","arguments":{"a":[{"b":{"c":1,"c":2}}]}"#),
    ];
    check_rows(rows, |members| {
        let response = client.post_body("echo", build_body(&members));
        response.expect_rejection(400, code::INVALID_REQUEST, "duplicate_key");
    });
}

#[test]
fn key_order_white_space_and_escapes_do_not_change_a_call() {
    let body = concat!(
        "\r\n ",
        r#"{"params" : {"arguments":{"a":1}, "n\u0061me":"ech\u006f"},"#,
        "\n\t",
        r#""method":"tools\/call","id":1,"jsonrpc":"2.0"}"#,
        "\n",
    );
    let response = create_gateway().create_client().with_version(LEGACY).post_body("echo", body);
    let request = response.expect_backend_request();
    assert_eq!((request.target(), request.parse_json()), ("/echo", json!({"a": 1})));
}

#[test]
fn malformed_params_are_invalid_params() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version(LEGACY);
    let rows = [
        json!({}),
        json!({"name": 7}),
        json!({"name": null}),
        json!({"name": "echo", "arguments": []}),
        json!({"name": "echo", "arguments": "{}"}),
        json!({"name": "echo", "arguments": 7}),
        json!({"name": "echo", "arguments": true}),
    ];
    check_rows(rows, |params| {
        let response = client.call_method("tools/call", params);
        response.expect_rejection(200, code::INVALID_PARAMS, "invalid_params");
    });
}

#[test]
fn a_tool_name_must_match_exactly() {
    let gateway = create_gateway();
    check_rows(["missing", "Echo", "ECHO", "e_cho", "e-cho", "ech", &"x".repeat(5000)], |name| {
        check_rows(LATEST_REVISIONS, |version| {
            let response = gateway.create_client().with_version(version).call_tool(name, json!({}));
            response.expect_rejection(200, code::INVALID_PARAMS, "unknown_tool");
        });
    });
}

#[test]
fn a_long_error_message_is_truncated_at_a_character_boundary() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version(LEGACY);
    check_rows(0..4, |padding| {
        let response = client.call_tool(&("x".repeat(padding) + &"😀".repeat(600)), json!({}));
        let message = response.expect_rejection(200, code::INVALID_PARAMS, "unknown_tool");
        assert_excludes(message, "\u{fffd}");
    });
}

#[test]
fn a_call_without_an_id_is_rejected() {
    let gateway = create_gateway();
    check_rows(LATEST_REVISIONS, |version| {
        let client = gateway.create_client().with_version(version);
        let response = client.send_notification("tools/call", json!({"name": "erase"}));
        response.expect_rejection(400, code::INVALID_REQUEST, "invalid_request");
    });
}
