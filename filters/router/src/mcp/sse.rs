//! Server-sent events, from chunks that may be split at any byte.

use memchr::memchr2;
use toolgate_stage::{Direction, MemoryReservation, Overflow};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// An incremental parser of server-sent events, which yields the data of each `message` event.
pub struct Parser {
    /// The data lines of the event so far, each with a line feed after it, then the incomplete line.
    buffer: Vec<u8>,
    line_start: usize,
    /// The last byte was a carriage return, which a line feed may complete.
    is_after_carriage_return: bool,
    is_first_line: bool,
    /// The event has a type other than `message`.
    has_other_type: bool,
    max_event_bytes: usize,
    reservation: MemoryReservation,
}

impl Parser {
    /// Creates a parser for events of at most `max_event_bytes` bytes each.
    pub fn new(max_event_bytes: usize) -> Parser {
        Parser {
            buffer: Vec::new(),
            line_start: 0,
            is_after_carriage_return: false,
            is_first_line: true,
            has_other_type: false,
            max_event_bytes,
            reservation: MemoryReservation::new(Direction::Response),
        }
    }

    /// Appends the data of each `message` event that this chunk completes.
    pub fn push(&mut self, mut chunk: &[u8], events: &mut Vec<Vec<u8>>) -> Result<(), Overflow> {
        while !chunk.is_empty() {
            if std::mem::take(&mut self.is_after_carriage_return) {
                chunk = chunk.strip_prefix(b"\n").unwrap_or(chunk);
            }
            let (text, rest) = chunk
                .split_at_checked(memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len()))
                .unwrap_or_default();
            if self.buffer.len() + text.len() > self.max_event_bytes {
                return Err(Overflow::Limit);
            }
            self.buffer.extend_from_slice(text);
            let Some((ending, rest)) = rest.split_first() else { break };
            self.is_after_carriage_return = *ending == b'\r';
            chunk = rest;
            events.extend(self.end_line());
        }
        self.reservation.resize(self.buffer.len())
    }

    /// Returns the data of each `message` event in the complete `stream`.
    pub fn parse_complete(stream: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        let _ = Parser::new(usize::MAX).push(stream, &mut events);
        events
    }

    /// Whether no event is partly received.
    pub fn is_between_events(&self) -> bool {
        self.buffer.is_empty()
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let raw_line = self.buffer.get(self.line_start..).unwrap_or_default();
        let line = raw_line.strip_prefix(BOM).filter(|_| self.is_first_line).unwrap_or(raw_line);
        self.is_first_line = false;
        if line.is_empty() {
            self.buffer.truncate(std::mem::take(&mut self.line_start).saturating_sub(1));
            let data = std::mem::take(&mut self.buffer);
            let has_other_type = std::mem::take(&mut self.has_other_type);
            return if has_other_type || data.trim_ascii().is_empty() { None } else { Some(data) };
        }
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let field = parts.next().unwrap_or_default();
        let value = parts.next().unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);
        if field == b"data" {
            let name_end = self.buffer.len() - value.len();
            self.buffer.drain(self.line_start..name_end);
            self.buffer.push(b'\n');
            self.line_start = self.buffer.len();
        } else {
            if field == b"event" {
                self.has_other_type = !matches!(value, b"" | b"message");
            }
            self.buffer.truncate(self.line_start);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    /// Appends a random event to `stream`. Returns its data, if the parser must yield it.
    fn append_random_event(
        rng: &mut Rng,
        line_ending: &str,
        stream: &mut String,
    ) -> Option<Vec<u8>> {
        let first_lines = ["", "event: message", "event:ping", ": comment", "id: 7", "retry: 1"];
        let first_line = rng.choice(first_lines).unwrap();
        if !first_line.is_empty() {
            *stream += &format!("{first_line}{line_ending}");
        }
        let mut data_lines = Vec::new();
        for _ in 0..rng.u8(..3) {
            let data = rng.choice(["{\"a\":1}", "é: x", " leading space", "data:"]).unwrap();
            let space = if rng.bool() || data.starts_with(' ') { " " } else { "" };
            *stream += &format!("data:{space}{data}{line_ending}");
            data_lines.push(data);
        }
        *stream += line_ending;
        if data_lines.is_empty() || first_line == "event:ping" {
            return None;
        }
        Some(data_lines.join("\n").into_bytes())
    }

    #[test]
    fn events_are_the_same_for_any_line_ending_and_any_split() {
        let mut rng = Rng::with_seed(7);
        for _ in 0..3000 {
            let line_ending = rng.choice(["\n", "\r\n", "\r"]).unwrap();
            let mut stream = String::from(if rng.bool() { "\u{feff}" } else { "" });
            let mut expected = Vec::new();
            for _ in 0..rng.u8(..5) {
                if let Some(data) = append_random_event(&mut rng, line_ending, &mut stream) {
                    expected.push(data);
                }
            }
            stream += "data: unterminated";

            let mut parser = Parser::new(1000);
            let mut events = Vec::new();
            let mut remaining = stream.as_bytes();
            while !remaining.is_empty() {
                let chunk_size = rng.usize(..=remaining.len().min(9));
                let chunk = remaining.split_off(..chunk_size).unwrap();
                assert_eq!(parser.push(chunk, &mut events), Ok(()));
            }
            assert_eq!(events, expected, "{stream:?}");
        }
    }

    #[test]
    fn the_limit_is_for_one_event_and_not_for_the_stream() {
        let mut parser = Parser::new(20);
        let mut events = Vec::new();
        let small_events = "data: 0123456789\n\n".repeat(50);
        assert_eq!(parser.push(small_events.as_bytes(), &mut events), Ok(()));
        assert_eq!(events.len(), 50);
        let large_event = "data: 0123456789\n".repeat(2);
        assert_eq!(parser.push(large_event.as_bytes(), &mut events), Err(Overflow::Limit));
    }
}
