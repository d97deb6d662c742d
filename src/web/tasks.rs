//! What the shim asks about tasks outside a run's effects. Both need the part `tasks`, and give
//! nothing for JSON that is not of their type.

use wasm_bindgen::prelude::*;

use crate::agent::{BudgetedTurn, TaskState};
use crate::json;

#[wasm_bindgen(js_name = reportTask)]
pub fn report_task(task: &str) -> Option<String> {
    write_report(task)
}

#[wasm_bindgen(js_name = joinBudget)]
pub fn join_budget(turn: &str) -> Option<String> {
    write_membership(turn)
}

#[inline(never)]
fn write_report(task: &str) -> Option<String> {
    Some(json::stringify(&json::parse_as::<TaskState>(task).ok()?.report()))
}

#[inline(never)]
fn write_membership(turn: &str) -> Option<String> {
    Some(json::stringify(&json::parse_as::<BudgetedTurn>(turn).ok()?.membership()))
}
