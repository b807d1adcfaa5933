//! Compares the SSE parser with a reference parser. The input is one byte that seeds the chunk
//! sizes, a one-byte event size limit, and then the stream.

use crate::chunks::split_into_chunks;
use toolgate_router::sse::Parser;

pub fn check_input(input: &[u8]) {
    let [chunk_seed, limit, stream @ ..] = input else { return };
    let expected = parse_with_reference(stream);
    let limit = usize::from(*limit);
    assert_eq!(Parser::parse_complete(stream), expected);
    assert_eq!(
        parse_chunks(split_into_chunks(stream, *chunk_seed), stream.len()),
        ParsedStream { events: expected.clone(), is_within_limit: true }
    );
    let limited = parse_chunks(split_into_chunks(stream, *chunk_seed), limit);
    assert_eq!(limited, parse_chunks([stream].into_iter(), limit));
    assert!(
        expected.starts_with(&limited.events)
            && limited.events.iter().all(|data| data.len() <= limit)
    );
}

#[derive(Debug, PartialEq)]
struct ParsedStream {
    events: Vec<Vec<u8>>,
    is_within_limit: bool,
}

fn parse_chunks<'a>(mut chunks: impl Iterator<Item = &'a [u8]>, limit: usize) -> ParsedStream {
    let mut parser = Parser::new(limit);
    let mut events = Vec::new();
    let is_within_limit = chunks.all(|chunk| parser.push(chunk, &mut events).is_ok());
    ParsedStream { events, is_within_limit }
}

/// Returns the non-blank `message` events, as the HTML standard defines them. The `sse-stream`
/// crate is unsuitable: it rejects a line with no colon, and a second `event` line.
fn parse_with_reference(stream: &[u8]) -> Vec<Vec<u8>> {
    // One character for each byte, since the parser leaves UTF-8 to whoever reads the data.
    let bytes = stream.strip_prefix("\u{feff}".as_bytes()).unwrap_or(stream);
    let text: String = bytes.iter().copied().map(char::from).collect();
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut events = Vec::new();
    let mut data = Vec::new();
    let mut event_type = "";
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.trim_prefix(' ');
        match field {
            "data" => data.push(value),
            "event" => event_type = value,
            _ if line.is_empty() => {
                let joined = data.join("\n");
                if matches!(event_type, "" | "message") && !joined.trim_ascii().is_empty() {
                    events.push(joined.chars().map(|c| c as u8).collect());
                }
                data.clear();
                event_type = "";
            }
            _ => {}
        }
    }
    events
}
