//! A scripted backend that records what it receives.

use serde_json::json;
use std::cell::RefCell;
use std::collections::VecDeque;
use toolgate_simulator::{BackendRequest, BackendResponse};

type Handler = Box<dyn FnMut(&BackendRequest) -> BackendResponse>;

/// Stands for every backend and token endpoint. By default it answers `{"ok": true}`.
pub struct Backend {
    requests: RefCell<Vec<BackendRequest>>,
    queue: RefCell<VecDeque<BackendResponse>>,
    handler: RefCell<Handler>,
}

impl Backend {
    pub(crate) fn new() -> Backend {
        let handler: Handler = Box::new(|_| BackendResponse::json(&json!({"ok": true})));
        Backend {
            requests: RefCell::default(),
            queue: RefCell::default(),
            handler: RefCell::new(handler),
        }
    }

    /// Answers every request with `response`, once the queue is empty.
    pub fn set_response(&self, response: BackendResponse) {
        self.set_handler(move |_| response.clone());
    }

    /// Answers every request with the result of `handler`, once the queue is empty.
    pub fn set_handler(&self, handler: impl FnMut(&BackendRequest) -> BackendResponse + 'static) {
        *self.handler.borrow_mut() = Box::new(handler);
    }

    /// Answers the next requests with `responses`, in order.
    pub fn queue_responses(&self, responses: impl IntoIterator<Item = BackendResponse>) {
        self.queue.borrow_mut().extend(responses);
    }

    /// Removes and returns the recorded requests, callouts included.
    pub fn take_requests(&self) -> Vec<BackendRequest> {
        self.requests.take()
    }

    /// Removes and returns the recorded request, and asserts that there is exactly one.
    #[track_caller]
    pub fn take_single_request(&self) -> BackendRequest {
        let mut requests = self.take_requests();
        assert_eq!(requests.len(), 1, "expected one request, received {requests:?}");
        requests.remove(0)
    }

    /// Records `request` and returns the scripted response.
    pub fn handle_request(&self, request: &BackendRequest) -> BackendResponse {
        self.requests.borrow_mut().push(request.clone());
        let queued = self.queue.borrow_mut().pop_front();
        queued.unwrap_or_else(|| self.handler.borrow_mut()(request))
    }
}
