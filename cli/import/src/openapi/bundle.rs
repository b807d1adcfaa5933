//! Combines an OpenAPI document and the files that it references into one JSON tree.

use crate::input::{self, FileError, FileErrorKind};
use crate::json;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The top-level key under which the referenced files are stored.
const FILES_KEY: &str = "x-files";

/// Reads `file` and every file that it references, and rewrites each `$ref` to point into the
/// result.
///
/// Only files in or below the document's directory are read, and no URL is fetched, so that an
/// untrusted document cannot copy other local files into a catalog. Other references are unchanged.
pub fn read_bundle(file: &Path) -> Result<Value, FileError> {
    let mut root = input::read_document(file)?;
    let Ok(main_file) = file.canonicalize() else { return Ok(root) };
    let mut bundle = Bundle {
        directory: main_file.parent().unwrap_or(&main_file).into(),
        files: vec![main_file.clone()],
    };
    bundle.rewrite_references(&mut root, &main_file);
    let mut next_index = 1;
    while let Some(file) = bundle.files.get(next_index).cloned() {
        let mut contents = match input::read_document(&file) {
            // Documents also reference Markdown files and code samples.
            Err(FileError { kind: FileErrorKind::Syntax(_), .. }) if !is_yaml_or_json(&file) => {
                Value::Null
            }
            other => other?,
        };
        bundle.rewrite_references(&mut contents, &file);
        json::set_value(
            &mut root,
            &bundle.get_key_path(&file).each_ref().map(String::as_str),
            contents,
        );
        next_index += 1;
    }
    Ok(root)
}

fn is_yaml_or_json(file: &Path) -> bool {
    file.extension()
        .is_some_and(|extension| extension == "json" || extension == "yaml" || extension == "yml")
}

struct Bundle {
    directory: PathBuf,
    /// Every file found so far, starting with the main file.
    files: Vec<PathBuf>,
}

impl Bundle {
    /// Returns the location of `file` in the tree. The extension is a separate key, because the
    /// last key becomes the schema's name in `$defs`.
    fn get_key_path(&self, file: &Path) -> [String; 3] {
        let name = file.strip_prefix(&self.directory).unwrap_or(file);
        let extension = name.extension().unwrap_or_default().to_string_lossy();
        [
            FILES_KEY.into(),
            format!(".{extension}"),
            name.with_extension("").to_string_lossy().into(),
        ]
    }

    fn rewrite_references(&mut self, value: &mut Value, current_file: &Path) {
        if let Some(Value::String(reference)) = value.get_mut("$ref")
            && let Some(local_reference) = self.localize_reference(reference, current_file)
        {
            *reference = local_reference;
        }
        for child in json::children_mut(value) {
            self.rewrite_references(child, current_file);
        }
    }

    /// Returns `reference` as a fragment within the tree, and queues its file for reading. Returns
    /// `None` if the file is missing or outside the directory.
    fn localize_reference(&mut self, reference: &str, current_file: &Path) -> Option<String> {
        let (name, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let file = match name {
            "" => current_file.into(),
            name => current_file
                .with_file_name(&*percent_decode_str(name).decode_utf8_lossy())
                .canonicalize()
                .ok()?,
        };
        if self.files.first() == Some(&file) {
            return Some(format!("#{fragment}"));
        }
        if !file.starts_with(&self.directory) || !file.is_file() {
            return None;
        }
        let local_reference = format!(
            "#{}{fragment}",
            json::build_pointer(&self.get_key_path(&file)).replace('%', "%25")
        );
        if !self.files.contains(&file) {
            self.files.push(file);
        }
        Some(local_reference)
    }
}
