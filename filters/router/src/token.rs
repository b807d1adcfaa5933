//! OAuth tokens for backends. A proxy requests each once, and caches it until shortly before it
//! expires.

use crate::credential::{encode_basic_credentials, get_caller_token};
use crate::profile::ToolTarget;
use toolgate_config::backends::{ClientAuth, Issuer};
use toolgate_json::{Json, decode_utf8};
use toolgate_protocol::digest::{Key, derive_key};
use toolgate_protocol::{AuthorizationContext, Headers, HttpResponse, RpcError};
use toolgate_stage::table::{Record, SharedTable};
use toolgate_stage::{Context, Host, HttpCallout};
use url::form_urlencoded::{Serializer, byte_serialize};

/// A record holds an encrypted token, `FETCHING` or `FAILED`.
pub const TOKENS: SharedTable =
    SharedTable { name: "tokens", bucket_count: 1024, bucket_size: 8, evicts: true };
const FETCHING: &[u8] = b"fetching";
const FAILED: &[u8] = b"failed";
const TIMEOUT_MS: u64 = 5000;
const POLL_INTERVAL_MS: u64 = 10;
/// How long a failure stays visible to the requests that waited for it.
const FAILURE_LIFETIME_MS: u64 = 1000;
const MAX_TOKEN_BYTES: usize = 16 << 10;
const DEFAULT_LIFETIME_MS: u64 = 60_000;
const MAX_EXPIRY_MARGIN_MS: u64 = 30_000;

/// One request's attempt to get a token.
pub struct TokenRequest {
    cache_key: Key,
    subject_token: Option<String>,
    /// When it began to wait for another request's callout, whose failure it then shares.
    waiting_since: Option<u64>,
}

pub enum TokenState {
    Ready(String),
    /// This request has sent the callout.
    Fetching,
    /// Another request has sent the callout, and this one has set a timer.
    Waiting,
    Failed,
}

struct IssuedToken {
    token: String,
    lifetime_ms: u64,
}

impl TokenRequest {
    pub fn new(
        target: &ToolTarget,
        authorization: &AuthorizationContext,
        host: &dyn Host,
    ) -> Result<TokenRequest, RpcError> {
        let credential = &target.destination.credential;
        let subject_token = if credential.needs_caller_token() {
            Some(get_caller_token(authorization, host)?.to_owned())
        } else {
            None
        };
        let issuer = credential.issuer().map(|issuer| {
            let secret = target.profile.get_secret(&issuer.secret_variable);
            let audience = issuer.audience.as_deref().unwrap_or("");
            [
                &issuer.upstream.cluster,
                &issuer.path,
                &issuer.client_id,
                secret,
                &issuer.scope,
                &issuer.resource,
                audience,
            ]
            .join("\0")
        });
        // The key includes `subject_token`, not only the principal, so a token with fewer scopes
        // cannot reuse the exchange result of one with more.
        let parts = [
            &target.profile.name,
            &issuer.unwrap_or_default(),
            subject_token.as_deref().unwrap_or_default(),
        ];
        Ok(TokenRequest {
            cache_key: derive_key(&parts.map(str::as_bytes)),
            subject_token,
            waiting_since: None,
        })
    }

    /// Looks the token up, and sends a callout or sets a timer if it is not there.
    pub fn poll(&mut self, target: &ToolTarget, callout_id: usize, cx: &mut Context) -> TokenState {
        let now_ms = cx.host.now_ms();
        let has_timed_out = self.waiting_since.is_some_and(|since| since + TIMEOUT_MS < now_ms);
        let mut state = TokenState::Fetching;
        // The table evicts, so only contention fails the update, and then this request fetches too.
        let _ = TOKENS.update(&self.cache_key, cx.host, &mut |record| {
            state = match record.as_ref().map(|record| record.value.as_slice()) {
                Some(FETCHING) if has_timed_out => TokenState::Failed,
                Some(FETCHING) => TokenState::Waiting,
                Some(FAILED) if self.waiting_since.is_some() => TokenState::Failed,
                Some(sealed) => {
                    let token = target.profile.keys.open(&[b"token", &self.cache_key], sealed);
                    token.map_or(TokenState::Fetching, TokenState::Ready)
                }
                None => TokenState::Fetching,
            };
            let expires_at = now_ms + TIMEOUT_MS + FAILURE_LIFETIME_MS;
            matches!(state, TokenState::Fetching)
                .then(|| Record { expires_at, value: FETCHING.into() })
        });
        match (&state, target.destination.credential.issuer()) {
            (TokenState::Fetching, Some(issuer)) => {
                cx.actions.callouts.push(self.build_callout(issuer, target, callout_id))
            }
            (TokenState::Waiting, _) => {
                self.waiting_since.get_or_insert(now_ms);
                cx.actions.timer_ms = Some(POLL_INTERVAL_MS);
            }
            _ => {}
        }
        state
    }

