//! Which budget a turn spends. One that a person asked for begins a budget, and one that a task's
//! result began joins that task's.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::report::TaskStatus;
use crate::cost::Cost;
use crate::message::Id;

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct BudgetedTurn {
    pub run_id: Id,
    /// Of its reply.
    pub message_id: Id,
    pub is_resumed: bool,
    /// It goes on, unasked, with a turn that failed.
    pub is_retry: bool,
    /// No message of a person's comes between the last reply and this one.
    pub follows_reply: bool,
    pub first_max_cost: Option<Cost>,
    /// Oldest first.
    pub tasks: Vec<BudgetedTask>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct BudgetedTask {
    pub id: Id,
    /// The reply that began it.
    pub message_id: Id,
    pub status: TaskStatus,
    /// It has ended, and the model has yet to read that on the turn's branch.
    pub is_unread: bool,
    /// The turn that began it, if that had a budget.
    pub lead: Option<LeadTurn>,
    /// The turn that its result began.
    pub woken: Option<WokenTurn>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct LeadTurn {
    pub run_id: Id,
    pub budget_id: Id,
    pub first_max_cost: Option<Cost>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", default)]
pub struct WokenTurn {
    pub run_id: Id,
    pub message_id: Id,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    /// The name under which the turn's usage is noted. All tries of a turn have that of the first.
    pub spender: Id,
    pub budget_id: Id,
    pub first_max_cost: Option<Cost>,
    /// The task whose result began the turn.
    pub waker_id: Option<Id>,
}

impl BudgetedTurn {
    #[inline(never)]
    pub fn membership(&self) -> Membership {
        let woken = self.tasks.iter().find_map(|task| {
            let turn = task.woken.as_ref()?;
            self.is_same_turn(&turn.run_id, &turn.message_id).then_some((task, &turn.run_id))
        });
        let own_lead = self.tasks.iter().rev().find_map(|task| {
            task.lead.as_ref().filter(|lead| self.is_same_turn(&lead.run_id, &task.message_id))
        });
        let waker = woken.map(|(task, _)| task).or_else(|| self.waker());
        let noted_id = woken.map(|(_, id)| id).or(own_lead.map(|lead| &lead.run_id));
        let joined = waker.and_then(|task| task.lead.as_ref()).or(own_lead);
        Membership {
            spender: noted_id.unwrap_or(&self.run_id).clone(),
            budget_id: joined.map_or(&self.run_id, |lead| &lead.budget_id).clone(),
            first_max_cost: joined.map_or(self.first_max_cost, |lead| lead.first_max_cost),
            waker_id: waker.map(|task| task.id.clone()),
        }
    }

    /// Whether these name this run under an earlier process, or an earlier try of the turn.
    fn is_same_turn(&self, run_id: &Id, message_id: &Id) -> bool {
        *run_id == self.run_id || (self.is_retry && *message_id == self.message_id)
    }

    /// The latest task whose result begins this turn.
    fn waker(&self) -> Option<&BudgetedTask> {
        if self.is_resumed || !self.follows_reply {
            return None;
        }
        let is_waking =
            |task: &&BudgetedTask| task.is_unread && task.status.is_news() && task.lead.is_some();
        // A result begins one turn, so another is a person's regeneration of that.
        self.tasks.iter().rfind(is_waking).filter(|task| self.is_retry || task.woken.is_none())
    }
}
