//! The current snapshot, and the status of each connected proxy.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::{session::AckStatus, snapshot::Snapshot};

/// How many configs behind a proxy may be when it reconnects, and still be recognised.
const MAX_ACCEPTED_SNAPSHOTS: usize = 8;

/// A change in the status of a proxy. The string is its node id.
#[derive(Debug)]
pub enum Event {
    /// The proxy opened a stream.
    Connected(String),
    /// The proxy accepted or rejected a snapshot.
    Decided(String, AckStatus),
    /// The proxy's stream ended.
    Disconnected(String),
}

/// The state that the xDS server shares among all proxy streams.
pub struct Fleet {
    current: watch::Sender<Arc<Snapshot>>,
    events: mpsc::UnboundedSender<Event>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Keyed by stream number, since node ids need not be unique.
    proxies: BTreeMap<u64, ProxyStatus>,
    streams_opened: u64,
    accepted: Vec<Arc<Snapshot>>,
}

#[derive(Serialize)]
struct ProxyStatus {
    node: String,
    accepted: Option<Value>,
    rejected: Option<Value>,
}

impl Fleet {
    /// Creates a fleet that serves `first`, and the channel on which it reports proxy events.
    pub fn new(first: Snapshot) -> (Arc<Self>, mpsc::UnboundedReceiver<Event>) {
        let (events, receiver) = mpsc::unbounded_channel();
        (
            Arc::new(Self {
                current: watch::Sender::new(Arc::new(first)),
                events,
                state: Mutex::default(),
            }),
            receiver,
        )
    }

    /// Makes `snapshot` current, and pushes it to every proxy.
    pub fn publish(&self, snapshot: Snapshot) {
        self.current.send_replace(Arc::new(snapshot));
    }

    /// Returns the most recently published snapshot.
    pub fn current(&self) -> Arc<Snapshot> {
        self.current.borrow().clone()
    }

    /// Renders the body of `GET /status`.
    pub(super) fn render_status(&self) -> Value {
        let state = self.lock_state();
        json!({"current": describe(&self.current()), "proxies": state.proxies.values().collect::<Vec<_>>()})
    }

    /// Registers a new stream of the proxy with the id `node`.
    pub(super) fn join(self: Arc<Self>, node: String) -> Registration {
        let stream = {
            let mut state = self.lock_state();
            state.streams_opened += 1;
            let stream = state.streams_opened;
            state
                .proxies
                .insert(stream, ProxyStatus { node: node.clone(), accepted: None, rejected: None });
            stream
        };
        self.send_event(Event::Connected(node.clone()));
        Registration { snapshots: self.current.subscribe(), fleet: self, node, stream }
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send_event(&self, event: Event) {
        // The receiver is gone only while the command is ending.
        _ = self.events.send(event);
    }
}

/// The registration of one proxy stream in the fleet. Dropping it removes the proxy.
pub(super) struct Registration {
    /// Receives each published snapshot.
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    fleet: Arc<Fleet>,
    node: String,
    stream: u64,
}

impl Registration {
    /// Lists the most recent snapshots that any proxy accepted, oldest first.
    pub fn list_accepted(&self) -> Vec<Arc<Snapshot>> {
        self.fleet.lock_state().accepted.clone()
    }

    /// Records this proxy's ACK or NACK, and emits it as an event.
    pub fn report(&self, ack_status: AckStatus) {
        let state = &mut *self.fleet.lock_state();
        let Some(proxy) = state.proxies.get_mut(&self.stream) else { return };
        match &ack_status {
            AckStatus::Accepted(snapshot) => {
                proxy.accepted = Some(describe(snapshot));
                if snapshot.number == self.fleet.current().number {
                    proxy.rejected = None;
                }
                if state.accepted.last().is_none_or(|good| good.number < snapshot.number) {
                    state.accepted.push(snapshot.clone());
                    state
                        .accepted
                        .drain(..state.accepted.len().saturating_sub(MAX_ACCEPTED_SNAPSHOTS));
                }
            }
            AckStatus::Rejected(snapshot, reason) => {
                proxy.rejected = Some(
                    json!({"config": snapshot.number, "digest": snapshot.digest, "reason": reason}),
                );
            }
        }
        self.fleet.send_event(Event::Decided(self.node.clone(), ack_status));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.fleet.lock_state().proxies.remove(&self.stream);
        self.fleet.send_event(Event::Disconnected(std::mem::take(&mut self.node)));
    }
}

fn describe(snapshot: &Snapshot) -> Value {
    json!({"config": snapshot.number, "digest": snapshot.digest})
}
