//! The validated form of the `trust` section: grants and consent sessions, which limit each caller
//! to tools of a certain risk.

mod check;
mod spec;

pub use spec::*;

use serde_json::Value;
use std::collections::BTreeMap;
use toolgate_validate::{DiagnosticPath, OneOrMany, Tool, read_settings};

/// The validated `trust` section of one profile.
#[derive(Debug)]
pub struct Trust {
    /// `policy.mode` is `observe`: decisions are recorded, but every call is allowed.
    pub is_observe_mode: bool,
    /// `policy.defaultDecision` is `allow`.
    pub allows_by_default: bool,
    /// The value of `policy.policyVersion`, for audit records.
    pub policy_version: Option<String>,
    /// Each call must name a consent session.
    pub requires_session: bool,
    /// The lowercase name of the header that names a consent session.
    pub session_header: String,
    /// The names of the claims for each id. The first claim that is present is used.
    pub identity_claims: IdSources<Vec<String>>,
    /// The lowercase names of the headers for the ids. `None` without `trustHeaders`.
    pub identity_headers: Option<IdSources<String>>,
    /// The risk of each tool, by name. A tool whose side effect is unknown has no entry.
    pub risks: BTreeMap<String, Risk>,
    /// The grants, sorted by namespace and then by name.
    pub grants: Vec<Expiring<GrantSpec>>,
    /// The consent sessions, in their configured order.
    pub sessions: Vec<Expiring<ConsentSpec>>,
    /// The allow list that replaces grants and sessions, if one is configured.
    pub delegated: Option<Delegated>,
}

/// The risk of one tool, from `trust.tools` or else from the tool's safety flags.
#[derive(Clone, Copy, Debug)]
pub struct Risk {
    /// The lowest trust level that may call the tool.
    pub required_trust: Level,
    /// The side effect of a call, which a grant must allow.
    pub side_effect: SideEffect,
    /// The risk level for audit records. It does not affect decisions.
    pub level: Level,
}

/// A grant or consent session, with its parsed expiry time.
#[derive(Debug)]
pub struct Expiring<T> {
    /// The grant or session as configured.
    pub spec: T,
    /// The expiry in milliseconds since the Unix epoch, or `u64::MAX` if there is none.
    pub expires_at_ms: u64,
}

/// Where each of a caller's ids is read from.
#[derive(Debug)]
pub struct IdSources<T> {
    /// For the id of the user.
    pub human: T,
    /// For the id of the agent.
    pub agent: T,
    /// For the id of the team.
    pub team: T,
}

impl Trust {
    /// Validates `section` against the profile's `tools`, which must be sorted by name.
    pub(crate) fn from_value(
        section: &Value,
        tools: &[&Tool],
        path: &DiagnosticPath,
    ) -> Option<Trust> {
        let spec: TrustSpec = read_settings(&nest_subjects(section), path)?;
        check::check_settings(&spec, section, path);
        check::check_names(&spec, tools, path);
        let identity = &spec.auth;
        let claims = IdSources {
            human: get_claim_names(&identity.human_claims, &["sub"]),
            agent: get_claim_names(&identity.agent_claims, &["agent_id", "azp", "client_id"]),
            team: get_claim_names(&identity.team_claims, &["team_id", "tenant_id", "tid"]),
        };
        let headers = IdSources {
            human: get_header_name(&identity.human_id_header, "x-mcp-human-id"),
            agent: get_header_name(&identity.agent_id_header, "x-mcp-agent-id"),
            team: get_header_name(&identity.team_id_header, "x-mcp-team-id"),
        };
        let mut risks = BTreeMap::new();
        for tool in tools {
            if let Some(risk) = assess_risk(tool, &spec.tools, &path.join_key("tools")) {
                risks.insert(tool.name.clone(), risk);
            }
        }
        let mut grants = Vec::new();
        let grants_path = path.join_key("grants");
        for (index, grant) in spec.grants.into_iter().enumerate() {
            let path = grants_path.join_index(index);
            check::check_subject(&grant.subject, &path);
            grants.push(Expiring {
                expires_at_ms: parse_expiry(&grant.expires_at, &path),
                spec: grant,
            });
        }
        grants.sort_by(|left, right| {
            (&left.spec.namespace, &left.spec.name).cmp(&(&right.spec.namespace, &right.spec.name))
        });
        let mut sessions = Vec::new();
        let sessions_path = path.join_key("sessions");
        for (index, session) in spec.sessions.into_iter().enumerate() {
            let path = sessions_path.join_index(index);
            check::check_subject(&session.subject, &path);
            sessions.push(Expiring {
                expires_at_ms: parse_expiry(&session.expires_at, &path),
                spec: session,
            });
        }
        let session_header = spec.session.header_name.or(spec.auth.session_id_header);
        Some(Trust {
            is_observe_mode: spec.policy.mode == Mode::Observe,
            allows_by_default: spec.policy.default_decision == Some(Decision::Allow),
            policy_version: spec.policy.policy_version,
            requires_session: spec.session.required.unwrap_or(!sessions.is_empty()),
            session_header: get_header_name(&session_header, "x-mcp-agent-session"),
            identity_claims: claims,
            identity_headers: spec.auth.trust_headers.then_some(headers),
            risks,
            grants,
            sessions,
            delegated: spec.delegated,
        })
    }
}

