//! The serde types of the `trust` section, before validation. Keys may be camelCase or snake_case.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolgate_validate::OneOrMany;

/// Grants and consent sessions, which limit each caller to tools of a certain risk.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct TrustSpec {
    /// The enforcement mode and the default decision.
    pub policy: PolicySpec,
    /// How a call names its consent session.
    pub session: SessionSettings,
    /// The sources of a caller's human, agent and team ids.
    pub auth: Identity,
    /// The declared risk of each tool.
    pub tools: Vec<ToolRisk>,
    /// What administrators allow each subject to call.
    pub grants: Vec<GrantSpec>,
    /// What users have consented to.
    pub sessions: Vec<ConsentSpec>,
    /// One allow list for all callers, instead of grants and sessions.
    pub delegated: Option<Delegated>,
    /// The only accepted value is `v1`.
    #[serde(alias = "schema_version")]
    pub schema_version: Option<String>,
    /// If given, the SHA-256 of this section as compact JSON with sorted keys, without this key
    /// and `generatedAt`.
    pub revision: Option<String>,
    /// Informational.
    #[serde(alias = "generated_at")]
    pub generated_at: Option<Value>,
    /// Informational.
    pub server: Option<Value>,
}

/// The enforcement mode and the default decision.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct PolicySpec {
    /// Whether decisions are enforced. Defaults to `allow-list`.
    pub mode: Mode,
    /// The decision for a caller or tool that no grant covers. Defaults to `deny`.
    #[serde(alias = "default_decision")]
    pub default_decision: Option<Decision>,
    /// Copied to the audit record.
    #[serde(alias = "policy_version")]
    pub policy_version: Option<String>,
    /// Informational.
    #[serde(alias = "enforce_on")]
    pub enforce_on: Option<Value>,
}

/// Whether trust decisions are enforced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Enforce each decision.
    #[default]
    AllowList,
    /// Record each decision in the audit log, but allow the call.
    Observe,
}

/// Whether a call is allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// Allow the call.
    #[default]
    Allow,
    /// Deny the call.
    Deny,
}

/// A level of trust or risk, in ascending order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The lowest level.
    #[default]
    Low,
    /// The middle level.
    Medium,
    /// The highest level.
    High,
}

impl Level {
    /// Returns the name that a config uses for this level.
    pub fn as_str(self) -> &'static str {
        match self {
            Level::Low => "low",
            Level::Medium => "medium",
            Level::High => "high",
        }
    }
}

/// The side effect of a call, in ascending order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SideEffect {
    /// The call only reads data.
    Read,
    /// The call changes data.
    Write,
    /// The call's effect cannot be undone.
    Destructive,
}

impl SideEffect {
    /// Returns the name that a config uses for this side effect.
    pub fn as_str(self) -> &'static str {
        match self {
            SideEffect::Read => "read",
            SideEffect::Write => "write",
            SideEffect::Destructive => "destructive",
        }
    }
}

/// How a call names its consent session.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SessionSettings {
    /// Each call must name a consent session. Defaults to true if `sessions` is not empty.
    pub required: Option<bool>,
    /// The header that names a consent session. Defaults to `X-MCP-Agent-Session`.
    #[serde(alias = "header_name")]
    pub header_name: Option<String>,
    /// Not enforced: give each session `expiresAt`.
    #[serde(alias = "max_lifetime")]
    pub max_lifetime: Option<Value>,
    /// Not enforced.
    #[serde(alias = "idle_timeout")]
    pub idle_timeout: Option<Value>,
    /// Informational.
    pub store: Option<Value>,
    /// Informational.
    #[serde(alias = "upstream_token_header")]
    pub upstream_token_header: Option<Value>,
}

/// The sources of a caller's human, agent and team ids.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Identity {
    /// The claims for the human id. Defaults to `sub`.
    pub human_claims: Option<OneOrMany>,
    /// The claims for the agent id. Defaults to `agent_id`, `azp`, `client_id`. The agent id of an
    /// mTLS peer is its SPIFFE id.
    pub agent_claims: Option<OneOrMany>,
    /// The claims for the team id. Defaults to `team_id`, `tenant_id`, `tid`.
    pub team_claims: Option<OneOrMany>,
    /// Take the ids from headers if the caller has no verified identity. This is safe only behind a
    /// proxy that sets those headers.
    pub trust_headers: bool,
    /// The header for the human id. Defaults to `X-MCP-Human-ID`.
    #[serde(alias = "human_id_header", alias = "humanIDHeader")]
    pub human_id_header: Option<String>,
    /// The header for the agent id. Defaults to `X-MCP-Agent-ID`.
    #[serde(alias = "agent_id_header", alias = "agentIDHeader")]
    pub agent_id_header: Option<String>,
    /// The header for the team id. Defaults to `X-MCP-Team-ID`.
    #[serde(alias = "team_id_header", alias = "teamIDHeader")]
    pub team_id_header: Option<String>,
    /// An alternative key for `session.headerName`.
    #[serde(alias = "session_id_header", alias = "sessionIDHeader")]
    pub session_id_header: Option<String>,
    /// The value `header` requires `trustHeaders`. Other values have no effect: the top-level
    /// `auth` section selects the authentication method.
    pub mode: Option<IdentityMode>,
    /// Informational.
    #[serde(alias = "token_header")]
    pub token_header: Option<Value>,
    /// Informational.
    #[serde(alias = "issuer_url", alias = "issuerURL")]
    pub issuer_url: Option<Value>,
    /// Informational.
    pub audience: Option<Value>,
    /// Informational.
    #[serde(alias = "trust_domain")]
    pub trust_domain: Option<Value>,
}

