//! A simulated gateway with one tool that anyone may call.

use serde_json::{Value, json};
use toolgate_simulator::{BackendResponse, ClientRequest, Headers, Layout, Simulator, Transcript};

/// The gateway's `maxJsonDepth`.
pub const MAX_DEPTH: usize = 8;

/// Returns `None` if the config is rejected. The tool's backend is `s`.
pub fn load_gateway(tool: &Value, layout: Layout) -> Option<Simulator> {
    let document = json!({
        "auth": "none",
        "access-control": {"enabled": false},
        "backends": {"s": {"cluster": "s"}},
        "mcp-router": {"maxJsonDepth": MAX_DEPTH, "tools": [tool]},
    });
    Simulator::new(&document, layout, 0, |_| Some("k".repeat(32))).ok()
}

/// Posts `body` as a 2025-11-25 client. The backend responds with `response`.
pub fn post_message(gateway: &Simulator, body: &[u8], response: &BackendResponse) -> Transcript {
    let headers = [(":method", "POST"), (":path", "/mcp"), ("mcp-protocol-version", "2025-11-25")];
    let request = ClientRequest {
        headers: Headers::from_iter(headers),
        body: body.into(),
        ..ClientRequest::default()
    };
    gateway.send(request, &mut |_| response.clone())
}
