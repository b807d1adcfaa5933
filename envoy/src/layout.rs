//! The modules that a proxy loads in each layout, and the plugin config of each.

use serde_json::{Value, json};
use toolgate_config::FilterKind;

use crate::json::merge_objects;

/// The settings in which key order or a large integer matters. Control planes reorder keys and
/// convert numbers to doubles, but preserve strings.
const EXACT_SETTINGS: [&str; 3] = ["/mcp-router/tools", "/rule/endpointRules", "/rule/ruleBodies"];

/// How the three stages are divided among Envoy's wasm filters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Layout {
    /// Three modules, each versioned and updated alone
    Split,
    /// One module: the least CPU, and an update is atomic
    Fused,
    /// One module loaded twice, as stock Istio can run it
    Paired,
}

/// One wasm filter.
pub struct Plugin {
    /// The filter's name in Envoy, such as `toolgate.mcp`.
    pub name: &'static str,
    /// The module's file name, without `.wasm`.
    pub module: &'static str,
    /// The filter's plugin config.
    pub config: Value,
}

impl Plugin {
    /// Returns the name's suffix, such as `mcp` or `reader`. It is empty for the fused filter.
    pub fn get_role(&self) -> &'static str {
        self.name.split_once('.').map_or("", |(_, role)| role)
    }
}

impl Layout {
    /// Returns the file names, without `.wasm`, of the modules that this layout loads.
    pub fn module_names(self) -> &'static [&'static str] {
        match self {
            Self::Split => &["toolgate_mcp", "toolgate_policy", "toolgate_router"],
            Self::Fused | Self::Paired => &["toolgate"],
        }
    }

    /// Builds this layout's filters for a config document, in chain order.
    pub(crate) fn build_plugins(self, document: &Value) -> Vec<Plugin> {
        let filters = match self {
            Self::Split => vec![
                ("toolgate.mcp", FilterKind::Mcp.select_sections(document)),
                ("toolgate.policy", FilterKind::Policy.select_sections(document)),
                ("toolgate.router", FilterKind::Router.select_sections(document)),
            ],
            Self::Fused => vec![("toolgate", document.clone())],
            Self::Paired => vec![
                (
                    "toolgate.reader",
                    merge_objects(
                        encode_for_control_plane(document.clone()),
                        json!({"pair": "reader"}),
                    ),
                ),
                ("toolgate.holder", json!({"pair": "holder"})),
            ],
        };
        let modules = self.module_names().iter().cycle();
        filters
            .into_iter()
            .zip(modules)
            .map(|((name, config), module)| Plugin { name, module, config })
            .collect()
    }
}

/// Rewrites `document` so that a round trip through a protobuf `Struct` changes neither its meaning
/// nor its key order.
pub fn encode_for_control_plane(mut document: Value) -> Value {
    stringify_exact_settings(&mut document);
    if let Some(profiles) = document.get_mut("profiles").and_then(Value::as_object_mut) {
        for profile in profiles.values_mut() {
            stringify_exact_settings(profile);
        }
    }
    document.sort_all_objects();
    document
}

fn stringify_exact_settings(sections: &mut Value) {
    for pointer in EXACT_SETTINGS {
        if let Some(setting) =
            sections.pointer_mut(pointer).filter(|value| value.is_array() || value.is_object())
        {
            *setting = setting.to_string().into();
        }
    }
}
