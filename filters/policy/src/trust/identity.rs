//! The ids by which grants and consent sessions name a caller.

use crate::caller::Caller;
use std::borrow::Cow;
use toolgate_config::trust::{IdSources, Subject, Trust};
use toolgate_stage::Host;

/// A caller's human, agent and team id.
pub struct SubjectIds<'a> {
    human: Option<Cow<'a, str>>,
    agent: Option<Cow<'a, str>>,
    team: Option<Cow<'a, str>>,
}

impl<'a> SubjectIds<'a> {
    /// Reads the ids from the caller's certificate or token. Trusted headers are read only for an
    /// anonymous caller, so they never override a verified identity.
    pub fn new(trust: &Trust, caller: &'a Caller, host: &'a dyn Host) -> SubjectIds<'a> {
        if caller.is_peer {
            let agent = Some(caller.subject.as_str().into());
            return SubjectIds { human: None, agent, team: None };
        }
        match &trust.identity_headers {
            Some(names) if caller.principal.is_empty() => Self::read_ids(names, |name| {
                host.request_headers().get(name).filter(|id| !id.is_empty()).map(Cow::from)
            }),
            _ => Self::read_ids(&trust.identity_claims, |names| caller.find_claim_text(names)),
        }
    }

    fn read_ids<T>(sources: &IdSources<T>, read_id: impl Fn(&T) -> Option<Cow<'a, str>>) -> Self {
        SubjectIds {
            human: read_id(&sources.human),
            agent: read_id(&sources.agent),
            team: read_id(&sources.team),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.human.is_none() && self.agent.is_none() && self.team.is_none()
    }

    /// Whether the caller has every id that `subject` sets. An empty subject matches no caller.
    pub fn matches_subject(&self, subject: &Subject) -> bool {
        let pairs = [
            (&subject.human, &self.human),
            (&subject.agent, &self.agent),
            (&subject.team, &self.team),
        ];
        let mut has_match = false;
        for (expected, actual) in pairs {
            let Some(expected) = expected.as_deref().filter(|id| !id.is_empty()) else { continue };
            if actual.as_deref() != Some(expected) {
                return false;
            }
            has_match = true;
        }
        has_match
    }
}
