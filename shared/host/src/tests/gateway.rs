//! A proxy with the real stages, and the client and the backend that use it.
//!
//! The tools are `save` (a REST POST), `report` (a REST GET whose `secret` column policy removes)
//! and `remote` (on an MCP server that needs a handshake). Only a clerk may call them.

use super::fake_abi::{Callout, StreamState, with_state};
use super::proxy::{Frame, Proxy, Received};
use crate::claims::tests::encode_metadata;
use crate::{FilterBuilder, FilterKind, FusedPlan, Module, StageFactories};
use serde_json::{Value, json};
use toolgate_protocol::{Headers, HttpResponse};
use toolgate_stage::Direction;

pub const MAX_REQUEST_BYTES: usize = 8 << 10;
pub const MAX_RESPONSE_BYTES: usize = 200 << 10;
const ISSUER: &str = "https://id.example.com";
const AUDIENCE: &str = "https://mcp.example.com/mcp";
const REVISION: &str = "2025-11-25";

pub static MCP: Module = Module { kind: FilterKind::Mcp, load_filter: toolgate_mcp::load_filter };
pub static POLICY: Module =
    Module { kind: FilterKind::Policy, load_filter: toolgate_policy::load_filter };
pub static ROUTER: Module =
    Module { kind: FilterKind::Router, load_filter: toolgate_router::load_filter };
pub static FUSED: Module = Module {
    kind: FilterKind::Fused,
    load_filter: |document| {
        Ok(FilterBuilder::new(FusedPlan::load(document)?, |plan, context| {
            Ok(StageFactories {
                frontend: Some(toolgate_mcp::build_factory(plan.mcp, context)?),
                interceptor: Some(toolgate_policy::build_factory(plan.policy, context)?),
                backend: Some(toolgate_router::build_factory(plan.router, context)?),
            })
        }))
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    Mcp,
    Policy,
    Router,
    Fused,
    Reader,
    Holder,
}

pub type Layout = &'static [Filter];
pub const SPLIT_LAYOUT: Layout = &[Filter::Mcp, Filter::Policy, Filter::Router];
pub const FUSED_LAYOUT: Layout = &[Filter::Fused];
pub const PAIRED_LAYOUT: Layout = &[Filter::Reader, Filter::Holder];

/// How a message is divided into frames.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub chunk_size: usize,
    pub has_length: bool,
    pub has_trailers: bool,
}

pub const ONE_FRAME: Encoding =
    Encoding { chunk_size: usize::MAX, has_length: true, has_trailers: false };

/// Runs `test` on a new gateway of each layout.
pub fn for_each_layout(mut test: impl FnMut(&mut Gateway)) {
    for layout in [SPLIT_LAYOUT, FUSED_LAYOUT, PAIRED_LAYOUT] {
        println!("{layout:?}");
        test(&mut Gateway::new(layout));
    }
}

/// Runs `test` with each combination of layout and encoding.
pub fn for_each_encoding(chunk_size: usize, test: impl Fn(&mut Gateway, Encoding)) {
    for_each_layout(|gateway| {
        for chunk_size in [usize::MAX, chunk_size] {
            for (has_length, has_trailers) in
                [(true, false), (true, true), (false, false), (false, true)]
            {
                let encoding = Encoding { chunk_size, has_length, has_trailers };
                println!("{encoding:?}");
                test(gateway, encoding);
            }
        }
    });
}

pub fn build_config() -> Value {
    let build_tool = |name: &str, method: &str| {
        json!({
            "name": name, "description": name, "serviceId": "api", "path": format!("/{name}"),
            "method": method,
            "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
        })
    };
    let mut remote = build_tool("remote", "call");
    remote["apiType"] = "mcp".into();
    remote["endpoint"] = "remote@call".into();
    let clerks_only = json!({"req-acc": ["roles"], "permission": {"roles": "clerk"}});
    json!({
        "auth": {"issuer": ISSUER, "audience": AUDIENCE, "jwks": {"url": format!("{ISSUER}/jwks")}},
        "backends": {"api": {"url": "http://127.0.0.1:9001"}},
        "mcp-router": {
            "maxRequestBodyBytes": MAX_REQUEST_BYTES,
            "maxResponseBodyBytes": MAX_RESPONSE_BYTES,
            "tools": [build_tool("save", "POST"), build_tool("report", "GET"), remote],
        },
        "rule": {"endpointRules": {
            "/save@post": clerks_only,
            "remote@call": clerks_only,
            "/report@get": {
                "req-acc": ["roles"], "res-fil": ["columns"],
                "permission": {"roles": "clerk", "col": {"role": {"clerk": "!secret"}}},
            },
        }},
    })
}

/// A client's request.
pub struct Request {
    pub headers: Headers,
    pub body: Vec<u8>,
    pub role: &'static str,
}

impl Request {
    pub fn new(method: &str, path: &str, body: impl Into<Vec<u8>>) -> Request {
        let headers = Headers::from_iter([
            (":method", method),
            (":path", path),
            (":authority", "mcp.example.com"),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
            ("mcp-protocol-version", REVISION),
        ]);
        Request { headers, body: body.into(), role: "clerk" }
    }

