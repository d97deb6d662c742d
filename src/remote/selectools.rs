//! Both servers of selectools. They send text and two signals, but no calls and no steps.

use serde_json::Value;

use super::writer::{TEXT, Writer};
use super::{Protocol, reported, token_counts};
use crate::error::{ErrorCode, Failure};
use crate::event::RunStatus;
use crate::json::{self, ValueExt};

const STREAMED: &str = "streamed";
/// Takes the place of what was streamed, once part of that has been taken back.
const KEPT: &str = "kept";

#[derive(Default)]
pub struct Selectools {
    is_synthesizing: bool,
    is_reusing: bool,
    has_result: bool,
}

impl Protocol for Selectools {
    fn begin(&mut self, _run: &Value, out: &mut Writer) {
        out.announce();
    }

    fn frame(&mut self, frame: &Value, out: &mut Writer) {
        match (frame["type"].text(), frame["event"].text()) {
            ("[DONE]", _) => self.end(Failure::truncated(), out),
            _ if self.has_result => {}
            ("chunk", _) if frame["content"].filled().is_some() => {
                out.write(TEXT, STREAMED, frame["content"].text());
            }
            ("event", "structured_synthesis_start") if !self.is_synthesizing => {
                self.is_synthesizing = true;
                out.end_texts();
                out.end_step(None, Default::default());
                out.emit(object! { "type": "structured.synthesis_start" });
            }
            // Only the result tells how much of the text was the answer.
            ("event", "structured_reuse") => self.is_reusing = true,
            ("result", _) => self.result(frame, out),
            ("error" | "", _) if !frame["error"].is_null() => {
                out.fail(reported(frame["error"]["message"].or(&frame["error"]).text()));
            }
            _ => {}
        }
    }

    fn end(&mut self, failure: Failure, out: &mut Writer) {
        match self.has_result {
            true => out.finish(RunStatus::Complete),
            false => out.fail(failure),
        }
    }
}

impl Selectools {
    fn result(&mut self, frame: &Value, out: &mut Writer) {
        let answer = frame["output"].or(&frame["content"]).text();
        let streamed =
            out.run.find_text(STREAMED).map(|text| text.text.clone()).unwrap_or_default();
        let is_signalled = self.is_synthesizing || self.is_reusing;
        let output = match is_signalled {
            true => json::parse(answer).ok().or_else(|| object_within(answer)),
            false => json::parse(answer).ok().filter(Value::is_object),
        };
        out.begin_step();
        out.reducer.omit_step_start();
        if output.is_some() && !self.is_synthesizing && (self.is_reusing || !streamed.is_empty()) {
            // Without the signal, what came before the answer was attempts that missed the schema.
            let prose = streamed.trim_ascii_end().strip_suffix(answer.trim_ascii());
            let (event, prose) = match self.is_reusing {
                true => ("structured.reuse", prose.unwrap_or(&streamed)),
                false => ("step.reset", ""),
            };
            out.withdraw(event, &[STREAMED.into()]);
            if !prose.trim_ascii().is_empty() {
                out.write(TEXT, KEPT, prose);
            }
        } else if output.is_none() && !is_signalled && !streamed.contains(answer.trim_ascii()) {
            out.end_texts();
            out.write(TEXT, KEPT, answer);
        }
        out.end_texts();
        let usage =
            token_counts(&frame["usage"], ["prompt_tokens", "completion_tokens", "", "", ""]);
        out.end_step(None, usage);
        out.set_note("sessionId", &frame["session_id"]);
        match output {
            Some(output) => out.emit(object! { "type": "structured.done", "output": output }),
            None if is_signalled => {
                let message = format!("The structured output is not JSON: {answer}");
                return out.fail(Failure::fatal(ErrorCode::InvalidOutput, message));
            }
            None => {}
        }
        out.run.reply = Some(answer.to_owned());
        self.has_result = true;
    }
}

/// selectools accepts an object inside a code fence or a sentence, and sends all of that.
fn object_within(text: &str) -> Option<Value> {
    let start = text.bytes().position(|byte| byte == b'{')?;
    let end = text.bytes().rposition(|byte| byte == b'}')?;
    json::parse(text.get(start..=end)?).ok()
}
