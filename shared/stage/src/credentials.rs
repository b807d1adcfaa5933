//! Whether a request has credentials that its endpoint accepts.
//!
//! The policy stage decides with this check. The mcp stage runs it first, so that it does not read
//! or validate the body of a request that is going to get a 401.

use crate::host::{Claims, Host, Property};
use serde_json::Value;
use std::rc::Rc;
use toolgate_config::auth::{Auth, Jwt};

/// What Envoy has verified about the sender of a request.
pub enum Credentials<'a> {
    /// The endpoint has `auth: none`.
    Anonymous,
    /// A token of this issuer, with these claims.
    Token(&'a Jwt, Rc<Claims>),
    /// A client certificate with this SPIFFE id.
    Peer(String),
}

/// Why a request is not authenticated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CredentialError {
    /// It has neither a token nor a certificate of the trust domain.
    Missing,
    /// Envoy could not verify its token.
    UnverifiedToken,
    /// Its token is from another issuer.
    OtherIssuer,
    /// Its token is for another audience.
    OtherAudience,
    /// Its token never expires.
    NoExpiry,
}

/// Returns the credentials of the current request, if `auth` accepts them.
pub fn verify_credentials<'a>(
    auth: &'a Auth,
    host: &dyn Host,
) -> Result<Credentials<'a>, CredentialError> {
    if let Some(jwt) = &auth.jwt {
        if let Some(claims) = host.get_claims(&jwt.claims_key) {
            check_claims(jwt, &claims)?;
            return Ok(Credentials::Token(jwt, claims));
        }
        // A bad token is rejected even with a valid certificate: its sender claims another identity.
        if host.request_headers().has("authorization") {
            return Err(CredentialError::UnverifiedToken);
        }
    }
    let Some(mtls) = &auth.mtls else {
        return if auth.jwt.is_some() {
            Err(CredentialError::Missing)
        } else {
            Ok(Credentials::Anonymous)
        };
    };
    let id = host.get_property(Property::Peer).ok_or(CredentialError::Missing)?;
    match id.strip_prefix("spiffe://").and_then(|rest| rest.split_once('/')) {
        Some((trust_domain, _)) if trust_domain == mtls.trust_domain => Ok(Credentials::Peer(id)),
        _ => Err(CredentialError::Missing),
    }
}

/// Iterates over the `aud` claim, which is a string or a list.
pub fn iter_audiences(claims: &Claims) -> impl Iterator<Item = &str> {
    let audiences = match find_claim(claims, "aud") {
        Some(Value::Array(audiences)) => audiences,
        Some(audience) => std::slice::from_ref(audience),
        None => &[],
    };
    audiences.iter().filter_map(Value::as_str)
}

/// Checks what a mesh's token verification may not: the same listener can accept other issuers and
/// audiences, and tokens that never expire.
fn check_claims(jwt: &Jwt, claims: &Claims) -> Result<(), CredentialError> {
    if find_claim(claims, "iss").is_none_or(|issuer| *issuer != *jwt.issuer) {
        return Err(CredentialError::OtherIssuer);
    }
    if !iter_audiences(claims)
        .any(|audience| jwt.audiences.iter().any(|accepted| accepted == audience))
    {
        return Err(CredentialError::OtherAudience);
    }
    // Envoy compares `exp` with the clock, but truncates it to an integer and treats 0 as absent.
    if find_claim(claims, "exp").and_then(Value::as_f64).is_none_or(|seconds| seconds < 1.0) {
        return Err(CredentialError::NoExpiry);
    }
    Ok(())
}

/// A token has few claims, so a scan costs less than hashing the name.
fn find_claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims.iter().find_map(|(key, value)| (key == name).then_some(value))
}
