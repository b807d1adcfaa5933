//! Groups manifests, metadata files and rendered policies by server.

use crate::Error;
use crate::json::{self, JsonExt, Object};
use crate::note::Note;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::VecDeque;
use toolgate_validate::parse_embedded_json;

const RESOURCE_KINDS: [&str; 3] = ["MCPServer", "MCPAccessGrant", "MCPAgentSession"];

/// One mcp-runtime server with its grants and sessions. All keys are in camelCase, as in a
/// manifest.
#[derive(Default)]
pub struct Server {
    pub name: String,
    pub namespace: String,
    pub spec: Value,
    pub grants: Vec<Value>,
    pub sessions: Vec<Value>,
}

impl Server {
    fn new(metadata: &Value, spec: Value) -> Server {
        Server {
            name: metadata.get_text("name").unwrap_or_default().into(),
            namespace: metadata.get_text("namespace").unwrap_or_default().into(),
            grants: spec.get_array("grants").into(),
            sessions: spec.get_array("sessions").into(),
            spec,
        }
    }

    /// Returns `namespace/name`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// Returns true if `document` is an mcp-runtime resource, a list that contains one, or a rendered
/// policy.
pub fn is_recognized(document: &Value) -> bool {
    let is_resource =
        |item: &Value| item.get_text("kind").is_some_and(|kind| RESOURCE_KINDS.contains(&kind));
    is_resource(document)
        || document.get_array("items").iter().any(is_resource)
        || is_policy(document)
}

fn is_policy(document: &Value) -> bool {
    let has_risks = document
        .get_array("tools")
        .iter()
        .any(|tool| tool.get("sideEffect").or(tool.get("side_effect")).is_some());
    has_risks
        || document.get_or_null("policy").is_object()
        || document.get_or_null("server").is_object() && document.get("schema_version").is_some()
}

/// Returns the servers that `documents` define, each with the grants and sessions that refer to it.
pub fn collect_servers(documents: Vec<Value>, notes: &mut Vec<Note>) -> Result<Vec<Server>, Error> {
    let mut pending = VecDeque::from(documents);
    let mut servers = Vec::new();
    let mut access_resources = Vec::new();
    while let Some(document) = pending.pop_front() {
        match document.get_text("kind") {
            Some("MCPServer") => servers.push(Server::new(
                document.get_or_null("metadata"),
                document.get_or_null("spec").clone(),
            )),
            Some("MCPAccessGrant" | "MCPAgentSession") => access_resources.push(document),
            Some("ConfigMap") => pending.extend(
                document
                    .iter_members("data")
                    .map(|(_, text)| parse_embedded_json(text).into_owned()),
            ),
            Some(kind) if kind.ends_with("List") => {
                pending.extend(document.get_array("items").iter().cloned())
            }
            None if is_policy(&document) => {
                check_revision(&document)?;
                let policy = convert_keys_to_camel_case(document);
                servers.push(Server::new(&policy.get_or_null("server").clone(), policy));
            }
            None => servers.extend(
                document
                    .get_array("servers")
                    .iter()
                    .filter(|server| server.get_text("name").is_some())
                    .map(|server| Server::new(server, server.clone())),
            ),
            Some(_) => {}
        }
    }
    let mut names: Vec<String> = servers.iter().map(Server::full_name).collect();
    names.sort();
    if let Some([name, _]) = names.array_windows().find(|[first, second]| first == second) {
        return Err(Error::AmbiguousAccess(vec![Note::review(
            name,
            "this server is defined twice",
        )]));
    }
    let has_declared_servers = !servers.is_empty();
    for resource in &access_resources {
        attach_to_server(resource, &mut servers, has_declared_servers, notes)?;
    }
    for server in &mut servers {
        if server.name.is_empty() {
            server.name = "server".into();
        }
    }
    Ok(servers)
}

/// Adds a grant or session to the server that its `serverRef` names. If the files declare no
/// server, creates one with that name.
fn attach_to_server(
    resource: &Value,
    servers: &mut Vec<Server>,
    has_declared_servers: bool,
    notes: &mut Vec<Note>,
) -> Result<(), Error> {
    let (metadata, reference) =
        (resource.get_or_null("metadata"), resource.get_or_null("spec").get_or_null("serverRef"));
    let location = format!(
        "{} {}",
        resource.get_text("kind").unwrap_or_default(),
        metadata.get_text("name").unwrap_or_default()
    );
    let ambiguity_error = |message| Error::AmbiguousAccess(vec![Note::review(&location, message)]);
    let name =
        reference.get_text("name").ok_or_else(|| ambiguity_error("it has no `serverRef`"))?;
    let namespace =
        reference.get_text("namespace").or(metadata.get_text("namespace")).unwrap_or_default();
    // Manifests often omit the namespace, which `kubectl` then supplies.
    let is_match = |server: &Server| {
        server.name == name
            && (server.namespace == namespace
                || server.namespace.is_empty()
                || namespace.is_empty())
    };
    if let [only_server] = servers.as_mut_slice()
        && only_server.name.is_empty()
    {
        only_server.name = name.into();
    }
    if !has_declared_servers && !servers.iter().any(is_match) {
        servers.push(Server { name: name.into(), ..Server::default() });
    }
    let mut matches = servers.iter_mut().filter(|server| is_match(server));
    let (Some(server), second_match) = (matches.next(), matches.next()) else {
        notes.push(Note::skipped(
            &location,
            format_args!("its server `{name}` is not among these files"),
        ));
        return Ok(());
    };
    if second_match.is_some() {
        return Err(ambiguity_error("it has no namespace, and several servers have that name"));
    }
    if server.namespace.is_empty() {
        // Fix the namespace, so that a grant for a same-named server in another namespace does not
        // match.
        server.namespace = namespace.into();
    }
    let mut item = json::without_empty_members(
        json!({"name": metadata.get_or_null("name"), "namespace": metadata.get_or_null("namespace")}),
    );
    json_patch::merge(&mut item, resource.get_or_null("spec"));
    json::remove_value(&mut item, &["serverRef"]);
    if resource.get_text("kind") == Some("MCPAccessGrant") {
        server.grants.push(item);
    } else {
        server.sessions.push(item);
    }
    Ok(())
}

/// Fails if the policy's `revision` is not its SHA-256 digest. The digest excludes the revision,
/// and covers either Go's JSON encoding or an encoding with sorted keys.
fn check_revision(policy: &Value) -> Result<(), Error> {
    let Some(revision) = policy.get_text("revision") else { return Ok(()) };
    let mut with_empty_revision = policy.clone();
    json::remove_value(&mut with_empty_revision, &["generated_at"]);
    json::set_value(&mut with_empty_revision, &["revision"], "");
    let mut without_revision = with_empty_revision.clone();
    json::remove_value(&mut without_revision, &["revision"]);
    let to_go_json = |value: &Value| {
        value.to_string().replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026")
    };
    let mut encodings = vec![to_go_json(&with_empty_revision), to_go_json(&without_revision)];
    without_revision.sort_all_objects();
    encodings.push(without_revision.to_string());
    let is_intact = encodings.iter().any(|text| {
        toolgate_config::encode_hex(&Sha256::digest(text)) == revision.trim_start_matches("sha256:")
    });
    if !is_intact {
        let message = "it is not this policy's digest: if the edit was yours, remove `revision`";
        return Err(Error::AmbiguousAccess(vec![Note::review("revision", message)]));
    }
    Ok(())
}

/// Converts every key in `value` from snake_case, recursively.
fn convert_keys_to_camel_case(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(convert_keys_to_camel_case).collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(key, member)| (to_camel_case(&key), convert_keys_to_camel_case(member)))
            .collect::<Object>()
            .into(),
        other => other,
    }
}

/// Follows Go's convention for initialisms: `human_id` becomes `humanID`.
fn to_camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let mut result = words.next().unwrap_or_default().to_owned();
    for word in words {
        if matches!(word, "id" | "url") {
            result.push_str(&word.to_uppercase());
        } else {
            let mut characters = word.chars();
            result.extend(characters.next().into_iter().flat_map(char::to_uppercase));
            result.push_str(characters.as_str());
        }
    }
    result
}
