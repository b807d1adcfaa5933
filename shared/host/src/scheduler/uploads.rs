//! Finds the request bodies that arrive too slowly.
//!
//! A request never reads the clock for this. It only sets a flag when data arrives, and a periodic
//! sweep converts the flags to timestamps. A timeout therefore fires up to one sweep late.

use std::collections::BTreeMap;
use toolgate_stage::BodyError;

/// The time between two sweeps.
pub const SWEEP_INTERVAL_MS: u64 = 1000;

/// The unfinished request bodies of one root context. `T` refers to the task that reads a body.
pub struct Uploads<T> {
    by_context_id: BTreeMap<u32, Upload<T>>,
}

struct Upload<T> {
    task: T,
    /// The time of the first sweep that saw this upload.
    started_at_ms: Option<u64>,
    /// The time of the first sweep after the latest data.
    idle_since_ms: Option<u64>,
}

impl<T> Uploads<T> {
    pub fn new() -> Self {
        Uploads { by_context_id: BTreeMap::new() }
    }

    pub fn insert(&mut self, context_id: u32, task: T) {
        let upload = Upload { task, started_at_ms: None, idle_since_ms: None };
        self.by_context_id.insert(context_id, upload);
    }

    /// Restarts the idle timeout of an upload.
    pub fn record_progress(&mut self, context_id: u32) {
        if let Some(upload) = self.by_context_id.get_mut(&context_id) {
            upload.idle_since_ms = None;
        }
    }

    pub fn remove(&mut self, context_id: u32) {
        self.by_context_id.remove(&context_id);
    }

    /// Removes the uploads that have timed out, and returns their tasks.
    pub fn remove_expired(&mut self, now_ms: u64) -> Vec<T> {
        let expired = self.by_context_id.extract_if(.., |_, upload| {
            let started_at_ms = *upload.started_at_ms.get_or_insert(now_ms);
            let idle_since_ms = *upload.idle_since_ms.get_or_insert(now_ms);
            now_ms >= started_at_ms + BodyError::TOTAL_TIMEOUT_MS
                || now_ms >= idle_since_ms + BodyError::IDLE_TIMEOUT_MS
        });
        expired.map(|(_, upload)| upload.task).collect()
    }
}
