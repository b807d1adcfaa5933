//! Tests of the OpenAPI importer.

use super::*;
use crate::Overlay;
use serde_json::json;

fn try_import(
    yaml: &str,
    settings: &Settings,
    options: &Options,
) -> Result<(Vec<Value>, Vec<String>), Error> {
    let imported =
        convert_document(&toolgate_config::parse_document(yaml).unwrap(), settings, options)?;
    let tools = imported.document["mcp-router"]["tools"].as_array().unwrap().clone();
    Ok((tools, imported.notes.iter().map(ToString::to_string).collect()))
}

fn import_yaml(yaml: &str) -> (Vec<Value>, Vec<String>) {
    try_import(yaml, &Settings::for_tests(), &Options::default()).unwrap()
}

/// Imports an OpenAPI 3.0 document with one operation, and returns its tool.
fn import_operation(path: &str, method: &str, operation: Value, schemas: Value) -> Value {
    let document = json!({"openapi": "3.0.3", "paths": {path: {method: operation}}, "components": {"schemas": schemas}});
    import_yaml(&document.to_string()).0.remove(0)
}

fn build_body_operation(media_type: &str, schema: Value) -> Value {
    json!({"requestBody": {"required": true, "content": {media_type: {"schema": schema}}}})
}

fn build_reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn get_mappings(tool: &Value) -> &Value {
    &tool["toolMetadata"]["routing"]["parameters"]
}

fn import_parameter_schema(schema: Value) -> Value {
    let operation = json!({"parameters": [{"name": "a", "in": "query", "schema": schema}]});
    import_operation("/", "get", operation, json!({"Id": {"type": "integer"}}))["inputSchema"]["properties"]["a"].clone()
}

#[test]
fn recursive_schema_stays_in_defs_and_unused_definitions_are_omitted() {
    let node = json!({"type": "object", "required": ["id"], "properties": {"id": build_reference("Id"), "children": {"items": build_reference("Node")}}});
    let tool = import_operation(
        "/",
        "post",
        build_body_operation("application/json", build_reference("Node")),
        json!({"Node": node, "Id": {}, "Other": {}}),
    );
    let schema = &tool["inputSchema"];
    assert!(schema["$defs"].as_object().unwrap().keys().eq(["Id", "Node"]));
    assert_eq!(schema["$defs"]["Node"]["properties"]["children"]["items"]["$ref"], "#/$defs/Node");
}

#[test]
fn base_schema_that_lists_its_subtypes_does_not_recurse() {
    let pet = json!({"oneOf": [build_reference("Cat")], "discriminator": {"propertyName": "kind"}, "properties": {"kind": {}}});
    let schemas = json!({"Pet": pet, "Cat": {"allOf": [build_reference("Pet"), {"properties": {"lives": {}}}]}});
    let tool = import_operation(
        "/",
        "post",
        build_body_operation("application/json", build_reference("Pet")),
        schemas,
    );
    assert_eq!(
        tool["inputSchema"]["properties"]["body"]["anyOf"],
        json!([{"properties": {"kind": {}, "lives": {}}}])
    );
}

#[test]
fn older_keywords_become_2020_12() {
    let cases = [
        (json!({"type": "integer", "nullable": true}), json!({"type": ["integer", "null"]})),
        (
            json!({"type": "string", "enum": [1, "a"], "x-nullable": true}),
            json!({"type": ["string", "null"], "enum": ["1", "a", null]}),
        ),
        (
            json!({"allOf": [build_reference("Id")], "nullable": true}),
            json!({"anyOf": [{"type": "integer"}, {"type": "null"}]}),
        ),
        (
            json!({"minimum": 1, "exclusiveMinimum": true, "maximum": "9", "exclusiveMaximum": false}),
            json!({"exclusiveMinimum": 1, "maximum": 9}),
        ),
        (
            json!({"items": [{}], "xml": {}, "example": 1, "x-sensitive": true}),
            json!({"prefixItems": [{}], "examples": [1]}),
        ),
        (
            json!({"$ref": "#/components/schemas/Id", "type": "string", "description": "d"}),
            json!({"type": "integer", "description": "d"}),
        ),
        (json!({"type": "Date", "x-mask": true}), json!({"x-mask": true})),
    ];
    for (source, expected) in cases {
        assert_eq!(import_parameter_schema(source), expected);
    }
}

