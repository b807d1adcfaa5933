//! `tools/list`, joined from entries that are serialized once.

use crate::masking::advertise_output_schema;
use crate::message::get_non_null_members;
use crate::response::finish_list;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;
use toolgate_config::endpoint::Endpoint;
use toolgate_json::{Json, ObjectWriter};
use toolgate_protocol::digest::{Key, derive_key};
use toolgate_protocol::{Reason, Revision, RpcError, ToolFingerprints};
use toolgate_validate::Tool;

/// The serialized tools of one profile, for legacy or for stateless clients.
pub struct Listing {
    /// Every entry, each after a comma, so that consecutive tools are one slice.
    text: Vec<u8>,
    /// In the order of the profile's tools.
    entries: Vec<ListingEntry>,
    /// Each fingerprint with its index in `entries`, sorted.
    indexes_by_fingerprint: Vec<(u64, usize)>,
    /// For each entry, the text that a query is matched against.
    haystacks: OnceCell<Vec<String>>,
}

struct ListingEntry {
    tool: Arc<Tool>,
    /// A copy of the tool's, which keeps a scan of the list within this vector.
    fingerprint: u64,
    /// Its range of `text`, with the leading comma.
    range: Range<usize>,
}

/// The part of the list that a request asks for.
pub struct Selection {
    query: Option<String>,
    /// The name of the last tool on the previous page.
    after: Option<String>,
}

fn encode_cursor(name: &str) -> String {
    BASE64.encode([&derive_key(&[b"cursor", name.as_bytes()])[..], name.as_bytes()].concat())
}

fn decode_cursor(cursor: Json) -> Option<String> {
    let cursor = cursor.decode_string()?;
    let bytes = BASE64.decode(&*cursor).ok()?;
    let name = String::from_utf8(bytes.get(size_of::<Key>()..)?.into()).ok()?;
    (encode_cursor(&name) == cursor).then_some(name)
}

impl Selection {
    pub fn parse(params: Json, is_stateless: bool) -> Result<Selection, RpcError> {
        let [cursor, query, intent] = get_non_null_members(params, ["cursor", "query", "intent"]);
        if is_stateless && query.or(intent).is_some() {
            let message = "`query` and `intent` are not part of this revision";
            return Err(RpcError::new(Reason::InvalidParams, message).with_status(400));
        }
        let mut selection = Selection { query: None, after: None };
        for value in [query, intent].into_iter().flatten() {
            let Some(text) = value.decode_string() else {
                return Err(RpcError::new(
                    Reason::InvalidParams,
                    "`query` and `intent` must be strings",
                ));
            };
            if selection.query.is_none() && !text.trim().is_empty() {
                selection.query = Some(text.trim().to_lowercase());
            }
        }
        if let Some(cursor) = cursor {
            let name = decode_cursor(cursor)
                .ok_or_else(|| RpcError::new(Reason::InvalidCursor, "Invalid cursor"))?;
            selection.after = Some(name);
        }
        Ok(selection)
    }
}

impl Listing {
    pub fn new(tools: &[Arc<Tool>], is_stateless: bool) -> Listing {
        let mut text = Vec::new();
        let mut entries = Vec::with_capacity(tools.len());
        for tool in tools {
            let start = text.len();
            text.push(b',');
            write_entry(tool, is_stateless, &mut ObjectWriter::new(&mut text));
            entries.push(ListingEntry {
                tool: tool.clone(),
                fingerprint: tool.fingerprint,
                range: start..text.len(),
            });
        }
        let mut indexes_by_fingerprint: Vec<_> =
            tools.iter().map(|tool| tool.fingerprint).zip(0..).collect();
        indexes_by_fingerprint.sort_unstable();
        Listing { text, entries, indexes_by_fingerprint, haystacks: OnceCell::new() }
    }

    /// Iterates over the indexes of `tools`. A tool whose fingerprint differs here is left out.
    pub fn iter_indexes(&self, tools: &ToolFingerprints) -> impl Iterator<Item = usize> {
        let mut next_index = 0;
        tools.iter().filter_map(move |fingerprint| {
            let index = match self.entries.get(next_index) {
                Some(entry) if entry.fingerprint == fingerprint => next_index,
                _ => self.find_index(fingerprint)?,
            };
            next_index = index + 1;
            Some(index)
        })
    }

