//! The host calls, over state in memory. They fail where Envoy's do.

use crate::abi::Abi;
use proxy_wasm::types::{BufferType, MapType, StreamType};
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use toolgate_protocol::{Headers, HttpResponse, RandomSource};
use toolgate_stage::{Direction, Host, HttpCallout, InMemoryHost, MetricKind};

thread_local! {
    static STATE: RefCell<HostState> = RefCell::default();
    /// Outlives each proxy, as the adapter's cache of metric ids does.
    static METRIC_NAMES: RefCell<Vec<String>> = RefCell::default();
}

pub fn with_state<R>(access: impl FnOnce(&mut HostState) -> R) -> R {
    STATE.with_borrow_mut(access)
}

#[derive(Default)]
pub struct HostState {
    /// The clock, the shared data and the random sequence.
    pub memory: InMemoryHost,
    pub contexts: BTreeMap<u32, ContextInfo>,
    /// The context whose callback is running.
    pub current_context_id: u32,
    pub effective_context_id: u32,
    pub streams: Vec<StreamState>,
    pub plugin_config: Vec<u8>,
    pub after_callback: VecDeque<(Position, DeferredAction)>,
    pub queues: Vec<Queue>,
    /// The root context of each pending `on_queue_ready`.
    pub signals: VecDeque<u32>,
    /// By root context.
    pub ticks: BTreeMap<u32, Tick>,
    pub callouts: VecDeque<Callout>,
    pub callout_count: u32,
    pub callout_response: Option<HttpResponse>,
    pub finished_root_ids: Vec<u32>,
    pub metrics: BTreeMap<String, u64>,
    /// Counts the calls that read the clock, set the tick or enqueue a signal.
    pub scheduling_call_count: usize,
    pub refuses_callouts: bool,
    pub refused_header_map: Option<MapType>,
}

#[derive(Clone, Copy)]
pub struct ContextInfo {
    pub root_id: u32,
    /// `None` for a root context.
    pub position: Option<Position>,
}

/// One filter of one stream.
#[derive(Clone, Copy)]
pub struct Position {
    pub stream_index: usize,
    pub filter_index: usize,
}

pub enum DeferredAction {
    Resume(Direction),
    Respond(HttpResponse),
}

pub struct Queue {
    name: String,
    root_id: u32,
    pub item_count: usize,
}

pub struct Tick {
    pub period_ms: u64,
    pub due_at_ms: u64,
}

pub struct Callout {
    pub token: u32,
    pub root_id: u32,
    pub request: HttpResponse,
}

#[derive(Default)]
pub struct StreamState {
    pub request: Message,
    pub response: Message,
    pub properties: BTreeMap<String, Vec<u8>>,
}

/// A request or a response on its way through the filters.
#[derive(Default)]
pub struct Message {
    pub headers: Headers,
    pub trailers: Headers,
    /// By filter index.
    pub slots: [Slot; 3],
}

/// The part of a message that has reached one filter and has not left it.
#[derive(Default)]
pub struct Slot {
    pub has_headers: bool,
    pub buffer: Option<Vec<u8>>,
    pub has_trailers: bool,
    pub is_last: bool,
}

impl HostState {
    pub fn get_message(&mut self, stream_index: usize, direction: Direction) -> &mut Message {
        let stream = &mut self.streams[stream_index];
        match direction {
            Direction::Request => &mut stream.request,
            Direction::Response => &mut stream.response,
        }
    }

    pub fn get_slot(&mut self, position: Position, direction: Direction) -> &mut Slot {
        &mut self.get_message(position.stream_index, direction).slots[position.filter_index]
    }

    fn get_context(&self) -> ContextInfo {
        self.contexts[&self.effective_context_id]
    }

    fn get_position(&self) -> Position {
        self.get_context().position.expect("this call needs a stream's context")
    }

    fn get_body(&mut self, buffer: BufferType) -> Option<&mut Vec<u8>> {
        let direction = match buffer {
            BufferType::HttpRequestBody => Direction::Request,
            BufferType::HttpResponseBody => Direction::Response,
            BufferType::PluginConfiguration => return Some(&mut self.plugin_config),
            _ => return Some(&mut self.callout_response.as_mut()?.body),
        };
        self.get_slot(self.get_position(), direction).buffer.as_mut()
    }
}

pub struct FakeAbi;

impl Abi for FakeAbi {
    fn set_effective_context(context_id: u32) -> bool {
        with_state(|state| {
            let exists = state.contexts.contains_key(&context_id);
            if exists {
                state.effective_context_id = context_id;
            }
            exists
        })
    }

    fn get_headers(map: MapType) -> Headers {
        with_state(|state| {
            let direction = match map {
                MapType::HttpRequestHeaders => Direction::Request,
                MapType::HttpResponseHeaders => Direction::Response,
                _ => return state.callout_response.as_ref().unwrap().headers.clone(),
            };
            state.get_message(state.get_position().stream_index, direction).headers.clone()
        })
    }

    fn set_headers(map: MapType, headers: &Headers) -> bool {
        with_state(|state| {
            if state.refused_header_map == Some(map) {
                return false;
            }
            let direction = match map {
                MapType::HttpRequestHeaders | MapType::HttpRequestTrailers => Direction::Request,
                _ => Direction::Response,
            };
            let position = state.get_position();
            let message = state.get_message(position.stream_index, direction);
            let slot = &message.slots[position.filter_index];
            match map {
                MapType::HttpRequestHeaders | MapType::HttpResponseHeaders if slot.has_headers => {
                    message.headers = headers.clone()
                }
                MapType::HttpRequestTrailers | MapType::HttpResponseTrailers
                    if slot.has_trailers =>
                {
                    message.trailers = headers.clone()
                }
                _ => return false,
            }
            true
        })
    }

