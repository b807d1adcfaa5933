//! The target of a tool's calls: a named service or a URL.

use crate::problem::DiagnosticPath;
use crate::safety::merge_setting;
use crate::spec::{Scheme, ToolSpec};
use alloc::format;
use alloc::string::{String, ToString};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use ipnet::IpNet;
use url::{Host, Url};

/// The networks that a `targetHost` may not reach unless it sets `allowPrivateTargetHost`.
pub const PRIVATE_RANGES: [IpNet; 14] = [
    build_ipv4_network(0, 0, 8),
    build_ipv4_network(10, 0, 8),
    build_ipv4_network(100, 64, 10),
    build_ipv4_network(127, 0, 8),
    build_ipv4_network(169, 254, 16),
    build_ipv4_network(172, 16, 12),
    build_ipv4_network(192, 168, 16),
    build_ipv4_network(198, 18, 15),
    build_ipv4_network(224, 0, 3),
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::UNSPECIFIED), 128),
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::LOCALHOST), 128),
    build_ipv6_network(0xfc00, 7),
    build_ipv6_network(0xfe80, 10),
    build_ipv6_network(0xff00, 8),
];

const fn build_ipv4_network(first_octet: u8, second_octet: u8, prefix_length: u8) -> IpNet {
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(first_octet, second_octet, 0, 0)), prefix_length)
}

const fn build_ipv6_network(first_segment: u16, prefix_length: u8) -> IpNet {
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(first_segment, 0, 0, 0, 0, 0, 0, 0)), prefix_length)
}

/// Returns true if `address` is in [`PRIVATE_RANGES`]. An IPv4-mapped IPv6 address is treated as
/// the IPv4 address.
pub fn is_private_address(address: IpAddr) -> bool {
    PRIVATE_RANGES.iter().any(|network| network.contains(&address.to_canonical()))
}

/// The backend that a tool names, before it is resolved to an Envoy cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// The tool sets `targetHost`.
    Host {
        /// The value of `targetHost`.
        url: BaseUrl,
        /// The value of `allowPrivateTargetHost`.
        allow_private: bool,
    },
    /// The tool sets `serviceId`.
    Service {
        /// The value of `serviceId`.
        id: String,
        /// The value of `envTag`.
        env_tag: Option<String>,
        /// The value of `protocol`.
        scheme: Option<Scheme>,
    },
}

/// An absolute `http` or `https` URL without user information or a fragment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BaseUrl {
    /// `http` or `https`.
    pub scheme: Scheme,
    /// A domain name or an IP address. An IPv6 address has no brackets.
    pub host: String,
    /// The explicit port, or the scheme's default.
    pub port: u16,
    /// The value of the `Host` header.
    pub authority: String,
    /// The path, which is at least `/`.
    pub path: String,
    /// The query, without the `?`.
    pub query: Option<String>,
}

/// Why a text is not a valid [`BaseUrl`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    /// The text is not an absolute URL.
    #[error("it is not an absolute URL: {0}")]
    Syntax(url::ParseError),
    /// The scheme is not `http` or `https`.
    #[error("its scheme is not http or https")]
    Scheme,
    /// The URL contains user information.
    #[error("it contains a user name or password")]
    UserInfo,
    /// The URL has a fragment, or a query where none is allowed.
    #[error("it has a query or fragment")]
    QueryOrFragment,
}

impl BaseUrl {
    /// Parses a URL that paths will be appended to, and that therefore must not have a query.
    pub fn parse(text: &str) -> Result<Self, UrlError> {
        let url = Self::parse_with_query(text)?;
        if url.query.is_some() {
            return Err(UrlError::QueryOrFragment);
        }
        Ok(url)
    }

    /// Parses a URL that may have a query.
    pub fn parse_with_query(text: &str) -> Result<Self, UrlError> {
        let url = Url::parse(text).map_err(UrlError::Syntax)?;
        let scheme = match url.scheme() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            _ => return Err(UrlError::Scheme),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(UrlError::UserInfo);
        }
        if url.fragment().is_some() {
            return Err(UrlError::QueryOrFragment);
        }
        let host = match url.host().ok_or(UrlError::Scheme)? {
            Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        };
        Ok(BaseUrl {
            scheme,
            host,
            port: url.port_or_known_default().ok_or(UrlError::Scheme)?,
            authority: url.authority().into(),
            path: url.path().into(),
            query: url.query().map(String::from),
        })
    }

    /// Returns `scheme://authority`.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme.as_str(), self.authority)
    }

    /// Returns the path, followed by `?` and the query if there is one.
    pub fn path_and_query(&self) -> String {
        match &self.query {
            Some(query) => format!("{}?{query}", self.path),
            None => self.path.clone(),
        }
    }

    /// Returns the host as an IP address, or `None` for a domain name.
    pub fn ip_address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// Returns true if the host is a private IP address or a well-known local name. This does no
    /// DNS lookup; Envoy checks the resolved address.
    pub fn is_private(&self) -> bool {
        let name = self.host.trim_end_matches('.');
        match self.ip_address() {
            Some(address) => is_private_address(address),
            None => {
                name == "localhost"
                    || name.ends_with(".localhost")
                    || name == "metadata.google.internal"
            }
        }
    }
}

impl Target {
    /// Returns `None` if the tool has no target or an invalid one, which is reported.
    pub(crate) fn from_spec(spec: &ToolSpec, tool_path: &DiagnosticPath) -> Option<Target> {
        if let Some(target_host) = get_non_blank(&spec.target_host) {
            return Target::from_target_host(target_host, spec, tool_path);
        }
        let Some(id) = get_non_blank(&spec.service_id) else {
            tool_path.report_error("the tool has no target", "add `serviceId` or `targetHost`");
            return None;
        };
        let env_tag = get_non_blank(&spec.env_tag).map(String::from);
        Some(Target::Service { id: id.into(), env_tag, scheme: spec.protocol })
    }

    fn from_target_host(
        target_host: &str,
        spec: &ToolSpec,
        tool_path: &DiagnosticPath,
    ) -> Option<Target> {
        let metadata = &spec.tool_metadata;
        let values =
            [metadata.runtime.allow_private_target_host, metadata.allow_private_target_host];
        let allow_private =
            merge_setting("allowPrivateTargetHost", &values, tool_path).unwrap_or(false);
        let path = tool_path.join_key("targetHost");
        let url = match BaseUrl::parse(target_host) {
            Ok(url) => url,
            Err(error) => {
                path.report_error(
                    format_args!("`targetHost` is invalid: {error}"),
                    "write it like https://api.example.com",
                );
                return None;
            }
        };
        if spec.protocol.is_some_and(|scheme| scheme != url.scheme) {
            path.report_error(
                "`protocol` and the scheme of `targetHost` differ",
                "use the same scheme in both",
            );
        }
        if url.is_private() && !allow_private {
            path.report_error(
                format_args!("`targetHost` {} is a private or loopback host", url.host),
                "declare it in `backends`, or set toolMetadata.runtime.allowPrivateTargetHost",
            );
        }
        Some(Target::Host { url, allow_private })
    }
}

fn get_non_blank(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::is_private_address;

    #[test]
    fn private_ranges_end_at_their_boundaries_and_cover_mapped_addresses() {
        for address in ["172.16.0.0", "172.31.255.255", "::ffff:10.0.0.1", "::1", "fdff::1"] {
            assert!(is_private_address(address.parse().unwrap()), "{address}");
        }
        for address in ["172.15.255.255", "172.32.0.0", "::ffff:203.0.113.1", "2001:db8::1"] {
            assert!(!is_private_address(address.parse().unwrap()), "{address}");
        }
    }
}
