//! A shared queue, used only to get a callback as soon as the current one has returned.

use crate::abi::Abi;
use std::cell::{OnceCell, RefCell};
use std::marker::PhantomData;

thread_local! {
    /// The names of this VM's queues whose root contexts have been deleted. Envoy frees no queue
    /// while the VM runs, so each config push would otherwise leak one.
    static UNUSED_NAMES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// The queue of one root context. Its name is random, so that no other worker has it.
pub struct SignalQueue<A> {
    registration: OnceCell<Registration>,
    abi: PhantomData<A>,
}

struct Registration {
    name: String,
    queue_id: Option<u32>,
}

impl<A: Abi> SignalQueue<A> {
    pub fn new() -> Self {
        SignalQueue { registration: OnceCell::new(), abi: PhantomData }
    }

    /// Requests one `on_queue_ready` callback.
    pub fn send_signal(&self) {
        if let Some(queue_id) = self.get_queue_id() {
            A::enqueue_signal(queue_id);
        }
    }

    /// Removes the item that caused the current callback.
    pub fn consume_signal(&self) {
        if let Some(queue_id) = self.get_queue_id() {
            A::dequeue_signal(queue_id);
        }
    }

    fn get_queue_id(&self) -> Option<u32> {
        let registration = self.registration.get_or_init(|| {
            let name = UNUSED_NAMES.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
                let mut bytes = [0; 16];
                A::fill_random(&mut bytes);
                toolgate_config::encode_hex(&bytes)
            });
            Registration { queue_id: A::register_queue(&name), name }
        });
        registration.queue_id
    }
}

impl<A> Drop for SignalQueue<A> {
    fn drop(&mut self) {
        if let Some(registration) = self.registration.take() {
            UNUSED_NAMES.with_borrow_mut(|names| names.push(registration.name));
        }
    }
}
