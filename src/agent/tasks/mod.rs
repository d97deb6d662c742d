//! What a run makes of its thread's tasks, which are calls whose results come later.
//!
//! The host keeps the tasks, and gives the facts about them. The functions that are never inlined
//! are the entry points of the wasm part `tasks`, which the shim loads once a thread has a task.

mod budget;
mod deliveries;
mod earlier;
mod hand_over;
mod membership;
mod report;

use serde::Deserialize;

use super::Run;
use crate::cost::Cost;
use crate::json::{self, Json};
use crate::message::Usage;
use budget::SharedBudget;
use deliveries::Delivery;
use earlier::Earlier;
pub use hand_over::waits_for_others;
pub use membership::{BudgetedTurn, Membership};
pub use report::{TaskState, receipt};

/// What has changed about the thread's tasks. A field that is absent stays as it was.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct TaskFacts {
    /// The results that the model has yet to read.
    pub deliveries: Option<Vec<Delivery>>,
    /// How many tasks of the run's branch have not ended.
    pub open_count: Option<u32>,
    pub budget: Option<SharedBudget>,
    /// How many more turns results may begin after this one, unless a person writes.
    pub turns_left: Option<u32>,
    /// What the replies to the person's last message hold, oldest first. Given once, at the start.
    pub earlier: Option<Vec<Earlier>>,
}

#[derive(Default)]
pub struct Tasks {
    /// What others have used of this run's `max_cost`.
    pub used_by_others: Usage,
    /// The limit that the shared budget began with.
    pub first_max_cost: Option<Cost>,
    deliveries: Vec<Delivery>,
    open_count: u32,
    is_last_turn: bool,
}

impl Tasks {
    /// Whether a result is still to reach the model. It will begin a turn of its own.
    pub fn is_result_due(&self) -> bool {
        self.open_count > 0 || self.has_news()
    }
}

impl Run {
    #[inline(never)]
    pub(super) fn tasks_given(&mut self, facts: &Json) {
        let facts: TaskFacts = match json::parse_as(facts.text()) {
            Ok(facts) => facts,
            Err(problem) => return self.notify(&format!("A task cannot be read: {problem}")),
        };
        for earlier in facts.earlier.unwrap_or_default() {
            earlier.replay(&mut self.calls.repeats);
        }
        if let Some(deliveries) = facts.deliveries {
            self.tasks.deliveries = deliveries;
        }
        if let Some(count) = facts.open_count {
            self.tasks.open_count = count;
        }
        if let Some(count) = facts.turns_left {
            self.tasks.is_last_turn = count == 0;
        }
        if let Some(budget) = facts.budget {
            self.tasks.used_by_others = budget.used_by_others();
            self.tasks.first_max_cost = budget.first_max_cost;
        }
    }
}
