//! The root context: one config of the plugin, on one worker.

use crate::abi::Abi;
use crate::buffered::BufferedFilter;
use crate::filter::HttpFilter;
use crate::load::{Plugin, load_plugin};
use crate::module::Module;
use crate::paired::{Holder, Reader};
use crate::scheduler::Scheduler;
use proxy_wasm::types::BufferType;
use std::cell::RefCell;
use std::rc::Rc;

/// Owns a config and its scheduler. Envoy creates a new one for each config push, and shuts the
/// previous one down after the last stream that used it.
pub struct Root<A: Abi> {
    context_id: u32,
    plugin: Option<Plugin>,
    scheduler: Rc<Scheduler<A>>,
    /// Shutdown has begun, and Envoy waits until the scheduler is idle.
    is_draining: bool,
}

/// The filter of one HTTP stream. The scheduler may keep a shared one after its stream has ended.
pub enum StreamFilter<A: Abi> {
    Buffered(Rc<RefCell<BufferedFilter<A>>>),
    Reader(Rc<RefCell<Reader<A>>>),
    Holder(Holder<A>),
}

impl<A: Abi> Root<A> {
    pub fn new(context_id: u32) -> Self {
        let scheduler = Rc::new(Scheduler::new(context_id));
        Root { context_id, plugin: None, scheduler, is_draining: false }
    }

    /// Loads the plugin's config, which has `byte_count` bytes, and returns whether it is valid.
    pub fn configure(&mut self, module: &'static Module, byte_count: usize) -> bool {
        let text = A::get_buffer(BufferType::PluginConfiguration, byte_count);
        self.plugin = load_plugin::<A>(module, &text);
        self.plugin.is_some()
    }

    pub fn create_filter(&self, context_id: u32) -> StreamFilter<A> {
        let scheduler = &self.scheduler;
        match &self.plugin {
            Some(Plugin::Buffered(config)) => {
                StreamFilter::Buffered(BufferedFilter::new(context_id, config, scheduler))
            }
            Some(Plugin::Reader(config)) => {
                StreamFilter::Reader(Reader::new(context_id, config, scheduler))
            }
            // A holder with no reader runs no stage and dispatches nothing.
            Some(Plugin::Holder) | None => StreamFilter::Holder(Holder::new(context_id)),
        }
    }

    pub fn on_callout_response(&mut self, token: u32, has_response: bool, byte_count: usize) {
        self.scheduler.on_callout_response(token, has_response, byte_count);
        self.finish_shutdown_if_idle();
    }

    pub fn on_signal(&mut self) {
        self.scheduler.on_signal();
        self.finish_shutdown_if_idle();
    }

    pub fn on_tick(&mut self) {
        self.scheduler.on_tick();
        self.finish_shutdown_if_idle();
    }

    /// Returns whether Envoy may delete this root now. Deleting it cancels its callouts, which may
    /// be closing a session or fetching a token that other requests wait for.
    pub fn start_shutdown(&mut self) -> bool {
        self.scheduler.stop_sweeping();
        self.is_draining = !self.scheduler.is_idle();
        !self.is_draining
    }

    fn finish_shutdown_if_idle(&mut self) {
        if self.is_draining && self.scheduler.is_idle() {
            self.is_draining = false;
            if A::set_effective_context(self.context_id) {
                A::finish_shutdown();
            }
        }
    }
}

impl<A: Abi> Drop for Root<A> {
    fn drop(&mut self) {
        self.scheduler.clear();
    }
}

impl<A: Abi> StreamFilter<A> {
    pub fn run_callback<R>(&mut self, callback: impl FnOnce(&mut dyn HttpFilter) -> R) -> R {
        match self {
            StreamFilter::Buffered(filter) => callback(&mut *filter.borrow_mut()),
            StreamFilter::Reader(reader) => callback(&mut *reader.borrow_mut()),
            StreamFilter::Holder(holder) => callback(holder),
        }
    }
}
