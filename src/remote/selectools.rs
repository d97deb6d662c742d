//! Both servers of selectools. They send text and two signals, but no calls and no steps.

use serde_json::Value;

use super::io::RunSetup;
use super::writer::{TextKind, Writer};
use super::{Protocol, reported, token_counts};
use crate::error::{ErrorCode, Failure};
use crate::event::{Event, RunStatus};
use crate::json::{self, Json, ValueExt};

const STREAMED: &str = "streamed";
/// Takes the place of what was streamed, once part of that has been taken back.
const KEPT: &str = "kept";
/// How the results begin that selectools writes itself, when it gives up on a run.
const GIVING_UP: [&str; 4] = [
    "Maximum iterations (",
    "Token budget exceeded",
    "Cost budget exceeded",
    "Agent run was cancelled",
];

#[derive(Default)]
pub struct Selectools {
    is_synthesizing: bool,
    is_reusing: bool,
    has_result: bool,
}

impl Protocol for Selectools {
    fn begin(&mut self, _setup: &RunSetup, out: &mut Writer) {
        out.announce();
    }

    fn frame(&mut self, frame: &Value, out: &mut Writer) {
        match (frame["type"].text(), frame["event"].text()) {
            ("[DONE]", _) => self.end(Failure::truncated(), out),
            _ if self.has_result => {}
            ("chunk", _) if frame["content"].filled().is_some() => {
                out.write(TextKind::Text, STREAMED, frame["content"].text());
            }
            ("event", "structured_synthesis_start") if !self.is_synthesizing => {
                self.is_synthesizing = true;
                out.end_texts();
                out.end_step(None, Default::default());
                out.emit(Event::SynthesisStart);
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
        let is_exact = json::first_inexact(answer).is_none();
        let output = match is_signalled {
            true => json::parse(answer).ok().or_else(|| object_within(answer)),
            false => json::parse(answer).ok().filter(|value| value.is_object() && is_exact),
        };
        out.begin_step();
        out.reducer().omit_step_start();
        if !self.is_synthesizing {
            self.reconcile(&streamed, answer, output.is_some(), out);
        }
        out.end_texts();
        let usage =
            token_counts(&frame["usage"], ["prompt_tokens", "completion_tokens", "", "", ""]);
        out.end_step(None, usage);
        out.reducer().set_note("sessionId", &frame["session_id"]);
        match output {
            Some(_) if !is_exact => {
                let message = format!("A number in the output cannot be read exactly: {answer}");
                return out.fail(Failure::fatal(ErrorCode::InvalidOutput, message));
            }
            Some(output) => out.emit(Event::StructuredDone { output: Json::of(&output) }),
            None if is_signalled => {
                let message = format!("The structured output is not JSON: {answer}");
                return out.fail(Failure::fatal(ErrorCode::InvalidOutput, message));
            }
            None => {}
        }
        out.run.reply = Some(answer.to_owned());
        self.has_result = true;
    }

    /// Makes the text on show agree with the result. The steps of a run stream as one text, which
    /// ends with the answer unless an output guardrail has rewritten that. Then there is no telling
    /// which words it took out, so none of them stay.
    fn reconcile(&self, streamed: &str, answer: &str, is_object: bool, out: &mut Writer) {
        let before = streamed.trim_ascii_end().strip_suffix(answer.trim_ascii());
        let part_ids = vec![STREAMED.into()];
        let kept = if is_object && self.is_reusing {
            out.emit(Event::StructuredReuse { part_ids });
            before.unwrap_or_default()
        } else if self.is_reusing || (!is_object && before.is_some()) {
            return;
        } else {
            if !streamed.is_empty() && !GIVING_UP.iter().any(|start| answer.starts_with(start)) {
                out.withdraw(part_ids);
            }
            if is_object {
                before.filter(|text| is_prose(text)).unwrap_or_default()
            } else {
                answer
            }
        };
        if !kept.trim_ascii().is_empty() {
            out.end_texts();
            out.write(TextKind::Text, KEPT, kept);
        }
    }
}

/// Text before an object that came with no signal is prose, or attempts that missed a schema.
/// Nothing on the wire says which. An attempt holds JSON, or is a fragment with no capital and no
/// punctuation.
fn is_prose(text: &str) -> bool {
    let is_json =
        text.split('{').skip(1).any(|rest| rest.trim_ascii_start().starts_with(['"', '}']));
    !is_json && !text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_whitespace())
}

/// Finds the object as selectools does: in the first code fence, or else from the first brace to
/// its match.
fn object_within(text: &str) -> Option<Value> {
    let fenced = text.split_once("```").and_then(|(_, rest)| rest.split_once("```"));
    match fenced {
        Some((code, _)) => json::parse(code.strip_prefix("json").unwrap_or(code)).ok(),
        None => json::parse_start(text.get(text.bytes().position(|byte| byte == b'{')?..)?),
    }
}
