//! What one stage tells the previous one about a response.

use crate::content::{BackendContent, Content, Payload, ServerMessage};
use crate::outcome::Outcome;
use crate::redaction::Redactor;
use serde::{Deserialize, Serialize};

/// How far a call got. An error for the client must never suggest less than this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Delivery {
    /// The backend did not receive the call.
    NotSent,
    /// The call was sent, and it is not known whether it ran.
    Unconfirmed,
    /// The backend answered that it did not carry out the call.
    Declined,
    /// The backend answered that it carried out the call.
    Executed,
}

/// The end of a request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Completion {
    /// What the client is to be told.
    pub outcome: Outcome,
    /// Whether the backend received and ran the call.
    pub delivery: Delivery,
}

impl Completion {
    /// The completion of a request that has reached this `delivery`.
    pub fn new(outcome: impl Into<Outcome>, delivery: Delivery) -> Completion {
        Completion { outcome: outcome.into(), delivery }
    }

    /// The completion of a request that no backend received.
    pub fn not_sent(outcome: impl Into<Outcome>) -> Completion {
        Completion::new(outcome, Delivery::NotSent)
    }
}

/// The first message about a response, which is sent with its HTTP headers.
#[derive(Debug, Serialize, Deserialize)]
pub enum ResponseStart {
    /// The request has ended, and the HTTP body is to be discarded.
    Complete(Completion),
    /// The HTTP body, unmodified, is a REST backend's successful response.
    Passthrough(PendingPayload),
    /// [`ResponseEvent`]s follow in the HTTP body.
    Events(BodyFormat),
}

/// The format of the body that the client receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BodyFormat {
    /// One JSON-RPC message.
    Json,
    /// Server-sent events.
    EventStream,
}

/// A payload whose body is still arriving. The router stage creates one only for a call that
/// carried no credential, since it does not read the body and so cannot redact it.
#[derive(Debug, Serialize, Deserialize)]
pub struct PendingPayload {
    /// The payload, with an empty body.
    pub payload: Payload,
    /// The largest size of the body, in bytes.
    pub limit: usize,
    /// The policy stage must see the payload before the client does.
    pub requires_policy: bool,
}

impl PendingPayload {
    /// Completes the payload with its body.
    pub fn into_outcome(self, bytes: Vec<u8>) -> Outcome {
        let content = Content::Payload(Payload { bytes, ..self.payload });
        Outcome::Content(BackendContent::new(content, &Redactor::default(), self.requires_policy))
    }
}

/// One step of a response that is in progress.
#[derive(Debug, Serialize, Deserialize)]
pub enum ResponseEvent {
    /// A backend's notification or request.
    ServerMessage(BackendContent<ServerMessage>),
    /// The backend is still working. Relaying that keeps idle timeouts on the path from firing.
    Heartbeat,
    /// The last event.
    Complete(Completion),
}
