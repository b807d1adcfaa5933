//! The user's confirmation of one exact call, which the gateway requests through the client.

mod elicitation;
mod nonces;

pub use nonces::create_table;

use elicitation::{build_elicitation, is_confirmed};
use nonces::{MAX_NONCES_PER_CALLER, Nonce, NonceError, UsedNonces};
use serde::{Deserialize, Serialize};
use toolgate_json::Json;
use toolgate_protocol::digest::hash_parts;
use toolgate_protocol::{InputRequired, Keys, Reason, Revision, RpcError, ToolCall, meta};
use toolgate_stage::Host;

const LIFETIME_MS: u64 = 5 * 60 * 1000;

/// What the client carries, encrypted, in `requestState`.
#[derive(Serialize, Deserialize)]
struct State {
    nonce: Nonce,
    issued_at: u64,
    phase: Phase,
}

#[derive(Serialize, Deserialize)]
enum Phase {
    /// The user has been asked.
    Pending,
    /// The user has confirmed, and now the backend needs input.
    Confirmed { backend_state: Option<String> },
}

pub enum ApprovalStatus {
    /// The user must first answer this elicitation.
    Required(InputRequired),
    Confirmed,
}

/// The approval of one caller, tool and set of arguments.
pub struct Approval {
    keys: Keys,
    /// The digest to which the state is bound.
    subject: [u8; 32],
    used_nonces: UsedNonces,
    /// The nonce of the confirmation that this call presented.
    confirmed_nonce: Option<Nonce>,
    /// Whether this call has recorded that nonce as used.
    is_consumed: bool,
}

impl Approval {
    pub fn new(keys: &Keys, profile_name: &str, principal: &str, call: &ToolCall) -> Approval {
        let fingerprint = call.fingerprint.unwrap_or(0).to_le_bytes();
        let arguments = Json::new_unchecked(&call.arguments).to_canonical_text();
        Approval {
            keys: keys.clone(),
            subject: hash_parts(&[
                profile_name.as_bytes(),
                principal.as_bytes(),
                &fingerprint,
                arguments.as_bytes(),
            ]),
            used_nonces: UsedNonces::for_caller(profile_name, principal),
            confirmed_nonce: None,
            is_consumed: false,
        }
    }

    /// Checks the call's confirmation. If it is valid, `call` keeps only what is for the backend.
    pub fn check_call(
        &mut self,
        call: &mut ToolCall,
        revision: Revision,
        host: &dyn Host,
    ) -> Result<ApprovalStatus, RpcError> {
        let deny = |reason, cause| Err(create_denial(&call.name, reason, cause));
        if !revision.is_stateless()
            || !call.meta.as_deref().map(Json::new_unchecked).is_some_and(meta::can_elicit)
        {
            return deny(
                Reason::ApprovalUnavailable,
                "which takes a client of MCP 2026-07-28 that supports form elicitation",
            );
        }
        let Some(sealed) = &call.request_state else {
            let state = self.seal_state(Phase::Pending, host);
            return Ok(ApprovalStatus::Required(InputRequired {
                requests: Some(build_elicitation(call)),
                state: Some(state),
            }));
        };
        let Some(state) = self.keys.open_text::<State>(&[b"approval", &self.subject], sealed)
        else {
            return deny(Reason::ApprovalInvalid, "and this requestState is not for this call");
        };
        if state.nonce.expires_at <= host.now_ms() {
            return deny(Reason::ApprovalExpired, "and it came too late");
        }
        if state.issued_at < nonces::get_table_creation_time(host) {
            return deny(
                Reason::ApprovalExpired,
                "and this one predates a restart of the gateway, so it may have been used",
            );
        }
        if self.used_nonces.contains(state.nonce, host) {
            return Err(describe_nonce_error(&call.name, NonceError::AlreadyUsed));
        }
        match state.phase {
            Phase::Pending if !is_confirmed(call) => {
                // A declined state must not be presented again with another answer.
                self.used_nonces
                    .insert(state.nonce, host)
                    .map_err(|error| describe_nonce_error(&call.name, error))?;
                return deny(Reason::ApprovalDeclined, "and it was not given");
            }
            Phase::Pending => {
                call.request_state = None;
                call.input_responses = None;
            }
            Phase::Confirmed { backend_state } => call.request_state = backend_state,
        }
        self.confirmed_nonce = Some(state.nonce);
        Ok(ApprovalStatus::Confirmed)
    }

    /// Records the confirmation as used. Of two calls that race with one state, one succeeds.
    pub fn consume_nonce(&mut self, tool_name: &str, host: &dyn Host) -> Result<(), RpcError> {
        let inserted = self
            .confirmed_nonce
            .ok_or(NonceError::AlreadyUsed)
            .and_then(|nonce| self.used_nonces.insert(nonce, host));
        self.is_consumed = inserted.is_ok();
        inserted.map_err(|error| describe_nonce_error(tool_name, error))
    }

    /// Undoes `consume_nonce`, for a call that was not sent.
    pub fn restore_nonce(&mut self, host: &dyn Host) {
        if std::mem::take(&mut self.is_consumed)
            && let Some(nonce) = self.confirmed_nonce
        {
            self.used_nonces.remove(nonce, host);
        }
    }

    /// Wraps the state of a backend's request for input, so that the next round stays confirmed.
    pub fn carry_into_next_round(&self, input: &mut InputRequired, host: &dyn Host) {
        let phase = Phase::Confirmed { backend_state: input.state.take() };
        input.state = Some(self.seal_state(phase, host));
    }

    fn seal_state(&self, phase: Phase, host: &dyn Host) -> String {
        let issued_at = host.now_ms();
        let nonce = Nonce {
            value: u64::from_le_bytes(host.generate_random()),
            expires_at: issued_at + LIFETIME_MS,
        };
        self.keys.seal_text(&[b"approval", &self.subject], &State { nonce, issued_at, phase }, host)
    }
}

fn create_denial(tool_name: &str, reason: Reason, cause: &str) -> RpcError {
    RpcError::new(reason, format!("Tool {tool_name} needs the user's approval, {cause}"))
}

fn describe_nonce_error(tool_name: &str, error: NonceError) -> RpcError {
    let message = match error {
        NonceError::AlreadyUsed => {
            return create_denial(tool_name, Reason::ApprovalReused, "and this one has been used");
        }
        NonceError::CallerLimit => format!(
            "This caller has reached the limit of {MAX_NONCES_PER_CALLER} answered approvals in {} minutes; try again shortly",
            LIFETIME_MS / 60_000
        ),
        NonceError::TableFull => {
            "This proxy has reached its limit of 65,536 callers with recent approvals; try again shortly".into()
        }
    };
    RpcError::new(Reason::ApprovalsFull, message)
}
