//! The approvals that each caller has used on this proxy, kept until they expire.

use serde::{Deserialize, Serialize};
use toolgate_protocol::digest::{Key, derive_key};
use toolgate_protocol::wire;
use toolgate_stage::Host;
use toolgate_stage::table::{Record, SharedTable};

/// One record for each caller, so that one caller cannot use up the space of another.
const USED_NONCES: SharedTable =
    SharedTable { name: "approval-nonces", bucket_count: 1024, bucket_size: 64, evicts: false };
const CREATION_TIME_KEY: &str = "toolgate/approval-nonces/created";
pub const MAX_NONCES_PER_CALLER: usize = 1000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Nonce {
    pub value: u64,
    pub expires_at: u64,
}

pub enum NonceError {
    AlreadyUsed,
    CallerLimit,
    TableFull,
}

/// Creates the table if this proxy has none, and records when.
pub fn create_table(host: &dyn Host) {
    USED_NONCES.create_buckets(host);
    if host.get_shared_data(CREATION_TIME_KEY).is_none() {
        host.set_shared_data(CREATION_TIME_KEY, &wire::pack(&host.now_ms(), Vec::new()), None);
    }
}

/// Returns when the table was created. It has no record of approvals that were used earlier.
pub fn get_table_creation_time(host: &dyn Host) -> u64 {
    host.get_shared_data(CREATION_TIME_KEY)
        .and_then(|(bytes, _)| wire::unpack(&bytes))
        .unwrap_or(u64::MAX)
}

/// One caller's used nonces.
pub struct UsedNonces(Key);

impl UsedNonces {
    pub fn for_caller(profile_name: &str, principal: &str) -> UsedNonces {
        UsedNonces(derive_key(&[profile_name.as_bytes(), principal.as_bytes()]))
    }

    pub fn contains(&self, nonce: Nonce, host: &dyn Host) -> bool {
        decode_nonces(USED_NONCES.get(&self.0, host), host).contains(&nonce)
    }

    pub fn insert(&self, nonce: Nonce, host: &dyn Host) -> Result<(), NonceError> {
        let mut result = Ok(());
        let stored = USED_NONCES.update(&self.0, host, &mut |record| {
            let mut nonces = decode_nonces(record, host);
            result = if nonces.contains(&nonce) {
                Err(NonceError::AlreadyUsed)
            } else if nonces.len() >= MAX_NONCES_PER_CALLER {
                Err(NonceError::CallerLimit)
            } else {
                Ok(())
            };
            nonces.push(nonce);
            result.is_ok().then(|| encode_nonces(&nonces))
        });
        stored.map_err(|_| NonceError::TableFull).and(result)
    }

    pub fn remove(&self, nonce: Nonce, host: &dyn Host) {
        // If the write fails, the approval stays used, so the failure cannot allow a replay.
        let _ = USED_NONCES.update(&self.0, host, &mut |record| {
            let mut nonces = decode_nonces(record, host);
            nonces.retain(|used| *used != nonce);
            Some(encode_nonces(&nonces))
        });
    }
}

/// Returns the nonces that have not expired.
fn decode_nonces(record: Option<Record>, host: &dyn Host) -> Vec<Nonce> {
    let mut nonces: Vec<Nonce> =
        record.and_then(|record| wire::unpack(&record.value)).unwrap_or_default();
    let now_ms = host.now_ms();
    nonces.retain(|nonce| now_ms < nonce.expires_at);
    nonces
}

fn encode_nonces(nonces: &[Nonce]) -> Record {
    let expires_at = nonces.iter().map(|nonce| nonce.expires_at).max().unwrap_or(0);
    Record { expires_at, value: wire::pack(&nonces, Vec::new()) }
}
