//! Compiles a plugin's config text into the factories of its stages.

use crate::abi::Abi;
use crate::host::EnvoyHost;
use crate::metrics::record_metric;
use crate::module::Module;
use crate::rejection::publish_rejection;
use std::rc::Rc;
use toolgate_config::{
    Config, FilterKind, PairRole, Problem, SECRET_VARIABLE, Severity, SyntaxError,
};
use toolgate_protocol::{Keys, KeysError};
use toolgate_stage::{BuildContext, FilterBuilder, Metric, MetricKind, StageFactories};

const MAX_LOGGED_PROBLEMS: usize = 10;

/// The filter that a config makes of a plugin.
pub enum Plugin {
    /// A filter of the `split` or the `fused` layout.
    Buffered(Rc<FilterConfig>),
    /// The first filter of the `paired` layout.
    Reader(Rc<FilterConfig>),
    /// The second filter of the `paired` layout, which has no stages.
    Holder,
}

/// The compiled config of a filter that runs stages.
pub struct FilterConfig {
    pub module: &'static Module,
    pub factories: Rc<StageFactories>,
    pub is_audit_enabled: bool,
    /// The largest `maxResponseBodyBytes` of any profile.
    pub max_response_bytes: usize,
}

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error("the config is not UTF-8")]
    Encoding,
    #[error("the config is empty")]
    Empty,
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error(transparent)]
    Keys(#[from] KeysError),
    #[error("`pair` is only for the fused module")]
    Pair,
    #[error("{}", format_errors(.0))]
    Problems(Vec<Problem>),
}

fn format_errors(problems: &[Problem]) -> String {
    let errors = problems.iter().filter(|problem| problem.severity == Severity::Error);
    errors.take(MAX_LOGGED_PROBLEMS).map(Problem::to_string).collect::<Vec<_>>().join("; ")
}

/// Loads `text` as the config of `module`. Returns `None` for an invalid config, and logs and
/// publishes the reason, because Envoy's own rejection gives none.
pub fn load_plugin<A: Abi>(module: &'static Module, text: &[u8]) -> Option<Plugin> {
    let count_load = |result| {
        let labels = [("filter", module.name()), ("result", result)];
        record_metric::<A>(&Metric::new(MetricKind::Counter, "config_loads_total", &labels), 1);
    };
    // Envoy loads a config in a trial VM, and then on each worker. Only the first of these loads
    // makes the costly checks, and only it is counted.
    let validated_key = format!("toolgate/proven/{}/{}", env!("CARGO_PKG_VERSION"), module.name());
    let fingerprint = toolgate_protocol::digest::hash_parts(&[text]);
    let is_validated =
        A::get_shared_data(&validated_key).is_some_and(|(stored, _)| stored == fingerprint);
    match compile_plugin::<A>(module, text, is_validated) {
        Ok(plugin) => {
            if !is_validated && !matches!(plugin, Plugin::Holder) {
                A::set_shared_data(&validated_key, &fingerprint, None);
                count_load("accepted");
            }
            Some(plugin)
        }
        Err(error) => {
            let prefix = compute_digest(text).map(|digest| format!("digest {digest:.12}: "));
            let reason =
                format!("{}{error}", prefix.unwrap_or_default()).replace(char::is_control, " ");
            log::error!("toolgate: config rejected: {reason}");
            publish_rejection::<A>(module.name(), &reason);
            count_load("rejected");
            None
        }
    }
}

/// Returns the digest of a config that need not be valid, or `None` if `text` does not parse.
fn compute_digest(text: &[u8]) -> Option<String> {
    let document = toolgate_config::parse_document(toolgate_json::decode_utf8(text)?).ok()?;
    Some(Config::compute_digest(&toolgate_config::normalize_document(document).ok()?))
}

fn compile_plugin<A: Abi>(
    module: &'static Module,
    text: &[u8],
    is_validated: bool,
) -> Result<Plugin, LoadError> {
    let document = toolgate_config::parse_document(
        toolgate_json::decode_utf8(text).ok_or(LoadError::Encoding)?,
    )?;
    if document.get("pair").is_some_and(|role| role == "holder") {
        return if module.kind == FilterKind::Fused {
            Ok(Plugin::Holder)
        } else {
            Err(LoadError::Pair)
        };
    }
    if document.as_object().is_some_and(|sections| sections.is_empty()) {
        return Err(LoadError::Empty);
    }
    let document = toolgate_config::normalize_document(document).map_err(LoadError::Problems)?;
    let FilterBuilder { plugin: settings, build_factories } =
        (module.load_filter)(&document).map_err(LoadError::Problems)?;
    if settings.pair.is_some() && module.kind != FilterKind::Fused {
        return Err(LoadError::Pair);
    }

    let environment = A::get_environment();
    let get_variable = |name: &str| {
        let mut entries =
            environment.split(|byte| *byte == 0).filter_map(toolgate_json::decode_utf8);
        entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(String::from)
    };
    let keys = Keys::parse(get_variable(SECRET_VARIABLE).as_deref(), settings.needs_secret)?;
    let context = BuildContext {
        keys: &keys,
        get_variable: &get_variable,
        host: &EnvoyHost::<A>::new(),
        is_validated,
    };
    let factories = build_factories(&context).map_err(LoadError::Problems)?;

    let digest = settings.digest.get(..12).and_then(|prefix| u64::from_str_radix(prefix, 16).ok());
    let digest_gauge =
        Metric::new(MetricKind::Gauge, "config_digest", &[("filter", module.name())]);
    record_metric::<A>(&digest_gauge, digest.unwrap_or(0));

    let filter_config = Rc::new(FilterConfig {
        module,
        factories: Rc::new(factories),
        is_audit_enabled: settings.records_audit,
        max_response_bytes: settings.max_response_bytes,
    });
    if settings.pair == Some(PairRole::Reader) {
        Ok(Plugin::Reader(filter_config))
    } else {
        Ok(Plugin::Buffered(filter_config))
    }
}
