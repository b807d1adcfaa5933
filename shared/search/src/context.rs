//! The caller-specific input of a search, and the reasons why a tool is excluded from its results.

/// What a search needs to know about the caller.
pub struct SearchContext<'a> {
    /// The caller's access to each tool, by tool index. A tool without an element is denied.
    pub tool_access: &'a [ToolAccess],
    /// The keys of `search.agents` that match the caller. `None` enables every skill.
    pub agents: Option<&'a [String]>,
    /// The client can ask its user to approve a call.
    pub can_approve: bool,
    /// Scores from an external semantic search, by tool index. May be empty.
    pub external_scores: &'a [f64],
}

/// Whether a caller may use a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolAccess {
    /// The caller may use the tool.
    Allowed,
    /// The caller may use the tool, but has exhausted its quota. The tool is ranked last.
    OverQuota,
    /// The tool is excluded from the results for the given reason.
    Denied(ExclusionReason),
}

/// Why a tool is not in the results of a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExclusionReason {
    /// The tool's lifecycle status is `retired`.
    Retired,
    /// Policy does not allow the caller to use the tool.
    Denied,
    /// The runner or workflow service that executes the tool does not offer it.
    Unavailable,
    /// The runner or workflow service offers the tool with a different input schema.
    SchemaMismatch,
    /// A filter in the search request excludes the tool.
    FilteredOut,
    /// The tool belongs to none of the skills that are assigned to the caller.
    NotAssigned,
    /// The tool requires a skill that is not assigned to the caller.
    MissingSkill,
    /// The tool requires approval, which the client cannot ask for.
    NoApproval,
    /// The tool does not match the query.
    NoMatch,
    /// The tool matches, but `limit` other tools rank higher.
    BelowLimit,
}

impl ExclusionReason {
    /// Returns the reason's name in search reports.
    pub fn as_str(self) -> &'static str {
        match self {
            ExclusionReason::Retired => "lifecycle_retired",
            ExclusionReason::Denied => "policy_denied",
            ExclusionReason::Unavailable => "not_available",
            ExclusionReason::SchemaMismatch => "schema_mismatch",
            ExclusionReason::FilteredOut => "filtered_out",
            ExclusionReason::NotAssigned => "not_assigned",
            ExclusionReason::MissingSkill => "missing_required_skill",
            ExclusionReason::NoApproval => "approval_required_missing_workflow",
            ExclusionReason::NoMatch => "no_match",
            ExclusionReason::BelowLimit => "not_selected_ranked_below_limit",
        }
    }
}