/// The authentication modes of mcp-runtime's policy documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IdentityMode {
    /// No authentication.
    None,
    /// Identity headers.
    Header,
    /// OAuth bearer tokens.
    Oauth,
    /// Client certificates.
    Mtls,
}

/// The declared risk of one tool.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ToolRisk {
    /// The tool's name.
    pub name: String,
    /// The lowest trust level that may call the tool. Defaults to `low`.
    #[serde(alias = "required_trust")]
    pub required_trust: Level,
    /// The side effect of a call. Defaults to the one that the tool's safety flags imply, if they
    /// are set.
    #[serde(alias = "side_effect")]
    pub side_effect: Option<SideEffect>,
    /// The risk level for audit records. It does not affect decisions.
    #[serde(alias = "risk_level")]
    pub risk_level: Option<Level>,
    /// Informational.
    pub description: Option<Value>,
    /// Informational.
    pub labels: Option<Value>,
}

/// The callers that a grant or session applies to. Each id that is set must equal the caller's. A
/// subject without ids matches nobody.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Subject {
    /// The human id.
    #[serde(rename = "humanID", alias = "human_id", alias = "humanId")]
    pub human: Option<String>,
    /// The agent id.
    #[serde(rename = "agentID", alias = "agent_id", alias = "agentId")]
    pub agent: Option<String>,
    /// The team id.
    #[serde(rename = "teamID", alias = "team_id", alias = "teamId")]
    pub team: Option<String>,
}

/// What an administrator allows one subject to call.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct GrantSpec {
    /// A name that is unique within `namespace`.
    pub name: String,
    /// The scope of `name`.
    pub namespace: String,
    /// The callers that the grant applies to.
    pub subject: Subject,
    /// The highest trust level that the grant confers.
    #[serde(alias = "max_trust")]
    pub max_trust: Level,
    /// The side effects that the subject may cause.
    #[serde(alias = "allowed_side_effects")]
    pub allowed_side_effects: Vec<SideEffect>,
    /// Decisions for individual tools. If this is empty, the grant covers every tool.
    #[serde(alias = "tool_rules")]
    pub tool_rules: Vec<ToolRule>,
    /// If true, the grant allows nothing.
    pub disabled: bool,
    /// The expiry time, in RFC 3339 format. If it is unset, the grant never expires.
    #[serde(alias = "expires_at")]
    pub expires_at: String,
    /// Informational.
    #[serde(alias = "policy_version")]
    pub policy_version: Option<String>,
}

/// The decision for one tool.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ToolRule {
    /// The tool's name.
    pub name: String,
    /// Whether the tool may be called. Defaults to `allow`.
    pub decision: Decision,
    /// The required trust level, if it is higher than the tool's `requiredTrust`.
    #[serde(alias = "required_trust")]
    pub required_trust: Level,
}

/// A consent session: the trust level that a user has agreed to give an agent.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ConsentSpec {
    /// The value that a call sends in the session header.
    pub name: String,
    /// The scope of `name`.
    pub namespace: String,
    /// The callers that may use the session.
    pub subject: Subject,
    /// The highest trust level that the user has consented to.
    #[serde(alias = "consented_trust")]
    pub consented_trust: Level,
    /// If true, calls that name the session are denied.
    pub revoked: bool,
    /// The expiry time, in RFC 3339 format. If it is unset, the session never expires.
    #[serde(alias = "expires_at")]
    pub expires_at: String,
    /// Informational.
    #[serde(alias = "policy_version")]
    pub policy_version: Option<String>,
    /// Informational.
    #[serde(alias = "upstream_token_ref")]
    pub upstream_token_ref: Option<Value>,
}

/// For servers that authenticate callers themselves: one allow list, and no grants or sessions.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Delegated {
    /// The most severe side effect that a call may have.
    #[serde(alias = "max_side_effect")]
    pub max_side_effect: SideEffect,
    /// Decisions for individual tools.
    #[serde(alias = "tool_rules", default)]
    pub tool_rules: Vec<ToolRule>,
}
