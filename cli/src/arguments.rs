//! Interprets the argument values that several subcommands share.

use serde_json::{Map, Value};
use toolgate_config::{Config, Profile};

/// An argument with an invalid value.
#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    #[error("expected KEY=VALUE, but the value has no `=`")]
    MissingEqualsSign,
    #[error("{flag} is not a JSON object")]
    NotAnObject { flag: &'static str },
    #[error("the config has several profiles; choose one of {choices} with --profile")]
    UnknownProfile { choices: String },
}

/// Splits `KEY=VALUE` at the first `=`.
pub fn parse_key_value(text: &str) -> Result<(String, String), ArgumentError> {
    let (key, value) = text.split_once('=').ok_or(ArgumentError::MissingEqualsSign)?;
    Ok((key.into(), value.into()))
}

/// Parses `text`, the value of `flag`, as a JSON object.
pub fn parse_json_object(
    flag: &'static str,
    text: &str,
) -> Result<Map<String, Value>, ArgumentError> {
    serde_json::from_str(text).map_err(|_| ArgumentError::NotAnObject { flag })
}

/// Returns the profile that `--profile` names. Without a name, returns the only profile, or else
/// the default profile.
pub fn select_profile<'a>(
    config: &'a Config,
    name: Option<&str>,
) -> Result<&'a Profile, ArgumentError> {
    if name.is_none()
        && let [only_profile] = config.profiles.as_slice()
    {
        return Ok(only_profile);
    }
    let name = name.unwrap_or(toolgate_config::profile::DEFAULT_PROFILE_NAME);
    config.profiles.iter().find(|profile| profile.name == name).ok_or_else(|| {
        let names: Vec<_> = config.profiles.iter().map(|profile| profile.name.as_str()).collect();
        ArgumentError::UnknownProfile { choices: names.join(", ") }
    })
}
