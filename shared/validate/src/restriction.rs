//! Recognizes an unknown key that its author meant as a restriction.
//!
//! Tools and rule bodies accept unknown keys, because portals add informational ones. But a call
//! must not run unrestricted because `enabled: false` or `requiredScopes` was ignored.

use crate::embedded_json::parse_embedded_json;
use alloc::string::String;
use alloc::vec::Vec;
use serde_json::Value;

/// How many levels of mappings below an unknown key are searched.
const MAX_NESTING: usize = 4;

/// Keys that suggest one kind of restriction, and the setting that implements it.
struct RestrictionKind {
    /// Matched anywhere in a key, ignoring case and separators, and at any nesting level.
    stems: &'static [&'static str],
    /// Matched only as a complete word of a top-level key, since they are common in other data.
    words: &'static [&'static str],
    setting: &'static str,
}

const DISABLE_SETTING: &str =
    "to disable a tool, write `toolMetadata: {lifecycle: {status: retired}}`";
const TIER_SETTING: &str = "to set a tier, write `toolMetadata.routing.sensitivityTier`";

const KINDS: [RestrictionKind; 7] = [
    RestrictionKind {
        stems: &["scope"],
        words: &["oauth", "scp"],
        setting: "to require OAuth scopes, write `scopes: [NAME]` on the tool",
    },
    RestrictionKind {
        stems: &[
            "safe",
            "approv",
            "confirm",
            "consent",
            "destruct",
            "dangerous",
            "irreversible",
            "readonly",
        ],
        words: &["risk", "human", "hitl"],
        setting: "write `read_only`, `destructive` or `humanApprovalRequired` under the tool's `toolMetadata.safety`",
    },
    RestrictionKind {
        stems: &["enable", "disable", "deactivat", "hidden", "retired", "suspend", "revoke"],
        words: &["active", "inactive", "off", "hide", "expose", "exposed", "locked", "expires"],
        setting: DISABLE_SETTING,
    },
    RestrictionKind {
        stems: &["quota", "ratelimit", "throttl"],
        words: &["limit", "limits", "max"],
        setting: "to limit calls, write `toolMetadata.runtime.rateLimit` and a `quotas` entry",
    },
    RestrictionKind {
        stems: &["mask", "redact", "resfil"],
        words: &["pii", "filter", "filters", "exclude"],
        setting: "to hide fields, write `x-mask` in the tool's schemas, or `res-fil` in its entry of `rule.endpointRules`",
    },
    RestrictionKind {
        stems: &["sensitiv", "confidential", "clearance"],
        words: &["classification", "secret"],
        setting: TIER_SETTING,
    },
    RestrictionKind {
        stems: &[
            "role",
            "permi",
            "authoriz",
            "authoris",
            "authentic",
            "allow",
            "deny",
            "denied",
            "block",
            "forbid",
            "restrict",
            "requires",
            "secur",
            "policy",
            "policies",
            "access",
            "privileg",
            "entitle",
            "whitelist",
            "blacklist",
            "visib",
            "private",
            "protected",
            "reqacc",
            "adminonly",
            "internalonly",
            "authrequired",
            "requireauth",
        ],
        words: &[
            "require",
            "required",
            "auth",
            "authz",
            "authn",
            "acl",
            "rbac",
            "mfa",
            "admin",
            "admins",
            "only",
            "internal",
            "public",
            "groups",
            "users",
            "tenants",
            "claims",
            "principals",
            "audience",
            "trust",
            "rules",
        ],
        setting: "to restrict callers, write `req-acc` and `permission.roles` in the tool's entry of `rule.endpointRules`",
    },
];

/// Keys that restrict nothing while their value is `true`.
const PERMISSIVE_FLAGS: [&str; 6] = ["enabled", "enable", "active", "visible", "public", "exposed"];
/// Values that make a key such as `status` or `state` a restriction.
const DISABLED_STATES: [&str; 7] =
    ["disabled", "inactive", "retired", "hidden", "blocked", "suspended", "off"];
/// Values that make a key such as `tier` or `level` a restriction.
const RESTRICTED_TIERS: [&str; 2] = ["confidential", "restricted"];

/// If the unknown `key` with this `value` appears to be a restriction, returns the setting to
/// write instead.
pub(crate) fn find_intended_setting(key: &str, value: &Value) -> Option<&'static str> {
    find_at_depth(key, value, 0)
}

fn find_at_depth(key: &str, value: &Value, depth: usize) -> Option<&'static str> {
    let words = split_words(key);
    let letters = words.concat();
    let text = value.as_str().unwrap_or_default();
    let is_true = *value == true || text.eq_ignore_ascii_case("true");
    let flag_name = letters.strip_prefix("is").unwrap_or(&letters);
    if value.is_null() || is_true && PERMISSIVE_FLAGS.contains(&flag_name) {
        return None;
    }
    for kind in &KINDS {
        let has_word = depth == 0 && words.iter().any(|word| kind.words.contains(&word.as_str()));
        if has_word || kind.stems.iter().any(|stem| letters.contains(stem)) {
            return Some(kind.setting);
        }
    }
    if DISABLED_STATES.iter().any(|state| state.eq_ignore_ascii_case(text)) {
        return Some(DISABLE_SETTING);
    }
    if RESTRICTED_TIERS.iter().any(|tier| tier.eq_ignore_ascii_case(text)) {
        return Some(TIER_SETTING);
    }
    if depth == MAX_NESTING {
        return None;
    }
    let nested = parse_embedded_json(value);
    nested.as_object()?.iter().find_map(|(key, value)| find_at_depth(key, value, depth + 1))
}

/// Splits `camelCase`, `snake_case` and `kebab-case` into lower-case words.
fn split_words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in key.chars() {
        if character.is_ascii_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        spaced.push(character.to_ascii_lowercase());
        follows_lower_case = character.is_ascii_lowercase();
    }
    let words = spaced.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}
