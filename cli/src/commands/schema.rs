//! `toolgate schema`: prints the JSON Schema of the config.

use std::io::{self, Write};

use schemars::generate::SchemaSettings;
use serde_json::Value;
use toolgate_config::Document;

use crate::Result;

/// Prints the schema to stdout.
pub fn execute() -> Result {
    Ok(writeln!(io::stdout(), "{:#}", build_schema())?)
}

/// Generates the schema in draft 7, the version that editors support.
fn build_schema() -> Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Document>();
    schema.insert("title".into(), "toolgate".into());
    // Flat keys (`mcp-router.tools`) and `x-` keys for YAML anchors are removed before
    // deserialization, so the generated schema does not include them.
    let key_pattern = format!(r"^(x-|({})\.)", Document::SECTIONS.join("|"));
    schema.insert("patternProperties".into(), [(key_pattern, true)].into_iter().collect());
    schema.to_value()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn published_schema_is_up_to_date() {
        let published: Value =
            serde_json::from_str(include_str!("../../../docs/config.schema.json")).unwrap();
        assert!(
            published == build_schema(),
            "run `cargo run -p toolgate-cli -- schema > docs/config.schema.json`"
        );
    }
}
