//! Authenticated encryption of state that outlives a request. As in other AEAD interfaces, `seal`
//! encrypts and `open` decrypts.

use crate::digest::hash_parts;
use crate::wire;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::rc::Rc;

const MIN_KEY_CHARS: usize = 32;
/// Hashed into each key. Changing it invalidates every live session.
const FORMAT: &[u8] = b"toolgate seal 1";

/// A source of cryptographically secure random bytes.
pub trait RandomSource {
    /// Overwrites `bytes` with random bytes.
    fn fill_random(&self, bytes: &mut [u8]);
}

/// The keys of `TOOLGATE_SECRET`. The first key encrypts, and every key is tried for decryption.
/// With no keys, encryption yields an empty value and decryption fails.
#[derive(Clone, Default)]
pub struct Keys(Rc<[XChaCha20Poly1305]>);

/// Why `TOOLGATE_SECRET` cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeysError {
    /// The config needs a key, and the variable is unset or empty.
    #[error(
        "this config needs TOOLGATE_SECRET in the proxy's environment, for sessions, approvals, tokens or the cache"
    )]
    Missing,
    /// One of the keys is too short.
    #[error("each comma-separated key in TOOLGATE_SECRET needs {MIN_KEY_CHARS} or more characters")]
    TooShort,
}

impl Keys {
    /// The length of the random nonce that starts each ciphertext.
    pub const NONCE_BYTES: usize = 24;
    /// The nonce and the authentication tag.
    pub(crate) const OVERHEAD_BYTES: usize = Self::NONCE_BYTES + 16;

    /// Parses comma-separated keys. An absent `secret` is an error only if `is_required`.
    pub fn parse(secret: Option<&str>, is_required: bool) -> Result<Keys, KeysError> {
        let Some(secret) = secret.filter(|secret| !secret.trim().is_empty()) else {
            return if is_required { Err(KeysError::Missing) } else { Ok(Keys::default()) };
        };
        let keys = secret.split(',').map(str::trim).map(|key| match key.chars().count() {
            ..MIN_KEY_CHARS => Err(KeysError::TooShort),
            _ => Ok(XChaCha20Poly1305::new(&hash_parts(&[FORMAT, key.as_bytes()]).into())),
        });
        keys.collect::<Result<_, _>>().map(Keys)
    }

    /// Encrypts `value`. It decrypts only with the same `context`, which names its purpose and
    /// whatever it is bound to.
    pub fn seal(
        &self,
        context: &[&[u8]],
        value: &impl Serialize,
        random: &dyn RandomSource,
    ) -> Vec<u8> {
        let mut nonce = [0; Keys::NONCE_BYTES];
        random.fill_random(&mut nonce);
        let plaintext = wire::pack(value, Vec::new());
        let payload = Payload { msg: &plaintext, aad: &wire::pack(&context, Vec::new()) };
        let ciphertext = self.0.first().and_then(|key| key.encrypt(&nonce.into(), payload).ok());
        ciphertext.map(|ciphertext| [&nonce[..], &ciphertext].concat()).unwrap_or_default()
    }

    /// Decrypts what [`Keys::seal`] returned.
    pub fn open<T: DeserializeOwned>(&self, context: &[&[u8]], sealed: &[u8]) -> Option<T> {
        wire::unpack(&self.open_packed(context, sealed)?)
    }

    /// Decrypts without deserializing. The result is for [`wire::unpack`].
    pub fn open_packed(&self, context: &[&[u8]], sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<{ Keys::NONCE_BYTES }>()?;
        let aad = wire::pack(&context, Vec::new());
        self.0.iter().find_map(|key| key.decrypt(&(*nonce).into(), Payload { msg, aad: &aad }).ok())
    }

    /// Encrypts `value` into URL-safe base64, which is safe in a header or a JSON string.
    pub fn seal_text(
        &self,
        context: &[&[u8]],
        value: &impl Serialize,
        random: &dyn RandomSource,
    ) -> String {
        BASE64.encode(self.seal(context, value, random))
    }

    /// Decrypts what [`Keys::seal_text`] returned.
    pub fn open_text<T: DeserializeOwned>(&self, context: &[&[u8]], sealed: &str) -> Option<T> {
        self.open(context, &BASE64.decode(sealed).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct FixedBytes;

    impl RandomSource for FixedBytes {
        fn fill_random(&self, bytes: &mut [u8]) {
            bytes.fill(7);
        }
    }

    /// One key for each of `letters`.
    fn create_keys(letters: &str) -> Keys {
        let keys: Vec<String> =
            letters.chars().map(|letter| letter.to_string().repeat(32)).collect();
        Keys::parse(Some(&keys.join(", ")), true).unwrap()
    }

    #[test]
    fn the_first_key_encrypts_and_every_key_decrypts() {
        let sealed = create_keys("ab").seal(&[b"use"], &7_u8, &FixedBytes);
        assert_eq!(create_keys("ca").open(&[b"use"], &sealed), Some(7_u8));
        assert_eq!(create_keys("b").open::<u8>(&[b"use"], &sealed), None);
    }

    #[test]
    fn decryption_fails_if_altered_truncated_or_in_another_context() {
        let keys = create_keys("a");
        let context = [&b"ab"[..], b"c"];
        let sealed = keys.seal(&context, &"state", &FixedBytes);
        assert_eq!(keys.open::<String>(&[b"a", b"bc"], &sealed), None);
        for index in 0..sealed.len() {
            let mut altered = sealed.clone();
            altered[index] ^= 1;
            assert_eq!(keys.open::<String>(&context, &altered), None);
            assert_eq!(keys.open::<String>(&context, &sealed[..index]), None);
        }
    }

    #[test]
    fn a_missing_or_short_secret_is_rejected() {
        assert_eq!(Keys::parse(None, true).err(), Some(KeysError::Missing));
        assert_eq!(Keys::parse(Some("short"), false).err(), Some(KeysError::TooShort));
        assert!(Keys::parse(None, false).is_ok());
    }
}
