//! The caller for whom a search runs. The policy stage decides which tools the caller can see.

use std::{collections::HashSet, rc::Rc};

use serde_json::Value;
use toolgate_config::{Config, Profile};
use toolgate_protocol::{Outcome, ToolList};
use toolgate_search::ExclusionReason;
use toolgate_validate::Tool;

use crate::{Result, arguments::parse_json_object, dry_run::DryRun};

/// The flags that describe the caller.
#[derive(clap::Args)]
#[group(id = "caller")]
pub struct Args {
    /// Search as a caller with these verified claims [default: no access control]
    #[arg(long, value_name = "JSON")]
    claims: Option<String>,
    /// Search with the skills of this agent, a key of search.agents
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The client supports approval prompts, so include the tools that require approval
    #[arg(long)]
    can_approve: bool,
}

#[derive(Debug, thiserror::Error)]
enum CallerError {
    #[error("`search.agents` has no agent named `{0}`")]
    UnknownAgent(String),
    #[error("the gateway would deny this caller: {0}")]
    Denied(String),
}

/// The identity that `--claims` gives a caller.
struct Identity {
    claims: Value,
    /// The fingerprints of the gateway's tools that the policy stage shows to this caller.
    visible_tools: HashSet<u64>,
}

/// The caller for whom tools are ranked.
pub struct Caller<'a> {
    profile: &'a Profile,
    /// `None` without `--claims`, in which case no tool is denied.
    identity: Option<Identity>,
    /// The keys of `search.agents` whose skills apply, if they are restricted.
    pub agents: Option<Vec<String>>,
    /// Whether the client supports approval prompts.
    pub can_approve: bool,
}

impl<'a> Caller<'a> {
    /// Creates the caller. With `--claims`, runs `tools/list` through the policy stage.
    pub fn new(args: &Args, config: &Rc<Config>, profile: &'a Profile) -> Result<Caller<'a>> {
        let mut caller =
            Caller { profile, identity: None, agents: None, can_approve: args.can_approve };
        if let Some(claims) = &args.claims {
            let claims = parse_json_object("--claims", claims)?;
            match DryRun::new(config, profile, claims.clone())?.list_tools(&[]) {
                Some(Outcome::ToolList(ToolList { visible, agents, .. })) => {
                    let visible_tools = visible.iter().collect();
                    caller.identity = Some(Identity { claims: claims.into(), visible_tools });
                    caller.agents = Some(agents);
                }
                Some(Outcome::Error(error)) => {
                    return Err(CallerError::Denied(error.message).into());
                }
                _ => return Err(CallerError::Denied("it lists no tools".into()).into()),
            }
        }
        if let Some(agent) = &args.agent {
            if !profile.search.agents.contains_key(agent) {
                return Err(CallerError::UnknownAgent(agent.clone()).into());
            }
            caller.agents = Some(vec![agent.clone()]);
        }
        Ok(caller)
    }

    /// Returns [`ExclusionReason::Denied`] if the caller may not see `tool`. Access rules cover only the
    /// gateway's tools, but sensitivity tiers also apply to tools that run elsewhere.
    pub fn get_hidden_reason(&self, tool: &Tool) -> Option<ExclusionReason> {
        let Identity { claims, visible_tools } = self.identity.as_ref()?;
        let access = &self.profile.access;
        let is_visible = match &access.settings.sensitivity {
            _ if tool.backend.is_some() => visible_tools.contains(&tool.fingerprint),
            Some(tiers) if access.is_enforced => {
                tiers.allows_tool(claims.get(&tiers.claim).or(claims.pointer(&tiers.claim)), tool)
            }
            _ => true,
        };
        if is_visible { None } else { Some(ExclusionReason::Denied) }
    }
}
