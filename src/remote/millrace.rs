//! Our own handler, which sends each event exactly as a local run emits it.

use serde_json::Value;

use super::io::{Effect, RunSetup};
use super::writer::Writer;
use super::{Protocol, reported};
use crate::error::{ErrorCode, Failure};
use crate::event::{Event, RunStatus};
use crate::json::{Json, ValueExt};
use crate::read_event;

#[derive(Default)]
pub struct Millrace {
    next_seq: u64,
    failure: Option<Failure>,
}

impl Protocol for Millrace {
    fn begin(&mut self, _setup: &RunSetup, out: &mut Writer) {
        out.announce();
    }

    fn carries_events(&self) -> bool {
        true
    }

    fn frame(&mut self, frame: &Value, out: &mut Writer) {
        let Some(kind) = frame["type"].filled() else { return };
        if let Some(seq) = frame["seq"].as_u64() {
            if seq < self.next_seq {
                return;
            }
            self.next_seq = seq.saturating_add(1);
        }
        let mut event = frame.clone();
        let signature = event.as_object_mut().and_then(|fields| fields.shift_remove("signature"));
        let id = frame["toolCallId"].text();
        match kind {
            "run.start" => {
                if let Some(offer) = frame.get("offer") {
                    out.ask(Effect::Offer { offer: Json::of(offer) });
                }
                return;
            }
            "run.done" => return self.done(&frame["result"], out),
            // It waits for `run.done`, so that a run fails once however its stream ends.
            "error" => return self.failure = Some(read_event::failure(&frame["error"])),
            // The page marks the file or takes the mode, so it must hear even if nobody listens.
            "notice" | "mode.changed" if kind != "notice" || frame["file"].is_object() => {
                out.announce();
                return out.ask(Effect::Relay { event: Json::of(frame) });
            }
            "raw" => event.put("data", out.secrets.raw_frame(&frame["data"].to_text()).to_value()),
            "provider.retry" | "provider.fallback" => {
                if let Some(error) = event.get_mut("error") {
                    error.put("message", out.clean(frame["error"]["message"].text()).into());
                }
            }
            "tool.start" => out.run.marked.retain(|marked| marked != id),
            "tool.input.start" if out.run.find_call(id).is_some() => return,
            "tool.input.done" => drop(out.begin_call(id, frame["toolName"].text())),
            _ => {}
        }
        if let Some(known) = read_event::event(&event) {
            out.apply(&known);
        }
        out.relay(&event);
        match signature {
            Some(signature) if kind != "compaction.done" => {
                out.reducer().set_call_note(id, "signature", &signature);
            }
            Some(signature) if frame["compaction"].is_object() => {
                out.reducer().set_metadata(&["millrace", "compaction", "signature"], &signature);
            }
            _ => {}
        }
    }

    fn end(&mut self, failure: Failure, out: &mut Writer) {
        out.fail(self.failure.take().unwrap_or(failure));
    }
}

impl Millrace {
    fn done(&mut self, sent: &Value, out: &mut Writer) {
        let Some(status) = read_event::run_status(sent["status"].text()) else {
            let message = "The server ended the run without a result that can be read.";
            return out.fail(Failure::fatal(ErrorCode::InvalidResponse, message));
        };
        out.unmark();
        out.end_texts();
        if status == RunStatus::Error {
            out.tell_failure(self.failure.take().unwrap_or_else(|| reported("")));
        }
        let mut result = out.outcome(status);
        if let Some(reason) = sent["finishReason"].as_str() {
            result.finish_reason = read_event::finish_reason(reason);
        }
        // The handler's result stands, and ours only fills its gaps.
        let mut whole = Json::of(&result).to_value();
        for (name, value) in sent.as_object().into_iter().flatten() {
            whole.put(name, value.clone());
        }
        out.apply(&Event::RunDone { result });
        out.ask(Effect::Relay {
            event: Json::of(&object! { "type": "run.done", "result": whole }),
        });
    }
}
