//! Checks that no argument changes the structure of a path. The input is one byte of parameter
//! styles, a line for the template, and a line for each placeholder's value, as JSON or as text.

use crate::gateway::{load_gateway, post_message};
use crate::tree::{self, ParseResult};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use toolgate_simulator::{BackendResponse, Layout};
use toolgate_validate::template::{PathTemplate, TemplatePart};
use url::Url;

pub fn check_input(input: &[u8]) {
    let [style, bytes @ ..] = input else { return };
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.split('\n');
    let raw_template = lines.next().unwrap();
    let Ok(template) = PathTemplate::parse(raw_template) else { return };
    let arguments: Value = template.placeholders().zip(lines.map(parse_argument)).collect();
    let parameters = template
        .placeholders()
        .zip(0..)
        .map(|(name, index)| (name, build_parameter(style.rotate_right(index * 4))));
    let parameters: Value = parameters.collect();
    let Some(target) = get_backend_target(raw_template, &parameters, &arguments) else { return };

    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    assert_eq!(query, template.query);
    assert!(target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#'), "{target}");
    let baseline_path = fill_template(&template, |_| Some("x".into())).unwrap();
    assert_eq!(list_empty_segments(path), list_empty_segments(&baseline_path), "{path}");

    let get_simple_text = |name: &str| {
        let is_simple = parameters[name] == "path" || parameters[name]["style"] == "simple";
        Some(arguments[name].as_str().filter(|_| is_simple)?.replace('%', "%25"))
    };
    if let Some(expected) = fill_template(&template, get_simple_text) {
        assert!(percent_decode_str(path).eq(percent_decode_str(&expected)), "{path}");
        assert_eq!(path.matches(';').count(), baseline_path.matches(';').count(), "{path}");
    }
}

fn parse_argument(line: &str) -> Value {
    match tree::parse_json(line.as_bytes(), 4) {
        ParseResult::Valid(tree) => tree.value,
        _ => line.into(),
    }
}

fn build_parameter(bits: u8) -> Value {
    let style = ["simple", "label", "matrix", "json"][usize::from(bits & 3)];
    let long_form = json!({"in": "path", "style": style, "explode": bits & 4 != 0});
    if bits & 8 == 0 { long_form } else { json!("path") }
}

fn fill_template(
    template: &PathTemplate,
    get_value: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let pieces = template.parts.iter().map(|piece| match piece {
        TemplatePart::Literal(text) => Some(text.clone()),
        TemplatePart::Placeholder(name) => get_value(name),
    });
    pieces.collect()
}

/// Returns whether each segment is empty, after removing `;` parameters as a servlet container does
/// and resolving dot segments as the URL standard does.
fn list_empty_segments(path: &str) -> Vec<bool> {
    let segments = path.split('/').skip(1).map(|segment| match segment.split_once(';') {
        Some(("", _)) => "matrix",
        parts => parts.map_or(segment, |(name, _)| name),
    });
    let url = format!("http://host/root/{}", segments.collect::<Vec<_>>().join("/"));
    Url::parse(&url).unwrap().path().split('/').map(str::is_empty).collect()
}

/// Returns the request target that the backend receives, or `None` if the tool or the arguments are
/// rejected.
fn get_backend_target(path: &str, parameters: &Value, arguments: &Value) -> Option<String> {
    let properties: Value = parameters.as_object()?.keys().map(|name| (name, json!({}))).collect();
    let tool = json!({
        "name": "t", "serviceId": "s", "path": path,
        "inputSchema": {"type": "object", "properties": properties},
        "toolMetadata": {"routing": {"parameters": parameters}},
    });
    let gateway = load_gateway(&tool, Layout::Fused)?;
    let params = json!({"name": "t", "arguments": arguments});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let transcript =
        post_message(&gateway, call.to_string().as_bytes(), &BackendResponse::new(204, ""));
    match transcript.backend_request {
        Some(request) => Some(request.target().into()),
        None => {
            assert_eq!(transcript.audit["reason"], "unsendable_argument");
            None
        }
    }
}
