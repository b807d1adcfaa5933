//! Progressive disclosure: clients see `search_tools` and `call_tool` in place of the catalog.

mod search;

pub use search::Query;

use crate::arguments::create_arguments_failure;
use crate::message::get_non_null_members;
use crate::profile::McpProfile;
use crate::response::finish_list;
use std::borrow::Cow;
use toolgate_config::search::{CALL_TOOL, SEARCH_TOOL};
use toolgate_json::{Json, Kind, ObjectWriter};
use toolgate_protocol::{Failure, Revision, ToolFingerprints};

/// A client approves by these hints, and cannot tell which tool is inside `call_tool`, so
/// `call_tool` is declared as destructive.
const BUILTIN_TOOLS: &str = concat!(
    r#"{"name":"search_tools","description":"Find the tools for a task. This server has many more "#,
    r#"than it lists. Returns the best matches with their input schemas; run one with call_tool.","#,
    r#""inputSchema":{"type":"object","properties":{"query":{"type":"string","#,
    r#""description":"The task, or keywords for it"},"limit":{"type":"integer","#,
    r#""description":"How many tools to return at most, from 3 to 12"}},"required":["query"],"#,
    r#""additionalProperties":false},"annotations":{"readOnlyHint":true,"idempotentHint":true}},"#,
    r#"{"name":"call_tool","description":"Run a tool that search_tools returned.","#,
    r#""inputSchema":{"type":"object","properties":{"name":{"type":"string","#,
    r#""description":"The tool's name"},"arguments":{"type":"object","additionalProperties":true,"#,
    r#""description":"Its arguments, as its inputSchema describes them"}},"required":["name"],"#,
    r#""additionalProperties":false},"#,
    r#""annotations":{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":false}}"#,
);

/// What a `tools/call` is for.
pub enum CallTarget<'a> {
    /// The tool that it names.
    Direct,
    Search(Query),
    /// The tool inside `call_tool`.
    Wrapped {
        name: Cow<'a, str>,
        arguments: Json<'a>,
    },
}

pub fn resolve_call_target<'a>(
    name: &str,
    arguments: Json<'a>,
    can_approve: impl FnOnce() -> bool,
    profile: &McpProfile,
) -> Result<CallTarget<'a>, Failure> {
    let target = match name {
        _ if !profile.search.progressive => Ok(CallTarget::Direct),
        SEARCH_TOOL => get_arguments(arguments, ["query", "limit"])
            .and_then(|[text, limit]| Query::parse(text, limit, can_approve(), &profile.search))
            .map(CallTarget::Search),
        CALL_TOOL => parse_wrapped_call(arguments),
        _ => Ok(CallTarget::Direct),
    };
    target.map_err(|violation| create_arguments_failure(name, &violation))
}

/// Returns the arguments named `keys`. Any other is a violation, worded as the validator words one.
fn get_arguments<'a>(
    arguments: Json<'a>,
    keys: [&str; 2],
) -> Result<[Option<Json<'a>>; 2], String> {
    match arguments.collect_members().iter().find(|(key, _)| !keys.contains(&&**key)) {
        Some((key, _)) => Err(format!("/{key}: additionalProperties")),
        None => Ok(get_non_null_members(arguments, keys)),
    }
}

fn parse_wrapped_call(arguments: Json) -> Result<CallTarget, String> {
    let [name, arguments] = get_arguments(arguments, ["name", "arguments"])?;
    let name = name.ok_or("/name: required")?.decode_string().ok_or("/name: type")?;
    let arguments = arguments.unwrap_or(Json::EMPTY_OBJECT);
    if !arguments.is_kind(Kind::Object) {
        return Err("/arguments: type".into());
    }
    Ok(CallTarget::Wrapped { name, arguments })
}

/// Writes the members of `tools/list`: the two built-in tools and the pinned ones, on one page.
pub fn write_builtin_list(
    visible: &ToolFingerprints,
    profile: &McpProfile,
    revision: Revision,
    result: &mut ObjectWriter,
) {
    let listing = profile.get_listing(revision);
    let pinned: Vec<_> =
        profile.search.pinned.0.iter().filter_map(|name| profile.find_tool_index(name)).collect();
    let output = result.write_key("tools");
    output.push(b'[');
    output.extend_from_slice(BUILTIN_TOOLS.as_bytes());
    for index in listing.iter_indexes(visible).filter(|index| pinned.contains(index)) {
        output.push(b',');
        listing.open_entry(index, output);
    }
    output.push(b']');
    finish_list(result, &profile.endpoint, revision);
}
