//! Records that a proxy's workers share, in bounded memory.
//!
//! Envoy never frees a shared key, so records are stored in a fixed number of buckets.

use crate::host::Host;
use serde::{Deserialize, Serialize};
use toolgate_protocol::digest::Key;
use toolgate_protocol::wire;

/// A proxy has few workers, so a write that loses this many races will not succeed.
const MAX_CAS_ATTEMPTS: usize = 1000;

/// Maps `key` to an index below `slot_count`.
pub fn get_slot_index(key: &Key, slot_count: usize) -> usize {
    let [a, b, c, d, ..] = *key;
    u32::from_le_bytes([a, b, c, d]) as usize % slot_count.max(1)
}

/// A value with an expiry time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The Unix time in milliseconds from which the record counts as absent.
    pub expires_at: u64,
    /// The value.
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}

impl Record {
    /// A record with no value, for a table that is used as a set.
    pub fn empty(expires_at: u64) -> Record {
        Record { expires_at, value: Vec::new() }
    }
}

/// A record could not be stored, because its bucket is full or contended.
#[derive(Debug, PartialEq, Eq)]
pub struct TableFull;

/// A hash table in the host's shared data.
pub struct SharedTable {
    /// Part of the shared-data keys, so it is unique among tables.
    pub name: &'static str,
    /// The number of buckets.
    pub bucket_count: usize,
    /// The largest number of records in a bucket.
    pub bucket_size: usize,
    /// A full bucket drops the record that expires first. Only for records that are safe to lose.
    pub evicts: bool,
}

impl SharedTable {
    /// Creates the buckets. Call it at load, because a write to a missing key cannot be conditional.
    pub fn create_buckets(&self, host: &dyn Host) {
        if host.get_shared_data(&self.get_bucket_name(self.bucket_count - 1)).is_none() {
            for index in 0..self.bucket_count {
                host.set_shared_data(&self.get_bucket_name(index), &[0], None);
            }
        }
    }

    /// Returns the record of `key`, unless it has expired.
    pub fn get(&self, key: &Key, host: &dyn Host) -> Option<Record> {
        let (records, _) =
            read_bucket(&self.get_bucket_name(get_slot_index(key, self.bucket_count)), host);
        records.into_iter().find(|(found, _)| found == key).map(|(_, record)| record)
    }

    /// Stores `record` under `key`.
    pub fn insert(&self, key: &Key, record: &Record, host: &dyn Host) -> Result<(), TableFull> {
        self.update(key, host, &mut |_| Some(record.clone()))
    }

    /// Replaces a record atomically, unless `change` returns `None`. `change` runs again if another
    /// worker wrote first. Returning an expired record removes the key.
    pub fn update(
        &self,
        key: &Key,
        host: &dyn Host,
        change: &mut dyn FnMut(Option<Record>) -> Option<Record>,
    ) -> Result<(), TableFull> {
        let bucket_name = self.get_bucket_name(get_slot_index(key, self.bucket_count));
        for _ in 0..MAX_CAS_ATTEMPTS {
            let (mut records, version) = read_bucket(&bucket_name, host);
            let index = records.iter().position(|(found, _)| found == key);
            let old_record = index.map(|index| records.swap_remove(index).1);
            let Some(new_record) = change(old_record) else { return Ok(()) };
            if records.len() >= self.bucket_size {
                let first_to_expire =
                    records.iter().enumerate().min_by_key(|(_, (_, record))| record.expires_at);
                match first_to_expire {
                    Some((index, _)) if self.evicts => records.swap_remove(index),
                    _ => return Err(TableFull),
                };
            }
            records.push((*key, new_record));
            if host.set_shared_data(&bucket_name, &wire::pack(&records, Vec::new()), version) {
                return Ok(());
            }
        }
        Err(TableFull)
    }

    fn get_bucket_name(&self, index: usize) -> String {
        format!("toolgate/{}/{index}", self.name)
    }
}

/// Returns a bucket's unexpired records and its version.
fn read_bucket(name: &str, host: &dyn Host) -> (Vec<(Key, Record)>, Option<u32>) {
    let Some((bytes, version)) = host.get_shared_data(name) else { return (Vec::new(), None) };
    let mut records: Vec<(Key, Record)> = wire::unpack(&bytes).unwrap_or_default();
    if !records.is_empty() {
        let now_ms = host.now_ms();
        records.retain(|(_, record)| now_ms < record.expires_at);
    }
    (records, Some(version))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InMemoryHost;

    const TABLE: SharedTable =
        SharedTable { name: "t", bucket_count: 1, bucket_size: 2, evicts: false };

    #[test]
    fn a_full_table_rejects_new_keys_until_a_record_expires() {
        let host = InMemoryHost::default();
        let insert =
            |key: u8, expires_at| TABLE.insert(&[key; 16], &Record::empty(expires_at), &host);
        let results = [insert(1, 10), insert(2, 20), insert(3, 30), insert(2, 25)];
        assert_eq!(results, [Ok(()), Ok(()), Err(TableFull), Ok(())]);
        host.clock_ms.set(10);
        assert_eq!(TABLE.get(&[1; 16], &host), None);
        assert_eq!(insert(3, 30), Ok(()));
        assert_eq!(TABLE.get(&[2; 16], &host), Some(Record::empty(25)));
    }

    #[test]
    fn a_write_that_loses_a_race_is_retried_on_the_new_value() {
        let host = InMemoryHost::default();
        TABLE.create_buckets(&host);
        let mut concurrent_write = Some(Record::empty(5));
        let mut increment = |old: Option<Record>| {
            if let Some(record) = concurrent_write.take() {
                TABLE.insert(&[1; 16], &record, &host).unwrap();
            }
            Some(Record::empty(old.map_or(0, |old| old.expires_at) + 1))
        };
        assert_eq!(TABLE.update(&[1; 16], &host, &mut increment), Ok(()));
        assert_eq!(TABLE.get(&[1; 16], &host), Some(Record::empty(6)));
    }
}
