//! Maps the keys and list items of a YAML or JSON text to their byte ranges.

use std::{collections::HashMap, ops::Range};

use serde_saphyr::granit_parser::{Event, Parser};

/// Byte ranges by dotted path. A nested key and its flat form (`a.b`) have the same dotted path.
#[derive(Debug, Default)]
pub struct SourceMap(HashMap<String, Range<usize>>);

/// A mapping or sequence that the parser has entered. `key` is set between a key and its value.
enum Container {
    Mapping { path: String, key: Option<String> },
    Sequence { path: String, item_count: usize },
}

impl SourceMap {
    /// Indexes `text` up to its first syntax error.
    pub fn new(text: &str) -> Self {
        let mut source_map = Self::default();
        let mut stack = Vec::new();
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
                stack.pop();
            }
            if !event.is_node() {
                continue;
            }
            let range = span.byte_range().unwrap_or_default();
            let path = match stack.last_mut() {
                Some(Container::Mapping { path, key }) => key.take().unwrap_or_else(|| {
                    let entry = format!("{path}.{}", event.scalar().map_or("", |(name, _)| name));
                    source_map.0.insert(entry.clone(), range);
                    key.insert(entry).clone()
                }),
                Some(Container::Sequence { path, item_count }) => {
                    let item = format!("{path}.{item_count}");
                    source_map.0.insert(item.clone(), range);
                    *item_count += 1;
                    item
                }
                None => String::new(),
            };
            match event {
                Event::MappingStart { .. } => stack.push(Container::Mapping { path, key: None }),
                Event::SequenceStart { .. } => {
                    stack.push(Container::Sequence { path, item_count: 0 })
                }
                _ => {}
            }
        }
        source_map
    }

    /// Returns the byte range of `path`, or of its nearest ancestor that occurs in the text.
    pub fn find_range(&self, path: &[String]) -> Option<Range<usize>> {
        (1..=path.len())
            .rev()
            .find_map(|depth| self.0.get(&format!(".{}", path.get(..depth)?.join("."))))
            .cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate<'a>(text: &'a str, path: &str) -> (usize, &'a str) {
        let path: Vec<_> = path.split('/').map(String::from).collect();
        let range = SourceMap::new(text).find_range(&path).unwrap();
        (text.get(..range.start).unwrap().matches('\n').count() + 1, text.get(range).unwrap())
    }

    #[test]
    fn nested_and_flat_keys_are_both_found() {
        assert_eq!(
            locate("a:\n  tools:\n    - name: x\n    - name: y\n      path: z\n", "a/tools/1/path"),
            (5, "path")
        );
        assert_eq!(
            locate("a.tools:\n  - name: x\n  - name: y\n    path: z\n", "a/tools/1/path"),
            (4, "path")
        );
    }

    #[test]
    fn missing_key_is_located_at_its_parent() {
        assert_eq!(locate("x: 1\nauth:\n  issuer: i\n", "auth/jwks/file"), (2, "auth"));
    }

    #[test]
    fn wide_characters_comments_aliases_and_crlf_do_not_shift_positions() {
        let text = "# é\r\na: &x {k: \"日本\"}\r\nb: *x\r\nc: [1, {\"d\": 2}]\r\n";
        assert_eq!(locate(text, "c/1/d"), (4, "\"d\""));
        assert_eq!(locate(text, "b/k"), (3, "b"));
    }
}