#[test]
fn read_only_properties_are_removed_from_every_required_list() {
    let schemas = json!({"Id": {"readOnly": true}, "Base": {"properties": {"id": build_reference("Id"), "readOnly": {}}}});
    let both = json!({"allOf": [build_reference("Base"), {"required": ["id", "readOnly"]}]});
    let schema = json!({"allOf": [both, {"properties": {"inner": both}}]});
    let input = &import_operation(
        "/",
        "post",
        build_body_operation("application/json", schema),
        schemas,
    )["inputSchema"];
    assert_eq!(input["required"], json!(["readOnly"]));
    assert_eq!(input["properties"].get("id"), None);
    assert_eq!(
        input["properties"]["inner"]["allOf"],
        json!([{"properties": {"readOnly": {}}}, {"required": ["readOnly"]}])
    );
}

#[test]
fn colliding_and_invalid_names_get_unique_argument_names() {
    let mut operation = build_body_operation(
        "application/json",
        json!({"required": ["name"], "properties": {"name": {}, "body": {}}}),
    );
    let parameters = [
        ("name", "query"),
        ("name", "path"),
        ("page[size]", "query"),
        ("page_size", "query"),
        ("a b", "path"),
    ];
    operation["parameters"] = parameters
        .iter()
        .map(|(name, location)| json!({"name": name, "in": location, "schema": {"type": "string"}}))
        .collect();
    let tool = import_operation("/team/{name}/{a b}", "put", operation, json!({}));
    let expected = json!({
        "name": "path", "a_b": "path", "page_size": "query",
        "name_query": {"in": "query", "name": "name"},
        "page_size_query": {"in": "query", "name": "page[size]"},
        "name_body": {"in": "body", "name": "name"},
        "body": {"in": "body", "name": "body"},
    });
    assert_eq!(*get_mappings(&tool), expected);
    assert_eq!(tool["path"], "/team/{name}/{a_b}");
}

#[test]
fn body_is_split_into_fields_only_if_no_constraint_is_lost() {
    let fields = json!({"a": {}, "b": {}});
    let unsplittable = [
        json!({"type": "array"}),
        json!({"type": "object"}),
        json!({"properties": fields}),
        json!({"properties": fields, "required": ["a"], "additionalProperties": true}),
        json!({"properties": fields, "required": ["a"], "oneOf": [{}]}),
    ];
    for schema in unsplittable {
        assert_eq!(
            *get_mappings(&import_operation(
                "/",
                "post",
                build_body_operation("application/json", schema),
                json!({})
            )),
            json!({"body": "body"})
        );
    }
    let mut optional =
        build_body_operation("application/json", json!({"properties": fields, "required": ["a"]}));
    optional["requestBody"]["required"] = false.into();
    let input = &import_operation("/", "post", optional, json!({}))["inputSchema"];
    assert_eq!((input.get("required"), &input["dependentRequired"]), (None, &json!({"b": ["a"]})));
}

#[test]
fn swagger_formats_become_styles_and_files_base64() {
    let (tools, _) = import_yaml(
        "swagger: 2.0\npaths:\n  /a:\n    post:\n      responses: {200: {}}\n      parameters:
        - {name: csv, in: query, type: array, items: {type: string}}
        - {name: multi, in: query, type: array, collectionFormat: multi}
        - {name: pipes, in: query, type: array, collectionFormat: pipes}
        - {name: f, in: formData, type: file, required: true}",
    );
    let expected = json!({
        "csv": {"in": "query", "style": "form", "explode": false},
        "multi": "query",
        "pipes": {"in": "query", "style": "pipeDelimited", "explode": false},
        "f": "body",
    });
    assert_eq!(*get_mappings(&tools[0]), expected);
    assert_eq!(tools[0]["toolMetadata"]["routing"]["contentType"], "multipart/form-data");
    assert_eq!(
        tools[0]["inputSchema"]["properties"]["f"],
        json!({"type": "string", "format": "binary", "contentEncoding": "base64"})
    );
}

#[test]
fn unsupported_operations_are_reported_by_pointer_and_the_rest_are_imported() {
    let (tools, notes) = import_yaml(
        "openapi: 3.1.0\npaths:
  /ok: {get: {parameters: [{name: a, in: query, schema: {type: [string, 'null']}}]}, trace: {}}
  /ref: {get: {parameters: [{name: a, in: query, schema: {$ref: '#/gone'}}]}, put: {requestBody: {$ref: 'https://example.com/a'}}}
  /mixed: {post: {requestBody: {content: {multipart/mixed: {}}}}}
  /loop: {$ref: '#/paths/~1loop'}",
    );
    assert_eq!(tools.len(), 1);
    assert_eq!(tools[0]["inputSchema"]["properties"]["a"]["type"], json!(["string", "null"]));
    for pointer in ["~1ok/trace", "~1ref/get", "~1ref/put", "~1mixed/post", "~1loop"] {
        assert!(
            notes.iter().any(|note| note.starts_with(&format!("skipped: /paths/{pointer}: "))),
            "{notes:?}"
        );
    }
}

