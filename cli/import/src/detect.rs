//! Detects files in another program's format, so that `toolgate check` can suggest an importer.

use crate::{input, light_gateway, mcp_runtime};
use serde_json::Value;
use std::path::PathBuf;

/// A file that `toolgate import` can convert.
#[derive(Debug)]
pub struct ImportableFile {
    /// The file's path.
    pub path: PathBuf,
    /// The subcommand of `toolgate import` that converts it.
    pub importer: &'static str,
}

/// Returns the first file in `paths`, which may include directories, that an importer recognizes.
pub fn find_importable_file(paths: &[PathBuf]) -> Option<ImportableFile> {
    let files = input::expand_directories(paths, |_| true).ok()?;
    files.into_iter().find_map(|path| {
        let importer = detect_importer(&input::read_documents(&path).ok()?)?;
        Some(ImportableFile { path, importer })
    })
}

fn detect_importer(documents: &[Value]) -> Option<&'static str> {
    if documents.iter().any(is_openapi) {
        Some("openapi")
    } else if documents.iter().any(mcp_runtime::is_recognized) {
        Some("mcp-runtime")
    } else if documents.iter().any(light_gateway::is_recognized) {
        Some("light-gateway")
    } else {
        None
    }
}

fn is_openapi(document: &Value) -> bool {
    document.get("openapi").is_some() || document.get("swagger").is_some()
}

#[cfg(test)]
mod tests {
    fn detect_importer(text: &str) -> Option<&'static str> {
        super::detect_importer(&crate::input::parse_documents(text).unwrap())
    }

    #[test]
    fn each_format_is_matched_to_its_importer() {
        let light_gateway_files = [
            "enabled: ${mcp-router.enabled:true}",
            "server.httpPort: 1\nmcp-router.tools: []",
            "rule: {ruleBodies: {a: {conditions: [{operatorCode: NIL}]}}}",
            r#"tools: '[{"toolMetadata": {"routing": {"sensitivityTier": "Internal-Only"}}}]'"#,
        ];
        for text in light_gateway_files {
            assert_eq!(detect_importer(text), Some("light-gateway"), "{text}");
        }
        assert_eq!(
            detect_importer("kind: ConfigMap\n---\nkind: MCPAccessGrant"),
            Some("mcp-runtime")
        );
        assert_eq!(detect_importer("swagger: 2.0"), Some("openapi"));
        assert_eq!(
            detect_importer(
                "mcp-router.tools: [{name: a, pth: /b, description: 'uses ${HOME}'}]\nx-a.b: 1"
            ),
            None
        );
    }
}
