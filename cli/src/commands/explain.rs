//! `toolgate explain`: shows whether a caller can see and call a tool, and the resulting backend
//! request.

use std::{
    io::{self, Write},
    rc::Rc,
};

use serde_json::{Value, json};
use toolgate_config::{
    Profile,
    search::{CALL_TOOL, SEARCH_TOOL},
};
use toolgate_json::Json;
use toolgate_protocol::{Headers, Outcome};
use toolgate_simulator::{BackendRequest, Transcript};
use toolgate_validate::{Tool, find_closest_match};

use crate::{
    Result,
    arguments::{parse_json_object, select_profile},
    dry_run::DryRun,
    load::ConfigPaths,
};

/// Arguments of `toolgate explain`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigPaths,
    /// The tool's name
    #[arg(long, value_name = "NAME")]
    tool: String,
    /// The caller's verified claims
    #[arg(long, value_name = "JSON", default_value = "{}")]
    claims: String,
    /// The call's arguments
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// A request header, such as the one that names a consent session
    #[arg(long = "header", value_name = "NAME: VALUE", value_parser = parse_header)]
    headers: Vec<(String, String)>,
    /// The profile to use, if the config has several
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum ToolLookupError {
    #[error("the gateway serves no tool named `{name}`{hint}")]
    UnknownTool { name: String, hint: String },
    #[error(
        "`{SEARCH_TOOL}` is built into the gateway, and has no rules: `toolgate search --claims JSON --query TEXT` shows what it finds for a caller"
    )]
    BuiltinSearch,
    #[error(
        "`{CALL_TOOL}` is built into the gateway, and becomes a direct call of the tool that it names: give that tool to --tool, and its arguments to --args"
    )]
    BuiltinCall,
}

fn find_tool<'a>(profile: &'a Profile, name: &str) -> Result<&'a Tool, ToolLookupError> {
    profile.iter_served_tools().find(|tool| tool.name == name).ok_or_else(|| match name {
        SEARCH_TOOL if profile.search.progressive => ToolLookupError::BuiltinSearch,
        CALL_TOOL if profile.search.progressive => ToolLookupError::BuiltinCall,
        _ => {
            let suggestion = find_closest_match(
                name,
                profile.iter_served_tools().map(|tool| tool.name.as_str()),
            );
            let hint =
                suggestion.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            ToolLookupError::UnknownTool { name: name.into(), hint }
        }
    })
}

fn parse_header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("write it as `name: value`")?;
    Ok((name.trim().to_ascii_lowercase(), value.trim().into()))
}

/// Runs `tools/list` and `tools/call` through the filters in a dry run, and prints their decisions.
pub fn execute(args: Args) -> Result {
    let claims = parse_json_object("--claims", &args.claims)?;
    parse_json_object("--args", &args.args)?;
    let config = Rc::new(args.config.load_with_notice_count()?.config);
    let profile = select_profile(&config, args.profile.as_deref())?;
    let tool = find_tool(profile, &args.tool)?;
    let dry_run = DryRun::new(&config, profile, claims)?;
    let is_listed = matches!(
        dry_run.list_tools(&args.headers),
        Some(Outcome::ToolList(tools)) if tools.visible.iter().any(|fingerprint| fingerprint == tool.fingerprint)
    );
    let mut lines =
        vec![("tool", tool.name.clone()), ("listed", if is_listed { "yes" } else { "no" }.into())];

    let headers =
        [args.headers, build_mirrored_headers(tool, Json::new_unchecked(args.args.trim()))]
            .concat();
    let params = format!(r#""name":{},"arguments":{},"#, json!(tool.name), args.args);
    let mut transcript = dry_run.send_request("tools/call", &params, &headers);
    if let Some(confirmation) = build_confirmation(&transcript) {
        lines.push(("approval", "the user is asked first; the following assumes approval".into()));
        transcript = dry_run.send_request("tools/call", &(params + &confirmation), &headers);
    }
    print_explanation(&transcript, lines)
}

/// Returns the headers in which a client mirrors the tool's name and selected arguments.
fn build_mirrored_headers(tool: &Tool, arguments: Json) -> Vec<(String, String)> {
    let values = tool.input.header_parameters.iter().filter_map(|mirror| {
        let value =
            mirror.get_value(arguments, Json::get).filter(|value| value.as_str() != "null")?;
        Some((
            mirror.header.clone(),
            Headers::encode_header_value(&value.to_unquoted_text()).into(),
        ))
    });
    values.chain([("mcp-name".into(), tool.name.clone())]).collect()
}

/// Returns the response to the client as JSON, or null if there is none.
fn parse_response(transcript: &Transcript) -> Value {
    let response = transcript.response.as_ref();
    response.and_then(|response| serde_json::from_slice(&response.body).ok()).unwrap_or_default()
}

/// If the response requests approval, returns the `params` members that grant it, each followed by
/// a comma.
fn build_confirmation(transcript: &Transcript) -> Option<String> {
    let response = parse_response(transcript);
    let state = response.pointer("/result/requestState")?;
    let request_id = response.pointer("/result/inputRequests")?.as_object()?.keys().next()?;
    let responses = json!({request_id: {"action": "accept", "content": {"confirm": true}}});
    Some(format!(r#""requestState":{state},"inputResponses":{responses},"#))
}

fn print_explanation(transcript: &Transcript, mut lines: Vec<(&str, String)>) -> Result {
    lines.extend(transcript.explanation.iter().cloned());
    let response = parse_response(transcript);
    let get_text = |pointer| response.pointer(pointer).and_then(Value::as_str);
    let decision = match (get_text("/error/message"), get_text("/result/content/0/text")) {
        (Some(message), _) => {
            format!("refused ({}): {message}", get_text("/error/data/reason").unwrap_or_default())
        }
        (_, Some(message)) if response.pointer("/result/isError").is_some() => {
            format!("refused: {message}")
        }
        (_, Some(_)) => "allowed, and answered by the sandbox".into(),
        _ => "allowed".into(),
    };
    lines.push(("call", decision));
    let mut out = io::stdout().lock();
    for (topic, text) in &lines {
        writeln!(out, "{topic:<10}{text}")?;
    }
    if let Some(request) = &transcript.backend_request {
        write_request(request, &mut out)?;
    }
    Ok(())
}

fn write_request(request: &BackendRequest, out: &mut impl Write) -> io::Result<()> {
    let BackendRequest { headers, body, .. } = request;
    writeln!(out, "{:<10}{}\n", "cluster", request.cluster)?;
    writeln!(out, "{} {}\nhost: {}", request.method(), request.target(), request.authority)?;
    let is_internal_header = |name: &[u8]| {
        [&b":"[..], b"x-toolgate-", b"x-envoy-"].iter().any(|prefix| name.starts_with(prefix))
    };
    for (name, value) in headers.iter().filter(|(name, _)| !is_internal_header(name)) {
        writeln!(out, "{}: {}", String::from_utf8_lossy(name), String::from_utf8_lossy(value))?;
    }
    if !body.is_empty() {
        writeln!(out, "\n{}", String::from_utf8_lossy(body))?;
    }
    Ok(())
}