    fn get_buffer(buffer: BufferType, byte_count: usize) -> Vec<u8> {
        with_state(|state| {
            let bytes = state.get_body(buffer).map(|bytes| &bytes[..byte_count.min(bytes.len())]);
            bytes.unwrap_or_default().to_vec()
        })
    }

    fn set_buffer(buffer: BufferType, bytes: &[u8]) -> bool {
        with_state(|state| state.get_body(buffer).map(|body| *body = bytes.into()).is_some())
    }

    fn append_to_buffer(buffer: BufferType, bytes: &[u8]) -> bool {
        with_state(|state| state.get_body(buffer).map(|body| body.extend(bytes)).is_some())
    }

    fn get_property(path: &str) -> Option<Vec<u8>> {
        with_state(|state| {
            let position = state.get_context().position?;
            state.streams[position.stream_index].properties.get(path).cloned()
        })
    }

    fn set_property(key: &str, value: &[u8]) -> bool {
        with_state(|state| {
            let Some(position) = state.get_context().position else { return false };
            state.streams[position.stream_index].properties.insert(key.into(), value.into());
            true
        })
    }

    fn resume_stream(stream: StreamType) {
        with_state(|state| {
            let is_in_root_callback = state.contexts[&state.current_context_id].position.is_none();
            assert!(is_in_root_callback, "Envoy loses the body if a stream's callback resumes it");
            let direction = if stream == StreamType::HttpRequest {
                Direction::Request
            } else {
                Direction::Response
            };
            state
                .after_callback
                .push_back((state.get_position(), DeferredAction::Resume(direction)));
        });
    }

    fn send_local_response(response: &HttpResponse) {
        let response =
            HttpResponse { headers: response.headers.clone(), body: response.body.clone() };
        with_state(|state| {
            state
                .after_callback
                .push_back((state.get_position(), DeferredAction::Respond(response)));
        });
    }

    fn dispatch_callout(callout: &HttpCallout) -> Option<u32> {
        with_state(|state| {
            let context = state.get_context();
            assert!(context.position.is_none(), "Envoy cancels a stream's callouts when it ends");
            if state.refuses_callouts {
                return None;
            }
            state.callout_count += 1;
            let token = state.callout_count;
            let request =
                HttpResponse { headers: callout.headers.clone(), body: callout.body.clone() };
            state.callouts.push_back(Callout { token, root_id: context.root_id, request });
            Some(token)
        })
    }

    fn set_tick_period(period_ms: u64) {
        with_state(|state| {
            state.scheduling_call_count += 1;
            let root_id = state.get_context().root_id;
            if period_ms == 0 {
                state.ticks.remove(&root_id);
            } else {
                let due_at_ms = state.memory.now_ms() + period_ms;
                state.ticks.insert(root_id, Tick { period_ms, due_at_ms });
            }
        });
    }

    fn register_queue(name: &str) -> Option<u32> {
        with_state(|state| {
            let root_id = state.get_context().root_id;
            let index =
                state.queues.iter().position(|queue| queue.name == name).unwrap_or_else(|| {
                    state.queues.push(Queue { name: name.into(), root_id, item_count: 0 });
                    state.queues.len() - 1
                });
            state.queues[index].root_id = root_id;
            Some(index as u32)
        })
    }

    fn enqueue_signal(queue_id: u32) {
        with_state(|state| {
            state.scheduling_call_count += 1;
            let queue = &mut state.queues[queue_id as usize];
            queue.item_count += 1;
            state.signals.push_back(queue.root_id);
        });
    }

    fn dequeue_signal(queue_id: u32) {
        with_state(|state| state.queues[queue_id as usize].item_count -= 1);
    }

    fn finish_shutdown() {
        with_state(|state| state.finished_root_ids.push(state.effective_context_id));
    }

    fn get_shared_data(key: &str) -> Option<(Vec<u8>, u32)> {
        with_state(|state| state.memory.get_shared_data(key))
    }

    fn set_shared_data(key: &str, value: &[u8], version: Option<u32>) -> bool {
        with_state(|state| state.memory.set_shared_data(key, value, version))
    }

    fn define_metric(_: MetricKind, name: &str) -> Option<u32> {
        METRIC_NAMES.with_borrow_mut(|names| {
            assert!(!names.iter().any(|defined| defined == name), "{name} is defined twice");
            names.push(name.into());
            Some(names.len() as u32 - 1)
        })
    }

    /// Adds `value`, whatever the metric's kind.
    fn record_metric(metric_id: u32, value: u64) {
        let name = METRIC_NAMES.with_borrow(|names| names[metric_id as usize].clone());
        with_state(|state| *state.metrics.entry(name).or_default() += value);
    }

    fn now_ms() -> u64 {
        with_state(|state| {
            state.scheduling_call_count += 1;
            state.memory.now_ms()
        })
    }

    fn fill_random(bytes: &mut [u8]) {
        with_state(|state| state.memory.fill_random(bytes));
    }

    fn get_environment() -> Vec<u8> {
        b"TOOLGATE_SECRET_FILE=x\0TOOLGATE_SECRET=0123456789abcdef0123456789abcdef\0".into()
    }
}
