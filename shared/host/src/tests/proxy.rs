//! One Envoy worker: its filter manager, its router and its event loop.

use super::fake_abi::{
    Callout, ContextInfo, DeferredAction, FakeAbi, HostState, Position, StreamState, with_state,
};
use crate::filter::HttpFilter;
use crate::module::Module;
use crate::root::{Root, StreamFilter};
use proxy_wasm::types::Action;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use toolgate_config::filter_state;
use toolgate_protocol::{Headers, HttpResponse};
use toolgate_stage::Direction;

/// The `per_connection_buffer_limit_bytes` of Istio's gateways.
pub const BUFFER_LIMIT: usize = 32 << 10;
const START_TIME_MS: u64 = 1_800_000_000_000;

/// A part of an HTTP message. A stream's header maps are stored apart from its frames.
#[derive(Clone, Debug)]
pub enum Frame {
    Headers { is_last: bool },
    Data { bytes: Vec<u8>, is_last: bool },
    Trailers,
}

/// What a client or a backend has received.
#[derive(Debug, Default)]
pub struct Received {
    pub headers: Headers,
    pub body: Vec<u8>,
    pub trailers: Headers,
    pub is_complete: bool,
}

#[derive(Default)]
pub struct Stream {
    pub backend_request: Option<Received>,
    pub client_response: Option<Received>,
    pub is_ended: bool,
    root_ids: Vec<u32>,
    /// The filters that the request has reached.
    filters: Vec<ActiveFilter>,
    is_response_started: bool,
    has_local_response: bool,
}

struct ActiveFilter {
    context_id: u32,
    filter: StreamFilter<FakeAbi>,
    /// Without `allow_on_headers_stop_iteration`, the frames that wait behind paused headers.
    blocked: Option<(Direction, Vec<Frame>)>,
}

pub struct Proxy {
    pub streams: Vec<Stream>,
    roots: BTreeMap<u32, Root<FakeAbi>>,
    /// The filter chain of a new stream.
    current_root_ids: Vec<u32>,
    /// Replaced, and not yet told to shut down.
    replaced_root_ids: Vec<u32>,
    allows_stop_iteration: bool,
    last_context_id: u32,
    created_filters: Vec<Weak<RefCell<dyn HttpFilter>>>,
}

impl Proxy {
    /// Resets this thread's host state.
    pub fn new(allows_stop_iteration: bool) -> Proxy {
        with_state(|state| {
            *state = HostState::default();
            state.memory.clock_ms.set(START_TIME_MS);
        });
        Proxy {
            streams: Vec::new(),
            roots: BTreeMap::new(),
            current_root_ids: Vec::new(),
            replaced_root_ids: Vec::new(),
            allows_stop_iteration,
            last_context_id: 0,
            created_filters: Vec::new(),
        }
    }

