//! Limits the callouts that a backend can cause by sending requests, such as pings, during a call.

/// The number of requests that are answered at once.
const BURST_COUNT: u64 = 16;
/// After the burst, one request is answered in each interval, which is enough for keepalive pings.
const INTERVAL_MS: u64 = 1000;

/// A token bucket, stored as the time at which it will be full again.
#[derive(Default)]
pub struct ReplyBudget {
    full_at_ms: u64,
}

impl ReplyBudget {
    /// Takes one token, and returns whether there was one.
    pub fn try_acquire(&mut self, now_ms: u64) -> bool {
        let full_at_ms = self.full_at_ms.max(now_ms) + INTERVAL_MS;
        if full_at_ms > now_ms + BURST_COUNT * INTERVAL_MS {
            return false;
        }
        self.full_at_ms = full_at_ms;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::ReplyBudget;

    #[test]
    fn a_burst_is_capped_and_the_budget_refills_with_time() {
        let mut budget = ReplyBudget::default();
        let mut count_replies = |now_ms| (0..100).filter(|_| budget.try_acquire(now_ms)).count();
        assert_eq!([0, 999, 3000, 100_000].map(&mut count_replies), [16, 0, 3, 16]);
    }
}
