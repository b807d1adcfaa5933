//! Determines where each tool executes, and whether the gateway or a runner confirms that it is
//! available.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value};
use toolgate_config::{Profile, encode_hex, search::SEARCH_TOOL};
use toolgate_search::ExclusionReason;
use toolgate_validate::{Report, Tool, digest, spec::Placement};

use super::input::{InvalidFile, read_input};
use crate::{Result, load::ProblemList};

/// One tool of a `tools/list` result or of a runner's manifest.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedTool {
    name: String,
    schema_digest: Option<String>,
    #[serde(flatten)]
    definition: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolList {
    tools: Vec<ListedTool>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AllowList {
    allowed_tools: Vec<String>,
}

/// The contents of a `--runner` file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Runner {
    id: String,
    profile: AllowList,
    lease: AllowList,
    manifest: ToolList,
    live: Option<ToolList>,
}

#[derive(Debug, thiserror::Error)]
#[error("name collision: `{name}` is a tool of both {first_owner} and {second_owner}; rename one")]
struct NameCollision {
    name: String,
    first_owner: String,
    second_owner: String,
}

/// A tool that a runner's profile, lease and manifest all allow.
struct RunnerTool {
    runner: String,
    digests: Vec<String>,
}

/// The tools that the gateway and the runners confirm.
#[derive(Default)]
pub struct Placements {
    /// The schema digests of each tool that the gateway lists, if `--live` was given.
    gateway_digests: Option<BTreeMap<String, Vec<String>>>,
    runner_tools: BTreeMap<String, RunnerTool>,
    /// Tools that only a runner's manifest defines.
    pub undeclared: Vec<Tool>,
}

/// Returns the name of `placement` as it is written in a config.
pub fn get_placement_name(placement: Placement) -> &'static str {
    match placement {
        Placement::Gateway => "gateway",
        Placement::Runner => "runner",
        Placement::Workflow => "workflow",
        Placement::FixedService => "fixed-service",
    }
}

/// Returns the input schema that is advertised to clients.
pub fn get_input_schema(tool: &Tool) -> Value {
    serde_json::from_str(tool.input.schema.advertised_text()).unwrap_or_default()
}

/// Returns the SHA-256 digest of the canonical form of `schema`, as `sha256:HEX`.
pub fn compute_schema_digest(schema: &Value) -> String {
    format!("sha256:{}", encode_hex(&digest::hash_value(schema)))
}

impl ListedTool {
    /// Returns the digest computed from `inputSchema` and the declared `schemaDigest`, if present.
    fn list_digests(&self) -> Vec<String> {
        let computed = self.definition.get("inputSchema").map(compute_schema_digest);
        computed.into_iter().chain(self.schema_digest.clone()).collect()
    }
}

impl Placements {
    /// Reads the gateway's tool list (`--live`) and the runners' files (`--runner`). Fails if two
    /// owners use the same tool name.
    pub fn read_files(
        gateway_file: Option<&Path>,
        runner_files: &[PathBuf],
        profile: &Profile,
    ) -> Result<Placements> {
        let gateway_digests =
            gateway_file.map(|file| read_gateway_list(file, profile)).transpose()?;
        let mut placements = Placements { gateway_digests, ..Placements::default() };
        let declared: BTreeMap<&str, Placement> = profile
            .entries
            .iter()
            .map(|entry| (entry.tool.name.as_str(), entry.tool.placement))
            .collect();
        for file in runner_files {
            placements.add_runner(file, &declared)?;
        }
        for name in placements.gateway_digests.iter().flat_map(BTreeMap::keys) {
            match declared.get(name.as_str()) {
                Some(Placement::Gateway) => {}
                Some(other) => {
                    return Err(NameCollision {
                        name: name.clone(),
                        first_owner: "the gateway".into(),
                        second_owner: format!("a {}", get_placement_name(*other)),
                    }
                    .into());
                }
                None => eprintln!("note: the gateway lists {name:?}, which the catalog lacks"),
            }
        }
        Ok(placements)
    }

