//! The results that this worker decrypted last. Decryption costs more than the rest of a cache hit.

use std::cell::RefCell;
use std::rc::Rc;
use toolgate_protocol::Keys;
use toolgate_protocol::digest::Key;
use toolgate_stage::table::get_slot_index;

const SLOT_COUNT: usize = 32;
const MAX_PLAINTEXT_BYTES: usize = 256 << 10;

/// Identifies one ciphertext, since no two encryptions share a nonce.
#[derive(PartialEq)]
struct CiphertextId {
    key: Key,
    nonce: [u8; Keys::NONCE_BYTES],
}

struct Slot {
    id: CiphertextId,
    plaintext: Rc<Vec<u8>>,
}

#[derive(Default)]
pub struct PlaintextCache([RefCell<Option<Slot>>; SLOT_COUNT]);

impl PlaintextCache {
    /// Returns the plaintext of `sealed`, which the shared cache now holds under `key`.
    pub fn get_or_decrypt(
        &self,
        key: &Key,
        sealed: &[u8],
        decrypt: impl FnOnce() -> Option<Vec<u8>>,
    ) -> Option<Rc<Vec<u8>>> {
        let id = CiphertextId { key: *key, nonce: *sealed.first_chunk()? };
        let mut slot = self.0.get(get_slot_index(key, SLOT_COUNT))?.borrow_mut();
        if let Some(slot) = slot.as_ref().filter(|slot| slot.id == id) {
            return Some(slot.plaintext.clone());
        }
        let plaintext = Rc::new(decrypt()?);
        *slot = (plaintext.len() <= MAX_PLAINTEXT_BYTES)
            .then(|| Slot { id, plaintext: plaintext.clone() });
        Some(plaintext)
    }
}

#[cfg(test)]
mod tests {
    use super::PlaintextCache;

    #[test]
    fn a_result_is_decrypted_again_under_another_key_or_once_it_is_replaced() {
        let cache = PlaintextCache::default();
        let get = |key, sealed, plaintext| {
            cache.get_or_decrypt(&[key; 16], &[sealed; 40], || Some(vec![plaintext])).unwrap()[0]
        };
        assert_eq!([get(1, 1, 10), get(1, 1, 11), get(1, 2, 12), get(33, 2, 13)], [10, 10, 12, 13]);
    }
}
