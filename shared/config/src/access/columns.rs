//! One entry of `permission.col`.

use super::tokens::{format_scalar, split_tokens};
use serde_json::{Value, json};
use toolgate_validate::DiagnosticPath;

/// The columns that one entry of `permission.col` grants.
#[derive(Debug, PartialEq, Eq)]
pub enum ColumnGrant {
    /// Every column: `"*"`.
    All,
    /// Only the top-level fields with exactly these keys.
    Keep(Vec<String>),
    /// Everything except the fields, at any depth, that [`matches_removed_column`] selects.
    Remove(Vec<String>),
}

/// Whether the name `removed` in a removal list selects the field `key`, in any letter case.
///
/// An ASCII name selects only ASCII keys.
pub fn matches_removed_column(removed: &str, key: &str) -> bool {
    if removed.is_ascii() {
        return removed.eq_ignore_ascii_case(key);
    }
    fold_case(removed).eq(fold_case(key))
}

/// Converts to upper case first, so that `ß` equals `SS` and `ς` equals `σ`.
fn fold_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

/// The syntax in which a column list is configured.
#[derive(Clone, Copy, PartialEq)]
enum ListSyntax {
    /// A string such as `"id, name"`.
    Text,
    /// A YAML or JSON array.
    Array,
    /// A JSON array in a string, such as `'!["tags[]"]'`. Names may contain any punctuation.
    EmbeddedArray,
}

/// A column list, split into items but not yet interpreted.
struct ColumnList {
    syntax: ListSyntax,
    is_removal: bool,
    /// The array's elements, or the one string without its leading `!`.
    items: Vec<String>,
}

impl ColumnList {
    fn read(raw_list: &Value, at: &DiagnosticPath) -> ColumnList {
        let Value::String(text) = raw_list else {
            return ColumnList::from_array(raw_list, ListSyntax::Array, at);
        };
        let text = text.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        let is_removal = text.starts_with('!');
        let text = text.strip_prefix('!').unwrap_or(text);
        if let Ok(array @ Value::Array(_)) = serde_json::from_str(text) {
            let list = ColumnList::from_array(&array, ListSyntax::EmbeddedArray, at);
            return ColumnList { is_removal: is_removal || list.is_removal, ..list };
        }
        ColumnList { syntax: ListSyntax::Text, is_removal, items: vec![text.into()] }
    }

    fn from_array(array: &Value, syntax: ListSyntax, at: &DiagnosticPath) -> ColumnList {
        let elements = match array {
            Value::Array(elements) => elements.as_slice(),
            Value::Null => &[],
            scalar => std::slice::from_ref(scalar),
        };
        let mut items: Vec<String> = Vec::new();
        for element in elements {
            match format_scalar(element) {
                Some(item) => items.push(item.into_owned()),
                None => at.report_error(
                    format_args!("the column list contains {element}, which is not a name"),
                    "write a flat list of names, such as \"id,name\" or \"!iban,ssn\"",
                ),
            }
        }
        let is_removal = items.first().is_some_and(|item| item.trim_start().starts_with('!'));
        ColumnList { syntax, is_removal, items }
    }

    fn into_kept_columns(self, at: &DiagnosticPath) -> ColumnGrant {
        let names: Vec<String> = match self.syntax {
            ListSyntax::Text => {
                self.items.iter().flat_map(|text| split_tokens(text)).map(String::from).collect()
            }
            ListSyntax::Array | ListSyntax::EmbeddedArray => self.items,
        };
        if names == ["*"] {
            return ColumnGrant::All;
        }
        if names.is_empty() {
            at.report_error(
                "the column list is empty",
                "name the fields to keep, or write \"*\"; in YAML, quote a value that starts with `!`",
            );
        } else if names.iter().any(|name| name.starts_with('!') || name == "*") {
            at.report_error(
                "the column list mixes keeping and removing",
                "put one `!` in front to remove, or none to keep",
            );
        } else {
            for name in &names {
                if self.syntax == ListSyntax::Text || name.contains([';', '!']) {
                    check_name(name, self.syntax, "", at);
                }
            }
        }
        ColumnGrant::Keep(names)
    }

