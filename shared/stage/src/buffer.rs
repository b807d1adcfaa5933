//! Buffers for bodies that arrive in chunks, each within its own limit and the worker's.

use std::cell::Cell;
use toolgate_protocol::{Failure, Outcome, RpcError};

/// The limit for all the unfinished bodies of one worker. Envoy traps a VM that exceeds 1 GiB, and
/// a buffer's capacity may be twice its length.
const MAX_RESERVED_BYTES: usize = 256 << 20;
/// Requests may not use all of it, so that stalled uploads cannot make responses fail.
const MAX_RESERVED_BYTES_FOR_REQUESTS: usize = 128 << 20;
/// A body up to this size may also use `SMALL_BODY_HEADROOM_BYTES`, so that large bodies cannot
/// make ordinary calls fail.
const SMALL_BODY_BYTES: usize = 64 << 10;
const SMALL_BODY_HEADROOM_BYTES: usize = 32 << 20;

thread_local! {
    static RESERVED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Whether a body is a client's request or a backend's response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From a client.
    Request,
    /// From a backend.
    Response,
}

/// Why a body cannot be buffered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// This body exceeds its own limit.
    Limit,
    /// Other unfinished bodies have used the worker's memory.
    Memory,
}

impl Overflow {
    /// The outcome of a response that overflowed. `limit` is `maxResponseBodyBytes`.
    pub fn into_outcome(self, limit: usize) -> Outcome {
        match self {
            Overflow::Limit => Failure::response_too_large(limit).into(),
            Overflow::Memory => RpcError::gateway_busy().into(),
        }
    }
}

/// One buffer's share of the worker's memory, which is released on drop.
#[derive(Debug)]
pub struct MemoryReservation {
    byte_count: usize,
    direction: Direction,
}

impl MemoryReservation {
    /// An empty reservation.
    pub fn new(direction: Direction) -> Self {
        MemoryReservation { byte_count: 0, direction }
    }

    /// Changes the reservation to `byte_count`. Shrinking always succeeds.
    pub fn resize(&mut self, byte_count: usize) -> Result<(), Overflow> {
        let limit = match self.direction {
            _ if byte_count <= SMALL_BODY_BYTES => MAX_RESERVED_BYTES + SMALL_BODY_HEADROOM_BYTES,
            Direction::Request => MAX_RESERVED_BYTES_FOR_REQUESTS,
            Direction::Response => MAX_RESERVED_BYTES,
        };
        let total = RESERVED_BYTES.get() - self.byte_count + byte_count;
        if byte_count > self.byte_count && total > limit {
            return Err(Overflow::Memory);
        }
        RESERVED_BYTES.set(total);
        self.byte_count = byte_count;
        Ok(())
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        RESERVED_BYTES.set(RESERVED_BYTES.get() - self.byte_count);
    }
}

/// A body that is being assembled from its chunks.
#[derive(Debug)]
pub struct BoundedBuffer {
    bytes: Vec<u8>,
    limit: usize,
    reservation: MemoryReservation,
}

impl BoundedBuffer {
    /// An empty buffer for at most `limit` bytes.
    pub fn new(limit: usize, direction: Direction) -> Self {
        BoundedBuffer { bytes: Vec::new(), limit, reservation: MemoryReservation::new(direction) }
    }

    /// Appends `chunk`. If it exceeds the limit, the part that fits is still appended.
    pub fn push(&mut self, mut chunk: Vec<u8>) -> Result<(), Overflow> {
        let available = self.limit - self.bytes.len();
        let is_over_limit = chunk.len() > available;
        chunk.truncate(available);
        self.reservation.resize(self.bytes.len() + chunk.len())?;
        if self.bytes.is_empty() {
            self.bytes = chunk;
        } else {
            self.bytes.extend_from_slice(&chunk);
        }
        if is_over_limit { Err(Overflow::Limit) } else { Ok(()) }
    }

    /// Returns the bytes, and leaves the buffer empty.
    pub fn take(&mut self) -> Vec<u8> {
        self.reservation = MemoryReservation::new(self.reservation.direction);
        std::mem::take(&mut self.bytes)
    }

    /// The largest number of bytes that the buffer accepts.
    pub fn limit(&self) -> usize {
        self.limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_keeps_what_fits_in_its_limit_and_releases_its_memory() {
        let mut body = BoundedBuffer::new(4, Direction::Response);
        assert_eq!(body.push(vec![1; 3]), Ok(()));
        assert_eq!(body.push(vec![2; 3]), Err(Overflow::Limit));
        assert_eq!(body.take(), [1, 1, 1, 2]);
        assert_eq!(MemoryReservation::new(Direction::Response).resize(MAX_RESERVED_BYTES), Ok(()));
    }

    #[test]
    fn uploads_leave_memory_for_responses_and_large_bodies_for_small_ones() {
        let reserve = |direction, byte_count| {
            let mut reservation = MemoryReservation::new(direction);
            reservation.resize(byte_count).map(|()| reservation)
        };
        let _uploads = reserve(Direction::Request, MAX_RESERVED_BYTES_FOR_REQUESTS).unwrap();
        assert_eq!(reserve(Direction::Request, SMALL_BODY_BYTES + 1).err(), Some(Overflow::Memory));
        let _responses =
            reserve(Direction::Response, MAX_RESERVED_BYTES - MAX_RESERVED_BYTES_FOR_REQUESTS)
                .unwrap();
        assert_eq!(
            reserve(Direction::Response, SMALL_BODY_BYTES + 1).err(),
            Some(Overflow::Memory)
        );
        assert!(reserve(Direction::Request, SMALL_BODY_BYTES).is_ok());
    }
}
