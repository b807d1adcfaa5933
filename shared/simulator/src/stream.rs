//! One request in flight: the part of the host adapter and of Envoy's filter manager.

use crate::backend::{BackendRequest, BackendResponse, BackendScript};
use crate::filters::Filter;
use crate::request::ClientRequest;
use crate::transcript::Transcript;
use std::rc::Rc;
use toolgate_protocol::{HttpResponse, wire};
use toolgate_stage::{
    Actions, AsyncEvent, AuditFields, BodyError, BodyEvent, Chain, Context, InMemoryHost, Overflow,
    Property, Response, Step,
};

/// A request that has started and has not been finished or disconnected.
pub struct Stream {
    chains: Vec<Chain>,
    /// The index of the last filter that the request has reached.
    filter_index: usize,
    host: InMemoryHost,
    actions: Actions,
    transcript: Transcript,
}

pub(crate) fn create_request_host(proxy: &InMemoryHost, request: &ClientRequest) -> InMemoryHost {
    let mut host = proxy.clone();
    host.headers = request.headers.clone();
    host.claims = request.claims.clone().map(Rc::new);
    for (property, value) in [
        (Property::Peer, &request.peer),
        (Property::RouteName, &request.route_name),
        (Property::RouteProfile, &request.route_profile),
    ] {
        if let Some(value) = value {
            host.properties.insert(property, value.clone());
        }
    }
    host
}

impl Stream {
    pub(crate) fn start(
        filters: &[Filter],
        proxy: &InMemoryHost,
        request: ClientRequest,
        backend: BackendScript,
    ) -> Stream {
        let mut actions = Actions { explanation: Some(Vec::new()), ..Actions::default() };
        if filters.iter().any(|filter| filter.records_audit) {
            actions.audit = AuditFields::new(true);
        }
        let mut stream = Stream {
            chains: filters.iter().map(|filter| Chain::new(filter.factories.clone())).collect(),
            filter_index: 0,
            host: create_request_host(proxy, &request),
            actions,
            transcript: Transcript::default(),
        };
        let has_body = !request.body.is_empty();
        let mut step =
            stream.run_current_filter(|chain, cx| chain.on_request_headers(has_body, cx));
        if let Step::ReadBody { limit } = step {
            stream.transcript.is_body_read = true;
            let body = match request.body_error {
                Some(error) => Err(error),
                None if request.body.len() > limit => Err(BodyError::Overflow(Overflow::Limit)),
                None => Ok(request.body),
            };
            step = stream.run_current_filter(|chain, cx| chain.on_request_body(body, cx));
        }
        stream.apply_step(step);
        stream.send_callouts(backend);
        stream
    }

    /// The call that went through Envoy's router, if one has.
    pub fn get_backend_request(&self) -> Option<&BackendRequest> {
        self.transcript.backend_request.as_ref()
    }

    /// Fires the timer that a stage has set, if there is one. The clock does not move.
    pub fn fire_timer(&mut self, backend: BackendScript) {
        if self.actions.timer_ms.take().is_some() {
            self.send_async_event(AsyncEvent::Timer);
            self.send_callouts(backend);
        }
    }

    /// Delivers the response to the routed call, unless the client has been answered, and ends the
    /// request.
    pub fn finish(mut self, backend: BackendScript) -> Transcript {
        if self.transcript.response.is_none()
            && let Some(request) = self.get_backend_request()
        {
            let response = backend(request);
            self.deliver_backend_response(response);
        }
        self.disconnect(backend)
    }

    /// Ends the request now, as a client that disconnects does.
    pub fn disconnect(mut self, backend: BackendScript) -> Transcript {
        let cx = &mut Context { host: &self.host, actions: &mut self.actions };
        for chain in &mut self.chains {
            chain.on_done(cx);
        }
        self.send_callouts(backend);
        let Actions { audit, measurements, span, explanation, .. } = self.actions;
        let members = audit.as_bytes().strip_suffix(b",").unwrap_or_default();
        Transcript {
            audit: serde_json::from_slice(&[b"{", members, b"}"].concat()).unwrap_or_default(),
            metrics: measurements
                .into_iter()
                .map(|(metric, value)| (metric.name.clone(), value))
                .collect(),
            span,
            explanation: explanation.unwrap_or_default(),
            ..self.transcript
        }
    }

