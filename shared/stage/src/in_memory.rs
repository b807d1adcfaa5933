//! A host with no proxy, for the simulator and for unit tests.

use crate::host::{Claims, Host, Property};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use toolgate_protocol::{Headers, RandomSource};

/// Each key's value and version.
type SharedData = HashMap<String, (Vec<u8>, u32)>;

/// A deterministic [`Host`]. A clone shares the clock, the shared data and the random sequence, as
/// two requests on one proxy do.
#[derive(Clone, Default)]
pub struct InMemoryHost {
    /// The Unix time in milliseconds.
    pub clock_ms: Rc<Cell<u64>>,
    /// The request's headers.
    pub headers: Headers,
    /// The request's verified claims.
    pub claims: Option<Rc<Claims>>,
    /// The request's properties.
    pub properties: HashMap<Property, String>,
    /// The proxy's shared data.
    pub shared_data: Rc<RefCell<SharedData>>,
    /// Replaces randomness, which is safe because nothing encrypted here leaves the process.
    pub random_counter: Rc<Cell<u64>>,
}

impl RandomSource for InMemoryHost {
    fn fill_random(&self, bytes: &mut [u8]) {
        self.random_counter.set(self.random_counter.get() + 1);
        for (target, source) in bytes.iter_mut().zip(self.random_counter.get().to_le_bytes()) {
            *target = source;
        }
    }
}

impl Host for InMemoryHost {
    fn now_ms(&self) -> u64 {
        self.clock_ms.get()
    }

    fn request_headers(&self) -> &Headers {
        &self.headers
    }

    fn get_property(&self, property: Property) -> Option<String> {
        self.properties.get(&property).cloned()
    }

    fn get_claims(&self, _: &str) -> Option<Rc<Claims>> {
        self.claims.clone()
    }

    fn get_shared_data(&self, key: &str) -> Option<(Vec<u8>, u32)> {
        self.shared_data.borrow().get(key).cloned()
    }

    fn set_shared_data(&self, key: &str, value: &[u8], version: Option<u32>) -> bool {
        let mut shared_data = self.shared_data.borrow_mut();
        let (stored_value, stored_version) =
            shared_data.entry(key.into()).or_insert((Vec::new(), version.unwrap_or(0)));
        if version.is_some_and(|version| version != *stored_version) {
            return false;
        }
        *stored_value = value.into();
        *stored_version += 1;
        true
    }
}
