//! The `--where FIELD=VALUE` flag, which filters tools by their metadata.

use std::str::FromStr;

use toolgate_validate::{Tool, target::Target};

/// Returns the value of one field of a tool, if it is set.
type FieldGetter = fn(&Tool) -> Option<&str>;

const FIELDS: [(&str, FieldGetter); 8] = [
    ("domain", |tool| tool.metadata.routing.domain.as_deref()),
    ("namespace", |tool| tool.metadata.routing.semantic_namespace.as_deref()),
    ("protocol", |tool| Some(tool.metadata.routing.source_protocol?.as_str())),
    ("tier", |tool| Some(tool.safety.tier?.as_str())),
    ("serviceId", get_service_id),
    ("envTag", get_env_tag),
    ("readOnly", |tool| format_flag(tool.safety.is_read_only())),
    ("destructive", |tool| format_flag(tool.safety.is_destructive())),
];

/// A condition on one field of a tool.
#[derive(Clone)]
pub struct Filter {
    get_field: FieldGetter,
    /// The accepted values. The field must equal one of them.
    values: Vec<String>,
}

/// The flag's value is not `FIELD=VALUE` with a known field.
#[derive(Debug, thiserror::Error)]
#[error("write FIELD=VALUE, where FIELD is one of {}", FIELDS.map(|(name, _)| name).join(", "))]
pub struct UnknownField;

impl FromStr for Filter {
    type Err = UnknownField;

    fn from_str(text: &str) -> Result<Filter, UnknownField> {
        let (name, values) = text.split_once('=').ok_or(UnknownField)?;
        let (_, get_field) =
            FIELDS.into_iter().find(|(field_name, _)| *field_name == name).ok_or(UnknownField)?;
        Ok(Filter {
            get_field,
            values: values.split(',').map(|value| value.trim().into()).collect(),
        })
    }
}

impl Filter {
    /// Returns true if the tool's field equals one of the values, ignoring ASCII case.
    pub fn matches(&self, tool: &Tool) -> bool {
        let actual = (self.get_field)(tool).unwrap_or_default();
        self.values.iter().any(|value| value.eq_ignore_ascii_case(actual))
    }
}

fn get_service_id(tool: &Tool) -> Option<&str> {
    match &tool.backend.as_ref()?.target {
        Target::Service { id, .. } => Some(id),
        Target::Host { .. } => None,
    }
}

fn get_env_tag(tool: &Tool) -> Option<&str> {
    match &tool.backend.as_ref()?.target {
        Target::Service { env_tag, .. } => env_tag.as_deref(),
        Target::Host { .. } => None,
    }
}

fn format_flag(flag: bool) -> Option<&'static str> {
    Some(if flag { "true" } else { "false" })
}
