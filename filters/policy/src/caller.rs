//! The authenticated sender of a request.

mod claims;

use serde_json::Value;
use std::borrow::Cow;
use std::rc::Rc;
use toolgate_protocol::{AuthorizationContext, Identity};
use toolgate_stage::{Claims, iter_audiences};
use toolgate_validate::header;

const USER_CLAIMS: &[&str] = &["uid", "user_id", "sub"];
/// The claims that name the OAuth client, in order of precedence.
pub const CLIENT_CLAIMS: &[&str] = &["client_id", "cid", "azp"];
/// The claims that name the tenant, in order of precedence.
pub const TENANT_CLAIMS: &[&str] = &["tenant_id", "tenantId", "tenant", "tid"];
const HOST_CLAIMS: &[&str] = &["host_id", "hostId", "host"];

/// The sender of a request. The default value is an anonymous caller.
#[derive(Default)]
pub struct Caller {
    pub claims: Rc<Claims>,
    /// Identifies the caller uniquely across issuers and tenants. Empty for an anonymous caller.
    pub principal: String,
    /// The name of the caller in audit records.
    pub subject: String,
    /// Whether the caller was authenticated by a client certificate instead of a token.
    pub is_peer: bool,
}

impl Caller {
    /// A token has few claims, so a scan costs less than hashing the name.
    fn get_top_level_claim(&self, name: &str) -> Option<&Value> {
        self.claims.iter().find_map(|(key, value)| (key == name).then_some(value))
    }

    /// Returns the claim `name`, which may also be a JSON pointer. A null claim counts as missing.
    pub fn get_claim(&self, name: &str) -> Option<&Value> {
        let claim = self.get_top_level_claim(name).or_else(|| {
            let path = name.strip_prefix('/')?;
            let (first, rest) = path.split_at_checked(path.find('/').unwrap_or(path.len()))?;
            self.claims.get(&first.replace("~1", "/").replace("~0", "~"))?.pointer(rest)
        });
        claim.filter(|value| !value.is_null())
    }

    /// Returns the first of the claims `names` that is a non-empty string or a number.
    pub fn find_claim_text(&self, names: &[impl AsRef<str>]) -> Option<Cow<'_, str>> {
        names.iter().find_map(|name| match self.get_claim(name.as_ref())? {
            Value::String(text) if !text.is_empty() => Some(Cow::Borrowed(text.as_str())),
            Value::Number(number) => Some(number.to_string().into()),
            _ => None,
        })
    }

    /// Builds the part of the authorization context that depends only on the caller.
    pub fn build_authorization(&self) -> AuthorizationContext {
        if self.principal.is_empty() {
            return AuthorizationContext::default();
        }
        AuthorizationContext {
            principal: self.principal.clone(),
            subject: self.subject.clone(),
            identity: self.build_identity(),
            audiences: iter_audiences(&self.claims).map(String::from).collect(),
            ..AuthorizationContext::default()
        }
    }

    /// Builds the ids that backends receive as headers.
    pub fn build_identity(&self) -> Identity {
        Identity {
            user: self.get_header_value(USER_CLAIMS),
            host: self.get_header_value(HOST_CLAIMS),
            tenant: self.get_header_value(TENANT_CLAIMS),
        }
    }

    /// Returns the first of the claims `names`, if a header can carry it unchanged.
    fn get_header_value(&self, names: &[&str]) -> Option<String> {
        self.find_claim_text(names)
            .filter(|text| header::is_valid_value(text) && text.trim() == text)
            .map(Cow::into_owned)
    }
}
