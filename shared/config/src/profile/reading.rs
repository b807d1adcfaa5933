//! Reads the profiles of a config document from its sections.

mod destinations;
mod reader;
mod tool_checks;
mod tools;

pub(crate) use reader::{AllSections, ProfileReader};

use super::{DEFAULT_PROFILE_NAME, ProfileSpec, Selector};
use crate::sections::{get_non_null, visit_entries};
use reader::{InheritedSections, ProfileCore};
use serde_json::Value;
use toolgate_validate::{DiagnosticPath, OneOrMany, decode_embedded_json, read_settings};

/// Sections that each profile must set for itself.
const UNINHERITED_SECTIONS: [&str; 7] =
    ["access-control", "rule", "trust", "search", "quotas", "cache", "sandbox"];

/// A profile's endpoint and tools, with the sections that one filter has read.
pub(crate) struct ProfileParts<T> {
    pub core: ProfileCore,
    pub sections: T,
}

/// Reads the default profile, which the top-level sections define, and each entry of `profiles`.
/// A profile whose `mcp-router.enabled` is false is validated, but not returned.
pub(crate) fn read_profiles<T>(
    document: &Value,
    read_sections: fn(&mut ProfileReader) -> T,
    at: &DiagnosticPath,
) -> Vec<ProfileParts<T>> {
    let inherited = InheritedSections::default().override_with(document, at);
    let mut profiles = Vec::new();
    let has_default_profile = get_non_null(document, "mcp-router").is_some();
    if has_default_profile || get_non_null(document, "profiles").is_none() {
        let mut reader = ProfileReader::new(
            DEFAULT_PROFILE_NAME,
            Vec::new(),
            Selector::default(),
            document,
            &inherited,
            at,
        );
        let sections = read_sections(&mut reader);
        if reader.is_enabled {
            profiles.push(ProfileParts { core: reader.core, sections });
        }
    } else {
        for name in
            UNINHERITED_SECTIONS.iter().filter(|name| get_non_null(document, name).is_some())
        {
            at.join_key(name).report_error(
                format_args!("profiles do not inherit `{name}`"),
                "move it into each profile",
            );
        }
    }
    visit_entries(document, "profiles", at, |name, sections, at| {
        if !toolgate_validate::tool::is_valid_name(name)
            || name == DEFAULT_PROFILE_NAME && has_default_profile
        {
            at.report_error(
                format_args!("{name:?} cannot name a profile"),
                "use A-Za-z0-9._-, and not `default`",
            );
        }
        let sections = &*decode_embedded_json(sections, at);
        let Some(spec) = read_settings::<ProfileSpec>(sections, at) else { return };
        let location = vec!["profiles".into(), name.into()];
        let inherited = inherited.override_with(sections, at);
        let mut selector = spec.selector;
        for host in &mut selector.hosts.0 {
            host.make_ascii_lowercase();
        }
        let mut reader = ProfileReader::new(name, location, selector, sections, &inherited, at);
        let sections = read_sections(&mut reader);
        if reader.is_enabled {
            check_selector(&reader.core, &profiles, &at.join_key("match"));
            profiles.push(ProfileParts { core: reader.core, sections });
        }
    });
    profiles
}

/// Reports a `match` that is invalid, or that selects the same requests as one of `other_profiles`.
fn check_selector<T>(
    profile: &ProfileCore,
    other_profiles: &[ProfileParts<T>],
    at: &DiagnosticPath,
) {
    let Selector { routes, hosts } = &profile.selector;
    if let Some(host) = hosts.0.iter().find(|host| !toolgate_validate::tool::is_valid_name(host)) {
        at.join_key("hosts").report_error(
            format_args!("{host:?} is not a host name"),
            "write it without a port or wildcard",
        );
    }
    let intersects = |a: &OneOrMany, b: &OneOrMany| a.0.iter().any(|name| b.0.contains(name));
    let is_empty =
        |selector: &Selector| selector.routes.0.is_empty() && selector.hosts.0.is_empty();
    let others = other_profiles.iter().map(|other| &other.core);
    for other in others.filter(|other| other.endpoint.path == profile.endpoint.path) {
        let message = format_args!("profile `{}` serves the same requests", other.name);
        if intersects(routes, &other.selector.routes) || intersects(hosts, &other.selector.hosts) {
            at.report_error(message, "give each its own path, hosts or routes");
        } else if is_empty(&profile.selector) && is_empty(&other.selector) {
            at.report_notice(message, "only route metadata can choose between them");
        }
    }
}
