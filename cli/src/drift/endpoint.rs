//! Groups a config's MCP tools by the backend endpoint that serves them.

use toolgate_config::{Config, backends::Destination};
use toolgate_validate::{Tool, target::Target};

/// One MCP endpoint of a backend, with its tools from every profile.
pub struct Endpoint<'a> {
    /// The upstream, path and credential.
    pub destination: &'a Destination,
    /// The tools' `serviceId`, or the authority of their `targetHost`.
    pub service: &'a str,
    /// The name of the first profile that uses the endpoint.
    profile: &'a str,
    /// The declared tools.
    pub tools: Vec<&'a Tool>,
}

/// Returns the MCP endpoints that `config` uses, in order of first use.
pub fn collect_endpoints(config: &Config) -> Vec<Endpoint<'_>> {
    let mut endpoints: Vec<Endpoint> = Vec::new();
    for profile in &config.profiles {
        for entry in profile.entries.iter().filter(|entry| entry.tool.mcp_binding().is_some()) {
            let Some(destination) = entry.destination.as_deref() else { continue };
            let Some(backend) = &entry.tool.backend else { continue };
            let service = match &backend.target {
                Target::Service { id, .. } => id,
                Target::Host { url, .. } => &url.authority,
            };
            match endpoints.iter_mut().find(|endpoint| endpoint.destination == destination) {
                Some(endpoint) => endpoint.tools.push(&entry.tool),
                None => endpoints.push(Endpoint {
                    destination,
                    service,
                    profile: &profile.name,
                    tools: vec![&entry.tool],
                }),
            }
        }
    }
    endpoints
}

impl Endpoint<'_> {
    /// Returns the backend's key in `backends`, which is the destination's key without its path.
    pub fn backend_key(&self) -> &str {
        let key = &self.destination.key;
        key.rsplit_once(' ').map_or(key, |(backend, _)| backend)
    }

    /// Returns `PROFILE/KEY`, which distinguishes backends with the same key in different profiles.
    pub fn qualified_key(&self) -> String {
        format!("{}/{}", self.profile, self.backend_key())
    }

    /// Returns true if `name` is the backend's key, with or without its profile.
    pub fn has_key(&self, name: &str) -> bool {
        self.backend_key() == name || self.qualified_key() == name
    }

    /// Returns true if both endpoints belong to one backend. Equal keys are not sufficient, because
    /// each profile can define a different backend under the same key.
    pub fn has_same_backend(&self, other: &Endpoint) -> bool {
        let has_same_definition = self.destination.upstream == other.destination.upstream
            && self.destination.credential == other.destination.credential;
        self.backend_key() == other.backend_key()
            && (self.profile == other.profile || has_same_definition)
    }
}