#[test]
fn oversized_schema_is_truncated_unless_a_mask_would_be_lost() {
    let build_definition = |index: usize| {
        (
            format!("S{index}"),
            json!({"properties": {"next": build_reference(&format!("S{}", (index + 1) % 3000))}}),
        )
    };
    let paths =
        json!({"/": {"post": build_body_operation("application/json", build_reference("S0"))}});
    let mut document = json!({"openapi": "3.0.0", "paths": paths, "components": {"schemas": (0..3000).map(build_definition).collect::<Value>()}});
    assert!(import_yaml(&document.to_string()).1[0].contains("too large"));
    document["components"]["schemas"]["S2900"]["x-mask"] = true.into();
    assert!(
        try_import(&document.to_string(), &Settings::for_tests(), &Options::default()).is_err()
    );
}

const SHOP_DOCUMENT: &str = "
openapi: 3.0.0
servers: [{url: 'https://shop.example.com/v1'}]
paths:
  /orders: {get: {tags: [Orders], operationId: list, responses: {200: {content: {application/json: {schema: {type: array}}}, headers: {Link: {}, Set-Cookie: {}}}}}}
  /orders/{id}: {delete: {operationId: list}}
  /orders/{id}#purge: {delete: {}}
  /v1/odd: {post: {deprecated: true}}";

#[test]
fn tools_take_their_metadata_from_the_document_but_never_its_host() {
    let (tools, _) = import_yaml(SHOP_DOCUMENT);
    assert!(!json!(tools).to_string().contains("example.com"));
    let [list, delete, purge, odd] = tools.as_slice() else { panic!() };
    assert_eq!(list["toolMetadata"]["safety"], json!({"read_only": true, "idempotent": true}));
    assert_eq!(list["toolMetadata"]["routing"]["domain"], "Orders");
    assert_eq!(list["toolMetadata"]["routing"]["responseHeaders"], json!(["Link"]));
    assert_eq!(list.get("outputSchema"), None);
    assert_eq!(delete["toolMetadata"]["safety"]["destructive"], true);
    assert_eq!([&purge["path"], &purge["endpoint"]], ["/orders/{id}", "/orders/{id}#purge@delete"]);
    assert_eq!(
        [&odd["path"], &odd["toolMetadata"]["lifecycle"]["status"]],
        ["/v1/odd", "deprecated"]
    );
}

#[test]
fn selection_changes_no_name_and_must_match() {
    let select = |selection| {
        try_import(
            SHOP_DOCUMENT,
            &Settings::for_tests(),
            &Options { selection, output_schemas: true, ..Options::default() },
        )
    };
    let (tools, _) =
        select(Selection { tags: vec!["orders".into()], ..Selection::default() }).unwrap();
    assert_eq!((tools.len(), &tools[0]["name"]), (1, &import_yaml(SHOP_DOCUMENT).0[0]["name"]));
    assert_eq!(tools[0]["outputSchema"]["properties"]["items"], json!({"type": "array"}));
    assert_eq!(
        select(Selection { paths: vec!["/orders/".into()], ..Selection::default() })
            .unwrap()
            .0
            .len(),
        3
    );
    assert!(matches!(
        select(Selection { paths: vec!["/ord".into()], ..Selection::default() }),
        Err(Error::UnmatchedSelector { .. })
    ));
}

#[test]
fn overlay_that_invalidates_a_tool_fails_the_import() {
    let import_with_overlay = |patches| {
        let overlay = Overlay::from_document(&json!({"tools": patches})).unwrap();
        try_import(
            SHOP_DOCUMENT,
            &Settings { overlay, ..Settings::for_tests() },
            &Options::default(),
        )
    };
    for patch in [json!({"descripton": "x"}), json!({"name": "post_v1_odd"})] {
        assert!(matches!(
            import_with_overlay(json!({"api:/orders@get": patch})),
            Err(Error::InvalidOverlay(_))
        ));
    }
    let (tools, notes) = import_with_overlay(json!({"post_v1_odd": null, "typo": null})).unwrap();
    assert_eq!(tools.len(), 3);
    assert!(notes.iter().any(|note| note.contains("`typo` matches no tool")));
}

