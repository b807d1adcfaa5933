//! The operations of a document, with the settings that they inherit from their path item and from
//! the document.

use super::document::{ConversionError, Document, Version};
use super::masks;
use crate::json::{self, JsonExt, scalar_to_string};
use crate::note::Note;
use serde_json::Value;

const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

/// One HTTP method of one path.
pub struct Operation<'a> {
    pub document: Document<'a>,
    /// The JSON pointer to the operation.
    pub pointer: String,
    /// The key in `paths`.
    pub path: &'a str,
    /// The HTTP method, in lowercase.
    pub method: String,
    /// The Operation Object.
    pub fields: &'a Value,
    path_item: &'a Value,
}

/// Returns the document's operations, and adds a note for each one that is skipped.
pub fn collect_operations<'a>(document: Document<'a>, notes: &mut Vec<Note>) -> Vec<Operation<'a>> {
    let mut operations = Vec::new();
    for (path, path_item) in
        document.root.iter_members("paths").filter(|(path, _)| !path.starts_with("x-"))
    {
        let path_item = document.follow_references(path_item).unwrap_or_else(|error| {
            notes.push(Note::skipped(json::build_pointer(&["paths", path]), error));
            &Value::Null
        });
        for (key, fields) in path_item.as_object().into_iter().flatten() {
            let method = key.to_ascii_lowercase();
            let pointer = json::build_pointer(&["paths", path, key]);
            match document.follow_references(fields) {
                _ if key == "additionalOperations" => {
                    notes.push(Note::skipped(pointer, "these methods cannot be sent"))
                }
                _ if !METHODS.contains(&method.as_str()) => {}
                Ok(fields) if fields.is_object() => operations.push(Operation {
                    document,
                    pointer,
                    path,
                    method,
                    fields,
                    path_item,
                }),
                Ok(_) => notes.push(Note::skipped(pointer, "the operation is not a mapping")),
                Err(error) => notes.push(Note::skipped(pointer, error)),
            }
        }
    }
    operations
}

/// Returns the path of a server URL, without a trailing slash.
pub fn get_base_path(url: &str) -> &str {
    let after_scheme = url.split_once("//").map_or(url, |(_, rest)| rest);
    after_scheme.trim_start_matches(|c| c != '/').trim_end_matches('/')
}

impl<'a> Operation<'a> {
    /// Returns `PATH@METHOD`, which is unique in the document.
    pub fn key(&self) -> String {
        format!("{}@{}", self.path, self.method)
    }

    /// Returns the `operationId`.
    pub fn id(&self) -> Option<String> {
        scalar_to_string(self.fields.get_or_null("operationId"))
    }

    /// Returns the `operationId` if it is usable as a tool name, and otherwise the method and path.
    pub fn choose_name(&self) -> String {
        let id = self.id().filter(|id| id.is_ascii() && id.contains(char::is_alphanumeric));
        id.unwrap_or_else(|| format!("{} {}", self.method, self.path.replace('{', " by ")))
    }

    /// Returns the operation's tags.
    pub fn tags(&self) -> Vec<String> {
        self.fields.get_array("tags").iter().filter_map(scalar_to_string).collect()
    }

    /// Returns the summary and description. Falls back to those of the path item, then to the
    /// method and path.
    pub fn description(&self) -> String {
        let summary = self.fields.get_text("summary");
        let description = self.fields.get_text("description");
        if let (Some(summary), Some(description)) = (summary, description)
            && !description.starts_with(summary)
        {
            return format!("{summary}\n\n{description}");
        }
        let text = description
            .or(summary)
            .or(self.path_item.get_text("summary"))
            .or(self.path_item.get_text("description"));
        match text {
            Some(text) => text.into(),
            None => format!("{} {}", self.method.to_uppercase(), self.path),
        }
    }

    /// Returns the URL of the operation's first server, with each variable set to its default.
    pub fn resolve_server_url(&self) -> String {
        let root = self.document.root;
        if self.document.version == Version::Swagger {
            return ["host", "basePath"].map(|key| root.get_text(key).unwrap_or_default()).concat();
        }
        let server = [self.fields, self.path_item, root]
            .into_iter()
            .find_map(|level| level.get_array("servers").first());
        let server = server.unwrap_or(&Value::Null);
        let mut url = server.get_text("url").unwrap_or_default().to_owned();
        for (name, variable) in server.iter_members("variables") {
            let default = scalar_to_string(variable.get_or_null("default")).unwrap_or_default();
            url = url.replace(&format!("{{{name}}}"), &default);
        }
        url
    }

    /// Returns the parameters of the path item and of the operation. The latter override those with
    /// the same name and location.
    pub fn collect_parameters(&self) -> Result<Vec<Value>, ConversionError> {
        let get_identity = |parameter: &Value| {
            let location = parameter.get_text("in")?.to_owned();
            let name = scalar_to_string(parameter.get_or_null("name"))?;
            Some((if location == "header" { name.to_ascii_lowercase() } else { name }, location))
        };
        let mut parameters: Vec<Value> = Vec::new();
        for declared in
            self.path_item.get_array("parameters").iter().chain(self.fields.get_array("parameters"))
        {
            let parameter =
                masks::inherit_masks(declared, self.document.follow_references(declared)?);
            let identity = Some(get_identity(&parameter).ok_or(ConversionError::UnnamedParameter)?);
            parameters.retain(|other| get_identity(other) != identity);
            parameters.push(parameter);
        }
        Ok(parameters)
    }
}
