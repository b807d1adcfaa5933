//! A removal list removes what its author meant, or does not load.

use crate::support::*;
use toolgate_stage_tests::*;

fn build_config(list: Value) -> Value {
    build_orders_config(build_filter_entry_with(
        json!({"col": {"role": {"clerk": list}}}),
        json!({}),
    ))
}

#[test]
fn a_removal_matches_in_any_letter_case_and_as_the_whole_text_between_commas() {
    let cases = [
        (json!("!Account Number"), "Account Number"),
        (json!("!ssn, account number ,x"), "Account Number"),
        (json!("!ssn, !Account Number"), "ACCOUNT NUMBER"),
        (json!("! Amount (EUR)"), "amount (eur)"),
        (json!("!Owner's name"), "Owner's Name"),
        (json!("!ssn iban"), "iban"),
        (json!("!IBAN"), "iban"),
        (json!("!iban"), "IBAN"),
        (json!("!ÉTAT"), "état"),
        (json!("!straße"), "STRASSE"),
        (json!("!customer.IBAN"), "iban"),
        (json!(["!Account Number"]), "account number"),
        (json!(["!ssn, iban"]), "Iban"),
        (json!(["!ssn", "iban"]), "Iban"),
        (json!(r#"!["IBAN"]"#), "iban"),
        (json!(r#"!["tags[]"]"#), "tags[]"),
    ];
    for (list, key) in cases {
        let payload = json!([{"id": 1, key: "secret", "a": {"b": [{key: "secret", "c": 2}]}}]);
        let response = call_orders(&build_config(list.clone()), json!({"role": "clerk"}), &payload);
        let expected = json!({"items": [{"id": 1, "a": {"b": [{"c": 2}]}}]});
        assert_eq!(*response.expect_structured(), expected, "{list}");
    }
}

#[test]
fn a_removal_applies_to_the_kept_keys_of_a_page() {
    let settings = json!({"rowsAt": "/data", "keepEnvelope": ["Iban", "meta"]});
    let entry = build_filter_entry_with(json!({"col": {"role": {"clerk": "!IBAN"}}}), settings);
    let page = json!({"data": [], "Iban": "secret", "meta": {"iban": "secret"}});
    let response = call_orders(&build_orders_config(entry), json!({"role": "clerk"}), &page);
    assert_eq!(*response.expect_structured(), json!({"data": [], "meta": {}}));
}

#[test]
fn an_array_element_and_a_keep_list_stay_exact() {
    let row = json!({"account": 1, "Account Number": 2, "ID": 3, "id": 4});
    let clerk = json!({"role": "clerk"});
    let removed = call_orders(&build_config(json!(["!Account Number"])), clerk.clone(), &row);
    assert_eq!(*removed.expect_structured(), json!({"account": 1, "ID": 3, "id": 4}));
    let kept = call_orders(&build_config(json!("id")), clerk, &row);
    assert_eq!(*kept.expect_structured(), json!({"id": 4}));
}

#[test]
fn a_name_that_looks_mistyped_is_a_load_error() {
    let lists = [
        "![iban]",
        "![iban, ssn]",
        "!['iban']",
        "[!iban]",
        "!{iban}",
        "!(iban)",
        "!(iban, ssn)",
        "!\"iban\"",
        "!'iban'",
        "!`iban`",
        "!“iban”",
        "!iban|ssn",
        "!iban&ssn",
        "!iban+ssn",
        "!iban*",
        "!iban?",
        "!iban.",
        "!iban!",
        "!=iban",
        "!<iban>",
        "!iban，ssn",
        "!iban\u{200b}",
        "!items[].iban",
        "[id]",
        "！iban",
    ];
    for list in lists {
        assert_contains_all(&get_load_errors(&build_config(json!(list))), &["typo", "iban,ssn"]);
    }
    assert_contains_all(&get_load_errors(&build_config(json!(["![iban]"]))), &[r#"'!["[iban]"]'"#]);
    assert_contains_all(&get_load_errors(&build_config(json!("!iban;ssn"))), &["use commas"]);
    assert_contains_all(&get_load_errors(&build_config(json!(["!iban", ["ssn"]]))), &["flat list"]);
}
