//! A backend's JSON-RPC message, validated and split into members in one pass.

use std::ops::Range;
use toolgate_json::{Cursor, Decimal, Error, Json, Kind, decode_utf8};

/// Each field is the location of one member. The last seven are members of `result`.
#[derive(Default)]
pub struct Message {
    pub id: Span,
    pub method: Span,
    pub params: Span,
    pub error: Span,
    pub result: Span,
    pub result_type: Span,
    pub content: Span,
    pub structured: Span,
    pub is_error: Span,
    pub meta: Span,
    pub input_requests: Span,
    pub request_state: Span,
}

/// A byte range of the message. `None` if the member is absent or null.
#[derive(Clone, Default)]
pub struct Span(pub Option<Range<usize>>);

impl Span {
    pub fn get_json<'a>(&self, message: &'a [u8]) -> Option<Json<'a>> {
        decode_utf8(message.get(self.0.clone()?)?).map(Json::new_unchecked)
    }

    pub fn get_kind(&self, message: &[u8]) -> Option<Kind> {
        message.get(self.0.as_ref()?.start).map(|first| Kind::from_first_byte(*first))
    }

    /// Rejects a repeated member, which could mean one thing to the filters and another to the client.
    fn read_member(
        &mut self,
        cursor: &mut Cursor,
        read: impl FnOnce(&mut Cursor) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let kind = cursor.peek_kind();
        let start = cursor.position();
        read(cursor)?;
        let range = (kind != Kind::Null).then(|| start..cursor.position());
        if std::mem::replace(&mut self.0, range).is_some() {
            Err(Error::DuplicateKey)
        } else {
            Ok(())
        }
    }
}

fn skip_value(cursor: &mut Cursor) -> Result<(), Error> {
    cursor.read_value().map(drop)
}

impl Message {
    pub fn parse(bytes: &[u8], max_depth: usize) -> Option<Message> {
        let mut message = Message::default();
        let mut result = Span::default();
        let cursor = &mut Cursor::new(decode_utf8(bytes)?, max_depth);
        let read = cursor.read_object(|key, cursor| match &*key.decode() {
            "id" => message.id.read_member(cursor, skip_value),
            "method" => message.method.read_member(cursor, skip_value),
            "params" => message.params.read_member(cursor, skip_value),
            "error" => message.error.read_member(cursor, skip_value),
            "result" if cursor.peek_kind() == Kind::Object => {
                result.read_member(cursor, |cursor| message.read_result(cursor))
            }
            _ => skip_value(cursor),
        });
        read.and_then(|()| cursor.expect_end()).ok()?;
        Some(Message { result, ..message })
    }

    fn read_result(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        cursor.read_object(|key, cursor| {
            let span = match &*key.decode() {
                "resultType" => &mut self.result_type,
                "content" => &mut self.content,
                "structuredContent" => &mut self.structured,
                "isError" => &mut self.is_error,
                "_meta" => &mut self.meta,
                "inputRequests" => &mut self.input_requests,
                "requestState" => &mut self.request_state,
                _ => return skip_value(cursor),
            };
            span.read_member(cursor, skip_value)
        })
    }
}

/// Whether two ids are equal, whatever their escapes or number notation.
pub fn is_same_id(left: Json, right: Json) -> bool {
    if left == right {
        return true;
    }
    if left.kind() != right.kind() {
        return false;
    }
    match (Decimal::parse(left.as_str()), Decimal::parse(right.as_str())) {
        (Some(left), Some(right)) => left.compare(&right).is_eq(),
        _ => left.to_unquoted_text() == right.to_unquoted_text(),
    }
}