    /// Adds the tools of the runner in `file` that its profile, lease and live list all include.
    fn add_runner(&mut self, file: &Path, declared: &BTreeMap<&str, Placement>) -> Result {
        let runner: Runner = read_input(file)?;
        for tool in runner.manifest.tools {
            if !runner.profile.allowed_tools.contains(&tool.name)
                || !runner.lease.allowed_tools.contains(&tool.name)
            {
                continue;
            }
            let mut digests = tool.list_digests();
            if let Some(live_list) = &runner.live {
                let Some(live_tool) = live_list.tools.iter().find(|live| live.name == tool.name)
                else {
                    continue;
                };
                digests.extend(live_tool.list_digests());
            }
            let placement = declared.get(tool.name.as_str()).copied();
            self.check_name_available(&tool.name, placement, &runner.id)?;
            let runner_tool = RunnerTool { runner: runner.id.clone(), digests };
            self.runner_tools.insert(tool.name.clone(), runner_tool);
            if placement.is_none() {
                self.undeclared.push(parse_runner_tool(tool, file)?);
            }
        }
        Ok(())
    }

    fn check_name_available(
        &self,
        tool: &str,
        declared: Option<Placement>,
        runner: &str,
    ) -> Result {
        let is_on_gateway =
            self.gateway_digests.as_ref().is_some_and(|tools| tools.contains_key(tool));
        let first_owner = match (self.runner_tools.get(tool), declared) {
            (Some(runner_tool), _) => format!("runner `{}`", runner_tool.runner),
            _ if is_on_gateway => "the gateway".into(),
            (_, None | Some(Placement::Runner)) => return Ok(()),
            (_, Some(other)) => format!("the {}", get_placement_name(other)),
        };
        Err(NameCollision {
            name: tool.into(),
            first_owner,
            second_owner: format!("runner `{runner}`"),
        }
        .into())
    }

    /// Returns the id of the runner that provides `tool`, if any.
    pub fn get_runner_id(&self, tool: &Tool) -> Option<&str> {
        self.runner_tools.get(&tool.name).map(|runner_tool| &*runner_tool.runner)
    }

    /// Returns why `tool` must be hidden: its owner does not list it, or lists another schema.
    pub fn get_hidden_reason(&self, tool: &Tool) -> Option<ExclusionReason> {
        if tool.metadata.private_version_target {
            return Some(ExclusionReason::Unavailable);
        }
        let listed_digests = match (tool.placement, &self.gateway_digests) {
            (Placement::Gateway, Some(digests_by_tool)) => digests_by_tool.get(&tool.name),
            (Placement::Runner, _) => self.runner_tools.get(&tool.name).map(|tool| &tool.digests),
            _ => return None,
        };
        let Some(listed_digests) = listed_digests else {
            return Some(ExclusionReason::Unavailable);
        };
        let declared_digests = [
            compute_schema_digest(&get_input_schema(tool)),
            compute_schema_digest(&tool.input.schema.to_value()),
        ];
        if listed_digests.iter().all(|digest| declared_digests.contains(digest)) {
            None
        } else {
            Some(ExclusionReason::SchemaMismatch)
        }
    }
}

/// Reads a `tools/list` result, with or without its JSON-RPC envelope, and returns each tool's
/// schema digests.
fn read_gateway_list(file: &Path, profile: &Profile) -> Result<BTreeMap<String, Vec<String>>> {
    let document: Value = read_input(file)?;
    let list = ToolList::deserialize(document.get("result").unwrap_or(&document))
        .map_err(|error| InvalidFile::new(file, error))?;
    if list.next_cursor.is_some() {
        return Err(
            InvalidFile::new(file, "this is one page of the list; join all its pages").into()
        );
    }
    if profile.search.progressive && list.tools.iter().any(|tool| tool.name == SEARCH_TOOL) {
        return Err(
            InvalidFile::new(file, "a progressive list confirms no tools; use --claims").into()
        );
    }
    Ok(list.tools.iter().map(|tool| (tool.name.clone(), tool.list_digests())).collect())
}

/// Validates a tool that only the runner's manifest in `file` defines.
fn parse_runner_tool(listed: ListedTool, file: &Path) -> Result<Tool> {
    let ListedTool { name, mut definition, .. } = listed;
    definition.insert("name".into(), name.into());
    definition.insert("executionPlacement".into(), "runner".into());
    let report = Report::default();
    let tool = Tool::from_value(&definition.into(), &Default::default(), &report.root());
    Ok(tool.ok_or_else(|| InvalidFile::new(file, ProblemList(report.into_problems())))?)
}
