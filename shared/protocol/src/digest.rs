//! Digests of several byte strings, used as keys of caches and shared tables.

use sha2::{Digest, Sha256};

/// A 128-bit identifier: a truncated digest, or random bytes.
pub type Key = [u8; 16];

/// SHA-256 of `parts`. Each has a length prefix, so moving a boundary changes the digest.
pub fn hash_parts(parts: &[&[u8]]) -> [u8; 32] {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.len() as u32).to_le_bytes());
        digest.update(part);
    }
    digest.finalize().into()
}

/// The first 16 bytes of [`hash_parts`].
pub fn derive_key(parts: &[&[u8]]) -> Key {
    hash_parts(parts).first_chunk().copied().unwrap_or_default()
}
