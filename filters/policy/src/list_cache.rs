//! Caches the tools that the rules list for each set of claims.

use crate::expression::reads_any_variable;
use lru::LruCache;
use std::cell::{OnceCell, RefCell};
use std::num::NonZeroUsize;
use std::rc::Rc;
use toolgate_config::access::{Access, Phase};
use toolgate_protocol::ToolFingerprints;
use toolgate_stage::Claims;
use toolgate_validate::digest;

/// Variables that differ between two requests with the same claims.
const REQUEST_VARIABLES: [&str; 2] = ["headers", "correlationId"];

/// An LRU cache of [`ListedTools`], keyed by a digest of the claims. A config push replaces it.
pub struct ListCache {
    /// `None` if `maxCacheEntries` is 0.
    lists: Option<RefCell<LruCache<[u8; 32], Rc<ListedTools>>>>,
    /// Whether a `req-acc` rule reads a request variable, in which case nothing is cached.
    reads_request: OnceCell<bool>,
}

/// The tools that the rules list for one caller, before trust grants are applied.
pub struct ListedTools {
    /// Indexes in the profile's entries.
    pub entry_indexes: Vec<u32>,
    pub fingerprints: ToolFingerprints,
}

impl ListCache {
    pub fn new(access: &Access) -> ListCache {
        let capacity = access.settings.tools_list_access_control.max_cache_entries;
        ListCache {
            lists: NonZeroUsize::new(capacity).map(|it| RefCell::new(LruCache::sparse(it))),
            reads_request: OnceCell::new(),
        }
    }

    /// Returns the cached list for `claims`, or else the result of `list_tools`. `access` must be
    /// the value that was passed to [`ListCache::new`].
    pub fn get_or_insert_with(
        &self,
        access: &Access,
        claims: &Claims,
        list_tools: impl FnOnce() -> ListedTools,
    ) -> Rc<ListedTools> {
        let compute = || Rc::new(list_tools());
        let Some(lists) = &self.lists else { return compute() };
        let reads_request = self.reads_request.get_or_init(|| {
            let mut access_rules = access.rules.iter().filter(|rule| rule.phase == Phase::Access);
            access_rules.any(|rule| reads_any_variable(rule, &REQUEST_VARIABLES))
        });
        if *reads_request {
            return compute();
        }
        lists.borrow_mut().get_or_insert(digest::hash_object(claims), compute).clone()
    }
}
