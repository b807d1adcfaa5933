//! Filtering by a claim with hundreds of values takes work that is linear in the rows.
//!
//! The work limit for one result is fixed, and a scan of the claim for each row would exceed it.
//! So a correct result here shows that the claim is looked up, with no need to measure time.

use crate::support::*;
use toolgate_stage_tests::*;

const GROUP_COUNT: u64 = 500;
const ROW_COUNT: u64 = 3000;

/// The caller is in every third group, up to the 1,500th. Each row has a different group.
fn call_with_many_groups(entry: Value) -> McpResponse {
    let numbers: Vec<u64> = (0..GROUP_COUNT).map(|index| index * 3).collect();
    let groups: Vec<String> = numbers.iter().map(|number| format!("g{number}.")).collect();
    let teams: Vec<Value> = groups.iter().map(|name| json!({"name": name})).collect();
    let rows: Value = (0..ROW_COUNT)
        .map(|id| json!({"id": id, "group": format!("g{id}."), "readers": [format!("g{id}.")]}))
        .collect();
    let claims = json!({"groups": groups, "teams": teams, "numbers": numbers});
    call_orders(&build_orders_config(entry), claims, &rows)
}

fn list_expected_ids() -> Vec<u64> {
    (0..GROUP_COUNT).map(|index| index * 3).collect()
}

#[test]
fn membership_expressions_return_the_right_rows() {
    let expressions = [
        "CLAIMS.groups.exists(g, g == row.group)",
        "row.group in CLAIMS.groups",
        "row.id in CLAIMS.numbers",
        "!CLAIMS.groups.all(g, row['group'] != g)",
        "CLAIMS.groups.exists_one(g, row.group == g)",
        "size(CLAIMS.groups.filter(g, g == row.group)) > 0",
        "CLAIMS.groups.exists(g, has(row.group) && g == row.group)",
        "CLAIMS.groups.exists(g, g == row.owner || row.id < 0 || g == row.group || g == 'admin')",
        "CLAIMS.groups.exists(g, g in row.readers)",
        "CLAIMS.groups.exists(g, row.group.startsWith(g))",
        "CLAIMS.teams.exists(team, team.name == row.group)",
        "row.group in CLAIMS.teams.map(team, team.name)",
        "row.readers.exists(reader, CLAIMS.groups.exists(g, g == reader))",
        "CLAIMS.groups.exists(g, g == 'admin') || row.readers.exists(g, g in CLAIMS.groups)",
    ];
    for expression in expressions {
        let entry = build_row_expression_entry(&expression.replace("CLAIMS", CLAIMS));
        assert_eq!(get_row_ids(&call_with_many_groups(entry)), list_expected_ids(), "{expression}");
    }
}

#[test]
fn row_entries_return_the_right_rows() {
    let by_group: Value = (0..ROW_COUNT / 2)
        .map(|id| (format!("g{id}."), build_row_grant("id", "=", json!(id))))
        .collect();
    let blocks = [
        json!({"user": {"alice": build_row_grant("group", "in", json!("@groups"))}}),
        json!({"user": {"alice": build_row_grant("id", "in", json!("@numbers"))}}),
        json!({"group": by_group}),
    ];
    for block in blocks {
        let entry = build_filter_entry_with(json!({"row": block}), json!({"combine": "any"}));
        assert_eq!(get_row_ids(&call_with_many_groups(entry)), list_expected_ids());
    }
}

#[test]
fn a_loop_that_has_no_index_runs_once_for_each_distinct_value() {
    let expression = format!("{CLAIMS}.groups.exists(g, row.group.contains(g))");
    let groups: Vec<String> = (0..GROUP_COUNT).map(|index| format!("g{index}.")).collect();
    let rows: Value = (0..ROW_COUNT)
        .map(|id| json!({"id": id, "group": format!("g{}.", 499 + id % 2)}))
        .collect();
    let config = build_orders_config(build_row_expression_entry(&expression));
    let response = call_orders(&config, json!({"groups": groups}), &rows);
    assert_eq!(get_row_ids(&response), Vec::from_iter((0..ROW_COUNT).step_by(2)));
}

#[test]
fn the_work_limit_does_not_grow_with_the_result() {
    let expression = format!("{CLAIMS}.groups.exists(g, row.group.contains(g))");
    let groups: Vec<String> = (0..GROUP_COUNT).map(|index| format!("g{index}.")).collect();
    let padding = "x".repeat(3000);
    let rows: Value =
        (0..1000).map(|id| json!({"group": format!("x{id}"), "pad": padding})).collect();
    let config = build_orders_config(build_row_expression_entry(&expression));
    let response = call_orders(&config, json!({"groups": groups}), &rows);
    assert_contains_all(
        expect_filter_cause(&response, "filter_failed"),
        &["limit of 4 million steps"],
    );
}
