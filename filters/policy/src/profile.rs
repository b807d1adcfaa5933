//! The policy of one profile, with the caches that its requests share.

use crate::expression::{CompiledRule, Engine};
use crate::list_cache::ListCache;
use crate::path_collision::PathCollisionIndex;
use std::cell::OnceCell;
use std::rc::Rc;
use toolgate_config::access::Rule;
use toolgate_config::plan::PolicyProfilePlan;
use toolgate_protocol::Keys;

/// A profile's policy settings, and the state that is derived from them on first use.
pub struct PolicyProfile {
    pub plan: PolicyProfilePlan,
    pub keys: Keys,
    pub path_collisions: PathCollisionIndex,
    pub list_cache: ListCache,
    /// Shared by the profiles of one config, and created on first use.
    engine: Rc<OnceCell<Engine>>,
    /// One for each of the profile's rules.
    compiled_rules: Vec<OnceCell<Option<CompiledRule>>>,
}

impl PolicyProfile {
    pub fn new(
        plan: PolicyProfilePlan,
        keys: &Keys,
        engine: &Rc<OnceCell<Engine>>,
    ) -> PolicyProfile {
        PolicyProfile {
            keys: keys.clone(),
            path_collisions: PathCollisionIndex::new(&plan),
            list_cache: ListCache::new(&plan.access),
            engine: engine.clone(),
            compiled_rules: plan.access.rules.iter().map(|_| OnceCell::new()).collect(),
            plan,
        }
    }

    /// Returns the rule at `index` with its expressions, which are compiled on first use.
    pub fn get_rule(&self, index: usize) -> Option<(&Rule, &CompiledRule)> {
        let rule = self.plan.access.rules.get(index)?;
        let compiled = self.compiled_rules.get(index)?.get_or_init(|| CompiledRule::new(rule));
        Some((rule, compiled.as_ref()?))
    }

    pub fn get_engine(&self) -> &Engine {
        self.engine.get_or_init(Engine::new)
    }
}
