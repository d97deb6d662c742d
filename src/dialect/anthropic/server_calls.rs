//! Decides which of the server's own calls go back to it.

use serde_json::Value;

use crate::dialect::prompt::remove_field;
use crate::dialect::{AssistantItem, Fact, Facts, Prompt};
use crate::json::ValueExt;

/// Takes out a call that has no result, a result that has no call, and whatever refers to either.
/// Returns the id of the container in which the open turn's code runs, or null.
pub fn keep_valid_calls(prompt: &mut Prompt<'_>) -> Value {
    prompt.drop_unanswered_calls(
        |memo| memo["block"]["id"].text(),
        |memo| memo["block"]["tool_use_id"].text(),
    );
    prompt.retain_said(&mut |item, is_open, facts| match item {
        AssistantItem::Text { memo, .. } if facts.count(Fact::SearchResult) == 0 => {
            remove_field(memo, "citations");
            true
        }
        AssistantItem::Call { memo, .. } if !has_caller(memo, facts) => {
            remove_field(memo, "caller");
            true
        }
        AssistantItem::ProviderCall { memo, .. } => {
            memo["block"]["id"].filled().is_some_and(|id| {
                (is_open || !facts.has(Fact::ProviderResult, id))
                    && has_caller(&memo["block"], facts)
                    && facts.add(Fact::ProviderCall, id)
            })
        }
        AssistantItem::Opaque { memo } => {
            // Containers expire, so only an unfinished turn names its own.
            if is_open && memo["container"].is_string() {
                facts.add_next(Fact::Container, memo["container"].clone());
            }
            let block = &memo["block"];
            let is_valid = block["type"].is_string()
                && block["tool_use_id"].as_str().is_none_or(|id| {
                    facts.add(Fact::ProviderResult, id) && facts.has(Fact::ProviderCall, id)
                });
            if is_valid && block["type"] == "web_search_tool_result" {
                facts.add(Fact::SearchResult, "");
            }
            is_valid
        }
        _ => true,
    });
    prompt.facts.last(Fact::Container)
}

/// False for a call made by the server's code, if the call that ran that code was left out.
fn has_caller(call: &Value, facts: &Facts) -> bool {
    call["caller"]["tool_id"].as_str().is_none_or(|id| facts.has(Fact::ProviderCall, id))
}
