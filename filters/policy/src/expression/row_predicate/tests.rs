//! An optimized row predicate has the same result as its source evaluated directly.

use super::*;
use crate::expression::engine::parse_source;
use fastrand::Rng;
use serde_json::json;

/// Returns the result of `source`, or `None` for an error, with no optimization.
fn evaluate_directly(engine: &Engine, source: &str, list: &str, row: &str) -> Option<bool> {
    let mut tree = parse_source(source).unwrap();
    prepare_tree(&mut tree, Repetition::Once);
    let variables = [("groups", list), (ROW, row)]
        .map(|(name, text)| (name.into(), convert_text(text, &Projection::All).unwrap()));
    match engine.create_scope(variables.into()).resolve(&tree) {
        Ok(Value::Bool(result)) => Some(result),
        _ => None,
    }
}

/// Returns the result of `source` for each of `rows`, with `None` if its negation is false too.
fn evaluate_optimized(
    engine: &Engine,
    source: &str,
    list: &str,
    rows: &[String],
) -> Vec<Option<bool>> {
    let evaluate_rows = |source: &str| -> Vec<bool> {
        let predicate = RowPredicate::new(parse_source(source).unwrap());
        let variables = vec![("groups".into(), convert_text(list, &Projection::All).unwrap())];
        let Ok(mut evaluator) = predicate.create_evaluator(engine, variables) else { panic!() };
        let results = rows.iter().map(|row| {
            let row = Json::new_unchecked(row);
            let cells: Vec<_> = predicate.get_column_names().map(|name| row.get(name)).collect();
            evaluator.evaluate(row, cells.into_iter()).ok().unwrap()
        });
        results.collect()
    };
    let results = evaluate_rows(source).into_iter().zip(evaluate_rows(&format!("!({source})")));
    results.map(|(is_true, is_false)| (is_true != is_false).then_some(is_true)).collect()
}

#[test]
fn projection_and_metering_change_no_result() {
    let row = r#"{"a": {"b": 1, "c": [{"d": 2}, "e"]}, "k": "b", "list": ["a"], "z": null}"#;
    let engine = Engine::new();
    let cases = [
        ("row.a.b == 1 && row['a']['c'][0].d == 2", Some(true)),
        ("size(row.a) == 2 && row.a.b == 1 && size(row) == 4", Some(true)),
        ("row.a[row.k] == 1 && row.k in row.a", Some(true)),
        ("'b' in row.a && !('x' in row.a) && 'a' in row.list && 'e' in row.a.c", Some(true)),
        ("has(row.a.c) && !has(row.a.x) && has(row.z) && 'k' in row", Some(true)),
        ("(row.k == 'b' ? row.a : row).c[1] == 'e' && [row][0].k == 'b'", Some(true)),
        ("row.a.exists(key, key == 'c') && [{'k': 1}].all(row, row.k == 1)", Some(true)),
        ("[{'k': row.k + 'c'}].all(row, row.k == 'bc')", Some(true)),
        ("row.list.filter(x, x == 'a').map(x, x + row.k) == ['ab']", Some(true)),
        ("row.list.map(x, 1) == [1] && row.list.exists(type, type == 'a')", Some(true)),
        ("type(row.k) == string && row.k.matches('^b') && matches(row.k, row.k)", Some(true)),
        ("type(row.k) in [int, string] && type(row.list) == type(groups)", Some(true)),
        ("row.list != null && row.list != row.z && row.list != row.a", Some(true)),
        ("row.a == {'b': 1}", Some(false)),
        ("row.a.x == 1", None),
        ("row.k.x == 1", None),
        ("row.k.matches('(')", None),
        ("row.list != 'a'", None),
        ("row.k == row.a", None),
        ("row.list in ['a']", None),
        ("'x' in row.a.c", None),
    ];
    for (source, expected) in cases {
        assert_eq!(evaluate_directly(&engine, source, "[]", row), expected, "{source}");
        assert_eq!(
            evaluate_optimized(&engine, source, "[]", &[row.into()]),
            [expected],
            "{source}"
        );
    }
}

fn generate_value(rng: &mut Rng, depth: u8) -> serde_json::Value {
    match rng.u8(..if depth == 0 { 12 } else { 16 }) {
        0 => json!(null),
        1 => json!(rng.bool()),
        2 => json!(rng.i64(0..3)),
        3 => json!(rng.choice([-0.0, 1.0, 1.5])),
        4..12 => json!(rng.choice(["", "a", "b", "ab", "ba", "é", "aé"])),
        12 => json!({"a": generate_value(rng, depth - 1)}),
        _ => (0..rng.u8(..3)).map(|_| generate_value(rng, depth - 1)).collect(),
    }
}

fn generate_predicate(rng: &mut Rng, depth: u8) -> String {
    let key = rng.choice(["g", "g", "g", "g.a", "g + 'b'"]).unwrap();
    let probe = rng.choice(["row.x", "row.x", "row['y']", "row.y.a"]).unwrap();
    match rng.u8(..if depth == 0 { 11 } else { 18 }) {
        0 | 1 => format!("{key} == {probe}"),
        2 => format!("{probe} == {key}"),
        3 | 4 => format!("{key} != {probe}"),
        5 => format!("{key} in {probe}"),
        6 => format!("{probe}.startsWith({key})"),
        7 => format!("{probe}.endsWith({key})"),
        8 => format!("{probe} in groups"),
        9 => "has(row.x)".into(),
        10 => format!("{key} != 'a'"),
        11 => format!("!({})", generate_predicate(rng, depth - 1)),
        12 => format!("row.y.exists(y, groups.exists(g, {key} == y))"),
        _ => {
            let operator = rng.choice(["&&", "||"]).unwrap();
            let left = generate_predicate(rng, depth - 1);
            format!("({left}) {operator} ({})", generate_predicate(rng, depth - 1))
        }
    }
}

#[test]
fn hoisting_indexing_and_caching_change_no_result() {
    let mut rng = Rng::with_seed(12);
    let engine = Engine::new();
    let mut outcome_counts = HashMap::new();
    for _ in 0..1500 {
        let predicate = generate_predicate(&mut rng, 2);
        let source = match rng.u8(..6) {
            0 | 1 => format!("groups.exists(g, {predicate})"),
            2 => format!("groups.all(g, {predicate})"),
            3 => format!("groups.exists_one(g, {predicate})"),
            4 => format!("size(groups.filter(g, {predicate})) > 1"),
            _ => format!("groups.map(g, {predicate}, [g]) == [['a']]"),
        };
        let element_depth = rng.u8(..2);
        let list = match rng.u8(..20) {
            0 => generate_value(&mut rng, 1),
            _ => (0..rng.u8(..6)).map(|_| generate_value(&mut rng, element_depth)).collect(),
        };
        let list = list.to_string();
        let rows: Vec<String> = (0..8)
            .map(|_| {
                let names = ["x", "y"].into_iter().filter(|_| rng.u8(..5) != 0).collect::<Vec<_>>();
                let fields = names.into_iter().map(|name| (name, generate_value(&mut rng, 2)));
                fields.collect::<serde_json::Value>().to_string()
            })
            .collect();
        for (row, actual) in rows.iter().zip(evaluate_optimized(&engine, &source, &list, &rows)) {
            let expected = evaluate_directly(&engine, &source, &list, row);
            assert_eq!(actual, expected, "{source}\ngroups: {list}\nrow: {row}");
            *outcome_counts.entry(expected).or_insert(0) += 1;
        }
    }
    for outcome in [Some(true), Some(false), None] {
        assert!(outcome_counts[&outcome] > 1500, "{outcome_counts:?}");
    }
}