    fn run_current_filter(
        &mut self,
        send_event: impl FnOnce(&mut Chain, &mut Context) -> Step,
    ) -> Step {
        let cx = &mut Context { host: &self.host, actions: &mut self.actions };
        self.chains.get_mut(self.filter_index).map_or(Step::Ignore, |chain| send_event(chain, cx))
    }

    fn send_async_event(&mut self, event: AsyncEvent) {
        let step = self.run_current_filter(|chain, cx| chain.on_async_event(event, cx));
        self.apply_step(step);
    }

    fn apply_step(&mut self, step: Step) {
        match step {
            Step::Forward(handoff) => {
                self.filter_index += 1;
                let handoff = wire::decode(&wire::encode(&handoff));
                let step = self.run_current_filter(|chain, cx| chain.on_handoff(handoff, cx));
                self.apply_step(step);
            }
            Step::Respond(response) => self.deliver_response(response, Vec::new()),
            Step::Dispatch(dispatch) => {
                self.transcript.backend_request =
                    Some(BackendRequest::from_dispatch(dispatch.headers, dispatch.body));
            }
            Step::Ignore | Step::ReadBody { .. } | Step::Wait => {}
        }
    }

    fn send_callouts(&mut self, backend: BackendScript) {
        while !self.actions.callouts.is_empty() {
            for callout in std::mem::take(&mut self.actions.callouts) {
                let request =
                    BackendRequest::from_callout(callout.cluster, callout.headers, callout.body);
                let BackendResponse { headers, chunks, .. } = backend(&request);
                self.actions.explain("callout", || {
                    format!("{} {}{}", request.method(), request.authority, request.target())
                });
                self.transcript.callouts.push(request);
                if let Some(callout_id) = callout.callout_id {
                    let response = Some(HttpResponse { headers, body: chunks.concat() });
                    self.send_async_event(AsyncEvent::CalloutResponse { callout_id, response });
                }
            }
        }
    }

    fn deliver_backend_response(&mut self, response: BackendResponse) {
        let BackendResponse { headers, chunks, details } = response;
        self.host.properties.insert(Property::ResponseDetails, details);
        let cx = &mut Context { host: &self.host, actions: &mut self.actions };
        let Some(chain) = self.chains.last_mut() else { return };
        let response = if !chunks.is_empty() && chain.needs_body_for_status(&headers) {
            chain.on_buffered_backend_response(&headers, chunks.concat(), cx)
        } else {
            chain.on_backend_response(&headers, !chunks.is_empty(), cx)
        };
        let body = chunks.into_iter().map(BodyEvent::Bytes).chain([BodyEvent::End]).collect();
        let body = pass_body(chain, body, cx);
        self.deliver_response(response, body);
    }

    /// Passes what the current filter has written through the filters before it.
    fn deliver_response(&mut self, mut response: Response, mut body: Vec<BodyEvent>) {
        let cx = &mut Context { host: &self.host, actions: &mut self.actions };
        for chain in self.chains.iter_mut().take(self.filter_index).rev() {
            if chain.reads_response()
                && let Response::Handoff(start) = &response
                && let Some(start) = wire::decode(&wire::encode(start))
            {
                response = chain.on_response_start(start, cx);
                body = pass_body(chain, body, cx);
            }
        }
        self.transcript.response = match response {
            Response::Complete(response) => Some(response),
            Response::Headers(headers) => {
                let mut bytes = Vec::new();
                for event in body {
                    if let BodyEvent::Bytes(chunk) = event {
                        bytes.extend(chunk);
                    }
                }
                Some(HttpResponse { headers, body: bytes })
            }
            Response::Handoff(_) => None,
        };
    }
}

/// Returns the body that `chain` writes in place of `input`, as the filter before it reads that.
fn pass_body(chain: &mut Chain, input: Vec<BodyEvent>, cx: &mut Context) -> Vec<BodyEvent> {
    if !chain.reads_body() {
        return input;
    }
    let mut output = Vec::new();
    for event in input.into_iter().flat_map(|event| chain.on_body_event(event, cx)) {
        match event {
            BodyEvent::Message(message) => {
                let decoded = wire::drain_frames(&mut wire::encode_frame(&message)).pop().flatten();
                output.push(decoded.map_or(BodyEvent::End, BodyEvent::Message));
            }
            other => output.push(other),
        }
    }
    output
}
