//! Counts each request that a provider may charge for, and keeps a run within its budget.
//!
//! A request's usage is in exactly one event: `step.done` if the step ends with it, and `usage`
//! otherwise. Every sum is a sum of those, and of the same events of summaries and sub-agents.

use std::mem;

use super::{Effect, Phase, Run};
use crate::cost::Cost;
use crate::error::{ErrorCode, Failure};
use crate::event::{Event, Outcome, RunStatus};
use crate::json::Json;
use crate::message::{FinishReason, Usage};

const UNKNOWN_COST: &str = "The run was ended because `maxCost` cannot be checked: the cost of a \
    request is unknown. Give the agent a `price` that covers each of its models.";

#[derive(Default)]
pub struct Meter {
    /// How the request ended, while the host prices it.
    pub ending: Option<Ending>,
    /// A sub-agent or a summary has worked for the run.
    pub has_helpers: bool,
    has_told_helpers: bool,
}

/// How a request ended.
pub enum Ending {
    Complete,
    /// It was made only to learn whether the provider takes its files, and the reply has begun.
    Probed,
    /// The provider or the network failed, which another attempt may mend.
    Failed(Failure),
    Aborted,
    /// The app's own code failed.
    Fatal(Failure),
}

impl Run {
    /// What the open request would count as if it were cut now.
    pub fn usage_so_far(&self) -> Usage {
        self.step.draft.reply.estimated_usage(false)
    }

    /// Every way out of a request passes here. A run can also end this way between requests.
    pub(super) fn end_request(&mut self, ending: Ending) {
        if let Some(waiting) = &mut self.meter.ending {
            if matches!(ending, Ending::Aborted | Ending::Fatal(_)) {
                *waiting = ending;
            }
            return;
        }
        if !matches!(self.phase, Phase::Reading(_)) {
            return self.after_request(ending);
        }
        let reply = &mut self.step.draft.reply;
        if matches!(&ending, Ending::Failed(failure) if reply.is_empty() && reached_no_model(failure))
        {
            reply.sent_tokens = None;
        }
        reply.usage = reply.estimated_usage(matches!(ending, Ending::Complete));
        reply.sent_tokens = None;
        if !self.config.is_metered {
            return self.after_request(ending);
        }
        let usage = Some(reply.usage).filter(|usage| !usage.is_empty());
        self.out.ask(Effect::Disconnect);
        self.out.ask(Effect::Meter { usage });
        self.meter.ending = Some(ending);
    }

    pub(super) fn priced(&mut self, cost: &Json) {
        if let Some(ending) = self.meter.ending.take() {
            self.step.draft.reply.usage.cost = Cost::from_json(&cost.to_value());
            self.after_request(ending);
        }
    }

    /// Counts the last request, which the step will not end with.
    pub(super) fn count_attempt(&mut self) {
        let usage = mem::take(&mut self.step.draft.reply.usage);
        self.count(usage, self.step.model.clone());
    }

    pub(super) fn count(&mut self, usage: Usage, model: Option<String>) {
        if !usage.is_empty() {
            self.out.emit(Event::Usage { usage, model });
        }
    }

    /// Call it before a request. Returns whether it ended the run.
    pub(super) fn stop_if_over_budget(&mut self) -> bool {
        if !self.is_over_budget() {
            return false;
        }
        if self.config.max_cost.is_some() && self.spent().is_none() {
            self.out.ask(Effect::Notice { text: UNKNOWN_COST.to_owned(), code: None });
        }
        self.cut_step(FinishReason::Other);
        self.finish(RunStatus::MaxCost);
        true
    }

    pub(super) fn share_budget(&mut self) {
        if self.meter.has_helpers && !self.meter.has_told_helpers && self.is_over_budget() {
            self.meter.has_told_helpers = true;
            self.out.ask(Effect::OverBudget);
        }
    }

    /// A run's end waits for the last requests of its helpers, and for the app to hear of each.
    pub(super) fn settle(&mut self, result: Outcome) {
        if self.config.is_metered || self.meter.has_helpers {
            self.phase = Phase::Settling(Box::new(result));
            return self.out.ask(Effect::Settle);
        }
        self.conclude(result);
    }

    pub(super) fn conclude(&mut self, mut result: Outcome) {
        self.phase = Phase::Done;
        result.usage = self.out.usage;
        self.out.emit(Event::RunDone { result });
    }

    fn after_request(&mut self, ending: Ending) {
        match ending {
            Ending::Complete => self.reply_complete(),
            Ending::Probed => _ = self.accepted(),
            Ending::Failed(failure) => self.recover(failure),
            Ending::Aborted => {
                self.cut_step(FinishReason::Other);
                self.finish(RunStatus::Aborted);
            }
            Ending::Fatal(failure) => self.fail(failure),
        }
    }

    /// A budget that cannot be checked counts as spent.
    fn is_over_budget(&self) -> bool {
        let is_spent = |max: Cost| self.spent().is_none_or(|spent| spent >= max);
        self.config.is_over_budget || self.limit().is_some_and(is_spent)
    }

    /// A budget keeps the limit that it began with, unless the agent now has a larger one or none.
    /// A later `max_cost` is often the credit that is left, from which `spent` is already taken.
    fn limit(&self) -> Option<Cost> {
        let first = self.config.first_max_cost.max(self.tasks.first_max_cost);
        self.config.max_cost.map(|own| own.max(first.unwrap_or_default()))
    }

    fn spent(&self) -> Option<Cost> {
        let mut total = Usage::from_json(&self.config.earlier_usage.to_value());
        total += self.out.usage;
        total += self.tasks.used_by_others;
        if total.is_empty() { Some(Cost::default()) } else { total.cost }
    }
}

/// Something else answered, such as a sign-in page, or the request was refused before it left.
fn reached_no_model(failure: &Failure) -> bool {
    match failure.code {
        ErrorCode::InvalidResponse => failure.status.is_some(),
        ErrorCode::Unauthorized | ErrorCode::InvalidOptions | ErrorCode::Unsupported => true,
        _ => false,
    }
}