    pub fn post_message(message: Value) -> Request {
        Request::new("POST", "/mcp", message.to_string())
    }

    /// A 2026-07-28 call, which needs no session.
    pub fn call_tool(name: &str, text: &str) -> Request {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "progressToken": "p",
        });
        let params = json!({"name": name, "arguments": {"text": text}, "_meta": meta});
        let message = json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params});
        let Request { headers: defaults, body, role } = Request::post_message(message);
        let mut headers = Headers::from_iter([
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", "tools/call"),
            ("mcp-name", name),
        ]);
        for (name, value) in defaults.iter().filter(|(name, _)| *name != b"mcp-protocol-version") {
            headers.push_bytes(name, value);
        }
        Request { headers, body, role }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Request {
        self.headers.push(name, value);
        self
    }
}

pub struct Gateway {
    pub proxy: Proxy,
    pub layout: Layout,
}

impl Gateway {
    pub fn new(layout: Layout) -> Gateway {
        let is_paired = layout.iter().any(|filter| PAIRED_LAYOUT.contains(filter));
        let mut gateway = Gateway { proxy: Proxy::new(!is_paired), layout };
        assert!(gateway.push_config(&build_config()), "{}", read_rejection());
        gateway
    }

    /// Gives each filter its part of `config`, and returns whether all accepted it.
    pub fn push_config(&mut self, config: &Value) -> bool {
        let plugins = self.layout.iter().map(|filter| {
            let module = match filter {
                Filter::Mcp => &MCP,
                Filter::Policy => &POLICY,
                Filter::Router => &ROUTER,
                Filter::Fused | Filter::Reader | Filter::Holder => &FUSED,
            };
            let mut document = module.kind.select_sections(config);
            match filter {
                Filter::Reader => document["pair"] = "reader".into(),
                Filter::Holder => document = json!({"pair": "holder"}),
                _ => {}
            }
            (module, document.to_string().into_bytes())
        });
        self.proxy.push_plugins(plugins.collect())
    }

    /// Opens a stream for `request`. Returns its index, and the frames that are yet to be sent.
    pub fn open_stream(&mut self, request: Request, encoding: Encoding) -> (usize, Vec<Frame>) {
        let claims = json!({
            "iss": ISSUER, "aud": AUDIENCE, "sub": "alice", "exp": 4_000_000_000_u64, "role": request.role,
        });
        let mut state = StreamState::default();
        state.properties.insert("metadata".into(), encode_metadata(&claims));
        state.request.headers = request.headers;
        state.request.trailers.push("x-checksum", "1");
        let frames = encode_frames(&mut state.request.headers, &request.body, encoding);
        (self.proxy.open_stream(state), frames)
    }

    /// Sends each frame in a socket read of its own.
    pub fn send_frames(
        &mut self,
        stream: usize,
        direction: Direction,
        frames: impl IntoIterator<Item = Frame>,
    ) {
        for frame in frames {
            self.proxy.read_frames(stream, direction, vec![frame]);
            self.proxy.run_event_loop();
        }
    }

    /// Sends a whole request, and returns the index of its stream.
    pub fn send_request(&mut self, request: Request, encoding: Encoding) -> usize {
        let (stream, frames) = self.open_stream(request, encoding);
        self.send_frames(stream, Direction::Request, frames);
        stream
    }

    /// Calls a tool, and completes the handshake that it may need.
    pub fn start_call(&mut self, name: &str) -> usize {
        let stream = self.send_request(Request::call_tool(name, "a"), ONE_FRAME);
        self.serve_callouts();
        self.expect_backend_request(stream);
        stream
    }

    /// Sets the headers of the backend's response, and returns its frames.
    pub fn prepare_response(
        &mut self,
        stream: usize,
        status: &str,
        media_type: &str,
        body: &str,
        encoding: Encoding,
    ) -> Vec<Frame> {
        let mut headers = Headers::from_iter([(":status", status), ("content-type", media_type)]);
        let frames = encode_frames(&mut headers, body.as_bytes(), encoding);
        with_state(|state| {
            state.streams[stream].response.headers = headers;
            state.streams[stream].response.trailers.push("x-backend", "1");
        });
        frames
    }

    /// Sends the backend's whole response, whose type is JSON.
    pub fn send_response(&mut self, stream: usize, status: &str, body: &str, encoding: Encoding) {
        let frames = self.prepare_response(stream, status, "application/json", body, encoding);
        self.send_frames(stream, Direction::Response, frames);
    }

