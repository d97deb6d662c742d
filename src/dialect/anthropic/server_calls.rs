//! Decides which of the server's own calls go back to it, which takes the whole history.

use serde_json::Value;

use crate::dialect::prompt::remove_field;
use crate::dialect::{AssistantItem, Prompt};
use crate::json::ValueExt;
use crate::seen::Seen;

/// Takes out a call that has no result, a result that has no call, and whatever refers to either.
/// Returns the id of the container in which the open turn's code runs, or null.
pub fn keep_valid_calls(prompt: &mut Prompt<'_>) -> Value {
    // The calls whose result is still to come in the history, and those that are kept so far.
    let mut answered = prompt.ids_in_opaque_items("block", "tool_use_id");
    let mut sent = Seen::default();
    let mut has_search_results = false;
    let mut container = Value::Null;
    prompt.retain_said(&mut |item, is_open| match item {
        AssistantItem::Text { memo, .. } if !has_search_results => {
            remove_field(memo, "citations");
            true
        }
        AssistantItem::Call { memo, .. } if !has_caller(memo, &sent) => {
            remove_field(memo, "caller");
            true
        }
        AssistantItem::ProviderCall { memo, .. } => {
            memo["block"]["id"].filled().is_some_and(|id| {
                (is_open || answered.has(id)) && has_caller(&memo["block"], &sent) && sent.add(id)
            })
        }
        AssistantItem::Opaque { memo } => {
            // Containers expire, so only an unfinished turn names its own.
            if is_open && memo["container"].is_string() {
                container = memo["container"].clone();
            }
            let block = &memo["block"];
            let is_valid = block["type"].is_string()
                && block["tool_use_id"]
                    .as_str()
                    .is_none_or(|id| answered.remove(id) && sent.has(id));
            has_search_results |= is_valid && block["type"] == "web_search_tool_result";
            is_valid
        }
        _ => true,
    });
    container
}

/// False for a call made by the server's code, if the call that ran that code was left out.
fn has_caller(call: &Value, sent: &Seen) -> bool {
    call["caller"]["tool_id"].as_str().is_none_or(|id| sent.has(id))
}
