//! Structured output: when the schema rides, and what happens to an answer that misses it.

use serde_json::Value;

use super::draft::Flow;
use super::review::Next;
use super::{Effect, OutputMode, Phase, Run};
use crate::dialect::{AssistantItem, Entry, NO_MEMO, Prompt, Settings, Turn, UserItem};
use crate::error::{ErrorCode, Failure};
use crate::event::{Event, RunStatus};
use crate::json::{Json, first_inexact};
use crate::message::TextKind;

const SYNTHESIS_REQUEST: &str = "Now give your final answer as one JSON value that follows the required schema, and nothing else.";

#[derive(Default)]
pub struct Structured {
    pub is_synthesis: bool,
    /// The loop is over, and only the output remains to be settled.
    pub has_answer: bool,
    retries: u32,
    /// The attempt that missed the schema, and what was wrong. It is sent, but never stored.
    miss: Option<(String, String)>,
}

impl Structured {
    pub fn return_to_loop(&mut self) {
        self.is_synthesis = false;
        self.has_answer = false;
        self.miss = None;
    }

    pub fn extend_prompt(&self, prompt: &mut Prompt<'_>) {
        if self.is_synthesis || self.miss.is_some() {
            self.add_requests(prompt);
        }
    }

    #[inline(never)]
    fn add_requests(&self, prompt: &mut Prompt<'_>) {
        let mut add = |turn| prompt.entries.push(Entry::unstored(turn));
        let user = |text: String| Turn::User(vec![UserItem::Text(text.into())]);
        if self.is_synthesis {
            add(user(SYNTHESIS_REQUEST.to_owned()));
        }
        if let Some((attempt, problem)) = &self.miss {
            if !attempt.trim_ascii().is_empty() {
                let text = attempt.clone().into();
                add(Turn::Assistant(vec![AssistantItem::Text { text, memo: NO_MEMO }]));
            }
            add(user(format!(
                "That does not fit the schema: {problem}\nReply with corrected JSON only."
            )));
        }
    }
}

impl Run {
    fn output_mode(&self) -> Option<OutputMode> {
        self.config.output.map(|output| output.mode)
    }

    /// Whether the step's text is the output, and is shown as it grows.
    pub(super) fn streams_output(&self) -> bool {
        self.output_mode() == Some(OutputMode::EveryTurn) && !self.structured.is_synthesis
    }

    pub(super) fn structured_flow(&self) -> Option<Flow> {
        match self.output_mode()? {
            _ if self.structured.is_synthesis => Some(Flow::Silent),
            OutputMode::SinglePass => Some(Flow::WithoutText),
            _ => None,
        }
    }

    pub(super) fn shape_settings(&self, settings: &mut Settings) {
        if self.structured.is_synthesis {
            settings.tools.clear();
            settings.provider_tools.take();
            settings.tool_choice = Value::Null;
            settings.streaming = false;
        } else if self.output_mode() == Some(OutputMode::FinalTurn) {
            settings.output_schema = Value::Null;
        }
    }

    #[inline(never)]
    pub(super) fn judge_answer(&mut self) {
        self.structured.has_answer = true;
        if self.is_prose_turn() && self.config.output.is_some_and(|output| !output.reuse) {
            return self.missed_schema(String::new());
        }
        match Json::parse(unfenced(&self.step.draft.text())) {
            Ok(value) => {
                if let Some(number) = first_inexact(value.text()) {
                    return self.missed_schema(format!(
                        "{number:.100} cannot be read exactly as a number. Write it as a string, \
                         if the schema allows one."
                    ));
                }
                self.phase = Phase::Validating(value.clone());
                self.out.ask(Effect::Validate { value });
            }
            Err(_) => self.missed_schema("the reply is not valid JSON.".to_owned()),
        }
    }

    #[inline(never)]
    pub(super) fn missed_schema(&mut self, problem: String) {
        let text = self.step.draft.text();
        let is_single_pass = self.structured_flow() == Some(Flow::WithoutText);
        if is_single_pass || self.is_prose_turn() {
            self.structured.miss = is_single_pass.then(|| (text.clone(), problem));
            self.phase = Phase::AskingToFinalize;
            return self.out.ask(Effect::AskFinalize { text });
        }
        let next = if self
            .config
            .output
            .is_some_and(|output| self.structured.retries < output.max_retries)
        {
            self.structured.retries += 1;
            Next::Correction
        } else {
            let message = format!("The model's output does not fit the schema: {problem}");
            Next::Fail(Failure::fatal(ErrorCode::InvalidOutput, message))
        };
        self.structured.miss = Some((text, problem));
        self.decided(next);
    }

    /// The app has said whether an answer that missed the schema needs a synthesis turn.
    #[inline(never)]
    pub(super) fn finalize(&mut self, is_wanted: bool) {
        if is_wanted {
            return self.decided(Next::Synthesis);
        }
        self.step.draft.reveal_text();
        self.decided(Next::Complete);
    }

    pub(super) fn begin_synthesis(&mut self) {
        self.structured.is_synthesis = true;
        self.structured.has_answer = true;
        self.out.emit(Event::SynthesisStart);
        self.begin_step();
    }

    #[inline(never)]
    pub(super) fn deliver(&mut self, output: Json) {
        if self.is_prose_turn() {
            self.out.emit(Event::StructuredReuse {
                part_ids: self.step.draft.reply.ids_of(TextKind::Text),
            });
        }
        self.out.emit(Event::StructuredDone { output: output.clone() });
        self.wind_up(RunStatus::Complete);
        self.report(RunStatus::Complete, Some(output));
    }

    /// Whether the model was asked without the schema.
    fn is_prose_turn(&self) -> bool {
        self.output_mode() == Some(OutputMode::FinalTurn) && !self.structured.is_synthesis
    }
}

/// Models often wrap JSON in a Markdown code fence, even when told not to.
fn unfenced(text: &str) -> &str {
    let text = text.trim_ascii();
    let inner = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inner.map_or(text, |inner| inner.strip_prefix("json").unwrap_or(inner).trim_ascii())
}
