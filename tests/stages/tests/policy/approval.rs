//! A tool that requires approval runs only after the user confirms that exact call, and only once.

use toolgate_stage_tests::rules::build_role_entry;
use toolgate_stage_tests::*;

/// An `input_required` result that asks for approval.
struct Elicitation {
    key: String,
    params: Value,
    state: String,
}

impl Elicitation {
    /// Calls `pay`, and asserts that the gateway asks for approval and sends nothing.
    fn request(client: &Client) -> Elicitation {
        let response = client.call_tool("pay", build_arguments());
        response.assert_not_sent();
        let result = response.expect_result();
        assert_eq!(result["resultType"], "input_required");
        let requests = Vec::from_iter(result["inputRequests"].as_object().unwrap());
        let [(key, request)] = requests[..] else { panic!("expected one request: {result}") };
        assert_eq!(request["method"], "elicitation/create");
        Elicitation {
            key: key.clone(),
            params: request["params"].clone(),
            state: result["requestState"].as_str().unwrap().into(),
        }
    }

    /// The `params` of the call that repeats the first one with the user's confirmation.
    fn build_confirmation(&self) -> Value {
        let fields = self.params["requestedSchema"]["properties"].as_object().unwrap().keys();
        let content: Value = fields.map(|name| (name, true)).collect();
        json!({
            "name": "pay",
            "arguments": build_arguments(),
            "requestState": self.state,
            "inputResponses": {&self.key: {"action": "accept", "content": content}},
        })
    }

    fn confirm(&self, client: &Client) -> McpResponse {
        self.confirm_with(client, json!({}))
    }

    fn confirm_with(&self, client: &Client, overrides: Value) -> McpResponse {
        client.call_method("tools/call", merge(self.build_confirmation(), overrides))
    }
}

fn build_arguments() -> Value {
    json!({"amount": 4711, "to": "acme", "pin": "s3cret"})
}

fn build_config(ruled_tools: &[&str]) -> Value {
    let pin = json!({"type": "string", "x-mask": true});
    let fields = json!({
        "method": "POST",
        "inputSchema": build_schema(json!({"amount": "integer", "to": "string", "pin": pin})),
        "safety": {"humanApprovalRequired": true},
    });
    let external = json!({"safety": {"humanApprovalRequired": true, "approvalConfigured": true}});
    let tools = [
        build_tool("pay", fields.clone()),
        build_tool("refund", fields),
        build_tool("external", external),
    ];
    let entries = ruled_tools.iter().map(|name| (*name, build_role_entry("clerk"))).collect();
    build_policy_config(entries, tools)
}

fn create_gateway() -> Gateway {
    Gateway::new(&build_config(&["pay", "refund", "external"]))
}

/// A client that supports form elicitation, with the role `clerk` unless `claims` has another.
fn create_clerk(gateway: &Gateway, claims: Value) -> Client<'_> {
    let client = gateway.create_caller(merge(json!({"role": "clerk"}), claims));
    client.with_capabilities(json!({"elicitation": {"form": {}}}))
}

#[test]
fn the_elicitation_shows_the_tool_and_its_masked_arguments() {
    let gateway = create_gateway();
    let elicitation = Elicitation::request(&create_clerk(&gateway, json!({})));
    for part in ["pay", "4711", "acme", "******"] {
        assert_contains(elicitation.params["message"].as_str().unwrap(), part);
    }
    assert_excludes(&elicitation.params.to_string(), "s3cret");
    assert_excludes(&elicitation.state, "s3cret");
}

#[test]
fn a_confirmed_call_runs_once() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let elicitation = Elicitation::request(&clerk);
    let sent = elicitation.confirm(&clerk).expect_backend_request().parse_json();
    assert_eq!(sent, merge(build_arguments(), json!({"pin": "******"})));
    elicitation.confirm(&clerk).assert_denied("approval_reused");
}

#[test]
fn a_push_keeps_a_pending_approval_valid_and_a_used_one_invalid() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let used = Elicitation::request(&clerk);
    let pending = Elicitation::request(&clerk);
    used.confirm(&clerk).expect_content();
    gateway.push_config(&build_config(&["pay", "added"]));
    used.confirm(&clerk).assert_denied("approval_reused");
    pending.confirm(&clerk).expect_content();
}

#[test]
fn any_action_but_accept_declines() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    check_rows(["decline", "cancel", "ACCEPT", ""], |action| {
        check_rows([json!({}), json!({"content": {"confirm": true}})], |content| {
            let elicitation = Elicitation::request(&clerk);
            let mut params = elicitation.build_confirmation();
            params["inputResponses"][&elicitation.key] = merge(json!({"action": action}), content);
            clerk.call_method("tools/call", params).assert_denied("approval_declined");
        });
    });
}

#[test]
fn a_state_without_its_response_declines() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    check_rows([None, Some(json!({"other": {"action": "accept"}}))], |responses| {
        let mut params = Elicitation::request(&clerk).build_confirmation();
        params.as_object_mut().unwrap().shift_remove("inputResponses");
        if let Some(responses) = responses {
            params["inputResponses"] = responses;
        }
        clerk.call_method("tools/call", params).assert_denied("approval_declined");
    });
}

#[test]
fn a_response_without_its_state_gets_a_new_elicitation() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let mut params = Elicitation::request(&clerk).build_confirmation();
    params.as_object_mut().unwrap().shift_remove("requestState");
    let response = clerk.call_method("tools/call", params);
    assert_eq!(response.expect_result()["resultType"], "input_required");
    response.assert_not_sent();
}

