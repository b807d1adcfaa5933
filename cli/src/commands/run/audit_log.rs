//! Prints Envoy's audit log, as JSON or as one readable line for each call.

use std::io::{self, BufRead, BufReader, Read, Write};

use serde_json::{Map, Value};

/// The fields that start a line, without their names. The rest follow as `name=value`.
const LEADING_FIELDS: [&str; 4] = ["time", "method", "tool", "outcome"];
/// The fields that are printed only with `--json`.
const OMITTED_FIELDS: [&str; 3] = ["digest", "configDigest", "endpointId"];

/// Copies `log` to stdout until Envoy closes it. Records are reformatted unless `as_json` is set.
pub fn copy_to_stdout(log: impl Read, as_json: bool) {
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let record = String::from_utf8_lossy(&line);
        let readable = if as_json { None } else { format_record(&record) };
        // If stdout is closed, the log must still be drained, or Envoy would buffer it.
        _ = writeln!(io::stdout(), "{}", readable.as_deref().unwrap_or(&record));
    }
}

fn format_record(record: &str) -> Option<String> {
    let mut fields: Map<String, Value> = serde_json::from_str(record).ok()?;
    fields.retain(|name, value| {
        !OMITTED_FIELDS.contains(&name.as_str()) && !value.is_null() && value != "" && value != "-"
    });
    let mut columns: Vec<_> = LEADING_FIELDS
        .iter()
        .filter_map(|name| Some(format_value(&fields.shift_remove(*name)?)))
        .collect();
    columns.extend(fields.iter().map(|(name, value)| format!("{name}={}", format_value(value))));
    Some(columns.join(" "))
}

/// Formats one field's value. Callers control some values, so one that could be read as another
/// field or line is quoted.
fn format_value(value: &Value) -> String {
    match value {
        Value::String(text)
            if text.chars().all(|c| c.is_ascii_graphic() && c != '"' && c != '=') =>
        {
            text.clone()
        }
        Value::String(text) => format!("{text:?}"),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_starts_with_the_leading_fields() {
        let record = r#"{"time":"T","caller":"al","outcome":"ok","tool":"t","cluster":"","digest":"d","status":200}"#;
        assert_eq!(format_record(record).unwrap(), "T t ok caller=al status=200");
    }

    #[test]
    fn caller_text_cannot_forge_a_line_or_inject_terminal_escapes() {
        let record = r#"{"tool":"a\nb ok\u001b[2J","caller":"x status=200"}"#;
        assert_eq!(format_record(record).unwrap(), r#""a\nb ok\u{1b}[2J" caller="x status=200""#);
    }
}
