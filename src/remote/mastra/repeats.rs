//! Tells a run that is sent again from a new one, for the events that have no id to match.

use serde_json::Value;

use super::messages;
use crate::json::ValueExt;

#[derive(Default)]
pub struct Repeats {
    /// The id of the echo that opened the run.
    prompt_id: Value,
    /// How many such events have come since that echo.
    position: usize,
    /// How many had come before it was sent again.
    furthest: usize,
    awaits_echo: bool,
}

impl Repeats {
    pub fn is_repeat(&mut self, kind: &str, frame: &Value) -> bool {
        let is_counted = matches!(kind, "usage_update" | "shell_output" | "info")
            || (kind.starts_with("subagent_") && frame["toolCallId"].filled().is_some());
        if is_counted {
            self.position += 1;
            return self.position <= self.furthest;
        }
        if kind == "agent_start" {
            self.awaits_echo = true;
            self.furthest = self.furthest.max(self.position);
            self.position = self.furthest;
        } else if self.awaits_echo
            && let Some(prompt) = messages::prompt(&frame["message"])
        {
            if prompt["id"] != self.prompt_id {
                self.prompt_id = prompt["id"].clone();
                self.furthest = 0;
            }
            self.awaits_echo = false;
            self.position = 0;
        }
        false
    }
}
