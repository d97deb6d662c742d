//! Sub-agents, whose events come wrapped as those of a local child do.

use serde_json::Value;

use super::Writer;

impl Writer {
    pub fn begin_child(&mut self, id: &str, name: &str, task: &str) {
        self.emit(
            object! { "type": "subagent.start", "toolCallId": id, "toolName": name, "task": task },
        );
    }

    pub fn child_event(&mut self, id: &str, event: Value) {
        self.emit(object! { "type": "subagent.event", "toolCallId": id, "event": event });
    }

    pub fn child_text(&mut self, id: &str, part_id: &str, text: &str) {
        self.child_event(id, object! { "type": "text.delta", "partId": part_id, "text": text });
    }

    pub fn end_child(&mut self, id: &str, status: &str) {
        self.emit(object! { "type": "subagent.done", "toolCallId": id, "status": status });
    }
}
