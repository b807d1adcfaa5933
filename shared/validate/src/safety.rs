//! The safety flags of a tool, each of which a config may set under up to three keys.

use crate::problem::DiagnosticPath;
use crate::spec::{Method, Tier, ToolSpec};

/// The merged safety flags of a tool. A flag that is `None` is unset, and is treated as false.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Safety {
    /// A call has no side effects.
    pub read_only: Option<bool>,
    /// Repeating a call has no further effect.
    pub idempotent: Option<bool>,
    /// A call's effect cannot be undone.
    pub destructive: Option<bool>,
    /// The gateway must ask the user to confirm each call: `humanApprovalRequired` is set, and
    /// `approvalConfigured` is not.
    pub needs_confirmation: bool,
    /// The value of `humanApprovalRequired`.
    pub approval_required: bool,
    /// The value of `sensitivityTier`.
    pub tier: Option<Tier>,
}

impl Safety {
    /// Returns true if `read_only` is set to true.
    pub fn is_read_only(&self) -> bool {
        self.read_only == Some(true)
    }

    /// Returns true if `idempotent` is set to true.
    pub fn is_idempotent(&self) -> bool {
        self.idempotent == Some(true)
    }

    /// Returns true if `destructive` is set to true.
    pub fn is_destructive(&self) -> bool {
        self.destructive == Some(true)
    }

    pub(crate) fn from_spec(spec: &ToolSpec, tool_path: &DiagnosticPath) -> Safety {
        let metadata = &spec.tool_metadata;
        let section = &metadata.safety;
        let merge_flag = |name, values: &[Option<bool>]| merge_setting(name, values, tool_path);
        let approval_required = merge_flag(
            "humanApprovalRequired",
            &[section.human_approval_required, metadata.human_approval_required],
        ) == Some(true);
        let has_external_approval = merge_flag(
            "approvalConfigured",
            &[section.approval_configured, metadata.approval_configured],
        ) == Some(true);
        let safety = Safety {
            read_only: merge_flag(
                "read_only",
                &[section.read_only, metadata.read_only, spec.read_only],
            ),
            idempotent: merge_flag("idempotent", &[section.idempotent, metadata.idempotent]),
            destructive: merge_flag(
                "destructive",
                &[section.destructive, metadata.destructive, spec.destructive],
            ),
            needs_confirmation: approval_required && !has_external_approval,
            approval_required,
            tier: merge_setting(
                "sensitivityTier",
                &[metadata.routing.sensitivity_tier, spec.sensitivity_tier],
                tool_path,
            ),
        };
        let path = tool_path.join_keys(&["toolMetadata", "safety"]);
        if safety.is_read_only() && safety.is_destructive() {
            path.report_error(
                "contradictory flags: `read_only` and `destructive`",
                "keep the one that is true",
            );
        }
        if safety.is_read_only() && spec.method == Some(Method::Delete) {
            path.report_error("contradictory flags: `read_only` on a DELETE", "remove `read_only`");
        }
        safety
    }
}

/// Returns the first value that is set among the alternative keys of the setting `name`, and reports
/// an error if another one differs.
pub(crate) fn merge_setting<T: Copy + PartialEq>(
    name: &str,
    values: &[Option<T>],
    tool_path: &DiagnosticPath,
) -> Option<T> {
    let first = values.iter().find_map(|value| *value)?;
    if values.iter().flatten().any(|value| *value != first) {
        tool_path.join_key("toolMetadata").report_error(
            format_args!("contradictory flags: `{name}` is set twice, with different values"),
            "keep one",
        );
    }
    Some(first)
}
