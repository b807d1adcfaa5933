//! A client cannot make a schema, a mask or a rule run for long, and ordinary large input passes.

use toolgate_stage_tests::rules::{build_cel_entry, build_cel_row_filter, build_rule_body};
use toolgate_stage_tests::*;

const OVER_BUDGET: &str = "evaluation exceeded the limit of";
const NESTED_LOOP: &str = "toolArguments.a.all(x, x in toolArguments.b)";

fn build_schema_config(input_schema: Value) -> Value {
    let tool = build_tool("t", json!({"method": "POST", "inputSchema": input_schema}));
    build_policy_config(json!({"t": build_cel_entry("true")}), [tool])
}

/// A config whose tool `t` has the argument `v` with `schema`. Each of the definitions `tree` and
/// `d1` to `d9` applies its subschema twice.
fn build_argument_config(schema: Value) -> Value {
    let child = build_schema(json!({"c": {"$ref": "#/$defs/tree"}}));
    let mut definitions = json!({
        "tree": {"allOf": [child, child]},
        "digit": {"type": "integer", "minimum": 0, "maximum": 9},
        "d0": {"type": "string"},
    });
    for level in 1..=9 {
        let previous = json!({"$ref": format!("#/$defs/d{}", level - 1)});
        definitions[format!("d{level}")] = json!({"allOf": [previous, previous]});
    }
    build_schema_config(merge(build_schema(json!({"v": schema})), json!({"$defs": definitions})))
}

fn call_with_argument(schema: Value, value: Value) -> McpResponse {
    let gateway = Gateway::new(&build_argument_config(schema));
    gateway.create_caller(json!({})).call_tool("t", json!({"v": value}))
}

fn build_rule_config(expression: &str) -> Value {
    let fields = json!({"expression": expression, "conditionSecurityProfile": "standard"});
    let tool = build_tool("t", json!({"method": "POST"}));
    let mut config = build_policy_config(json!({"t": {"req-acc": ["rule"]}}), [tool]);
    config["rule"]["ruleBodies"] = json!({"rule": build_rule_body("rule", "req-acc", fields)});
    config
}

fn call_with_rule(expression: &str, arguments: Value) -> McpResponse {
    Gateway::new(&build_rule_config(expression)).create_caller(json!({})).call_tool("t", arguments)
}

/// `zero_count` zeros, and then a one.
fn build_list_ending_in_one(zero_count: usize) -> Value {
    std::iter::repeat_n(0, zero_count).chain([1]).collect()
}

#[test]
fn a_schema_with_exponentially_many_violations_reports_the_first() {
    let tree = (0..100).fold(json!(1), |child, _| json!({"c": child}));
    let rows = [
        (json!({"$ref": "#/$defs/tree"}), tree, "/c/c/c"),
        (json!({"items": {"$ref": "#/$defs/d9"}}), json!(vec![1; 3900]), "/v/0: type"),
    ];
    check_rows(rows, |(schema, value, expected)| {
        assert_contains(call_with_argument(schema, value).expect_invalid_arguments(), expected);
    });
}

#[test]
fn a_violation_deep_in_a_recursive_union_is_reported() {
    let node = json!({"$ref": "#/$defs/node"});
    let variants: Value =
        (0..5).map(|tag| build_schema(json!({"op": {"const": tag}, "a": node}))).collect();
    let definitions = json!({"$defs": {"node": {"anyOf": variants}}});
    let schema = merge(build_schema(json!({"a": node})), definitions);
    let gateway = Gateway::new(&build_schema_config(schema));
    check_rows([2, 11, 100], |depth| {
        let arguments = (0..depth).fold(json!(1), |child, _| json!({"a": child}));
        gateway.create_caller(json!({})).call_tool("t", arguments).expect_invalid_arguments();
    });
}

#[test]
fn a_regex_that_exceeds_the_budget_rejects_the_call() {
    let mut random = fastrand::Rng::with_seed(1);
    let mixed: String = (0..100_000).map(|_| if random.bool() { 'a' } else { 'b' }).collect();
    let uniform = "a".repeat(100_000);
    let rows = [
        (json!({"pattern": "(?=.*[0-9])a"}), json!(uniform)),
        (json!({"not": {"pattern": "(?=.*[0-9])a"}}), json!(uniform)),
        (json!({"pattern": "a[ab]{5000}[^ab]"}), json!(mixed)),
        (
            json!({"items": {"pattern": "^(?:(a|aa)+(?=b)|a+!)"}}),
            json!(vec!["a".repeat(19) + "!"; 10_000]),
        ),
        (json!({"patternProperties": {"(?=.*[0-9])a": false}}), json!({&uniform: 1})),
        (json!({"x-mask-pattern": "a[ab]{5000}[^ab]"}), json!(mixed)),
        (json!({"x-mask-pattern": "[a-z]+@|[a-z]"}), json!(uniform)),
    ];
    check_rows(rows, |(schema, value)| {
        assert_contains(call_with_argument(schema, value).expect_invalid_arguments(), OVER_BUDGET);
    });
}

