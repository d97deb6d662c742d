//! A run of the loop, for JavaScript.

use std::mem;

use serde_json::Value;
use wasm_bindgen::prelude::*;

use super::to_json;
use crate::agent::{Effect, Input, Run};
use crate::error::{ErrorCode, Failure};
use crate::event::Event;
use crate::json;
use crate::stored::StoredMessage;

/// Each method returns the effects of its input as a JSON array, if there are any.
#[wasm_bindgen]
pub struct AgentRun {
    run: Run,
    first_effects: Vec<Effect>,
    held: Option<Input>,
    body: Value,
}

#[wasm_bindgen]
impl AgentRun {
    /// `resumed` is the JSON of the assistant message to go on with.
    #[wasm_bindgen(constructor)]
    pub fn new(config: JsValue, resumed: Option<String>) -> Result<AgentRun, JsError> {
        let resumed = resumed.as_deref().map(json::parse_as::<StoredMessage>).transpose();
        let resumed = resumed.map_err(|problem| JsError::new(&problem))?;
        // serde-wasm-bindgen would add a tenth to the binary, mostly to format its errors.
        let config = js_sys::JSON::stringify(&config).map(String::from).unwrap_or_default();
        let config = json::parse_as(&config).map_err(|problem| JsError::new(&problem))?;
        let (run, first_effects) = Run::start(config, resumed.as_ref());
        Ok(Self { run, first_effects, held: None, body: Value::Null })
    }

    pub fn start(&mut self) -> Option<String> {
        to_json(&mem::take(&mut self.first_effects))
    }

    pub fn handle(&mut self, input: &str) -> Option<String> {
        self.handle_parsed(parse_input(input))
    }

    /// Holds an input for `handleHeld`. For one that leads to a request, this gives the JSON of its
    /// dialect, so that the shim can download that dialect's code first.
    pub fn hold(&mut self, input: &str) -> Option<String> {
        let Input::Prepared(prepared) = self.held.insert(parse_input(input)) else { return None };
        prepared.settings.choose_endpoint();
        Some(json::stringify(&prepared.settings.dialect()))
    }

    #[wasm_bindgen(js_name = handleHeld)]
    pub fn handle_held(&mut self) -> Option<String> {
        let input = self.held.take()?;
        self.handle_parsed(input)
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

    /// The body that belongs to the last `send` effect.
    #[wasm_bindgen(js_name = takeBody)]
    pub fn take_body(&mut self) -> String {
        json::stringify(&self.body.take())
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

fn parse_input(input: &str) -> Input {
    json::parse_as(input).unwrap_or_else(|error| {
        let message = format!("An option or message has the wrong type: {error}");
        Input::Fail(Failure::fatal(ErrorCode::InvalidOptions, message))
    })
}