    /// Every plausible interpretation of the list is removed, because a miss would be a leak.
    fn into_removed_columns(self, at: &DiagnosticPath) -> ColumnGrant {
        let mut names: Vec<String> = Vec::new();
        let mut add_name = |name: &str| {
            if !name.is_empty() && !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        };
        let mut is_valid = true;
        for item in &self.items {
            if self.syntax != ListSyntax::Text {
                add_name(item.trim_start_matches('!'));
            }
            for part in item.split(',').map(str::trim).filter(|part| !part.is_empty()) {
                let words: Vec<&str> =
                    part.split_whitespace().map(|word| word.trim_start_matches('!')).collect();
                let whole_name = part.trim_start_matches('!').trim_start();
                if whole_name.is_empty() || words.contains(&"*") {
                    is_valid = false;
                    continue;
                }
                check_name(&words.join(" "), self.syntax, "!", at);
                if self.syntax == ListSyntax::Text {
                    words.into_iter().for_each(&mut add_name);
                }
                add_name(whole_name);
            }
        }
        if !is_valid || names.is_empty() {
            at.report_error(
                "the list of columns to remove is empty or has `*`",
                "name each field after the `!`",
            );
        }
        add_last_path_segments(&mut names, at);
        ColumnGrant::Remove(names)
    }
}

/// A name such as `customer.iban` was probably meant as a path, so `iban` is removed too.
fn add_last_path_segments(names: &mut Vec<String>, at: &DiagnosticPath) {
    for name in names.clone() {
        let Some((_, segment)) = name.rsplit_once(['.', '/']) else { continue };
        if segment.is_empty() || names.iter().any(|known| known == segment) {
            continue;
        }
        at.report_notice(
            format_args!("names are not paths, so `{segment}` is removed too, at every depth"),
            format_args!("write `{segment}` if that is what you mean"),
        );
        names.push(segment.into());
    }
}

/// Reports a name that is probably mistyped. `prefix` is the list's leading `!`, if it has one.
fn check_name(name: &str, syntax: ListSyntax, prefix: &str, at: &DiagnosticPath) {
    if name.contains(';') {
        at.report_error("`;` does not separate columns", "use commas or spaces");
    } else if syntax != ListSyntax::EmbeddedArray
        && let Some(character) = find_stray_character(name)
    {
        at.report_error(
            format_args!("the column name `{name}` contains {character:?}, which looks like a typo"),
            format_args!(
                "write bare names separated by commas, such as \"{prefix}iban,ssn\"; if a field has exactly this name, write the list as JSON in a string: '{prefix}{}'",
                json!([name])
            ),
        );
    }
}

/// Returns a character that is likelier to be list syntax than part of a field's name.
fn find_stray_character(name: &str) -> Option<char> {
    let is_stray = |c: &char| match c {
        ' ' | '_' | '-' | '.' | '/' | ':' | '@' | '$' | '#' | '%' | '\'' | '(' | ')' => false,
        // Typographic quotes and dashes, invisible characters, and full-width punctuation.
        '«' | '»' | '´' | '\u{ad}' | '\u{2000}'..='\u{206f}' | '\u{feff}' => true,
        '、' | '。' | '「' | '」' | '！' | '，' | '；' | '［' | '］' => true,
        _ => c.is_ascii() && !c.is_ascii_alphanumeric(),
    };
    if let Some(character) = name.chars().find(is_stray) {
        return Some(character);
    }
    if name.starts_with('(') || name.matches('(').count() != name.matches(')').count() {
        return name.chars().find(|c| matches!(c, '(' | ')'));
    }
    if name.split(' ').any(|word| word.starts_with('\'')) {
        return Some('\'');
    }
    name.chars().next_back().filter(|c| matches!(c, '.' | '/' | ':' | '\''))
}

impl ColumnGrant {
    pub(super) fn read(raw_grant: &Value, at: &DiagnosticPath) -> ColumnGrant {
        let list = ColumnList::read(raw_grant, at);
        if list.is_removal { list.into_removed_columns(at) } else { list.into_kept_columns(at) }
    }

    /// Whether the grant includes the top-level field `key` of a row.
    pub fn includes_column(&self, key: &str) -> bool {
        match self {
            ColumnGrant::Keep(names) => names.iter().any(|name| name == key),
            _ => self.includes_nested_field(key),
        }
    }

    /// Whether the grant includes a field `key` inside a column, or in the envelope of a page.
    pub fn includes_nested_field(&self, key: &str) -> bool {
        !self.get_removed_names().iter().any(|name| matches_removed_column(name, key))
    }

    /// Returns the names in a removal list, and none for any other grant.
    pub fn get_removed_names(&self) -> &[String] {
        match self {
            ColumnGrant::Remove(names) => names,
            ColumnGrant::All | ColumnGrant::Keep(_) => &[],
        }
    }
}
