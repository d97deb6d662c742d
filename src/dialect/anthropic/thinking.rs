//! Claude's thinking settings, which are the same on Bedrock.

use serde_json::Value;

use crate::dialect::model::Model;
use crate::dialect::{AssistantItem, Prompt, Settings, ToolChoice, Turn};

const MIN_BUDGET: u64 = 1_024;
/// What is left for the answer when the cap follows from the budget.
const ANSWER_TOKENS: u64 = 8_000;

#[derive(Default)]
pub struct Thinking<'a> {
    /// The `thinking` field, or null.
    pub config: Value,
    pub effort: Option<&'a str>,
    /// The app's cap, or else one that leaves room for the budget.
    pub max_tokens: Option<u64>,
    pub temperature: Value,
}

impl<'a> Thinking<'a> {
    pub fn plan(settings: &'a Settings, prompt: &Prompt<'_>) -> Self {
        let max_tokens = settings.max_output_tokens;
        let without =
            Self { max_tokens, temperature: settings.temperature.clone(), ..Self::default() };
        let Some(reasoning) = &settings.reasoning else { return without };
        if reasoning.is_off() {
            return Self { config: object! { "type": "disabled" }, ..without };
        }
        // Claude cannot think and be forced to call a tool.
        if let Some(ToolChoice::Required | ToolChoice::Tool(_)) = settings.choice_among_tools() {
            return without;
        }

        let model = Model::of(settings);
        let is_adaptive = settings.compat.adaptive_thinking.unwrap_or(
            if reasoning.effort.is_none() && reasoning.budget_tokens.is_some() {
                model.mentions(&["claude"]) && !model.is_before("claude", (4, 7))
            } else {
                !model.is_before("claude", (4, 6))
            },
        );
        if is_adaptive {
            let effort = Some(reasoning.effort()).filter(|it| *it != "minimal").or(Some("low"));
            let config = object! { "type": "adaptive", "display": "summarized" };
            return Self { config, effort, max_tokens, temperature: Value::Null };
        }

        let mut budget = reasoning.budget().max(MIN_BUDGET);
        let cap = max_tokens.unwrap_or(budget.saturating_add(ANSWER_TOKENS));
        if budget >= cap {
            budget = (cap / 2).max(MIN_BUDGET);
        }
        if budget >= cap || began_without_thinking(prompt) {
            return without;
        }
        let config = object! { "type": "enabled", "budget_tokens": budget };
        Self { config, max_tokens: Some(cap), ..Self::default() }
    }
}

/// With a budget, a turn that is under way must begin with thinking. Another model's does not.
fn began_without_thinking(prompt: &Prompt<'_>) -> bool {
    let Some(Turn::Assistant(items)) = prompt.entries.get(prompt.open_turn()).map(|it| &it.turn)
    else {
        return false;
    };
    !items.iter().any(|item| match item {
        AssistantItem::Reasoning { .. } => true,
        AssistantItem::Opaque { memo } => {
            memo["block"]["type"] == "redacted_thinking"
                || memo["block"]["reasoningContent"].is_object()
        }
        _ => false,
    })
}
