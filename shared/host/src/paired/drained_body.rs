//! A body that is moved out of Envoy's buffer as it arrives.

use crate::abi::Abi;
use proxy_wasm::types::BufferType;
use toolgate_stage::{BoundedBuffer, Direction, Overflow};

/// Continues in place of the body, so that the next filter gets a body callback to write in.
const PLACEHOLDER: &[u8] = b" ";

/// The part of a request's or a response's body that has arrived.
pub struct DrainedBody {
    source: BufferType,
    buffer: BoundedBuffer,
    has_placeholder: bool,
}

impl DrainedBody {
    pub fn new(limit: usize, direction: Direction) -> Self {
        let source = match direction {
            Direction::Request => BufferType::HttpRequestBody,
            Direction::Response => BufferType::HttpResponseBody,
        };
        DrainedBody { source, buffer: BoundedBuffer::new(limit, direction), has_placeholder: false }
    }

    /// Moves the current callback's `byte_count` bytes here. Envoy's buffer is drained even if they
    /// do not fit.
    pub fn drain_chunk<A: Abi>(&mut self, byte_count: usize) -> Result<(), Overflow> {
        let result = self.buffer.push(A::get_buffer(self.source, byte_count));
        A::set_buffer(self.source, if self.has_placeholder { &[] } else { PLACEHOLDER });
        self.has_placeholder = true;
        result
    }

    /// Whether any body callback has run.
    pub fn has_placeholder(&self) -> bool {
        self.has_placeholder
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.buffer.take()
    }
}
