//! The tool calls of a reply.

use serde_json::Value;

use super::{PartKind, StepReply};
use crate::agent::ids::{Ids, ProviderCall};
use crate::dialect::Slot;
use crate::error::Failure;
use crate::event::Event;
use crate::json::{Json, Nesting, ValueExt};
use crate::message::Id;

pub(super) struct StreamingCall {
    pub name: Id,
    pub nesting: Nesting,
    by_provider: bool,
    idempotency_key: Id,
    /// Set once the arguments are known to be whole.
    input: Option<Json>,
}

/// A call that is the client's to run.
pub struct ClientCall {
    pub id: Id,
    pub name: Id,
    pub idempotency_key: Id,
    /// The arguments as they came, if they are not whole JSON. They are never repaired.
    pub input: Result<Json, String>,
}

impl StepReply {
    pub fn client_calls(&self) -> Vec<ClientCall> {
        let calls = self.parts.iter().filter_map(|part| match &part.kind {
            PartKind::Call(call) if !call.by_provider => Some(ClientCall {
                id: part.id.clone(),
                name: call.name.clone(),
                idempotency_key: call.idempotency_key.clone(),
                input: call.input.clone().ok_or_else(|| part.text.clone()),
            }),
            _ => None,
        });
        calls.collect()
    }

    pub fn has_client_calls(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(&part.kind, PartKind::Call(call) if !call.by_provider))
    }

    /// Takes back the text of a complete reply, and makes these calls in its place.
    #[inline(never)]
    pub fn replace_text(
        &mut self,
        calls: Vec<(String, Value)>,
        ids: &mut Ids,
    ) -> Result<(), Failure> {
        self.flush_think_tags(ids)?;
        self.take_text_back();
        for (name, input) in calls {
            self.open_call(0, "", &name, false, ids)?;
            self.write(Slot::call(0), &input.to_text(), ids)?;
        }
        Ok(())
    }

    pub(super) fn open_call(
        &mut self,
        index: u32,
        wire_id: &str,
        name: &str,
        by_provider: bool,
        ids: &mut Ids,
    ) -> Result<(), Failure> {
        self.close(Slot::call(index));
        if self.call_count == self.limits.max_tool_calls {
            return Err(Failure::limit("The step", self.limits.max_tool_calls, "tool calls"));
        }
        self.call_count += 1;
        let id = ids.claim_call(wire_id);
        let name: Id = if name.is_empty() { "unnamed" } else { name }.into();
        let call = StreamingCall {
            name: name.clone(),
            nesting: Nesting::default(),
            by_provider,
            idempotency_key: ids.fresh("key"),
            input: None,
        };
        self.open(Slot::call(index), id.clone(), PartKind::Call(call))?;
        if by_provider {
            let wire_id = wire_id.to_owned();
            let id = id.clone();
            let name = name.clone();
            ids.provider_calls.push(ProviderCall { wire_id, id, name });
        }
        let provider_executed = by_provider.then_some(true);
        self.events.push(Event::ToolInputStart {
            tool_call_id: id,
            tool_name: name,
            provider_executed,
        });
        Ok(())
    }

    pub(super) fn repeat_call(&mut self, index: u32, ids: &mut Ids) -> Result<(), Failure> {
        match self.find(Slot::call(index)).map(|part| &self.parts[part].kind) {
            Some(PartKind::Call(call)) if call.nesting.is_closed() => {
                self.open_call(index, "", &call.name.clone(), call.by_provider, ids)
            }
            _ => Ok(()),
        }
    }

    /// Empty arguments are left for later: they mean `{}` only if nothing cut them off.
    pub(super) fn close_call(&mut self, index: usize) {
        let text = match self.parts[index].text.trim_ascii() {
            "null" => "{}",
            text => text,
        };
        if let Ok(input) = Json::parse(text) {
            self.accept(index, input);
        }
    }

    pub(super) fn accept_empty_inputs(&mut self, is_whole: bool) {
        // Sources and opaque blocks can trail the part that was cut.
        let last = self.parts.iter().rposition(|part| !matches!(part.kind, PartKind::Other));
        let complete = if is_whole { self.parts.len() } else { last.unwrap_or(0) };
        for index in 0..complete {
            self.accept_if_empty(index);
        }
    }

    pub(super) fn provider_result(
        &mut self,
        wire_id: &str,
        output: &Value,
        is_error: bool,
        ids: &mut Ids,
    ) {
        let is_answered = |call: &ProviderCall| wire_id.is_empty() || call.wire_id == wire_id;
        let Some(place) = ids.provider_calls.iter().rposition(is_answered) else { return };
        let ProviderCall { id: tool_call_id, name: tool_name, .. } =
            ids.provider_calls.remove(place);
        if let Some(index) = self.parts.iter().rposition(|part| part.id == tool_call_id) {
            if let Some(&(slot, _)) = self.open.iter().find(|open| open.1 == index) {
                self.close(slot);
            }
            self.accept_if_empty(index);
        }
        self.events.push(if is_error {
            let error_text = output.to_text();
            Event::ToolError {
                tool_call_id,
                tool_name,
                error_text,
                raw_input: None,
                interrupted: None,
                closed: None,
            }
        } else {
            Event::ToolDone {
                tool_call_id,
                tool_name,
                output: Json::of(output),
                model_output: None,
            }
        });
    }

    fn accept_if_empty(&mut self, index: usize) {
        if self.parts[index].text.trim_ascii().is_empty() {
            self.accept(index, Json::of(&object! {}));
        }
    }

    fn accept(&mut self, index: usize, input: Json) {
        let part = &mut self.parts[index];
        let PartKind::Call(call @ StreamingCall { input: None, .. }) = &mut part.kind else {
            return;
        };
        call.input = Some(input.clone());
        let tool_call_id = part.id.clone();
        let tool_name = call.name.clone();
        let idempotency_key = (!call.by_provider).then(|| call.idempotency_key.clone());
        let memo = part.memo.take();
        let provider_metadata = self.metadata(memo);
        self.events.push(Event::ToolInputDone {
            tool_call_id,
            tool_name,
            input,
            idempotency_key,
            provider_metadata,
        });
    }
}