    /// Answers callouts as an MCP server would, until none is left. Returns their HTTP methods.
    pub fn serve_callouts(&mut self) -> Vec<String> {
        let mut methods = Vec::new();
        while let Some(callout) = take_callout() {
            methods.push(callout.request.headers.get(":method").unwrap().into());
            let message: Value = serde_json::from_slice(&callout.request.body).unwrap_or_default();
            let mut response = HttpResponse::default();
            if message["method"] == "initialize" {
                let result = json!({"protocolVersion": REVISION, "capabilities": {}});
                response.body = json!({"jsonrpc": "2.0", "id": message["id"], "result": result})
                    .to_string()
                    .into();
                response.headers = Headers::from_iter([
                    (":status", "200"),
                    ("content-type", "application/json"),
                    ("mcp-session-id", "backend-session"),
                ]);
            } else {
                response.headers.push(":status", "202");
            }
            self.proxy.finish_callout(&callout, Some(response));
        }
        methods
    }

    /// Opens a legacy session, and returns its id.
    pub fn open_session(&mut self) -> String {
        let client_info = json!({"name": "test", "version": "1"});
        let params =
            json!({"protocolVersion": REVISION, "capabilities": {}, "clientInfo": client_info});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
        let stream = self.send_request(Request::post_message(message), ONE_FRAME);
        self.serve_callouts();
        self.expect_response(stream).headers.get("mcp-session-id").unwrap().into()
    }

    pub fn disconnect_client(&mut self, stream: usize) {
        self.proxy.end_stream(stream);
        self.proxy.run_event_loop();
    }

    #[track_caller]
    pub fn expect_backend_request(&self, stream: usize) -> &Received {
        let stream = &self.proxy.streams[stream];
        let Some(request) = &stream.backend_request else {
            panic!("not sent; the client got {:?}", stream.client_response.as_ref().map(get_text))
        };
        assert!(request.is_complete);
        request
    }

    /// The JSON-RPC id of the call that the MCP backend received.
    pub fn get_backend_call_id(&self, stream: usize) -> Value {
        parse_json(self.expect_backend_request(stream))["id"].take()
    }

    #[track_caller]
    pub fn assert_not_sent(&self, stream: usize) {
        let request = &self.proxy.streams[stream].backend_request;
        assert!(request.is_none(), "{request:?}");
    }

    #[track_caller]
    pub fn expect_response(&self, stream: usize) -> &Received {
        let response = self.proxy.streams[stream].client_response.as_ref().expect("no response");
        assert!(response.is_complete, "truncated: {}", get_text(response));
        response
    }

    /// Asserts a successful call, and returns its `structuredContent`.
    #[track_caller]
    pub fn expect_result(&self, stream: usize) -> Value {
        let response = self.expect_response(stream);
        let mut message = parse_json(response);
        assert_eq!(response.headers.status(), 200, "{message}");
        assert!(message["result"].is_object() && message["result"]["isError"] != true, "{message}");
        assert_eq!(response.trailers.iter().count(), 0);
        message["result"]["structuredContent"].take()
    }

    /// Asserts an `isError` result, and returns its text.
    #[track_caller]
    pub fn expect_failure(&self, stream: usize) -> String {
        let message = parse_json(self.expect_response(stream));
        assert_eq!(message["result"]["isError"], true, "{message}");
        message["result"]["content"][0]["text"].as_str().unwrap().into()
    }

    /// Asserts a JSON-RPC error, and that the backend received nothing.
    #[track_caller]
    pub fn assert_rejected(&self, stream: usize, status: u16, reason: &str) {
        let response = self.expect_response(stream);
        let message = parse_json(response);
        assert_eq!(message["error"]["data"]["reason"], reason, "{message}");
        assert_eq!(response.headers.status(), status);
        self.assert_not_sent(stream);
    }
}

pub fn take_callout() -> Option<Callout> {
    with_state(|state| state.callouts.pop_front())
}

/// Decodes the rejection gauges, as `toolgate status` does.
pub fn read_rejection() -> String {
    let bytes: Vec<u8> = with_state(|state| {
        let gauges = state.metrics.iter().filter(|(name, _)| name.ends_with(".toolgate_rejection"));
        gauges.flat_map(|(_, value)| value.to_be_bytes()).take_while(|byte| *byte != 0).collect()
    });
    String::from_utf8_lossy(&bytes).into()
}

pub fn get_text(received: &Received) -> String {
    String::from_utf8_lossy(&received.body).into()
}

#[track_caller]
pub fn parse_json(received: &Received) -> Value {
    match serde_json::from_slice(&received.body) {
        Ok(value) => value,
        Err(error) => panic!("{error}: {}", get_text(received)),
    }
}

/// Returns the frames of a message, and adds its `content-length` to `headers`.
fn encode_frames(headers: &mut Headers, body: &[u8], encoding: Encoding) -> Vec<Frame> {
    if encoding.has_length {
        headers.push("content-length", body.len().to_string());
    }
    let mut frames = vec![Frame::Headers { is_last: false }];
    for chunk in body.chunks(encoding.chunk_size) {
        frames.push(Frame::Data { bytes: chunk.into(), is_last: false });
    }
    if encoding.has_trailers {
        frames.push(Frame::Trailers);
    } else if let Some(Frame::Headers { is_last } | Frame::Data { is_last, .. }) = frames.last_mut()
    {
        *is_last = true;
    }
    frames
}
