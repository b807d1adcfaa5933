//! One simulated proxy: its filters, its clock and its shared data.

use crate::backend::BackendScript;
use crate::filters::{ConfigSource, Environment, Filter, Layout, LoadError};
use crate::request::ClientRequest;
use crate::stream::{Stream, create_request_host};
use crate::transcript::Transcript;
use serde_json::Value;
use std::rc::Rc;
use toolgate_config::{Config, FilterKind};
use toolgate_protocol::{Call, ItemKind, Operation, Outcome, Revision};
use toolgate_stage::{Actions, Context, InMemoryHost};

/// One proxy with one worker.
pub struct Simulator {
    filters: Vec<Filter>,
    environment: Box<Environment>,
    host: InMemoryHost,
}

impl Simulator {
    /// Loads `document` as the filters of `layout` do. `environment` returns the value of one of the
    /// proxy's environment variables, and `now_ms` is the clock's initial Unix time.
    pub fn new(
        document: &Value,
        layout: Layout,
        now_ms: u64,
        environment: impl Fn(&str) -> Option<String> + 'static,
    ) -> Result<Simulator, LoadError> {
        let mut simulator = Simulator::create_empty(now_ms, Box::new(environment));
        for kind in layout.list_filter_kinds() {
            let filter = Filter::load(*kind, document, &simulator.environment, &simulator.host)?;
            simulator.filters.push(filter);
        }
        Ok(simulator)
    }

    /// Runs a config that has already passed every check, in the fused layout. Schemas and
    /// expressions are compiled on first use.
    pub fn from_validated_config(
        config: Rc<Config>,
        now_ms: u64,
        environment: impl Fn(&str) -> Option<String> + 'static,
    ) -> Result<Simulator, LoadError> {
        let mut simulator = Simulator::create_empty(now_ms, Box::new(environment));
        let source = ConfigSource::Config(config);
        let filter = Filter::build(
            FilterKind::Fused,
            source,
            true,
            &simulator.environment,
            &simulator.host,
        )?;
        simulator.filters.push(filter);
        Ok(simulator)
    }

    fn create_empty(now_ms: u64, environment: Box<Environment>) -> Simulator {
        let host = InMemoryHost::default();
        host.clock_ms.set(now_ms);
        Simulator { filters: Vec::new(), environment, host }
    }

    /// Pushes `document` to every filter. Shared data is kept, as it is in Envoy.
    pub fn push_config(&mut self, document: &Value) -> Result<(), LoadError> {
        (0..self.filters.len()).try_for_each(|index| self.push_config_to(index, document))
    }

    /// Pushes `document` to one filter: in the split layout, 0 is mcp, 1 policy and 2 router.
    pub fn push_config_to(
        &mut self,
        filter_index: usize,
        document: &Value,
    ) -> Result<(), LoadError> {
        if let Some(filter) = self.filters.get_mut(filter_index) {
            *filter = Filter::load(filter.kind, document, &self.environment, &self.host)?;
        }
        Ok(())
    }

    /// Restarts the proxy one millisecond later, with the same config and no shared data.
    pub fn restart(&mut self) -> Result<(), LoadError> {
        self.advance_clock(1);
        self.host.shared_data.borrow_mut().clear();
        for filter in &mut self.filters {
            *filter = Filter::build(
                filter.kind,
                filter.source.clone(),
                true,
                &self.environment,
                &self.host,
            )?;
        }
        Ok(())
    }

    /// The clock's Unix time in milliseconds.
    pub fn now_ms(&self) -> u64 {
        self.host.clock_ms.get()
    }

    /// Moves the clock forward. Time passes in no other way.
    pub fn advance_clock(&self, milliseconds: u64) {
        self.host.clock_ms.set(self.now_ms() + milliseconds);
    }

    /// Runs one request to its end. `backend` answers the routed call and every callout.
    pub fn send(&self, request: ClientRequest, backend: BackendScript) -> Transcript {
        self.start(request, backend).finish(backend)
    }

    /// Runs one request until it is answered, or waits for its routed call's response or a timer.
    /// `backend` answers its callouts.
    pub fn start(&self, request: ClientRequest, backend: BackendScript) -> Stream {
        Stream::start(&self.filters, &self.host, request, backend)
    }

    /// Asks the policy stage which tools of `profile` the sender of `request` may see. The result is
    /// the tool list before paging and progressive disclosure, or the denial.
    pub fn list_visible_tools(&self, profile: &str, request: &ClientRequest) -> Option<Outcome> {
        let host = create_request_host(&self.host, request);
        let call = Call {
            profile: profile.into(),
            revision: Revision::July2026,
            session_id: None,
            operation: Operation::List(ItemKind::Tool),
        };
        let cx = &mut Context { host: &host, actions: &mut Actions::default() };
        let factory =
            self.filters.iter().find_map(|filter| filter.factories.interceptor.as_ref())?;
        factory.create_stage(profile)?.on_call(Box::new(call), cx).break_value()
    }
}
