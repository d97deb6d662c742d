//! Claude's thinking settings, which are the same on Bedrock.

use serde_json::Value;

use crate::dialect::{Fact, Prompt, Settings};

const MIN_BUDGET: u64 = 1_024;
/// What is left for the answer when the cap follows from the budget.
const ANSWER_TOKENS: u64 = 8_000;
/// The cap when the app gives none, unless the model's own is lower.
const DEFAULT_CAP: u64 = 32_000;
/// The same for a model whose own is not known.
const CAUTIOUS_CAP: u64 = 8_192;

pub struct Thinking<'a> {
    /// The `thinking` field, or null.
    pub config: Value,
    pub effort: Option<&'a str>,
    /// The app's cap, or else one that leaves room for the thinking. The API demands one.
    pub max_tokens: u64,
}

impl<'a> Thinking<'a> {
    /// For settings that have been fitted to the model.
    // Inlined, so that it is in the parts of its dialects and not in the primary module.
    #[inline(always)]
    pub fn of(settings: &'a Settings) -> Self {
        let usual_cap = match settings.capabilities().max_output {
            0 => CAUTIOUS_CAP,
            most => DEFAULT_CAP.min(most.into()),
        };
        let (config, effort, cap) = match &settings.reasoning {
            None => (Value::Null, None, usual_cap),
            Some(reasoning) if reasoning.is_off() => {
                (object! { "type": "disabled" }, None, usual_cap)
            }
            Some(reasoning) if settings.sends_budget() => {
                let budget = reasoning.budget();
                let config = object! { "type": "enabled", "budget_tokens": budget };
                (config, None, cap_around(budget, settings))
            }
            Some(reasoning) => {
                let display = reasoning.is_shown().then_some("summarized");
                let config = object! { "type": "adaptive", "display": display };
                (config, Some(reasoning.effort()), usual_cap)
            }
        };
        Self { config, effort, max_tokens: settings.max_output_tokens.unwrap_or(cap) }
    }
}

/// The budget nearest to `wanted` that this request allows, or why Claude cannot think in it.
pub fn budget_for(
    settings: &Settings,
    wanted: u64,
    prompt: &Prompt<'_>,
) -> Result<u64, &'static str> {
    if settings.forces_tool() {
        return Err("Claude cannot think and be forced to call a tool");
    }
    if !settings.sends_budget() {
        return Ok(wanted);
    }
    if began_without_thinking(prompt) {
        return Err("this turn began without thinking");
    }
    let budget = wanted.max(MIN_BUDGET);
    match settings.max_output_tokens.unwrap_or(cap_around(budget, settings)) {
        ..=MIN_BUDGET => Err("`maxOutputTokens` leaves no room for it"),
        cap if budget >= cap => Ok((cap / 2).max(MIN_BUDGET)),
        _ => Ok(budget),
    }
}

fn cap_around(budget: u64, settings: &Settings) -> u64 {
    let cap = budget.saturating_add(ANSWER_TOKENS);
    match settings.capabilities().max_output {
        0 => cap,
        most => cap.min(most.into()),
    }
}

/// With a budget, a turn that is under way must begin with thinking. Another model's does not.
fn began_without_thinking(prompt: &Prompt<'_>) -> bool {
    prompt.facts.last(Fact::Opening) == false
}
