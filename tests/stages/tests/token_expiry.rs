//! A token must expire, whoever verified it.

use toolgate_stage_tests::*;

#[test]
fn a_token_without_a_usable_exp_is_rejected() {
    let entry = json!({"req-acc": [{"expression": "true"}]});
    let gateway = Gateway::new(&build_policy_config(json!({"orders": entry}), []));
    let mut client = gateway.create_caller(json!({}));
    assert!(client.call_tool("orders", json!({})).is_success());

    for exp in
        [None, Some(json!(null)), Some(json!(0)), Some(json!(0.5)), Some(json!("4102444800"))]
    {
        let claims = client.claims.as_mut().unwrap().as_object_mut().unwrap();
        claims.remove("exp");
        claims.extend(exp.map(|value| ("exp".to_owned(), value)));
        for response in
            [client.call_tool("orders", json!({})), client.call_method("tools/list", json!({}))]
        {
            response.expect_error(401, code::DENIED, "invalid_token");
            response.assert_not_sent();
            assert_eq!(response.transcript.audit["tokenProblem"], "no `exp` claim");
        }
    }
}
