//! The `targets` section: how a mesh names clusters, and which hosts tools may name.

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use toolgate_validate::DiagnosticPath;
use toolgate_validate::spec::Scheme;
use toolgate_validate::target::BaseUrl;

/// How tool targets map to Envoy clusters, and which hosts a tool may name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Targets {
    /// The cluster of a `serviceId` that is not in `backends`, from `{serviceId}` and `{envTag}`:
    /// `outbound|8080||{serviceId}.shop.svc.cluster.local`.
    pub service_template: Option<String>,
    /// The cluster that the mesh has for a URL, from `{host}` and `{port}`: `outbound|{port}||{host}`.
    /// Without it, toolgate creates clusters for URLs.
    pub url_template: Option<String>,
    /// Restricts the `targetHost` of tools.
    pub allow: Allowed,
}

/// The allowed values of a tool's `targetHost`. With `hosts` or `cidrs` set, it must match one of
/// them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allowed {
    /// The allowed URL schemes. Both are allowed by default.
    pub schemes: Option<Vec<Scheme>>,
    /// The allowed host names. `*.example.com` matches any subdomain.
    pub hosts: Option<Vec<String>>,
    /// The allowed ranges for hosts that are IP addresses.
    pub cidrs: Option<Vec<String>>,
}

impl Targets {
    pub(super) fn check(&self, at: &DiagnosticPath) {
        let filled = [
            (
                "serviceTemplate",
                self.get_service_cluster("a", Some("b")),
                "{serviceId} and {envTag}",
            ),
            (
                "urlTemplate",
                self.url_template.as_ref().map(|template| fill_url_template(template, "a", 1)),
                "{host} and {port}",
            ),
        ];
        for (key, name, placeholders) in filled {
            if name.is_some_and(|name| name.contains(['{', '}'])) {
                at.join_key(key).report_error(
                    "the template has an unknown placeholder",
                    format_args!("use {placeholders}"),
                );
            }
        }
        for cidr in self.allow.cidrs.iter().flatten().filter(|cidr| cidr.parse::<IpNet>().is_err())
        {
            at.join_keys(&["allow", "cidrs"]).report_error(
                format_args!("{cidr:?} is not a CIDR range"),
                "write it like 203.0.113.0/24",
            );
        }
    }

    pub(super) fn check_host(&self, url: &BaseUrl, at: &DiagnosticPath) {
        let Allowed { schemes, hosts, cidrs } = &self.allow;
        if schemes.as_ref().is_some_and(|schemes| !schemes.contains(&url.scheme)) {
            at.report_error(
                format_args!("scheme {} is not in targets.allow.schemes", url.scheme.as_str()),
                "use an allowed scheme",
            );
        }
        let is_listed_host =
            hosts.iter().flatten().map(|host| host.to_ascii_lowercase()).any(|host| {
                match host.strip_prefix('*') {
                    Some(suffix) => suffix.starts_with('.') && url.host.ends_with(suffix),
                    None => host == url.host,
                }
            });
        let mut ranges = cidrs.iter().flatten().filter_map(|cidr| cidr.parse::<IpNet>().ok());
        let is_in_range = url
            .ip_address()
            .is_some_and(|address| ranges.any(|range| range.contains(&address.to_canonical())));
        if (hosts.is_some() || cidrs.is_some()) && !is_listed_host && !is_in_range {
            at.report_error(
                format_args!("host {} is not in targets.allow", url.host),
                "add it there, or use a backend",
            );
        }
    }

    /// Fills in `serviceTemplate`. Returns `None` unless `id` and `env_tag` are valid names, since
    /// a `|` or `/` in one could select any other cluster.
    pub(super) fn get_service_cluster(&self, id: &str, env_tag: Option<&str>) -> Option<String> {
        let template = self.service_template.as_ref()?;
        let is_valid_name = toolgate_validate::tool::is_valid_name;
        let is_valid = is_valid_name(id)
            && env_tag.is_none_or(is_valid_name)
            && (env_tag.is_some() || !template.contains("{envTag}"));
        is_valid.then(|| {
            template.replace("{serviceId}", id).replace("{envTag}", env_tag.unwrap_or_default())
        })
    }

    pub(super) fn get_url_cluster(&self, url: &BaseUrl) -> Option<String> {
        self.url_template.as_ref().map(|template| fill_url_template(template, &url.host, url.port))
    }
}

fn fill_url_template(template: &str, host: &str, port: u16) -> String {
    template.replace("{host}", host).replace("{port}", &port.to_string())
}
