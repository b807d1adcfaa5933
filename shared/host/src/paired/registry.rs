//! How a holder finds the reader of its stream.

use crate::abi::Abi;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use toolgate_config::filter_state;

/// A reader, as its holder calls it. The effective context is the holder's.
pub trait ReaderLink {
    /// The holder with this context id has paused the request's headers.
    fn attach_holder(&mut self, context_id: u32);

    /// Returns the body of the backend's request once, and then an empty one.
    fn take_dispatched_body(&mut self) -> Vec<u8>;

    /// The holder has a chunk of the response's body.
    fn on_holder_response_body(&mut self, byte_count: usize, is_last: bool);

    /// The holder has the response's trailers.
    fn on_holder_response_trailers(&mut self);
}

pub type SharedReader = Rc<RefCell<dyn ReaderLink>>;

/// Identifies a stream within a VM. A VM's keys start at a random value, so a holder that was
/// configured to run in another VM finds no reader.
pub type StreamKey = u64;

thread_local! {
    /// The readers whose request headers have not yet reached a holder.
    static PENDING_STREAMS: RefCell<BTreeMap<StreamKey, SharedReader>> =
        const { RefCell::new(BTreeMap::new()) };
    static NEXT_KEY: Cell<Option<StreamKey>> = const { Cell::new(None) };
}

/// Stores `reader` under a new key, which it writes to the current stream's filter state.
pub fn register_stream<A: Abi>(reader: SharedReader) -> StreamKey {
    let key = NEXT_KEY.get().unwrap_or_else(|| {
        let mut bytes = [0; 8];
        A::fill_random(&mut bytes);
        StreamKey::from_le_bytes(bytes)
    });
    NEXT_KEY.set(Some(key.wrapping_add(1)));
    A::set_property(filter_state::READER, &key.to_le_bytes());
    PENDING_STREAMS.with_borrow_mut(|streams| streams.insert(key, reader));
    key
}

/// Returns the key in the current stream's filter state.
pub fn get_stream_key<A: Abi>() -> Option<StreamKey> {
    let bytes = A::get_property(filter_state::READER)?;
    Some(StreamKey::from_le_bytes(bytes.try_into().ok()?))
}

/// Removes and returns the reader that is stored under `key`.
pub fn take_stream(key: StreamKey) -> Option<SharedReader> {
    PENDING_STREAMS.with_borrow_mut(|streams| streams.remove(&key))
}