    /// Replaces the filter chain, unless a plugin rejects its config.
    pub fn push_plugins(&mut self, plugins: Vec<(&'static Module, Vec<u8>)>) -> bool {
        let mut root_ids = Vec::new();
        let mut is_accepted = true;
        for (module, config) in plugins {
            let root_id = self.create_context(None, None);
            let byte_count = config.len();
            with_state(|state| state.plugin_config = config);
            self.roots.insert(root_id, Root::new(root_id));
            is_accepted &= self.call_root(root_id, |root| root.configure(module, byte_count));
            root_ids.push(root_id);
        }
        if is_accepted {
            std::mem::swap(&mut self.current_root_ids, &mut root_ids);
        }
        self.replaced_root_ids.extend(root_ids);
        self.run_event_loop();
        is_accepted
    }

    /// Creates a stream that has no frames yet, and returns its index.
    pub fn open_stream(&mut self, state: StreamState) -> usize {
        with_state(|host| host.streams.push(state));
        self.streams.push(Stream { root_ids: self.current_root_ids.clone(), ..Stream::default() });
        self.streams.len() - 1
    }

    /// Delivers frames as if they came from one socket read, so no other event runs between them.
    pub fn read_frames(&mut self, stream_index: usize, direction: Direction, frames: Vec<Frame>) {
        for frame in frames {
            let stream = &mut self.streams[stream_index];
            stream.is_response_started |= direction == Direction::Response;
            let filter_index = match direction {
                Direction::Request => (!stream.root_ids.is_empty()).then_some(0),
                Direction::Response => stream.filters.len().checked_sub(1),
            };
            self.deliver_frame(stream_index, filter_index, direction, frame);
        }
    }

    /// Runs the queue callbacks that are pending, and shuts down the roots that no stream uses.
    pub fn run_event_loop(&mut self) {
        while let Some(root_id) = with_state(|state| state.signals.pop_front()) {
            self.call_root(root_id, Root::on_signal);
        }
        for root_id in std::mem::take(&mut self.replaced_root_ids) {
            if self
                .streams
                .iter()
                .any(|stream| !stream.is_ended && stream.root_ids.contains(&root_id))
            {
                self.replaced_root_ids.push(root_id);
            } else if self.call_root(root_id, Root::start_shutdown) {
                with_state(|state| state.finished_root_ids.push(root_id));
            }
        }
        for root_id in with_state(|state| std::mem::take(&mut state.finished_root_ids)) {
            self.roots.remove(&root_id).expect("only a root can finish its shutdown");
            with_state(|state| state.contexts.remove(&root_id));
        }
    }

    pub fn advance_clock(&mut self, duration_ms: u64) {
        let clock_ms = with_state(|state| state.memory.clock_ms.clone());
        let end_ms = clock_ms.get() + duration_ms;
        while let Some(root_id) = with_state(|state| {
            let (root_id, tick) = state.ticks.iter_mut().min_by_key(|(_, tick)| tick.due_at_ms)?;
            if tick.due_at_ms > end_ms {
                return None;
            }
            clock_ms.set(tick.due_at_ms);
            tick.due_at_ms += tick.period_ms;
            Some(*root_id)
        }) {
            self.call_root(root_id, Root::on_tick);
            self.run_event_loop();
        }
        clock_ms.set(end_ms);
    }

    /// Ends a callout. `None` is a reset.
    pub fn finish_callout(&mut self, callout: &Callout, response: Option<HttpResponse>) {
        let has_response = response.is_some();
        let byte_count = response.as_ref().map_or(0, |response| response.body.len());
        with_state(|state| state.callout_response = response);
        self.call_root(callout.root_id, |root| {
            root.on_callout_response(callout.token, has_response, byte_count)
        });
        self.run_event_loop();
    }

    /// Sends a response that Envoy or a filter has generated.
    pub fn send_local_response(&mut self, stream_index: usize, response: HttpResponse) {
        let HttpResponse { mut headers, body } = response;
        let stream = &mut self.streams[stream_index];
        if stream.is_ended || stream.client_response.is_some() {
            return self.end_stream(stream_index);
        }
        stream.has_local_response = true;
        let mut frames = vec![Frame::Headers { is_last: body.is_empty() }];
        if !body.is_empty() {
            headers.push("content-length", body.len().to_string());
            frames.push(Frame::Data { bytes: body, is_last: true });
        }
        with_state(|state| state.streams[stream_index].response.headers = headers);
        if stream.is_response_started {
            for frame in frames {
                self.deliver_frame(stream_index, None, Direction::Response, frame);
            }
        } else {
            self.read_frames(stream_index, Direction::Response, frames);
        }
    }

    /// Ends a stream, as a complete response or a disconnect does.
    pub fn end_stream(&mut self, stream_index: usize) {
        self.streams[stream_index].is_ended = true;
        for mut active in std::mem::take(&mut self.streams[stream_index].filters) {
            enter_context(active.context_id);
            // The SDK's `on_done` and `on_log`.
            for _ in 0..2 {
                active.filter.run_callback(|filter| filter.on_done());
            }
            with_state(|state| state.contexts.remove(&active.context_id));
        }
    }

    pub fn count_roots(&self) -> usize {
        self.roots.len()
    }

    /// Counts the filters with stages that have not been dropped.
    pub fn count_live_filters(&self) -> usize {
        self.created_filters.iter().filter(|filter| filter.strong_count() > 0).count()
    }

    fn create_context(&mut self, root_id: Option<u32>, position: Option<Position>) -> u32 {
        self.last_context_id += 1;
        let context = ContextInfo { root_id: root_id.unwrap_or(self.last_context_id), position };
        with_state(|state| state.contexts.insert(self.last_context_id, context));
        self.last_context_id
    }

    fn create_filter(&mut self, position: Position) {
        let root_id = self.streams[position.stream_index].root_ids[position.filter_index];
        let context_id = self.create_context(Some(root_id), Some(position));
        let filter = self.roots[&root_id].create_filter(context_id);
        match &filter {
            StreamFilter::Buffered(filter) => self.created_filters.push(Rc::downgrade(filter) as _),
            StreamFilter::Reader(reader) => self.created_filters.push(Rc::downgrade(reader) as _),
            StreamFilter::Holder(_) => {}
        }
        let active = ActiveFilter { context_id, filter, blocked: None };
        self.streams[position.stream_index].filters.push(active);
    }

    fn call_root<R>(&mut self, root_id: u32, callback: impl FnOnce(&mut Root<FakeAbi>) -> R) -> R {
        enter_context(root_id);
        let result = callback(self.roots.get_mut(&root_id).expect("the root has been deleted"));
        self.run_deferred_actions();
        result
    }

    fn run_deferred_actions(&mut self) {
        while let Some((position, action)) = with_state(|state| state.after_callback.pop_front()) {
            match action {
                DeferredAction::Resume(direction) => self.continue_frames(position, direction),
                DeferredAction::Respond(response) => {
                    self.send_local_response(position.stream_index, response)
                }
            }
        }
    }

    fn is_stopped(&self, stream_index: usize, direction: Direction) -> bool {
        let stream = &self.streams[stream_index];
        stream.is_ended || (direction == Direction::Request && stream.has_local_response)
    }

    /// Gives `frame` to a filter, or to the client or the backend if `filter_index` is `None`.
    fn deliver_frame(
        &mut self,
        stream_index: usize,
        filter_index: Option<usize>,
        direction: Direction,
        frame: Frame,
    ) {
        if self.is_stopped(stream_index, direction) {
            return;
        }
        let Some(filter_index) = filter_index else {
            return self.deliver_to_peer(stream_index, direction, frame);
        };
        let position = Position { stream_index, filter_index };
        if filter_index == self.streams[stream_index].filters.len() {
            self.create_filter(position);
        }
        let active = &mut self.streams[stream_index].filters[filter_index];
        if let Some((blocked_direction, frames)) = &mut active.blocked
            && *blocked_direction == direction
        {
            return append_frame(frames, frame);
        }

        let byte_count = store_frame(position, direction, &frame);
        enter_context(active.context_id);
        let action =
            active.filter.run_callback(|filter| call_filter(filter, direction, &frame, byte_count));
        self.run_deferred_actions();
        if self.is_stopped(stream_index, direction) {
            return;
        }

        if action == Action::Continue {
            self.continue_frames(position, direction);
        } else if matches!(frame, Frame::Headers { .. }) && !self.allows_stop_iteration {
            self.streams[stream_index].filters[filter_index].blocked =
                Some((direction, Vec::new()));
        } else if byte_count > BUFFER_LIMIT {
            let status = if direction == Direction::Request { "413" } else { "500" };
            self.send_local_response(stream_index, build_envoy_response(status));
        }
    }

    /// Passes on everything that a filter has paused, and then gives it the frames that were blocked.
    fn continue_frames(&mut self, position: Position, direction: Direction) {
        let Position { stream_index, filter_index } = position;
        if self.is_stopped(stream_index, direction) {
            return;
        }
        let slot = with_state(|state| std::mem::take(state.get_slot(position, direction)));
        let mut frames = Vec::new();
        if slot.has_headers {
            frames.push(Frame::Headers { is_last: slot.is_last && slot.buffer.is_none() });
        }
        if let Some(bytes) = slot.buffer {
            frames.push(Frame::Data { bytes, is_last: slot.is_last });
        }
        if slot.has_trailers {
            frames.push(Frame::Trailers);
        }

        let stream = &mut self.streams[stream_index];
        let blocked =
            stream.filters[filter_index].blocked.take_if(|(blocked, _)| *blocked == direction);
        let next_index = match direction {
            Direction::Request => {
                Some(filter_index + 1).filter(|index| *index < stream.root_ids.len())
            }
            Direction::Response => filter_index.checked_sub(1),
        };
        for frame in frames {
            self.deliver_frame(stream_index, next_index, direction, frame);
        }
        for frame in blocked.map(|(_, frames)| frames).unwrap_or_default() {
            self.deliver_frame(stream_index, Some(filter_index), direction, frame);
        }
    }

    fn deliver_to_peer(&mut self, stream_index: usize, direction: Direction, frame: Frame) {
        if direction == Direction::Request && !has_backend_route(stream_index) {
            return self.send_local_response(stream_index, build_envoy_response("404"));
        }
        let stream = &mut self.streams[stream_index];
        let received = match direction {
            Direction::Request => stream.backend_request.get_or_insert_default(),
            Direction::Response => stream.client_response.get_or_insert_default(),
        };
        assert!(!received.is_complete, "{frame:?} follows the end of {received:?}");
        received.is_complete = with_state(|state| {
            let message = state.get_message(stream_index, direction);
            match frame {
                Frame::Headers { is_last } => {
                    received.headers = message.headers.clone();
                    is_last
                }
                Frame::Data { bytes, is_last } => {
                    received.body.extend(bytes);
                    is_last
                }
                Frame::Trailers => {
                    received.trailers = message.trailers.clone();
                    true
                }
            }
        });
        if received.is_complete {
            let length = received.body.len();
            assert_eq!(
                received.headers.content_length().unwrap_or(length),
                length,
                "content-length"
            );
            if direction == Direction::Response {
                self.end_stream(stream_index);
            }
        }
    }
}

/// A response that Envoy generates, whose body is `from Envoy`.
pub fn build_envoy_response(status: &str) -> HttpResponse {
    HttpResponse { headers: Headers::from_iter([(":status", status)]), body: b"from Envoy".into() }
}

fn enter_context(context_id: u32) {
    with_state(|state| {
        state.current_context_id = context_id;
        state.effective_context_id = context_id;
    });
}

/// The MCP endpoint's own route is a direct response.
fn has_backend_route(stream_index: usize) -> bool {
    with_state(|state| {
        let stream = &state.streams[stream_index];
        stream.properties.contains_key(filter_state::DISPATCH)
            || stream.request.headers.get(":path") != Some("/mcp")
    })
}

/// Adds `frame` to a filter's slot, and returns the size of the slot's buffer.
fn store_frame(position: Position, direction: Direction, frame: &Frame) -> usize {
    with_state(|state| {
        let slot = state.get_slot(position, direction);
        match frame {
            Frame::Headers { is_last } => {
                slot.has_headers = true;
                slot.is_last = *is_last;
            }
            Frame::Data { bytes, is_last } => {
                slot.buffer.get_or_insert_default().extend(bytes);
                slot.is_last = *is_last;
            }
            Frame::Trailers => slot.has_trailers = true,
        }
        slot.buffer.as_ref().map_or(0, Vec::len)
    })
}

/// Envoy joins the data frames that wait for a filter.
fn append_frame(frames: &mut Vec<Frame>, frame: Frame) {
    match (frames.last_mut(), frame) {
        (
            Some(Frame::Data { bytes, is_last }),
            Frame::Data { bytes: more, is_last: is_now_last },
        ) => {
            bytes.extend(more);
            *is_last = is_now_last;
        }
        (_, frame) => frames.push(frame),
    }
}

fn call_filter(
    filter: &mut dyn HttpFilter,
    direction: Direction,
    frame: &Frame,
    byte_count: usize,
) -> Action {
    match (direction, frame) {
        (Direction::Request, Frame::Headers { is_last }) => filter.on_request_headers(*is_last),
        (Direction::Request, Frame::Data { is_last, .. }) => {
            filter.on_request_body(byte_count, *is_last)
        }
        (Direction::Request, Frame::Trailers) => filter.on_request_trailers(),
        (Direction::Response, Frame::Headers { is_last }) => filter.on_response_headers(*is_last),
        (Direction::Response, Frame::Data { is_last, .. }) => {
            filter.on_response_body(byte_count, *is_last)
        }
        (Direction::Response, Frame::Trailers) => filter.on_response_trailers(),
    }
}
