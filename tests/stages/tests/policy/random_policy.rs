//! A seeded row and column policy, loaded into both a simulator and the reference filter. The
//! fuzzer uses it too.

use super::reference_filter::{ReferenceFilter, RoleGrants, Shape};
use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_simulator::{BackendResponse, ClientRequest, Headers, Layout, Simulator};

/// The gateway's `maxJsonDepth`.
pub const MAX_DEPTH: usize = 12;
pub const COLUMN_NAMES: [&str; 5] =
    ["id", "region", "é\"x", "a_rather_long_column_name", "a_rather_long_column_nome"];
/// The last two are equal as doubles.
pub const NUMBERS: [i64; 5] = [-1, 0, 7, 9_007_199_254_740_992, 9_007_199_254_740_993];
const ROLES: [&str; 3] = ["a", "b", "c"];

pub struct RandomPolicy {
    /// The entry of `endpointRules`.
    pub entry: Value,
    /// The grants of each of `ROLES`. They are all `*` if the entry lacks the block.
    row_grants: [Value; 3],
    column_grants: [String; 3],
    shape: Shape,
    simulator: Simulator,
}

impl RandomPolicy {
    pub fn new(rng: &mut Rng) -> RandomPolicy {
        let rule_ids = rng.choice([&["columns", "rows"][..], &["rows"], &["columns"]]).unwrap();
        let shape =
            rng.choice([Shape::Inferred, Shape::Inferred, Shape::Object, Shape::Page]).unwrap();
        let mut entry = match shape {
            Shape::Inferred => json!({}),
            Shape::Object => json!({"payloadShape": "object"}),
            Shape::Page => json!({"rowsAt": "/items", "keepEnvelope": ["id"]}),
        };
        entry["res-fil"] = json!(rule_ids);
        entry["combine"] = json!(rng.choice(["any", "all"]));
        let mut row_grants = ROLES.map(|_| json!("*"));
        let mut column_grants = ROLES.map(|_| String::from("*"));
        for (index, role) in ROLES.into_iter().enumerate() {
            if rule_ids.contains(&"rows") {
                row_grants[index] = generate_row_grant(rng);
                entry["permission"]["row"]["role"][role] = row_grants[index].clone();
            }
            if rule_ids.contains(&"columns") {
                column_grants[index] = generate_column_grant(rng);
                entry["permission"]["col"]["role"][role] =
                    quote_names(&column_grants[index]).into();
            }
        }
        let document = json!({
            "auth": {"issuer": "i", "audience": "a"},
            "backends": {"s": {"cluster": "s"}},
            "mcp-router": {"maxJsonDepth": MAX_DEPTH, "tools": [{"name": "t", "path": "/t", "serviceId": "s"}]},
            "access-control": {"defaultDeny": false},
            "rule": {"endpointRules": {"/t@get": entry}},
        });
        let simulator = Simulator::new(&document, Layout::Fused, 0, |_| None).unwrap();
        RandomPolicy { entry, row_grants, column_grants, shape, simulator }
    }

    /// Returns the reference filter for a caller who has one role for each low bit of `role_bits`.
    pub fn create_reference(&self, role_bits: u8) -> ReferenceFilter<'_> {
        let indexes: Vec<usize> =
            (0..ROLES.len()).filter(|bit| role_bits >> bit & 1 == 1).collect();
        let names: Vec<&str> = indexes.iter().map(|index| ROLES[*index]).collect();
        let roles = indexes.iter().map(|index| RoleGrants {
            rows: &self.row_grants[*index],
            columns: &self.column_grants[*index],
        });
        ReferenceFilter {
            roles: roles.collect(),
            has_row_block: self.entry["permission"].get("row").is_some(),
            has_column_block: self.entry["permission"].get("col").is_some(),
            is_union: self.entry["combine"] == "any",
            shape: self.shape,
            claims: json!({"iss": "i", "aud": "a", "sub": "u", "exp": 60, "roles": names, "region": "eu", "level": 7}),
        }
    }

    /// Calls the tool with `claims`, and returns the result's `structuredContent`, or `None` if the
    /// result is an error. The backend answers with `body`.
    pub fn call_tool(&self, claims: &Value, body: &[u8]) -> Option<Value> {
        let headers =
            [(":method", "POST"), (":path", "/mcp"), ("mcp-protocol-version", "2025-11-25")];
        let request = ClientRequest {
            headers: Headers::from_iter(headers),
            body: br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}"#.into(),
            claims: claims.as_object().cloned(),
            ..ClientRequest::default()
        };
        let backend_response = BackendResponse::from_content(200, "application/json", body);
        let transcript = self.simulator.send(request, &mut |_| backend_response.clone());
        let message: Value = serde_json::from_slice(&transcript.response.unwrap().body).unwrap();
        let result = &message["result"];
        assert_eq!(
            result["isError"] == true,
            result.get("structuredContent").is_none(),
            "{message}"
        );
        result.get("structuredContent").cloned()
    }
}

fn generate_row_grant(rng: &mut Rng) -> Value {
    if rng.u8(..8) == 0 {
        return json!("*");
    }
    (0..rng.u8(1..3)).map(|_| generate_row_test(rng)).collect()
}

fn generate_row_test(rng: &mut Rng) -> Value {
    let operators = ["=", "!=", "!=", "<", ">", "<=", ">=", "in", "not in", "not in", "range"];
    let operator = rng.choice(operators).unwrap();
    let operand = match operator {
        _ if rng.u8(..6) == 0 => json!(rng.choice(["@region", "@level", "@absent"])),
        "in" | "not in" => json!("eu,7,9007199254740993"),
        "range" => json!("0,9007199254740992"),
        "=" | "!=" if rng.bool() => json!(rng.choice(["eu", "true", "7"])),
        _ => json!(rng.choice(NUMBERS)),
    };
    json!({"colName": rng.choice(COLUMN_NAMES), "operator": operator, "colValue": operand})
}

fn generate_column_grant(rng: &mut Rng) -> String {
    let count = rng.usize(1..4);
    let names = rng.choose_multiple(COLUMN_NAMES, count).join(",");
    match rng.u8(..5) {
        0 => "*".into(),
        1 | 2 => format!("!{names}"),
        _ => names,
    }
}

/// Writes a column list as a JSON array in a string, the form that allows a `"` in a name.
fn quote_names(list: &str) -> String {
    let names = list.trim_start_matches('!');
    let prefix = if list.starts_with('!') { "!" } else { "" };
    format!("{prefix}{}", Value::from_iter(names.split(',')))
}