    /// Caches the token endpoint's answer, and returns the token if it issued one.
    pub fn on_callout_response(
        &self,
        response: Option<HttpResponse>,
        target: &ToolTarget,
        host: &dyn Host,
    ) -> Option<String> {
        let status = response.as_ref().map_or(0, |response| response.headers.status());
        let issued = response
            .filter(|_| status == 200)
            .and_then(|response| parse_token_response(&response.body));
        let record = match &issued {
            Some(IssuedToken { token, lifetime_ms }) => {
                let margin_ms = (lifetime_ms / 4).min(MAX_EXPIRY_MARGIN_MS);
                Record {
                    expires_at: host.now_ms().saturating_add(lifetime_ms - margin_ms),
                    value: target.profile.keys.seal(&[b"token", &self.cache_key], token, host),
                }
            }
            None => {
                log::warn!(
                    "toolgate: no token for backend {}: the token endpoint's status was {status}",
                    target.destination.key
                );
                Record { expires_at: host.now_ms() + FAILURE_LIFETIME_MS, value: FAILED.into() }
            }
        };
        let _ = TOKENS.insert(&self.cache_key, &record, host);
        issued.map(|issued| issued.token)
    }

    /// Drops a cached token that the backend has rejected.
    pub fn invalidate_token(&self, host: &dyn Host) {
        let _ = TOKENS.update(&self.cache_key, host, &mut |record| {
            record.filter(|record| record.value != FETCHING).map(|_| Record::empty(0))
        });
    }

    fn build_callout(
        &self,
        issuer: &Issuer,
        target: &ToolTarget,
        callout_id: usize,
    ) -> HttpCallout {
        const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
        let mut form = Serializer::new(String::new());
        match &self.subject_token {
            None => form.append_pair("grant_type", "client_credentials"),
            Some(token) => form.extend_pairs([
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("subject_token", token),
                ("subject_token_type", ACCESS_TOKEN),
                ("requested_token_type", ACCESS_TOKEN),
            ]),
        };
        form.append_pair("resource", &issuer.resource);
        if let Some(audience) = &issuer.audience {
            form.append_pair("audience", audience);
        }
        if !issuer.scope.is_empty() {
            form.append_pair("scope", &issuer.scope);
        }
        let mut headers = Headers::from_iter([
            (":method", "POST"),
            (":path", &issuer.path),
            (":authority", &issuer.upstream.authority),
            ("content-type", "application/x-www-form-urlencoded"),
            ("accept", "application/json"),
        ]);
        let secret = target.profile.get_secret(&issuer.secret_variable);
        match issuer.client_auth {
            ClientAuth::Basic => {
                let form_encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                let credentials =
                    encode_basic_credentials(&form_encode(&issuer.client_id), &form_encode(secret));
                headers.push("authorization", format!("Basic {credentials}"));
            }
            ClientAuth::Post => {
                form.append_pair("client_id", &issuer.client_id)
                    .append_pair("client_secret", secret);
            }
        }
        HttpCallout {
            callout_id: Some(callout_id),
            cluster: issuer.upstream.cluster.clone(),
            headers,
            body: form.finish().into(),
            timeout_ms: TIMEOUT_MS,
        }
    }
}

fn parse_token_response(body: &[u8]) -> Option<IssuedToken> {
    let [token, token_type, expires_in] = Json::parse(decode_utf8(body)?, 16).ok()?.get_members([
        "access_token",
        "token_type",
        "expires_in",
    ]);
    let token = token?.decode_string()?;
    let is_valid = (1..=MAX_TOKEN_BYTES).contains(&token.len())
        && token.bytes().all(|byte| byte.is_ascii_graphic());
    let is_bearer = token_type
        .is_none_or(|token_type| token_type.to_unquoted_text().eq_ignore_ascii_case("bearer"));
    if !is_valid || !is_bearer {
        return None;
    }
    let seconds = expires_in.and_then(|seconds| seconds.to_unquoted_text().parse::<f64>().ok());
    Some(IssuedToken {
        token: token.into(),
        lifetime_ms: seconds.map_or(DEFAULT_LIFETIME_MS, |seconds| (seconds * 1000.0) as u64),
    })
}