#[test]
fn an_ordinary_schema_accepts_a_large_value() {
    let uuid = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}";
    let uuids = (0..20_000).map(|index| format!("{index:08}-0000-0000-0000-{index:012}"));
    let variants: Value = (0..20)
        .map(|tag| merge(build_schema(json!({"k": {"const": tag}})), json!({"required": ["k"]})))
        .collect();
    let rows = [
        (json!({"items": {"$ref": "#/$defs/digit"}}), json!(vec![1; 300_000])),
        (json!({"pattern": r"^(?!\s*$).+"}), json!("a".repeat(900_000))),
        (json!({"items": {"pattern": uuid}, "uniqueItems": true}), uuids.collect()),
        (json!({"items": {"oneOf": variants}}), json!(vec![json!({"k": 19}); 50_000])),
        (json!({"pattern": "^((?!<script).)*$"}), json!("a".repeat(100_000))),
        (
            json!({"items": {"pattern": r"^https?://\S{1,2048}$"}}),
            json!(vec![format!("https://{}", "a".repeat(1500)); 500]),
        ),
        (
            json!({"additionalProperties": {"type": "string"}}),
            (0..400).map(|index| (format!("{index:02000}"), "")).collect(),
        ),
        (json!({"x-mask-pattern": r"\d+"}), json!("1234 ".repeat(100_000))),
        (json!({"x-mask-pattern": r"\d{4}"}), json!("1234 ".repeat(100_000))),
    ];
    check_rows(rows, |(schema, value)| {
        call_with_argument(schema, value).expect_content();
    });
}

#[test]
fn a_rule_that_exceeds_the_budget_in_a_loop_denies() {
    let expressions = [
        NESTED_LOOP,
        "size(toolArguments.a.map(x, toolArguments.text + 'x')) > 0",
        &format!("{NESTED_LOOP} || true"),
    ];
    check_rows(expressions, |expression| {
        check_rows([(500, true), (90_000, false)], |(count, is_allowed)| {
            let arguments = json!({
                "a": vec![1; count],
                "b": build_list_ending_in_one(count),
                "text": "t".repeat(count),
            });
            call_with_rule(expression, arguments).assert_rule_decision(is_allowed);
        });
    });
}

#[test]
fn the_size_of_a_list_and_a_map_lookup_have_constant_cost() {
    let expression =
        "toolArguments.a.all(x, x < size(toolArguments.a) && !(string(-x) in toolArguments.b))";
    let map: Value = (0..20_000).map(|key| (key.to_string(), 0)).collect();
    call_with_rule(expression, json!({"a": vec![1; 20_000], "b": map})).expect_content();
}

#[test]
fn a_rule_that_grows_a_string_exponentially_denies() {
    let expression = format!("size(['a']{}) > 0", ".map(x, x + x)".repeat(40));
    call_with_rule(&expression, json!({})).assert_denied("rule_denied");
}

#[test]
fn a_literal_regex_is_compiled_once_for_all_iterations() {
    let expression = r"toolArguments.a.all(x, string(x).matches('^\\w{1,64}$'))";
    call_with_rule(expression, json!({"a": vec![1; 50_000]})).expect_content();
    call_with_rule(expression, json!({"a": [1, -1]})).assert_denied("rule_denied");
}

#[test]
fn a_row_expression_searches_a_long_argument_within_the_budget() {
    let body = build_cel_row_filter("row_test", "row.a in toolArguments.a");
    let entry = merge(build_cel_entry("true"), json!({"res-fil": ["row_test"]}));
    let tool = build_tool("t", json!({"method": "POST"}));
    let mut config = build_policy_config(json!({"t": entry}), [tool]);
    config["rule"]["ruleBodies"] = json!({"row_test": body});
    let gateway = Gateway::new(&config);
    let rows = json!(vec![json!({"a": 1}); 5000]);
    gateway.backend.set_response(BackendResponse::json(&rows));
    let call = |list: Value| gateway.create_caller(json!({})).call_tool("t", json!({"a": list}));

    assert_eq!(*call(build_list_ending_in_one(100)).expect_rows(), rows);
    let accounts = (0..500).map(|index| json!(format!("account-{index:08}")));
    assert_eq!(*call(accounts.chain([json!(1)]).collect()).expect_rows(), rows);
    assert_eq!(*call(build_list_ending_in_one(90_000)).expect_rows(), rows);
}

#[test]
fn an_invalid_literal_regex_in_a_rule_is_a_load_error() {
    let errors = get_load_errors(&build_rule_config("toolName.matches('(')"));
    assert_contains(&errors, "not a valid regex: unclosed group");
}

#[test]
fn the_load_error_for_a_regex_names_its_cause() {
    let rows = [
        ("pattern", "(?=a)[z-a]", "invalid character class range"),
        ("pattern", r"^(\p{L}\p{M}*){1,1024}$", "too large"),
        ("x-mask-pattern", r"(?<=a)\d", "look-around"),
        ("x-mask-pattern", r"\p{L}{1,1000}", "too large"),
    ];
    check_rows(rows, |(keyword, regex, cause)| {
        assert_contains(&get_load_errors(&build_argument_config(json!({keyword: regex}))), cause);
    });
}

#[test]
fn an_expression_that_could_overflow_the_stack_is_a_load_error() {
    check_rows(
        [(200, "limit of 100 levels"), (20_000, "limit of 16384 bytes")],
        |(term_count, cause)| {
            check_rows([" + 1", ".a"], |term| {
                let entry =
                    build_cel_entry(&format!("toolArguments{} > 0", term.repeat(term_count)));
                assert_contains(
                    &get_load_errors(&build_policy_config(json!({"t": entry}), [])),
                    cause,
                );
            });
        },
    );
}

#[test]
fn regexes_whose_total_compiled_size_is_too_large_are_a_load_error() {
    check_rows(["pattern", "x-mask-pattern", "patternProperties"], |keyword| {
        let build_config = |distinct_count: usize| {
            let mut properties = json!({});
            for index in 0..300 {
                let regex = format!(r"\p{{L}}{{100}}{}", index % distinct_count);
                let value =
                    if keyword == "patternProperties" { json!({regex: {}}) } else { json!(regex) };
                properties[format!("p{index}")] = json!({keyword: value});
            }
            build_schema_config(build_schema(properties))
        };
        get_load_notices(&build_config(2));
        assert_contains(&get_load_errors(&build_config(300)), "too large together");
    });
}
