//! Identifies the caller from the token or the client certificate that Envoy has verified.

use crate::caller::{CLIENT_CLAIMS, Caller, TENANT_CLAIMS};
use crate::oauth;
use std::cell::Cell;
use std::rc::Rc;
use toolgate_config::auth::{FAILURE_KEY, Jwt};
use toolgate_config::encode_hex;
use toolgate_config::plan::PolicyProfilePlan;
use toolgate_protocol::{Reason, RpcError};
use toolgate_stage::{Claims, Context, CredentialError, Credentials, Host, verify_credentials};
use toolgate_validate::digest;

/// The status with which `jwt_authn` reports a failed JWKS request. The numeric code beside it is a
/// value of a C++ enum, which changes between Envoy releases.
const JWKS_FETCH_FAILED: &str = "Jwks remote fetch is failed";
const OUTAGE_LOG_INTERVAL_MS: u64 = 10_000;

thread_local! {
    /// The earliest time at which this worker logs the next JWKS outage.
    static NEXT_OUTAGE_LOG_MS: Cell<u64> = const { Cell::new(0) };
}

/// Returns the sender of the current request, or the error to send: 401 for missing or invalid
/// credentials, and 503 if the issuer's keys cannot be fetched.
pub fn authenticate_caller(
    profile: &PolicyProfilePlan,
    cx: &mut Context,
) -> Result<Caller, RpcError> {
    let host = cx.host;
    let cause = match verify_credentials(&profile.auth, host) {
        Ok(Credentials::Anonymous) => return Ok(Caller::default()),
        Ok(Credentials::Token(jwt, claims)) => return Ok(identify_token(jwt, claims)),
        Ok(Credentials::Peer(id)) => return Ok(identify_peer(id)),
        Err(CredentialError::Missing) => {
            return Err(oauth::build_missing_credentials_error(profile, host));
        }
        Err(CredentialError::UnverifiedToken) => match &profile.auth.jwt {
            Some(jwt) if has_jwks_fetch_failed(host) => return Err(report_jwks_outage(jwt, host)),
            _ => "not verified: expired, malformed, or of an unknown issuer or key",
        },
        Err(CredentialError::OtherIssuer) => "another issuer",
        Err(CredentialError::OtherAudience) => "another audience",
        Err(CredentialError::NoExpiry) => "no `exp` claim",
    };
    cx.actions.audit.add_string("tokenProblem", cause);
    Err(oauth::build_invalid_token_error(profile, host))
}

fn identify_token(jwt: &Jwt, claims: Rc<Claims>) -> Caller {
    let mut caller = Caller { claims, ..Caller::default() };
    let mut names = ["sub", "uid", "user_id"].iter().chain(CLIENT_CLAIMS);
    let (claim, subject) = names
        .find_map(|claim| Some((*claim, caller.find_claim_text(&[claim])?.into_owned())))
        .unwrap_or_else(|| ("claims", encode_hex(&digest::hash_object(&caller.claims))));
    // One issuer may use a subject again in another tenant.
    let tenant = caller.find_claim_text(TENANT_CLAIMS).unwrap_or_default();
    caller.principal = [&jwt.issuer, &*tenant, claim, &subject].join("\0");
    caller.subject = subject;
    caller
}

fn identify_peer(id: String) -> Caller {
    let claims =
        ["sub", "client_id"].into_iter().map(|name| (name.into(), id.clone().into())).collect();
    Caller { claims: Rc::new(claims), principal: id.clone(), subject: id, is_peer: true }
}

fn has_jwks_fetch_failed(host: &dyn Host) -> bool {
    let status = host.get_claims(FAILURE_KEY).unwrap_or_default();
    status.get("message").is_some_and(|message| message == JWKS_FETCH_FAILED)
}

/// Logs the outage, and returns an error with no challenge, so that the client keeps its token.
fn report_jwks_outage(jwt: &Jwt, host: &dyn Host) -> RpcError {
    let now_ms = host.now_ms();
    if now_ms >= NEXT_OUTAGE_LOG_MS.get() {
        NEXT_OUTAGE_LOG_MS.set(now_ms + OUTAGE_LOG_INTERVAL_MS);
        log::warn!(
            "toolgate: cannot fetch the keys of issuer {} from `auth.jwks.url`; requests with its tokens get HTTP 503",
            jwt.issuer
        );
    }
    RpcError::new(Reason::KeysUnavailable,
        "The gateway cannot fetch the keys that verify tokens; try again shortly with the same token",
    )
    .with_header("retry-after", "1".into())
}