fn get_claim_names(configured: &Option<OneOrMany>, default: &[&str]) -> Vec<String> {
    match configured {
        Some(names) => names.0.clone(),
        None => default.iter().map(ToString::to_string).collect(),
    }
}

fn get_header_name(configured: &Option<String>, default: &str) -> String {
    configured.as_deref().unwrap_or(default).to_ascii_lowercase()
}

/// Moves the id keys of each grant and session into a `subject` mapping. The policy documents that
/// mcp-runtime renders have them at the top level of the grant or session.
fn nest_subjects(section: &Value) -> Value {
    const ID_KEYS: [&str; 6] = ["human_id", "agent_id", "team_id", "humanID", "agentID", "teamID"];
    let mut section = section.clone();
    for list_key in ["grants", "sessions"] {
        let Some(Value::Array(items)) = section.get_mut(list_key) else { continue };
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            if !item.contains_key("subject") {
                let subject =
                    ID_KEYS.iter().filter_map(|key| item.shift_remove_entry(*key)).collect();
                item.insert("subject".into(), Value::Object(subject));
            }
        }
    }
    section
}

/// Parses an `expiresAt` to milliseconds since the Unix epoch. An empty value never expires, and an
/// invalid one has already expired.
fn parse_expiry(text: &str, item_path: &DiagnosticPath) -> u64 {
    let text = text.trim();
    if text.is_empty() {
        return u64::MAX;
    }
    match chrono::DateTime::parse_from_rfc3339(text) {
        Ok(time) => time.timestamp_millis().try_into().unwrap_or(0),
        Err(_) => {
            item_path.join_key("expiresAt").report_notice(
                "`expiresAt` is not an RFC 3339 time, so it is treated as expired",
                "write it like 2030-01-01T00:00:00Z",
            );
            0
        }
    }
}

/// Combines the tool's entry in `declared_risks` with its safety flags. Returns `None` if neither
/// gives a side effect.
fn assess_risk(
    tool: &Tool,
    declared_risks: &[ToolRisk],
    tools_path: &DiagnosticPath,
) -> Option<Risk> {
    let implied_effect = match (tool.safety.read_only, tool.safety.destructive) {
        (_, Some(true)) => Some(SideEffect::Destructive),
        (Some(true), _) => Some(SideEffect::Read),
        (Some(false), Some(false)) => Some(SideEffect::Write),
        _ => None,
    };
    let index = declared_risks.iter().position(|risk| risk.name == tool.name);
    let declared = index.and_then(|index| declared_risks.get(index));
    let declared_effect = declared.and_then(|risk| risk.side_effect);
    if let Some(index) = index
        && declared_effect.is_some()
        && declared_effect < implied_effect
    {
        tools_path.join_index(index).with_tool(&tool.name).report_error(
            "`sideEffect` is less severe than the tool's safety flags",
            "change one of them to match the other",
        );
    }
    let Some(side_effect) = declared_effect.or(implied_effect) else {
        tools_path.with_tool(&tool.name).report_notice(
            "the side effect is unknown, so every call is denied",
            "declare `sideEffect` in trust.tools",
        );
        return None;
    };
    let required_trust = declared.map(|risk| risk.required_trust).unwrap_or_default();
    let effect_level = match side_effect {
        SideEffect::Read => Level::Low,
        SideEffect::Write => Level::Medium,
        SideEffect::Destructive => Level::High,
    };
    let level =
        declared.and_then(|risk| risk.risk_level).unwrap_or(effect_level.max(required_trust));
    Some(Risk { required_trust, side_effect, level })
}