#[test]
fn random_corruption_of_a_document_never_panics() {
    let schema = json!({"allOf": [build_reference("A"), {"required": ["a"], "oneOf": [build_reference("A")], "properties": {"a": {"items": build_reference("A"), "enum": [1]}}}]});
    let mut operation = build_body_operation("multipart/form-data", build_reference("A"));
    operation["parameters"] =
        json!([{"name": "id", "in": "path", "style": "matrix", "schema": build_reference("A")}]);
    let valid = json!({"openapi": "3.0.0", "paths": {"/{id}": {"post": operation}}, "components": {"schemas": {"A": schema}}});
    let replacements = [
        json!(null),
        json!(1),
        json!("#"),
        json!([]),
        json!({}),
        json!(true),
        build_reference("A"),
        json!([build_reference("A")]),
        json!({"$ref": "#"}),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut success_count = 0;
    for _ in 0..3000 {
        let mut document = valid.clone();
        let mut location = &mut document;
        while random.u8(..8) > 0 && !crate::json::children_mut(location).is_empty() {
            location = random.choice(crate::json::children_mut(location)).unwrap();
        }
        *location = random.choice(&replacements).unwrap().clone();
        success_count += usize::from(
            convert_document(&document, &Settings::for_tests(), &Options::default()).is_ok(),
        );
    }
    assert!((500..3000).contains(&success_count), "{success_count}");
}

#[test]
fn base_path_is_part_of_every_policy_key() {
    let options = Options { base_path: "hr/v1".into(), ..Options::default() };
    let yaml = "openapi: 3.0.3\npaths: {/users: {get: {}}, '/users#all': {get: {}}}";
    let (tools, _) = try_import(yaml, &Settings::for_tests(), &options).unwrap();
    assert_eq!((&tools[0]["path"], tools[0].get("endpoint")), (&json!("/hr/v1/users"), None));
    assert_eq!(tools[1]["endpoint"], "/hr/v1/users#all@get");
}

#[test]
fn repeated_base_path_note_describes_the_resulting_path() {
    let notes = |server: &str, base_path: &str| {
        let document = json!({"openapi": "3.0.3", "servers": [{"url": server}], "paths": {"/v1/ping": {"get": {}}}});
        let options = Options { base_path: base_path.into(), ..Options::default() };
        try_import(&document.to_string(), &Settings::for_tests(), &options).unwrap().1.concat()
    };
    assert!(notes("https://a.test/v1", "").contains("does not add again"));
    for (server, base) in [("/v1", "/v1"), ("/", "/v1"), ("/v1", "/hr/v1")] {
        let notes = notes(server, base);
        assert!(notes.contains(&format!("becomes {base}/v1/ping")) && !notes.contains("again"));
    }
    assert_eq!(notes("/v1", "/hr"), "");
}

#[test]
fn mask_is_preserved_or_its_operation_is_skipped() {
    let reference_with =
        |name: &str, keyword: &str| json!({"$ref": build_reference(name)["$ref"], keyword: true});
    let query =
        |schema: Value| json!({"parameters": [{"name": "a", "in": "query", "schema": schema}]});
    let container = json!({"properties": {"pin": reference_with("Pin", "x-mask")}});
    let styled = json!({"schema": {"x-mask": true, "properties": {"a": {}}}, "encoding": {"a": {"style": "deepObject"}}});
    let cases = [
        (query(reference_with("Pin", "x-mask")), "kept"),
        (query(build_reference("Alias")), "kept"),
        (json!({"parameters": [{"name": "a", "in": "query", "x-mask": true}]}), "kept"),
        (json!({"parameters": [{"$ref": "#/x-parameter", "x-mask": true}]}), "kept"),
        (build_body_operation("application/json", build_reference("Holder")), "kept"),
        (build_body_operation("application/json", reference_with("Pin", "x-mask")), "kept"),
        (query(reference_with("Pin", "x-sensitive")), "`x-sensitive` is left out"),
        (query(reference_with("Pin", "x-tokenize")), "`x-tokenize`"),
        (build_body_operation("application/xml", build_reference("Holder")), "sent unmasked"),
        (
            build_body_operation(
                "multipart/form-data",
                json!({"properties": {"a": {"format": "binary", "x-mask": true}}}),
            ),
            "sent unmasked",
        ),
        (
            json!({"requestBody": {"content": {"application/x-www-form-urlencoded": styled}}}),
            "sent unmasked",
        ),
    ];
    for (operation, expected) in cases {
        let document = json!({
            "openapi": "3.0.3",
            "paths": {"/a": {"post": operation}, "/b": {"get": {}}},
            "x-parameter": {"name": "a", "in": "query"},
            "components": {"schemas": {"Pin": {"type": "string"}, "Alias": reference_with("Pin", "x-mask"), "Holder": container}},
        });
        let (tools, notes) = import_yaml(&document.to_string());
        let is_kept = tools[0]["inputSchema"].to_string().contains(r#""x-mask":true"#);
        let actual = if is_kept { "kept".into() } else { notes.concat() };
        assert!(actual.contains(expected), "{operation}: {actual}");
        let is_skipped = ["sent unmasked", "`x-tokenize`"].contains(&expected);
        assert_eq!(tools.len() == 1, is_skipped, "{operation}");
    }
}