#[test]
fn an_altered_state_is_rejected() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let elicitation = Elicitation::request(&clerk);
    let state = &elicitation.state;
    let mut states =
        vec![state[..state.len() - 4].into(), format!("{state}AAAA"), "".into(), "é".into()];
    for index in (0..state.len()).step_by(5) {
        let replacement = if state[index..].starts_with('A') { "B" } else { "A" };
        states.push([&state[..index], replacement, &state[index + 1..]].concat());
    }
    check_rows(states, |state| {
        let response = elicitation.confirm_with(&clerk, json!({"requestState": state}));
        response.assert_denied("approval_invalid");
    });
    let response = elicitation.confirm_with(&clerk, json!({"requestState": 7}));
    response.expect_rejection(200, code::INVALID_PARAMS, "invalid_params");
}

#[test]
fn the_state_is_bound_to_every_argument_including_masked_ones() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let changes = [json!({"amount": 4712}), json!({"to": "mallory"}), json!({"pin": "other"})];
    check_rows(changes, |change| {
        let elicitation = Elicitation::request(&clerk);
        let response = elicitation.confirm_with(&clerk, json!({"arguments": change}));
        response.assert_denied("approval_invalid");
    });
}

#[test]
fn the_state_is_bound_to_the_tool_and_the_caller_but_not_to_the_token() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let elicitation = Elicitation::request(&clerk);
    elicitation.confirm_with(&clerk, json!({"name": "refund"})).assert_denied("approval_invalid");
    let other_caller = create_clerk(&gateway, json!({"sub": "mallory"}));
    elicitation.confirm(&other_caller).assert_denied("approval_invalid");
    let refreshed = create_clerk(&gateway, json!({"jti": "a-refreshed-token"}));
    elicitation.confirm(&refreshed).expect_content();
}

#[test]
fn a_confirmed_call_is_authorized_again() {
    let gateway = create_gateway();
    let elicitation = Elicitation::request(&create_clerk(&gateway, json!({})));
    let guest = create_clerk(&gateway, json!({"role": "guest"}));
    elicitation.confirm(&guest).assert_denied("rule_denied");
}

#[test]
fn a_denied_or_invalid_call_gets_no_elicitation() {
    let gateway = create_gateway();
    let guest = create_clerk(&gateway, json!({"role": "guest"}));
    guest.call_tool("pay", build_arguments()).assert_denied("rule_denied");
    let response = create_clerk(&gateway, json!({})).call_tool("pay", json!({"amount": "much"}));
    assert_contains(response.expect_invalid_arguments(), "/amount");
}

#[test]
fn a_client_without_form_elicitation_is_told_what_it_lacks() {
    let gateway = create_gateway();
    let rows = [
        (MODERN, json!({}), "elicit"),
        (MODERN, json!({"elicitation": {"url": {}}}), "elicit"),
        (LEGACY, json!({}), MODERN),
    ];
    check_rows(rows, |(version, capabilities, expected)| {
        let clerk = create_clerk(&gateway, json!({})).with_version(version);
        let response = clerk.with_capabilities(capabilities).call_tool("pay", build_arguments());
        let message = response.expect_rejection(200, code::DENIED, "approval_unavailable");
        assert_contains(message, expected);
    });
}

#[test]
fn a_tool_with_external_approval_needs_no_elicitation() {
    let gateway = create_gateway();
    check_rows(LATEST_REVISIONS, |version| {
        let clerk = gateway.create_caller(json!({"role": "clerk"})).with_version(version);
        clerk.call_tool("external", json!({})).expect_backend_request();
    });
}

#[test]
fn approval_is_required_with_access_control_disabled() {
    let config = merge(build_config(&[]), json!({"access-control": {"enabled": false}}));
    let gateway = Gateway::new(&config);
    assert!(!Elicitation::request(&create_clerk(&gateway, json!({}))).state.is_empty());
}

#[test]
fn a_used_approval_is_rejected_after_a_restart() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let elicitation = Elicitation::request(&clerk);
    assert!(elicitation.confirm(&clerk).is_success());

    gateway.simulator_mut().restart().unwrap();

    elicitation.confirm(&clerk).assert_denied("approval_expired");
    assert!(Elicitation::request(&clerk).confirm(&clerk).is_success());
}

#[test]
fn an_approval_in_progress_survives_a_config_push() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let elicitation = Elicitation::request(&clerk);
    gateway.simulator().advance_clock(1000);
    gateway.push_config(&build_config(&["pay"]));
    assert!(elicitation.confirm(&clerk).is_success());
}

#[test]
fn a_caller_who_declines_many_approvals_limits_only_itself() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let decline = || {
        let overrides = json!({"inputResponses": {"toolgate_approval": {"action": "decline"}}});
        Elicitation::request(&clerk).confirm_with(&clerk, overrides)
    };
    for _ in 0..1000 {
        decline().assert_denied("approval_declined");
    }
    assert_contains(decline().expect_rejection(200, code::UNAVAILABLE, "approvals_full"), "1000");

    let other = create_clerk(&gateway, json!({"sub": "bob"}));
    assert!(Elicitation::request(&other).confirm(&other).is_success());
    gateway.simulator().advance_clock(5 * 60 * 1000);
    decline().assert_denied("approval_declined");
}

#[test]
fn an_approval_expires_after_five_minutes() {
    let gateway = create_gateway();
    let clerk = create_clerk(&gateway, json!({}));
    let [timely, late] = [(); 2].map(|()| Elicitation::request(&clerk));
    gateway.simulator().advance_clock(5 * 60 * 1000 - 1);
    assert!(timely.confirm(&clerk).is_success());
    gateway.simulator().advance_clock(1);
    late.confirm(&clerk).assert_denied("approval_expired");
}
