//! Makes ids, and keeps call ids unique in the conversation.

use std::mem;

use crate::message::Id;
use crate::seen::Seen;

pub struct Ids {
    entropy: String,
    count: u32,
    calls: Seen,
    /// Calls that the provider runs and has yet to answer. The answer may come in a later step.
    pub provider_calls: Vec<ProviderCall>,
    /// Claimed since related runs were last told.
    pub unannounced: Vec<Id>,
}

pub struct ProviderCall {
    pub wire_id: String,
    pub id: Id,
    pub name: Id,
}

impl Ids {
    pub fn new(entropy: &str, calls: Vec<String>) -> Self {
        let mut ids = Self {
            entropy: entropy.to_owned(),
            count: 0,
            calls: Seen::default(),
            provider_calls: Vec::new(),
            unannounced: Vec::new(),
        };
        for id in calls {
            ids.reserve(&id);
        }
        ids
    }

    /// Adds the ids that were taken when the conversation's last run ended.
    pub fn inherit(&mut self, earlier: Seen) {
        let own = mem::replace(&mut self.calls, earlier);
        self.calls.add_all(&own);
    }

    pub fn take_calls(&mut self) -> Seen {
        mem::take(&mut self.calls)
    }

    pub fn fresh(&mut self, prefix: &str) -> Id {
        self.count += 1;
        format!("{prefix}_{}_{}", self.entropy, self.count).into()
    }

    /// The provider's id, unless it is missing or taken.
    pub fn claim_call(&mut self, wire_id: &str) -> Id {
        if wire_id.is_empty() || !self.reserve(wire_id) {
            return self.fresh("call");
        }
        self.unannounced.push(wire_id.into());
        wire_id.into()
    }

    /// Returns whether the id was free.
    pub fn reserve(&mut self, id: &str) -> bool {
        self.calls.add(id)
    }

    /// Frees the ids of an attempt that is being made again.
    pub fn release(&mut self, ids: &[Id]) {
        for id in ids {
            self.calls.remove(id);
        }
        self.provider_calls.retain(|call| !ids.contains(&call.id));
    }
}