    /// Writes one tool's entry, and returns it open for further members.
    pub fn open_entry<'a>(&self, index: usize, output: &'a mut Vec<u8>) -> ObjectWriter<'a> {
        let entry = self.entries.get(index);
        let without_comma_and_brace =
            entry.and_then(|entry| self.text.get(entry.range.start + 1..entry.range.end - 1));
        output.extend_from_slice(without_comma_and_brace.unwrap_or_default());
        ObjectWriter::resume(output)
    }

    /// Writes the members of a `tools/list` result.
    pub fn write_page(
        &self,
        visible: &ToolFingerprints,
        selection: &Selection,
        endpoint: &Endpoint,
        revision: Revision,
        result: &mut ObjectWriter,
    ) {
        let first_index = match &selection.after {
            Some(after) => self.entries.partition_point(|entry| entry.tool.name <= *after),
            None => 0,
        };
        let mut selected = self.iter_indexes(visible).filter(|index| {
            *index >= first_index
                && selection.query.as_ref().is_none_or(|query| self.matches_query(*index, query))
        });
        let page = selected.by_ref().take(endpoint.stateless.max_tools_list_items);
        let mut ranges = Vec::<Range<usize>>::new();
        let mut last_entry = None;
        for entry in page.filter_map(|index| self.entries.get(index)) {
            match ranges.last_mut() {
                Some(range) if range.end == entry.range.start => range.end = entry.range.end,
                Some(_) => ranges.push(entry.range.clone()),
                None => ranges.push(entry.range.start + 1..entry.range.end),
            }
            last_entry = Some(entry);
        }
        let output = result.write_key("tools");
        output.reserve(ranges.iter().map(Range::len).sum::<usize>() + 512);
        output.push(b'[');
        for range in ranges {
            output.extend_from_slice(self.text.get(range).unwrap_or_default());
        }
        output.push(b']');
        if selected.next().is_some()
            && let Some(entry) = last_entry
        {
            result.write_string("nextCursor", &encode_cursor(&entry.tool.name));
        }
        finish_list(result, endpoint, revision);
    }

    fn find_index(&self, fingerprint: u64) -> Option<usize> {
        let position = self
            .indexes_by_fingerprint
            .binary_search_by_key(&fingerprint, |(known, _)| *known)
            .ok()?;
        self.indexes_by_fingerprint.get(position).map(|(_, index)| *index)
    }

    fn matches_query(&self, index: usize, query: &str) -> bool {
        let haystacks = self
            .haystacks
            .get_or_init(|| self.entries.iter().map(|entry| build_haystack(&entry.tool)).collect());
        !query.contains('\0')
            && haystacks.get(index).is_some_and(|haystack| haystack.contains(query))
    }
}

fn write_entry(tool: &Tool, is_stateless: bool, entry: &mut ObjectWriter) {
    // A legacy client fails the whole list on an output schema that is not an object's.
    let output = tool.output.as_ref().filter(|schema| is_stateless || schema.is_object);
    entry
        .write_string("name", &tool.name)
        .write_optional_string("title", tool.title.as_deref())
        .write_string("description", &tool.description);
    entry
        .write_json("inputSchema", tool.input.schema.advertised_text())
        .write_optional_json("outputSchema", output.map(advertise_output_schema).as_deref());
    let safety = &tool.safety;
    let hints = [
        ("readOnlyHint", safety.read_only),
        ("destructiveHint", safety.destructive),
        ("idempotentHint", safety.idempotent),
    ];
    if hints.iter().any(|(_, flag)| flag.is_some()) {
        let mut annotations = entry.begin_object("annotations");
        for (hint, flag) in hints {
            annotations
                .write_optional_json(hint, flag.map(|flag| if flag { "true" } else { "false" }));
        }
    }
}

/// The searchable fields in lower case, separated by NUL so that no match spans two.
fn build_haystack(tool: &Tool) -> String {
    let routing = &tool.metadata.routing;
    let texts = [
        &tool.endpoint_id,
        &routing.domain,
        &routing.semantic_namespace,
        &routing.semantic_description,
    ];
    let labels = [
        routing.source_protocol.map(|protocol| protocol.as_str()),
        tool.safety.tier.map(|tier| tier.as_str()),
    ];
    let metadata_values: Vec<_> = Json::new_unchecked(&tool.metadata_text)
        .get_members(["safety", "lifecycle"])
        .into_iter()
        .flatten()
        .flat_map(Json::collect_members)
        .map(|(_, value)| value.to_unquoted_text())
        .collect();
    let fields = [&tool.name, &tool.description]
        .into_iter()
        .chain(texts.into_iter().flatten())
        .chain(&routing.semantic_keywords);
    let fields = fields
        .map(String::as_str)
        .chain(labels.into_iter().flatten())
        .chain(metadata_values.iter().map(|value| &**value));
    fields.collect::<Vec<_>>().join("\0").to_lowercase()
}
