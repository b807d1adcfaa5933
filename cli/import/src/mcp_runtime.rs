//! Converts mcp-runtime's servers, grants and sessions to `trust` sections and their tools.

mod resources;
#[cfg(test)]
mod tests;
mod trust;

pub(crate) use resources::is_recognized;

use crate::json::{self, JsonExt, Object, without_empty_members};
use crate::note::{Note, format_problem};
use crate::validation::{self, CompileCheck};
use crate::{Error, Imported, input};
use resources::Server;
use serde_json::{Value, json};
use std::path::PathBuf;

/// The options of `toolgate import mcp-runtime`.
#[derive(Default)]
pub struct Options {
    /// Convert only this server, given as `name` or `namespace/name`.
    pub server: Option<String>,
    /// Omit the tools, for use with a catalog from `toolgate import mcp`.
    pub trust_only: bool,
}

/// Converts the files in `paths`, which may include directories. Several servers become one profile
/// each.
pub fn import(
    paths: &[PathBuf],
    options: &Options,
    compile_check: CompileCheck,
) -> Result<Imported, Error> {
    let files = input::expand_directories(paths, |stem| !stem.starts_with('.'))?;
    let documents =
        files.iter().map(|file| input::read_documents(file)).collect::<Result<Vec<_>, _>>()?;
    convert_documents(documents.concat(), options, compile_check)
}

fn convert_documents(
    documents: Vec<Value>,
    options: &Options,
    compile_check: CompileCheck,
) -> Result<Imported, Error> {
    let mut notes = Vec::new();
    let mut servers = resources::collect_servers(documents, &mut notes)?;
    if let Some(requested) = &options.server {
        servers.retain(|server| server.name == *requested || server.full_name() == *requested);
        if servers.is_empty() {
            return Err(Error::UnknownServer(requested.clone()));
        }
    }
    let mut document = match servers.as_slice() {
        [] => return Err(Error::Unrecognized("mcp-runtime")),
        [server] => build_sections(server, options, compile_check, &mut notes)?,
        servers => {
            let mut profiles = Object::new();
            for server in servers {
                let is_unique =
                    servers.iter().filter(|other| other.name == server.name).count() == 1;
                let name = if is_unique {
                    server.name.clone()
                } else {
                    server.full_name().replace('/', ".")
                };
                let mut profile = build_sections(server, options, compile_check, &mut notes)?;
                json::set_value(&mut profile, &["mcp-router", "path"], format!("/{name}/mcp"));
                profiles.insert(name, profile);
            }
            json!({"profiles": profiles})
        }
    };
    document = without_empty_members(document);
    if !options.trust_only {
        notes.extend(validation::list_check_notes(&document));
    }
    Ok(Imported { document, notes })
}

/// Returns the `auth`, `mcp-router` and `trust` sections for one server, without its invalid tools.
fn build_sections(
    server: &Server,
    options: &Options,
    compile_check: CompileCheck,
    notes: &mut Vec<Note>,
) -> Result<Value, Error> {
    let trust = trust::build_trust_section(server, notes);
    let tools: Vec<Value> = trust
        .get_array("tools")
        .iter()
        .zip(server.spec.get_array("tools"))
        .map(|(risk, declared)| build_tool(server, risk, declared))
        .collect();
    let mut sections = json!({"auth": build_auth_section(server, notes), "mcp-router": {"tools": tools}, "trust": trust});
    let (tool_errors, other_errors): (Vec<_>, Vec<_>) =
        validation::find_errors(&sections, compile_check)
            .into_iter()
            .partition(|error| validation::get_tool_index(error).is_some());
    if !other_errors.is_empty() {
        return Err(Error::AmbiguousAccess(
            other_errors.iter().map(|error| Note::review(&server.name, error)).collect(),
        ));
    }
    let mut invalid_tools: Vec<_> = tool_errors
        .iter()
        .filter_map(|error| Some((validation::get_tool_index(error)?, error)))
        .collect();
    invalid_tools.dedup_by_key(|(index, _)| *index);
    for (index, error) in invalid_tools.into_iter().rev() {
        json::remove_value(&mut sections, &["mcp-router", "tools", &index.to_string()]);
        notes.push(Note::skipped(Note::from_problem(error).location, format_problem(error)));
    }
    if options.trust_only || sections.get_or_null("mcp-router").get_array("tools").is_empty() {
        json::remove_value(&mut sections, &["mcp-router"]);
    } else {
        let message = "its tools declare no schemas and accept any arguments; to get the schemas, pass --trust-only here and use `import mcp` for the tools";
        notes.push(Note::review(&server.name, message));
    }
    Ok(without_empty_members(sections))
}

/// Builds a catalog tool from its entry in `trust.tools` (`risk`) and its declaration in the
/// source.
fn build_tool(server: &Server, risk: &Value, declared: &Value) -> Value {
    let safety = match risk.get_text("sideEffect") {
        Some("read") => json!({"read_only": true}),
        Some("write") => json!({"read_only": false, "destructive": false}),
        Some("destructive") => json!({"read_only": false, "destructive": true}),
        _ => Value::Null,
    };
    let name = risk.get_text("name").unwrap_or_default();
    without_empty_members(json!({
        "name": name,
        "description": declared.get_or_null("description"),
        "apiType": "mcp",
        "serviceId": server.name,
        "path": "/mcp",
        "endpoint": format!("{name}@call"),
        "toolMetadata": without_empty_members(json!({"safety": safety})),
    }))
}

/// Returns the `auth` section. Returns null for `header` mode, because toolgate does not trust
/// identity headers.
fn build_auth_section(server: &Server, notes: &mut Vec<Note>) -> Value {
    let auth = server.spec.get_or_null("auth");
    let mut add_note =
        |message| notes.push(Note::review(format!("{}: auth", server.name), message));
    match (auth.get_text("mode"), auth.get_text("issuerURL"), auth.get_text("trustDomain")) {
        (Some("mtls"), _, Some(domain)) => json!({"mtls": {"trustDomain": domain}}),
        (Some("oauth") | None, Some(issuer), _) => {
            add_note("add `jwks` with the issuer's keys, unless the mesh verifies tokens");
            without_empty_members(
                json!({"issuer": issuer, "audience": auth.get_or_null("audience"), "scopesSupported": auth.get_or_null("scopes")}),
            )
        }
        _ => {
            add_note(
                "identity headers are not trusted: callers need tokens, so write an `auth` section",
            );
            Value::Null
        }
    }
}
