//! Our own handler, which sends each event exactly as a local run emits it.

use serde_json::Value;

use super::writer::{CallState, Writer};
use super::{Protocol, read_event, reported};
use crate::error::{ErrorCode, Failure};
use crate::event::RunStatus;
use crate::json::ValueExt;

#[derive(Default)]
pub struct Millrace {
    next_seq: u64,
    failure: Option<Failure>,
}

impl Protocol for Millrace {
    fn begin(&mut self, _run: &Value, out: &mut Writer) {
        out.announce();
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
        let id = &frame["toolCallId"];
        match kind {
            "run.start" => return,
            "run.done" => return self.done(&frame["result"], out),
            // It waits for `run.done`, so that a run fails once however its stream ends.
            "error" => return self.failure = Some(read_event::failure(&frame["error"])),
            "raw" => event.put("data", out.secrets.raw_frame(&frame["data"].to_text()).to_value()),
            "provider.retry" | "provider.fallback" => {
                if let Some(error) = event.get_mut("error") {
                    error.put("message", out.clean(frame["error"]["message"].text()).into());
                }
            }
            "tool.start" => out.run.marked.retain(|marked| marked != id),
            "tool.input.start" if out.run.find_call(id.text()).is_some() => return,
            "tool.input.done" => drop(out.begin_call(id.text(), frame["toolName"].text())),
            _ => {}
        }
        out.emit(event);
        match signature {
            Some(signature) if kind != "compaction.done" => {
                out.set_call_note(id.text(), "signature", &signature);
            }
            Some(signature) if frame["compaction"].is_object() => {
                let notes = out.reducer.show().key("metadata").key("millrace");
                out.set(notes.key("compaction").key("signature"), &signature);
            }
            _ => {}
        }
    }

    fn end(&mut self, failure: Failure, out: &mut Writer) {
        // A call that the server had whole may have started since the last event that got here.
        for call in out.run.calls.iter_mut().filter(|call| call.state == CallState::Ready) {
            call.state = CallState::Started;
        }
        out.fail(self.failure.take().unwrap_or(failure));
    }
}

impl Millrace {
    fn done(&mut self, result: &Value, out: &mut Writer) {
        let Some(status) = read_event::run_status(result["status"].text()) else {
            let message = "The server ended the run without a result that can be read.";
            return out.fail(Failure::fatal(ErrorCode::InvalidResponse, message));
        };
        out.unmark();
        out.end_texts();
        if status == RunStatus::Error {
            out.tell_failure(self.failure.take().unwrap_or_else(|| reported("")));
        }
        let mut whole = out.run.result(status);
        for (name, value) in result.as_object().into_iter().flatten() {
            whole.put(name, value.clone());
        }
        out.emit(object! { "type": "run.done", "result": whole });
    }
}
