//! Builds an xDS snapshot from each version of the config files, for `run` and `xds`.

use std::{collections::BTreeSet, convert::Infallible};

use toolgate_envoy::{
    Gateway, Proxy, Resources,
    xds::{Fleet, Snapshot},
};

use crate::{
    Result,
    format::format_error_chain,
    load::{ConfigError, ConfigPaths, Diagnostic, FileWatcher, LoadedConfig},
};

/// Loads a config, converts it to xDS snapshots, and watches its files for changes.
pub struct Publisher {
    config: ConfigPaths,
    proxy: Proxy,
    /// Returns the errors that the config would cause in the proxy's environment.
    check_environment: fn(&Gateway) -> Vec<Diagnostic>,
    watcher: FileWatcher,
    published_count: u64,
    /// The notices of the previous snapshot, which are not printed again.
    printed_notices: Vec<String>,
    /// The MCP endpoint URLs of the most recent snapshot.
    pub urls: BTreeSet<String>,
}

impl Publisher {
    /// Creates a publisher. No file is read until [`build_snapshot`](Self::build_snapshot).
    pub fn new(
        config: ConfigPaths,
        proxy: Proxy,
        check_environment: fn(&Gateway) -> Vec<Diagnostic>,
    ) -> Self {
        Self {
            config,
            proxy,
            check_environment,
            watcher: FileWatcher::default(),
            published_count: 0,
            printed_notices: Vec::new(),
            urls: BTreeSet::new(),
        }
    }

    /// Loads the config, prints its new notices, and returns it as the next snapshot.
    pub fn build_snapshot(&mut self) -> Result<Snapshot> {
        self.watcher = FileWatcher::default();
        let LoadedConfig { gateway, mut notices } = self.config.load_watched(&mut self.watcher)?;
        ConfigError::fail_if_any((self.check_environment)(&gateway))?;
        notices.extend(diagnose_external_clusters(&gateway));
        let resources = Resources::new(&gateway, &self.proxy)
            .map_err(|error| ConfigError(vec![Diagnostic::error(error)]))?;
        let origin = format!(
            "{}://{}",
            if resources.uses_tls() { "https" } else { "http" },
            self.proxy.listen
        );
        self.urls = gateway
            .config
            .profiles
            .iter()
            .map(|profile| format!("{origin}{}", profile.endpoint.path))
            .collect();
        let snapshot = Snapshot::new(self.published_count + 1, &gateway.config, resources)?;
        self.published_count += 1;
        for notice in
            notices.iter().filter(|notice| !self.printed_notices.contains(&notice.to_string()))
        {
            eprintln!("{}", notice.render());
        }
        self.printed_notices = notices.iter().map(Diagnostic::to_string).collect();
        Ok(snapshot)
    }

    /// Publishes each valid change to the config files to `fleet`, and reports each invalid one.
    pub async fn publish_changes(mut self, fleet: &Fleet) -> Infallible {
        loop {
            self.watcher.wait_for_change().await;
            match self.build_snapshot() {
                Ok(snapshot) => fleet.publish(snapshot),
                Err(error) => {
                    eprintln!(
                        "{}\n\nthe last good config keeps serving",
                        format_error_chain(&*error)
                    )
                }
            }
        }
    }
}

/// Returns a notice for each cluster that the config references but toolgate does not create.
fn diagnose_external_clusters(gateway: &Gateway) -> impl Iterator<Item = Diagnostic> {
    gateway.list_external_clusters().map(|name| {
        Diagnostic::error(format_args!(
            "toolgate does not create the cluster `{name}`, so calls fail unless Envoy has it"
        ))
        .with_fix("outside a mesh, give it a `url` and no `cluster`")
        .into_notice()
    })
}
