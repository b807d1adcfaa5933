//! A row filter never returns a page of rows as if it were one row.

use crate::support::*;
use toolgate_stage_tests::*;

fn build_config(settings: Value) -> Value {
    let rows =
        json!({"role": {"clerk": build_row_grant("region", "=", json!("eu")), "admin": "*"}});
    build_orders_config(build_filter_entry_with(json!({"row": rows}), settings))
}

fn build_rows() -> Value {
    json!([{"id": 1, "region": "eu"}, {"id": 2, "region": "us", "note": "secret"}])
}

#[test]
fn an_object_that_contains_an_array_of_objects_is_withheld() {
    let rows = build_rows();
    let configs = [
        build_config(json!({})),
        build_orders_config(build_row_expression_entry("row.region == 'eu'")),
    ];
    let pages = [
        json!({"region": "eu", "data": rows}),
        json!({"data": rows, "region": "eu"}),
        json!({"data": rows}),
        json!({"region": "eu", "result": {"page": {"records": rows}}}),
        json!({"region": "eu", "batches": [rows]}),
        json!({"region": "eu", "mixed": [1, null, rows[1]]}),
    ];
    for config in &configs {
        for page in &pages {
            for role in ["clerk", "admin"] {
                let response = call_orders(config, json!({"role": role}), page);
                let cause = expect_filter_cause(&response, "filter_failed");
                assert_contains_all(cause, &["`rowsAt`", "`payloadShape: object`"]);
                assert!(!response.get_raw_text().contains("secret"));
            }
        }
    }
}

#[test]
fn rows_at_or_payload_shape_says_how_to_read_the_object() {
    let page = json!({"region": "eu", "data": build_rows()});
    let clerk = json!({"role": "clerk"});
    let as_page = call_orders(&build_config(json!({"rowsAt": "/data"})), clerk.clone(), &page);
    assert_eq!(*as_page.expect_structured(), json!({"data": [{"id": 1, "region": "eu"}]}));
    let as_row = call_orders(&build_config(json!({"payloadShape": "object"})), clerk, &page);
    assert_eq!(*as_row.expect_structured(), page);
}

#[test]
fn an_unambiguous_result_needs_no_setting() {
    let record = json!({"region": "eu", "tags": ["a", [1]], "address": {"lines": []}});
    let nested = json!({"items": [{"region": "eu", "lines": [{"sku": "a"}]}]});
    for payload in [record, nested] {
        let response = call_orders(&build_config(json!({})), json!({"role": "clerk"}), &payload);
        assert_eq!(*response.expect_structured(), payload);
    }
}

#[test]
fn only_a_repeated_tested_key_drops_a_row() {
    let body = r#"[{"id":1,"region":"eu","n":1,"n":2},{"id":2,"region":"us","r\u0065gion":"eu"},{"id":3,"region":"eu","region":"eu"}]"#;
    let entries = [
        build_filter_entry_with(
            json!({"row": {"role": {"clerk": build_row_grant("region", "!=", json!("us"))}}}),
            json!({}),
        ),
        build_row_expression_entry("row.region != 'us'"),
    ];
    for entry in entries {
        let columns = json!({"permission": {"col": {"role": {"clerk": "id"}}}});
        let mut entry = merge(entry, columns);
        entry["res-fil"].as_array_mut().unwrap().push("columns".into());
        let gateway = Gateway::new(&build_orders_config(entry));
        gateway.backend.set_response(BackendResponse::from_content(200, "application/json", body));
        let response =
            gateway.create_caller(json!({"role": "clerk"})).call_tool("orders", json!({}));
        assert_eq!(get_row_ids(&response), [1]);
    }
}

#[test]
fn an_object_that_contains_a_map_of_rows_is_withheld() {
    let rows = json!({"1": build_rows()[0], "2": build_rows()[1]});
    let config = build_config(json!({}));
    for page in [json!({"region": "eu", "data": rows}), json!({"region": "eu", "a": {"b": rows}})] {
        let response = call_orders(&config, json!({"role": "clerk"}), &page);
        assert_contains(expect_filter_cause(&response, "filter_failed"), "`payloadShape: object`");
        assert!(!response.get_raw_text().contains("secret"));
    }
    let order = json!({"region": "eu", "billing": {"region": "eu"}, "shipping": {"region": "us"}});
    assert_eq!(*call_orders(&config, json!({"role": "clerk"}), &order).expect_structured(), order);
}

#[test]
fn a_row_with_too_many_members_is_withheld() {
    let row = Value::from_iter((0..65_537).map(|index| (index.to_string(), 0)));
    let response = call_orders(&build_config(json!({})), json!({"role": "admin"}), &json!([row]));
    assert_contains(expect_filter_cause(&response, "filter_failed"), "65,536");
}
