//! One `max_cost` covers all that a person's message sets off: its run, that run's tasks, the
//! turns that their results begin, and so on. Each has a core of its own, which counts its own
//! requests and is told here of the others'.

use serde::Deserialize;

use crate::cost::Cost;
use crate::json::Json;
use crate::message::{Id, Usage};

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", default)]
pub struct SharedBudget {
    /// The spender that this run is.
    pub own: Id,
    /// The `max_cost` of the run that began the budget.
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub first_max_cost: Option<Cost>,
    pub readings: Vec<Reading>,
}

/// What a run or a task had used at some time. Several tasks may each hold one of the same run.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(default)]
pub struct Reading {
    pub spender: Id,
    #[cfg_attr(feature = "typescript", ts(type = "Usage"))]
    pub usage: Json,
}

impl SharedBudget {
    pub fn used_by_others(&self) -> Usage {
        let mut latest: Vec<(&Id, Usage)> = Vec::new();
        for Reading { spender, usage } in self.readings.iter().filter(|it| it.spender != self.own) {
            let usage = Usage::from_json(&usage.to_value());
            match latest.iter_mut().find(|(known, _)| *known == spender) {
                Some((_, known)) if is_later(&usage, known) => *known = usage,
                Some(_) => {}
                None => latest.push((spender, usage)),
            }
        }
        let mut total = Usage::default();
        for (_, usage) in latest {
            total += usage;
        }
        total
    }
}

/// A cost only grows, and once it is unknown it stays so.
fn is_later(usage: &Usage, known: &Usage) -> bool {
    match (usage.cost, known.cost) {
        _ if usage.is_empty() || known.is_empty() => known.is_empty(),
        (Some(cost), Some(known)) => cost > known,
        (cost, _) => cost.is_none(),
    }
}
