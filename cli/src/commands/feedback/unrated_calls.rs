//! Finds the calls that a rating can refer to.

use std::collections::HashMap;

use super::log::Record;

/// The fields with which a rating identifies a call. It may omit the optional ones.
#[derive(PartialEq, Eq, Hash)]
struct CallSelector {
    tool_key: String,
    caller: Option<String>,
    correlation_id: Option<String>,
}

/// The indexes of calls, oldest first, under every selector that matches them.
#[derive(Default)]
pub struct UnratedCalls(HashMap<CallSelector, Vec<usize>>);

impl UnratedCalls {
    /// Registers the call at `index` under each combination of its caller and correlation id.
    pub fn add_call(&mut self, index: usize, tool_key: &str, call: &Record) {
        for caller in call.caller.iter().map(Some).chain([None]) {
            for correlation_id in call.correlation_id.iter().map(Some).chain([None]) {
                let selector = CallSelector {
                    tool_key: tool_key.into(),
                    caller: caller.cloned(),
                    correlation_id: correlation_id.cloned(),
                };
                self.0.entry(selector).or_default().push(index);
            }
        }
    }

    /// Removes and returns the index of the most recent call that `rating` matches. That call may
    /// already have received a rating through another selector.
    pub fn pop_latest(&mut self, tool_key: &str, rating: &Record) -> Option<usize> {
        let selector = CallSelector {
            tool_key: tool_key.into(),
            caller: rating.caller.clone(),
            correlation_id: rating.correlation_id.clone(),
        };
        self.0.get_mut(&selector)?.pop()
    }
}
