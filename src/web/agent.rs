//! A run of the loop, for JavaScript.

use std::{hint, mem};

use serde_json::Value;
use wasm_bindgen::prelude::*;

use super::to_json;
use crate::agent::{Effect, History, Input, Run};
use crate::dialect::{Body, Settings};
use crate::error::{ErrorCode, Failure};
use crate::event::Event;
use crate::json::{self, ValueExt};
use crate::stored::StoredMessage;

const PIECE_BYTES: usize = 1 << 18;

/// Each method returns the effects of its input as a JSON array, if there are any.
#[wasm_bindgen]
pub struct AgentRun {
    run: Run,
    first_effects: Vec<Effect>,
    held: Option<Input>,
    /// The bytes of history and of tools' results that have come in since the last request.
    unsent_bytes: usize,
    body: Body,
}

/// The history of a run that has ended, for the next run of its conversation.
#[wasm_bindgen]
pub struct KeptHistory(History);

#[wasm_bindgen]
impl AgentRun {
    /// `resumed` is the JSON of the assistant message to go on with.
    #[wasm_bindgen(constructor)]
    pub fn new(config: JsValue, resumed: Option<String>) -> Result<AgentRun, JsError> {
        make_room(resumed.as_ref().map_or(0, String::len));
        let resumed = resumed.as_deref().map(json::parse_as::<StoredMessage>).transpose();
        let resumed = resumed.map_err(|problem| JsError::new(&problem))?;
        // serde-wasm-bindgen would add a tenth to the binary, mostly to format its errors.
        let config = js_sys::JSON::stringify(&config).map(String::from).unwrap_or_default();
        let config = json::parse_as(&config).map_err(|problem| JsError::new(&problem))?;
        let (run, first_effects) = Run::start(config, resumed.as_ref());
        Ok(Self { run, first_effects, held: None, unsent_bytes: 0, body: Body::default() })
    }

    pub fn start(&mut self) -> Option<String> {
        to_json(&mem::take(&mut self.first_effects))
    }

    pub fn handle(&mut self, input: &str) -> Option<String> {
        let input = self.parse(input);
        self.handle_parsed(input)
    }

    /// Holds an input for `handleHeld`. For one that leads to a request, this gives the JSON of its
    /// dialect, so that the shim can download that dialect's code first.
    pub fn hold(&mut self, input: &str) -> Option<String> {
        let input = self.parse(input);
        make_room(mem::take(&mut self.unsent_bytes));
        let Input::Prepared(prepared) = self.held.insert(input) else { return None };
        prepared.settings.choose_endpoint();
        Some(json::stringify(&prepared.settings.dialect()))
    }

    /// With `keeps_written`, the shim must have loaded the part `written`.
    #[wasm_bindgen(js_name = handleHeld)]
    pub fn handle_held(&mut self, keeps_written: bool) -> Option<String> {
        self.run.history.keeps_written = keeps_written;
        let input = self.held.take()?;
        self.handle_parsed(input)
    }

    fn parse(&mut self, text: &str) -> Input {
        make_room(text.len());
        let input = json::parse_as(text).unwrap_or_else(|error| {
            let message = format!("An option or message has the wrong type: {error}");
            Input::Fail(Failure::fatal(ErrorCode::InvalidOptions, message))
        });
        if let Input::Messages(_) | Input::Parts(_) | Input::Prepared(_) | Input::ToolFinished(_) =
            input
        {
            self.unsent_bytes = self.unsent_bytes.saturating_add(text.len());
        }
        input
    }

    fn handle_parsed(&mut self, input: Input) -> Option<String> {
        let mut effects = self.run.handle(input);
        for effect in &mut effects {
            if let Effect::Send { body, .. } = effect {
                self.body = mem::take(body);
            }
        }
        to_json(&effects)
    }

    /// A lone text delta, which is what most reads give a listener, comes as `<partId> <text>`.
    pub fn read(&mut self, bytes: &[u8]) -> Option<String> {
        match &self.run.read(bytes)[..] {
            [Effect::Emit { event: Event::TextDelta { part_id, text } }] => {
                let mut line = String::with_capacity(part_id.len() + 1 + text.len());
                line.push_str(part_id);
                line.push(' ');
                line.push_str(text);
                Some(line)
            }
            effects => to_json(effects),
        }
    }

    /// The body that belongs to the last `send` effect: a section of it, or only a piece, with
    /// each call. An empty one follows each section.
    #[wasm_bindgen(js_name = takeBody)]
    pub fn take_body(&mut self, is_piece: bool) -> String {
        self.body.take(if is_piece { PIECE_BYTES } else { usize::MAX })
    }

    #[wasm_bindgen(js_name = takeHistory)]
    pub fn take_history(&mut self) -> KeptHistory {
        KeptHistory(self.run.take_history())
    }

    #[wasm_bindgen(js_name = setHistory)]
    pub fn set_history(&mut self, kept: KeptHistory, has_all_calls: bool) {
        self.run.set_history(kept.0, has_all_calls);
    }

    #[wasm_bindgen(js_name = usageSoFar)]
    pub fn usage_so_far(&self) -> String {
        json::stringify(&self.run.usage_so_far())
    }

    #[wasm_bindgen(js_name = acceptsSteers)]
    pub fn accepts_steers(&self) -> bool {
        self.run.accepts_steers()
    }

    #[wasm_bindgen(js_name = takePatches)]
    pub fn take_patches(&mut self) -> Option<String> {
        to_json(&self.run.take_patches())
    }
}

/// What becomes of each file, given as `[mediaType, url]`, in a request with these settings.
#[wasm_bindgen(js_name = fileAccess)]
pub fn file_access(settings: &str, files: &str) -> String {
    list_access(settings, files)
}

#[inline(never)]
fn list_access(settings: &str, files: &str) -> String {
    // The request itself will say what is wrong with the settings.
    let mut settings: Settings = json::parse_as(settings).unwrap_or_default();
    settings.choose_endpoint();
    let files = json::parse(files).unwrap_or_default();
    let access = |file: &Value| settings.access(file[0].text(), file[1].text());
    json::stringify(&files.items().iter().map(access).collect::<Vec<_>>())
}

/// Grows the memory in one step for the work on this much JSON. The allocator would grow it a page
/// at a time, and each step costs the engine up to a millisecond.
#[inline(never)]
fn make_room(json_bytes: usize) {
    const BYTES_PER_JSON_BYTE: usize = 4;
    const MOST_BYTES: usize = 128 << 20;
    let bytes = json_bytes.saturating_mul(BYTES_PER_JSON_BYTE).min(MOST_BYTES);
    hint::black_box(Vec::<u8>::with_capacity(bytes));
}
