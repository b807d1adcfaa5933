//! For random roles, grants and page shapes, no cell is returned that no single held role grants.
//!
//! Every cell has a unique value, so the oracle only searches the response text for it.

use crate::support::*;
use fastrand::Rng;
use toolgate_stage_tests::*;

const ROLES: [&str; 4] = ["a", "b", "c", "d"];
const REGIONS: [&str; 3] = ["eu", "us", "asia"];
/// The fields of a row that have unique values. The last two are also inside `detail`.
const COLUMNS: [&str; 4] = ["name", "total", "iban", "Account Number"];

enum RowRule {
    All,
    InRegions(Vec<&'static str>),
    NotInRegion(&'static str),
    LevelAtMost(u64),
}

enum ColumnRule {
    All,
    Keep(Vec<&'static str>),
    Remove(Vec<&'static str>),
}

/// A rule is `None` if the role has no entry in that block.
struct Role {
    rows: Option<RowRule>,
    columns: Option<ColumnRule>,
}

struct Cell {
    value: String,
    region: &'static str,
    level: u64,
    /// The keys from the row to the cell.
    path: Vec<&'static str>,
}

impl Role {
    fn generate(rng: &mut Rng) -> Role {
        let rows = match rng.u8(..8) {
            0 => None,
            1 | 2 => Some(RowRule::All),
            3 | 4 => Some(RowRule::InRegions(choose_some(rng, &REGIONS))),
            5 => Some(RowRule::NotInRegion(rng.choice(REGIONS).unwrap())),
            _ => Some(RowRule::LevelAtMost(rng.u64(..4))),
        };
        let columns = match rng.u8(..8) {
            0 => None,
            1 | 2 => Some(ColumnRule::All),
            3 | 4 => Some(ColumnRule::Keep(choose_some(rng, &["name", "iban", "detail"]))),
            _ => Some(ColumnRule::Remove(choose_some(rng, &COLUMNS))),
        };
        Role { rows, columns }
    }

    fn grants_cell(&self, cell: &Cell, default_include: bool) -> bool {
        let grants_row = self.rows.as_ref().map_or(default_include, |rule| match rule {
            RowRule::All => true,
            RowRule::InRegions(regions) => regions.contains(&cell.region),
            RowRule::NotInRegion(region) => *region != cell.region,
            RowRule::LevelAtMost(level) => cell.level <= *level,
        });
        let grants_column = self.columns.as_ref().map_or(default_include, |rule| match rule {
            ColumnRule::All => true,
            ColumnRule::Keep(names) => names.contains(&cell.path[0]),
            ColumnRule::Remove(names) => !names.iter().any(|name| cell.path.contains(name)),
        });
        grants_row && grants_column
    }
}

fn choose_some(rng: &mut Rng, names: &[&'static str]) -> Vec<&'static str> {
    let count = rng.usize(1..=2);
    rng.choose_multiple(names.iter().copied(), count)
}

fn build_permission(rng: &mut Rng, roles: &[Role]) -> Value {
    // The role `unused` keeps the dimension in both blocks if no other role has an entry.
    let mut permission =
        json!({"row": {"role": {"unused": []}}, "col": {"role": {"unused": "name"}}});
    for (name, role) in ROLES.into_iter().zip(roles) {
        if let Some(rule) = &role.rows {
            permission["row"]["role"][name] = match rule {
                RowRule::All => json!("*"),
                RowRule::InRegions(regions) => build_row_grant("region", "in", json!(regions)),
                RowRule::NotInRegion(region) => build_row_grant("region", "!=", json!(region)),
                RowRule::LevelAtMost(level) => build_row_grant("level", "<=", json!(level)),
            };
        }
        if let Some(rule) = &role.columns {
            permission["col"]["role"][name] = json!(match rule {
                ColumnRule::All => "*".into(),
                ColumnRule::Keep(names) => names.join(","),
                ColumnRule::Remove(names) if rng.bool() => format!("!{}", names.join(", ")),
                ColumnRule::Remove(names) => format!("!{}", names.join(",").to_uppercase()),
            });
        }
    }
    permission
}

fn generate_row(rng: &mut Rng, cells: &mut Vec<Cell>) -> Value {
    let region = rng.choice(REGIONS).unwrap();
    let level = rng.u64(..4);
    let mut create_cell = |path: Vec<&'static str>| {
        let value = format!("<cell {}>", cells.len());
        cells.push(Cell { value: value.clone(), region, level, path });
        Value::from(value)
    };
    let mut row = json!({"region": region, "level": level});
    for column in COLUMNS {
        row[column] = create_cell(vec![column]);
    }
    for column in &COLUMNS[2..] {
        row["detail"][column] = create_cell(vec!["detail", column]);
    }
    row
}

/// The shape is independent of the entry's settings, so many pages do not match them.
fn generate_page(rng: &mut Rng, cells: &mut Vec<Cell>) -> Value {
    let rows: Value = (0..rng.u8(1..6)).map(|_| generate_row(rng, cells)).collect();
    let region = rng.choice(REGIONS);
    match rng.u8(..10) {
        0 => rows[0].clone(),
        1 => json!({"items": rows}),
        2 => json!({"region": region, "level": 0, "items": rows}),
        3 | 4 => json!({"region": region, "level": 0, "data": rows, "next": "2"}),
        5 => json!({"region": region, "level": 0, "result": {"rows": rows}}),
        6 => json!({"data": [rows[0]], "result": {"rows": [rows[0]]}, "included": rows}),
        _ => rows,
    }
}

#[test]
fn no_cell_is_returned_that_no_single_held_role_grants() {
    let mut rng = Rng::with_seed(12);
    let mut results_with_cells = 0;
    let mut results_with_hidden_cells = 0;
    for _ in 0..300 {
        let roles = ROLES.map(|_| Role::generate(&mut rng));
        let default_include = rng.u8(..5) == 0;
        let rows_at = rng.choice([None, None, None, Some("/data"), Some("/result/rows")]).unwrap();
        let settings = json!({
            "combine": rng.choice([Some("any"), Some("any"), Some("all"), None]),
            "rowsAt": rows_at,
            "keepEnvelope": rows_at.map(|_| ["next"]),
        });
        let entry = build_filter_entry_with(build_permission(&mut rng, &roles), settings);
        let access = json!({"access-control": {"defaultInclude": default_include}});
        let gateway = Gateway::new(&merge(build_orders_config(entry.clone()), access));
        for _ in 0..10 {
            let held_count = rng.usize(1..=3);
            let held = rng.choose_multiple(0..ROLES.len(), held_count);
            let names: Vec<&str> = held.iter().map(|index| ROLES[*index]).collect();
            let mut cells = Vec::new();
            let page = generate_page(&mut rng, &mut cells);
            gateway.backend.set_response(BackendResponse::json(&page));

            let response =
                gateway.create_caller(json!({"roles": names})).call_tool("orders", json!({}));

            let text = response.get_raw_text();
            let returned: Vec<&Cell> = cells.iter().filter(|it| text.contains(&it.value)).collect();
            for cell in &returned {
                assert!(
                    held.iter().any(|index| roles[*index].grants_cell(cell, default_include)),
                    "{} leaked to {names:?}, with defaultInclude {default_include}\n{entry}\n{page}",
                    cell.value
                );
            }
            if held_count > 1 && !returned.is_empty() {
                results_with_cells += 1;
                results_with_hidden_cells += usize::from(returned.len() < cells.len());
            }
        }
    }
    assert!(
        results_with_cells > 500 && results_with_hidden_cells > 300,
        "for callers with several roles, {results_with_cells} results had cells, and {results_with_hidden_cells} of those lacked some"
    );
}
