//! Converts one operation to a tool.

use super::arguments::Arguments;
use super::document::{ConversionError, Document, Version};
use super::operation::{Operation, get_base_path};
use super::schema::{Direction, Translator};
use super::{Options, body, parameter, path, response, swagger};
use crate::catalog::{Settings, ToolDraft, build_endpoint_id};
use crate::json::{JsonExt, without_empty_members};
use serde_json::{Value, json};

/// Converts the operations of one document, and shares translated definitions between them.
pub struct ToolBuilder<'a> {
    service: &'a str,
    options: &'a Options,
    request_translator: Translator<'a>,
    response_translator: Translator<'a>,
}

impl<'a> ToolBuilder<'a> {
    /// Creates a builder for the operations of `document`.
    pub fn new(document: Document<'a>, settings: &'a Settings, options: &'a Options) -> Self {
        ToolBuilder {
            service: &settings.service,
            options,
            request_translator: Translator::new(
                document,
                Direction::Request,
                settings.compile_check,
            ),
            response_translator: Translator::new(
                document,
                Direction::Response,
                settings.compile_check,
            ),
        }
    }

    /// Converts `operation` to a tool named `name`.
    pub fn build_draft(
        &mut self,
        operation: &Operation,
        name: &str,
    ) -> Result<ToolDraft, ConversionError> {
        // Discard the warnings of a previous operation that failed to convert.
        self.request_translator.take_warnings();
        let declared = operation.collect_parameters()?;
        let (mut parameters, body) = match operation.document.version {
            Version::Swagger => swagger::upgrade_parameters(operation, &declared),
            _ => (
                declared,
                operation
                    .document
                    .follow_references(operation.fields.get_or_null("requestBody"))?
                    .clone(),
            ),
        };
        let path = path::normalize_path(operation.path, &mut parameters)?;
        let mut arguments =
            parameter::convert_parameters(&path, &parameters, &mut self.request_translator)?;
        let body = self.convert_body(operation, &body)?;
        arguments.extend(body.arguments);
        let arguments = Arguments::new(arguments);
        let path = arguments.rename_placeholders(&path);
        // Operations whose paths differ only after a `#` need distinct policy keys.
        let endpoint = (path != operation.path).then(|| self.add_base_path(&operation.key()));
        self.warn_on_repeated_base_path(operation, &path);
        let tags = operation.tags();
        let routing = json!({
            "domain": tags.first(),
            "semanticNamespace": self.service,
            "semanticKeywords": tags,
            "semanticWeight": 1.0,
            "sensitivityTier": "internal",
            "sourceProtocol": "openapi",
            "parameters": arguments.build_mappings(),
            "bodyMappingMode": arguments.has_body_fields().then_some("fields"),
            "contentType": body.content_type,
            "responseHeaders": response::list_visible_headers(operation),
        });
        let metadata = json!({
            "routing": without_empty_members(routing),
            "safety": infer_safety(&operation.method),
            "lifecycle": operation.fields.is_true("deprecated").then(|| json!({"status": "deprecated"})),
        });
        let tool = json!({
            "name": name,
            "description": operation.description(),
            "endpointId": build_endpoint_id(self.service, &operation.key()),
            "serviceId": self.service,
            "method": operation.method.to_uppercase(),
            "path": self.add_base_path(&path),
            "endpoint": endpoint,
            "inputSchema": self.request_translator.link_definitions(arguments.build_schema())?,
            "outputSchema": self.build_output_schema(operation),
            "toolMetadata": without_empty_members(metadata),
        });
        Ok(ToolDraft {
            source_location: operation.pointer.clone(),
            tool: without_empty_members(tool),
            warnings: self.request_translator.take_warnings(),
        })
    }

    fn convert_body(
        &mut self,
        operation: &Operation,
        request_body: &Value,
    ) -> Result<body::Body, ConversionError> {
        let body = body::convert_body(request_body, &mut self.request_translator)?;
        if body.arguments.is_empty() {
            return Ok(body::Body::default());
        }
        let method = operation.method.to_uppercase();
        match method.as_str() {
            "GET" | "HEAD" if request_body.is_true("required") => {
                Err(ConversionError::BodyNotAllowed(method))
            }
            "GET" | "HEAD" => {
                self.request_translator.add_warning(format!(
                    "its optional body is left out, since {method} takes none"
                ));
                Ok(body::Body::default())
            }
            _ => Ok(body),
        }
    }

    fn warn_on_repeated_base_path(&mut self, operation: &Operation, path: &str) {
        let repeats = |base: &str| {
            let rest = path.strip_prefix(base).filter(|_| !base.is_empty());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
        };
        let server_url = operation.resolve_server_url();
        let server_base = get_base_path(&server_url);
        let flag_base = self.add_base_path("");
        if flag_base.is_empty() && repeats(server_base) {
            self.request_translator.add_warning(format!(
                "its path repeats the server's {server_base}, which a backend's url does not add again"
            ));
        } else if repeats(&flag_base) || repeats(server_base) && flag_base.ends_with(server_base) {
            self.request_translator.add_warning(format!(
                "its path repeats --base-path, and becomes {flag_base}{path}: if the API has that part once, set `path` in an overlay"
            ));
        }
    }

    fn add_base_path(&self, path: &str) -> String {
        match self.options.base_path.trim_matches('/') {
            "" => path.into(),
            base_path => format!("/{base_path}{path}"),
        }
    }

    fn build_output_schema(&mut self, operation: &Operation) -> Option<Value> {
        if !self.options.output_schemas {
            return None;
        }
        response::build_output_schema(operation, &mut self.response_translator).unwrap_or_else(
            |error| {
                self.request_translator.add_warning(format!("it has no output schema: {error}"));
                None
            },
        )
    }
}

/// Returns the safety flags that HTTP semantics guarantee for `method`. A POST may or may not be
/// destructive, so that flag is left unset.
fn infer_safety(method: &str) -> Value {
    match method {
        "get" | "head" | "options" => json!({"read_only": true, "idempotent": true}),
        "put" => json!({"read_only": false, "idempotent": true}),
        "delete" => json!({"read_only": false, "idempotent": true, "destructive": true}),
        _ => json!({"read_only": false, "idempotent": false}),
    }
}
