//! Tool parts, through their seven states.

use serde::Serialize;

use super::open_message::{Approval, Kind, OpenMessage};
use super::patch::Address;
use crate::event::Event;
use crate::json::Json;
use crate::message::Id;

#[inline(never)]
pub fn apply(event: &Event, message: &mut OpenMessage) -> Option<()> {
    match event {
        Event::ToolInputStart { tool_call_id, tool_name, provider_executed } => {
            let part = object! {
                "type": format!("tool-{tool_name}"),
                "toolCallId": &**tool_call_id,
                "state": "input-streaming",
                "providerExecuted": *provider_executed,
            };
            message.add(Some(tool_call_id), Kind::tool(Approval::None), &Json::of(&part));
        }
        Event::ToolInputDelta { tool_call_id, text, .. } => {
            message.extend(message.find(tool_call_id)?, text);
        }
        Event::ToolInputDone {
            tool_call_id, input, idempotency_key, provider_metadata, ..
        } => {
            let mut part = ToolPart::find(message, tool_call_id)?;
            part.stop_streaming();
            part.set("state", "input-available");
            part.set("input", input);
            if let Some(metadata) = provider_metadata {
                part.set("callProviderMetadata", metadata);
            }
            if let Some(key) = idempotency_key {
                part.set_note("idempotencyKey", &**key);
            }
        }
        Event::GuardrailRewrote { tool_call_id: Some(id), value: Some(input), .. } => {
            ToolPart::find(message, id)?.set("input", input);
        }
        Event::ToolInputCorrected { tool_call_id, input, .. } => {
            let mut part = ToolPart::find(message, tool_call_id)?;
            part.set("input", input);
            part.set_note("corrected", &true);
            part.remove_note("correction");
        }
        Event::ApprovalRequested(pending) => {
            let mut part = ToolPart::find(message, &pending.tool_call_id)?;
            part.reopen("approval-requested");
            part.set("approval", &object! { "id": &*pending.id });
            part.set_approval(Approval::Requested);
            if let Some(terms) = &pending.terms {
                part.set_note("terms", terms);
                // What came with an earlier answer does not hold under these.
                part.remove_note("correction");
                part.remove_note("always");
            }
            if let Some(approver) = &pending.approver {
                part.set_note("approver", &**approver);
            }
        }
        Event::QuestionAsked(pending) => {
            let mut part = ToolPart::find(message, &pending.tool_call_id)?;
            if part.approval() == Approval::Granted {
                part.set_note("wasApproved", &true);
            }
            part.reopen("input-available");
            part.remove("approval");
            part.set_approval(Approval::None);
            part.set_note("asked", &true);
            if let Some(deferred) = &pending.deferred {
                part.set_note("deferred", deferred);
            }
        }
        Event::ToolStart { tool_call_id, .. } => {
            let mut part = ToolPart::find(message, tool_call_id)?;
            if part.approval() == Approval::None {
                part.reopen("input-available");
            } else {
                part.set_approval(Approval::Granted);
                part.reopen("approval-responded");
                part.message.patches.set(part.address.key("approval").key("approved"), &true);
            }
            part.set_note("started", &true);
        }
        Event::ToolUpdate { tool_call_id, output, .. } => {
            let mut part = ToolPart::find(message, tool_call_id)?;
            part.set("state", "output-available");
            part.set("output", output);
            part.set("preliminary", &true);
        }
        Event::ToolDone { tool_call_id, output, model_output, .. } => {
            let mut part = ToolPart::find(message, tool_call_id)?;
            part.settle("output-available");
            part.set("output", output);
            if let Some(model_output) = model_output {
                part.set_note("modelOutput", model_output);
            }
        }
        Event::ToolError { tool_call_id, error_text, raw_input, interrupted, closed, .. } => {
            let mut part = ToolPart::find(message, tool_call_id)?;
            part.settle("output-error");
            part.set("errorText", error_text.as_str());
            if let Some(raw_input) = raw_input {
                // Input that was cut short must not pass for a call.
                part.stop_streaming();
                part.remove("input");
                part.set("rawInput", raw_input.as_str());
            }
            if *interrupted == Some(true) {
                part.set_note("interrupted", &true);
            }
            if let Some(reason) = closed {
                part.set_note("closed", reason);
            }
        }
        Event::ToolDenied { tool_call_id, reason, blocked, .. } => {
            let mut part = ToolPart::find(message, tool_call_id)?;
            if *blocked == Some(true) {
                part.set_note("blocked", &true);
            }
            let approval = part.address.key("approval");
            if part.approval() == Approval::None {
                part.message.patches.set(approval.key("id"), &**tool_call_id);
            }
            part.enter("output-denied");
            part.message.patches.set(approval.key("approved"), &false);
            part.message.patches.set_or_remove(approval.key("reason"), reason.as_deref());
        }
        _ => {}
    }
    Some(())
}

pub struct ToolPart<'a> {
    message: &'a mut OpenMessage,
    index: usize,
    address: Address,
}

impl<'a> ToolPart<'a> {
    pub fn find(message: &'a mut OpenMessage, id: &Id) -> Option<Self> {
        let index = message.find(id)?;
        Some(Self { address: message.part(index), message, index })
    }

    /// Sets a field of `toolMetadata.millrace`.
    pub fn set_note<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) {
        self.message.patches.set(self.note(name), value);
    }

    pub fn remove_note(&mut self, name: &str) {
        self.message.patches.remove(self.note(name));
    }

    /// For a call that pauses after it has started. Its progress would make it read as running.
    pub fn drop_progress(&mut self) {
        let is_approved = self.approval() == Approval::Granted;
        self.enter(if is_approved { "approval-responded" } else { "input-available" });
    }

    fn note(&self, name: &str) -> Address {
        self.address.key("toolMetadata").key("millrace").key(name)
    }

    fn set<T: Serialize + ?Sized>(&mut self, field: &str, value: &T) {
        self.message.patches.set(self.address.key(field), value);
    }

    pub fn remove(&mut self, field: &str) {
        self.message.patches.remove(self.address.key(field));
    }

    fn approval(&self) -> Approval {
        match self.message.parts[self.index].kind {
            Kind::Tool { approval, .. } => approval,
            _ => Approval::None,
        }
    }

    fn set_approval(&mut self, new: Approval) {
        if let Kind::Tool { approval, .. } = &mut self.message.parts[self.index].kind {
            *approval = new;
        }
    }

    fn stop_streaming(&mut self) {
        self.message.parts[self.index].unread = String::new();
    }

    /// Moves to a state before the tool runs.
    fn reopen(&mut self, state: &str) {
        self.enter(state);
        self.remove_note("started");
    }

    fn settle(&mut self, state: &str) {
        self.enter(state);
        // Only the form for a correction needed it.
        if self.approval() != Approval::None {
            self.message.patches.remove(self.note("terms").key("schema"));
        }
        // The AI SDK's validator refuses a result beside an approval that was never granted.
        if self.approval() == Approval::Requested {
            self.remove("approval");
            self.set_approval(Approval::None);
        }
    }

    /// Sets the state, and clears what belonged to the one before.
    pub fn enter(&mut self, state: &str) {
        self.set("state", state);
        for field in ["output", "preliminary", "errorText"] {
            self.remove(field);
        }
        for name in ["asked", "replied", "interrupted", "closed"] {
            self.remove_note(name);
        }
    }
}
