//! Reads the files that a config references: key sets, certificates and private keys.

use std::{collections::BTreeMap, io, path::Path};

use serde_json::Value;
use toolgate_config::{Problem, ProblemCode, Severity};
use toolgate_envoy::File;

use super::{merge::KeyPath, watcher::FileWatcher};

/// The settings whose value is a file name. `*` matches any key.
const FILE_SETTINGS: [&str; 6] = [
    "auth.jwks.file",
    "auth.mtls.ca",
    "auth.mtls.cert",
    "auth.mtls.key",
    "backends.*.ca",
    "backends.*.credential.tokenCa",
];

#[derive(Debug, thiserror::Error)]
enum FileError {
    #[error("cannot be read: {0}")]
    Read(#[from] io::Error),
    #[error("is not a JSON Web Key Set")]
    NotKeySet,
    #[error("is not in PEM form")]
    NotPem,
}

/// Returns true if `document` has the shape of a JSON Web Key Set.
pub fn is_key_set(document: &Value) -> bool {
    document.get("keys").is_some_and(Value::is_array)
}

/// Resolves each relative file name in `document` against `directory`.
pub fn resolve_relative_paths(document: &mut Value, directory: &Path) {
    visit_file_names(document, &mut |_, name| {
        *name = directory.join(&name).to_string_lossy().into_owned()
    });
}

/// Reads every file that `document` references, and returns them by their name in the document.
/// Adds an error to `problems` for each file that is unreadable or has the wrong format.
pub fn read_referenced_files(
    document: &mut Value,
    base_directory: &Path,
    watcher: &mut FileWatcher,
    problems: &mut Vec<Problem>,
) -> BTreeMap<String, File> {
    let mut files = BTreeMap::new();
    visit_file_names(document, &mut |setting, name| {
        let path = base_directory.join(&name);
        let expects_key_set = setting.last().is_some_and(|key| key == "file");
        match read_key_file(&path, expects_key_set, watcher) {
            Ok(text) => {
                files.insert(name.clone(), File { path, text });
            }
            Err(error) => problems.push(Problem {
                severity: Severity::Error,
code: ProblemCode::Other,
                path: setting.to_vec(),
                tool: None,
                message: format!("{} {error}", path.display()),
                fix: match error {
                    FileError::Read(_) => {
                        "a relative path starts at the directory of the config file that contains it"
                    }
                    FileError::NotKeySet => {
                        r#"save your issuer's `jwks_uri` document, like {"keys": [{"kty": ...}]}"#
                    }
                    FileError::NotPem => "convert it with `openssl x509` or `openssl pkey`",
                }
                .into(),
            }),
        }
    });
    files
}

fn read_key_file(
    path: &Path,
    expects_key_set: bool,
    watcher: &mut FileWatcher,
) -> Result<String, FileError> {
    let text = watcher.read_file(path)?;
    if !expects_key_set {
        return if text.contains("-----BEGIN ") { Ok(text) } else { Err(FileError::NotPem) };
    }
    let has_key =
        serde_json::from_str(&text).is_ok_and(|set: Value| set.pointer("/keys/0/kty").is_some());
    if has_key { Ok(text) } else { Err(FileError::NotKeySet) }
}

/// Calls `visitor` with the key path and value of each file setting, including those in profiles.
fn visit_file_names(document: &mut Value, visitor: &mut dyn FnMut(&[String], &mut String)) {
    for setting in FILE_SETTINGS {
        for pattern in [setting.to_owned(), format!("profiles.*.{setting}")] {
            let segments: Vec<&str> = pattern.split('.').collect();
            visit_matches(document, &segments, &mut KeyPath::new(), visitor);
        }
    }
}

fn visit_matches(
    value: &mut Value,
    pattern: &[&str],
    key_path: &mut KeyPath,
    visitor: &mut dyn FnMut(&[String], &mut String),
) {
    match (value, pattern) {
        (Value::String(name), []) => visitor(key_path, name),
        (Value::Object(members), [segment, rest @ ..]) => {
            for (key, member) in
                members.iter_mut().filter(|(key, _)| *segment == "*" || key == segment)
            {
                key_path.push(key.clone());
                visit_matches(member, rest, key_path, visitor);
                key_path.pop();
            }
        }
        _ => {}
    }
}
