//! The second filter of a pair.

use super::registry::{SharedReader, get_stream_key, take_stream};
use super::reserved_header::reject_reserved_header;
use crate::abi::Abi;
use crate::filter::HttpFilter;
use proxy_wasm::types::{Action, BufferType, MapType};
use std::marker::PhantomData;
use toolgate_protocol::Headers;

/// Pauses a request's headers until its reader has built the backend's request.
pub struct Holder<A> {
    context_id: u32,
    /// `None` if the request is not for an MCP endpoint.
    reader: Option<SharedReader>,
    abi: PhantomData<A>,
}

impl<A: Abi> Holder<A> {
    pub fn new(context_id: u32) -> Self {
        Holder { context_id, reader: None, abi: PhantomData }
    }
}

impl<A: Abi> HttpFilter for Holder<A> {
    fn on_request_headers(&mut self, _: bool) -> Action {
        self.reader = get_stream_key::<A>().and_then(take_stream);
        if let Some(reader) = &self.reader {
            reader.borrow_mut().attach_holder(self.context_id);
            Action::Pause
        } else if reject_reserved_header::<A>(&A::get_headers(MapType::HttpRequestHeaders)) {
            Action::Pause
        } else {
            Action::Continue
        }
    }

    /// With a reader, this is called only after the reader has resumed the request.
    fn on_request_body(&mut self, _: usize, _: bool) -> Action {
        if let Some(reader) = &self.reader {
            A::set_buffer(BufferType::HttpRequestBody, &reader.borrow_mut().take_dispatched_body());
        }
        Action::Continue
    }

    fn on_request_trailers(&mut self) -> Action {
        if self.reader.is_some() {
            A::set_headers(MapType::HttpRequestTrailers, &Headers::default());
        }
        Action::Continue
    }

    fn on_response_headers(&mut self, _: bool) -> Action {
        Action::Continue
    }

    fn on_response_body(&mut self, byte_count: usize, is_last: bool) -> Action {
        if let Some(reader) = &self.reader {
            reader.borrow_mut().on_holder_response_body(byte_count, is_last);
        }
        Action::Continue
    }

    fn on_response_trailers(&mut self) -> Action {
        if let Some(reader) = &self.reader {
            reader.borrow_mut().on_holder_response_trailers();
        }
        Action::Continue
    }

    fn on_done(&mut self) {}
}
