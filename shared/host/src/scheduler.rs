//! Work outside a stream's own callbacks: callouts, timers, upload timeouts and deferred callbacks.
//!
//! It all runs in the root context, so a callout completes even if its client has disconnected.

mod signal_queue;
mod uploads;

use crate::abi::Abi;
use proxy_wasm::types::{BufferType, MapType};
use signal_queue::SignalQueue;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};
use toolgate_protocol::HttpResponse;
use toolgate_stage::{AsyncEvent, HttpCallout};
use uploads::{SWEEP_INTERVAL_MS, Uploads};

const TIMER_RESOLUTION_MS: u64 = 10;

/// A stream's filter, as the scheduler calls it. The effective context is the root's at the start
/// of each call, and the stream may have ended.
pub trait Task {
    /// A callout has ended, or a timer has fired.
    fn on_async_event(&mut self, event: AsyncEvent);

    /// The request's body arrives too slowly.
    fn on_upload_timeout(&mut self);

    /// The callback that [`Job::Defer`] requested.
    fn on_deferred_callback(&mut self) {}
}

pub type SharedTask = Rc<RefCell<dyn Task>>;
pub type WeakTask = Weak<RefCell<dyn Task>>;

/// What the scheduler does for a task, in a callback of its own, after the current one has returned.
pub enum Job {
    SendCallout(HttpCallout),
    TimeOutUpload,
    Defer,
}

/// The task that waits for a callout's response.
struct CalloutReceiver {
    task: SharedTask,
    callout_id: usize,
}

struct Timer {
    task: SharedTask,
    deadline_ms: u64,
}

/// The pending work of one root context.
pub struct Scheduler<A> {
    root_context_id: u32,
    /// Has one signal for each job.
    signal_queue: SignalQueue<A>,
    jobs: RefCell<VecDeque<(SharedTask, Job)>>,
    /// The callouts in flight by token, including those whose response is discarded.
    callouts: RefCell<BTreeMap<u32, Option<CalloutReceiver>>>,
    timers: RefCell<Vec<Timer>>,
    uploads: RefCell<Uploads<WeakTask>>,
    /// Set from the first upload until shutdown, so that no later request has to start the tick.
    is_sweeping: Cell<bool>,
    tick_period_ms: Cell<u64>,
}

impl<A: Abi> Scheduler<A> {
    pub fn new(root_context_id: u32) -> Self {
        Scheduler {
            root_context_id,
            signal_queue: SignalQueue::new(),
            jobs: RefCell::default(),
            callouts: RefCell::default(),
            timers: RefCell::default(),
            uploads: RefCell::new(Uploads::new()),
            is_sweeping: Cell::new(false),
            tick_period_ms: Cell::new(0),
        }
    }

    pub fn post_job(&self, task: &WeakTask, job: Job) {
        if let Some(task) = task.upgrade() {
            self.jobs.borrow_mut().push_back((task, job));
            self.signal_queue.send_signal();
        }
    }

    pub fn start_timer(&self, task: &WeakTask, delay_ms: u64) {
        if let Some(task) = task.upgrade() {
            self.timers.borrow_mut().push(Timer { task, deadline_ms: A::now_ms() + delay_ms });
            self.update_tick_period();
        }
    }

    /// Starts the timeouts of a request's body.
    pub fn watch_upload(&self, context_id: u32, task: WeakTask) {
        self.uploads.borrow_mut().insert(context_id, task);
        self.is_sweeping.set(true);
        self.update_tick_period();
    }

    /// Restarts the idle timeout of a request's body.
    pub fn record_upload_progress(&self, context_id: u32) {
        self.uploads.borrow_mut().record_progress(context_id);
    }

    pub fn unwatch_upload(&self, context_id: u32) {
        self.uploads.borrow_mut().remove(context_id);
    }

    /// Must precede the root's deletion, after which Envoy would keep its tick running.
    pub fn stop_sweeping(&self) {
        self.is_sweeping.set(false);
        self.update_tick_period();
    }

    /// Runs the oldest job.
    pub fn on_signal(&self) {
        self.signal_queue.consume_signal();
        let Some((task, job)) = self.jobs.borrow_mut().pop_front() else { return };
        match job {
            Job::SendCallout(callout) => self.send_callout(task, &callout),
            Job::TimeOutUpload => task.borrow_mut().on_upload_timeout(),
            Job::Defer => task.borrow_mut().on_deferred_callback(),
        }
    }

    pub fn on_callout_response(&self, token: u32, has_response: bool, byte_count: usize) {
        let receiver = self.callouts.borrow_mut().remove(&token).flatten();
        let Some(CalloutReceiver { task, callout_id }) = receiver else { return };
        let response = has_response.then(|| HttpResponse {
            headers: A::get_headers(MapType::HttpCallResponseHeaders),
            body: A::get_buffer(BufferType::HttpCallResponseBody, byte_count),
        });
        self.deliver_event(&task, AsyncEvent::CalloutResponse { callout_id, response });
    }

    pub fn on_tick(&self) {
        let now_ms = A::now_ms();
        let due_timers: Vec<Timer> =
            self.timers.borrow_mut().extract_if(.., |timer| timer.deadline_ms <= now_ms).collect();
        for timer in due_timers {
            self.deliver_event(&timer.task, AsyncEvent::Timer);
        }
        // Each gets a job, because Envoy recurses once for each local response of one callback.
        let expired_uploads = self.uploads.borrow_mut().remove_expired(now_ms);
        for task in expired_uploads {
            self.post_job(&task, Job::TimeOutUpload);
        }
        self.update_tick_period();
    }

    /// Whether no job, callout or timer is pending.
    pub fn is_idle(&self) -> bool {
        self.jobs.borrow().is_empty()
            && self.callouts.borrow().is_empty()
            && self.timers.borrow().is_empty()
    }

    /// Drops the pending work, whose tasks form reference cycles with this scheduler.
    pub fn clear(&self) {
        self.jobs.take();
        self.callouts.take();
        self.timers.take();
    }

    fn send_callout(&self, task: SharedTask, callout: &HttpCallout) {
        let receiver = callout.callout_id.map(|callout_id| CalloutReceiver { task, callout_id });
        if let Some(token) = A::dispatch_callout(callout) {
            self.callouts.borrow_mut().insert(token, receiver);
        } else if let Some(CalloutReceiver { task, callout_id }) = receiver {
            self.deliver_event(&task, AsyncEvent::CalloutResponse { callout_id, response: None });
        }
    }

    fn deliver_event(&self, task: &SharedTask, event: AsyncEvent) {
        task.borrow_mut().on_async_event(event);
        A::set_effective_context(self.root_context_id);
    }

    fn update_tick_period(&self) {
        let period_ms = if !self.timers.borrow().is_empty() {
            TIMER_RESOLUTION_MS
        } else if self.is_sweeping.get() {
            SWEEP_INTERVAL_MS
        } else {
            0
        };
        if self.tick_period_ms.replace(period_ms) != period_ms {
            A::set_tick_period(period_ms);
        }
    }
}
