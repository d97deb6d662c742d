//! Fits the app's settings to what the model takes, and says what that changed.

use serde::Serialize;
use serde_json::Value;

use super::anthropic;
use super::models::{Efforts, Maker, Temperature};
use super::repair::sets_effort;
use super::repair_set::{REFUSED, Repair};
use super::{Dialect, JsonMode, Prompt, Reasoning, Settings, ToolChoice, replay};

const NOT_TAKEN: &str = "the model does not take it";

/// A setting that was left out or changed.
#[derive(Debug)]
pub struct Notice {
    /// The same for each notice about one setting of one model, so that a run tells of it once.
    /// A repair is news, though, even if the table had changed that setting already.
    pub subject: String,
    pub text: String,
    pub code: Option<NoticeCode>,
}

/// Marks a notice that the person is to see, and not only the developer.
#[derive(Debug, Clone, Copy, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum NoticeCode {
    ToolsUnsupported,
    ToolCallAsText,
    ResultsCut,
    GoalNotJudged,
}

/// Changes the settings in place, and returns a notice for each change.
#[inline(never)]
pub fn fit(settings: &mut Settings, prompt: &mut Prompt<'_>) -> Vec<Notice> {
    let mut fitter = Fitter { settings, notices: Vec::new() };
    fitter.apply_repairs();
    fitter.fit_provider_tools();
    fitter.fit_sdk_settings();
    fitter.fit_tools(prompt);
    fitter.fit_tool_choice();
    if let Some(reason) = replay::drop_refused_thinking(fitter.settings, prompt) {
        fitter.left_out("earlier thinking", reason);
    }
    replay::note_thinking(prompt);
    fitter.fit_cap();
    if fitter.settings.reasoning.is_some() || fitter.settings.endpoint_refuses_tools() {
        fitter.fit_reasoning(prompt);
    }
    if !fitter.settings.temperature.is_null() {
        fitter.fit_temperature();
    }
    fitter.fit_cache();
    fitter.notices
}

struct Fitter<'a> {
    settings: &'a mut Settings,
    notices: Vec<Notice>,
}

impl Fitter<'_> {
    /// The repairs that the table has no say in.
    fn apply_repairs(&mut self) {
        let repairs = self.settings.repairs;
        if repairs.is_empty() {
            return;
        }
        let dialect = self.settings.dialect();
        if self.settings.is_rerouted && !self.settings.is_at_openai() {
            self.changed("the endpoint", "/responses", "Chat Completions refused the request");
        }
        if repairs.has(Repair::JsonMode)
            && !self.settings.output_schema.is_null()
            && self.settings.compat.json_mode.is_none()
        {
            self.settings.compat.json_mode = Some(JsonMode::Prompt);
            self.changed("the JSON mode", "a request in the system text", REFUSED);
        }
        if dialect == Dialect::OpenaiResponses {
            if repairs.has(Repair::Summary) && self.settings.reasoning.is_some() {
                self.left_out("`reasoning.summary`", REFUSED);
            }
            if repairs.has(Repair::Include) {
                self.left_out("`include`", REFUSED);
            }
        }
        if dialect != Dialect::OpenaiChat {
            return;
        }
        if repairs.has(Repair::StreamOptions)
            && self.settings.streaming
            && self.settings.compat.stream_usage.is_none()
        {
            self.settings.compat.stream_usage = Some(false);
            self.left_out("`stream_options`", REFUSED);
        }
        if repairs.has(Repair::CapName)
            && self.settings.max_output_tokens.is_some()
            && self.settings.compat.legacy_max_tokens.is_none()
        {
            self.settings.compat.legacy_max_tokens = Some(!self.settings.has_legacy_cap());
            let name = self.settings.cap_name();
            self.changed("the name of `maxOutputTokens`", name, "the server refused the other");
        }
    }

    /// An empty list says that a dialect is meant to have none.
    fn fit_provider_tools(&mut self) {
        let settings = &*self.settings;
        let has_lists = settings.provider_tools.as_object().is_some_and(|lists| !lists.is_empty());
        if has_lists && settings.provider_tools_for(settings.dialect()).is_null() {
            self.left_out("`providerTools`", "it has no list for this dialect");
        }
    }

    /// Leaves out what only an AI SDK model takes, or what it does not.
    fn fit_sdk_settings(&mut self) {
        const NEEDS_SDK: &str = "only an AI SDK model takes it";
        if self.settings.dialect() != Dialect::AiSdk {
            let count = self.settings.tools.len();
            self.settings.tools.retain(|tool| !tool.is_run_by_provider());
            if self.settings.tools.len() < count {
                self.left_out("a tool that a provider runs", NEEDS_SDK);
            }
            if !self.settings.provider_options.is_null() {
                self.left_out("`providerOptions`", NEEDS_SDK);
            }
        } else if self.settings.is_sdk_v3() && self.settings.reasoning.take().is_some() {
            self.left_out("`reasoning`", "specification v3 takes it only in `providerOptions`");
        } else if let Some(reasoning) = &mut self.settings.reasoning
            && reasoning.budget_tokens.is_some()
        {
            let effort = reasoning.effort().to_owned();
            reasoning.budget_tokens = None;
            reasoning.effort = Some(effort.clone());
            self.changed("`reasoning`", &effort, "a budget goes in `providerOptions`");
        }
    }

    fn fit_tools(&mut self, prompt: &mut Prompt<'_>) {
        let settings = &mut *self.settings;
        let takes_none = settings.repairs.has(Repair::NoTools) && !settings.demands_tool;
        if takes_none && !settings.tools.is_empty() {
            settings.tools.clear();
            let text = "This model cannot use tools, so it answers without them.".to_owned();
            let code = Some(NoticeCode::ToolsUnsupported);
            self.notices.push(Notice { subject: text.clone(), text, code });
        }
        // Bedrock refuses calls in a request without tools, and its package drops them unsaid.
        let would_lose_calls = settings.dialect() == Dialect::AiSdk
            && settings.api() == Dialect::Bedrock
            && (settings.tools.is_empty() || settings.tool_choice() == Some(ToolChoice::None));
        // The code for this is in a wasm part that only a history with calls is sure to have.
        if (takes_none || would_lose_calls) && prompt.has_results() {
            prompt.tell_calls_as_text();
        }
    }

    fn fit_tool_choice(&mut self) {
        let reason = self.refusal(Repair::ForcedTool, self.settings.capabilities().forced_tools);
        if let (Some(reason), true) = (reason, self.settings.forces_tool()) {
            self.settings.tool_choice = Value::Null;
            self.left_out("`toolChoice`", reason);
        }
    }

    fn fit_cap(&mut self) {
        let takes = self.settings.capabilities();
        let most = u64::from(takes.max_output);
        // Nova refuses a cap where it refuses a temperature.
        if takes.temperature == Temperature::BelowHighEffort
            && matches!(self.settings.effort_in_force(), Some("high" | "xhigh" | "max"))
            && self.settings.max_output_tokens.take().is_some()
        {
            self.left_out("`maxOutputTokens`", "the model does not take it at the effort high");
        } else if most > 0 && self.settings.max_output_tokens > Some(most) {
            self.settings.max_output_tokens = Some(most);
            self.changed("`maxOutputTokens`", &most.to_string(), "that is the model's limit");
        }
    }

    fn fit_reasoning(&mut self, prompt: &Prompt<'_>) {
        let before = self.notices.len();
        if self.settings.endpoint_refuses_tools() {
            self.settings.reasoning = Some(Reasoning::off());
            let reason = "Chat Completions takes no tools while this model reasons";
            self.changed("`reasoning`", "none", reason);
        } else {
            self.fit_chosen_reasoning(prompt);
        }
        if sets_effort(&self.settings.extra_body) {
            self.notices.truncate(before);
        }
    }

    fn fit_effort(&mut self) {
        let (efforts, is_budget) = (self.efforts(), self.settings.sends_budget());
        let is_repaired = self.settings.repairs.has(Repair::Effort);
        let least_budget = self.settings.capabilities().budget.0;
        let Some(reasoning) = &mut self.settings.reasoning else { return };
        let nearest = efforts.nearest(reasoning.effort()).map(str::to_owned);
        let Some(nearest) = nearest else {
            self.settings.reasoning = None;
            return self.left_out("`reasoning`", if is_repaired { REFUSED } else { NOT_TAKEN });
        };
        if nearest == reasoning.effort() {
            return;
        }
        if reasoning.is_off() {
            reasoning.is_hidden = true;
            reasoning.budget_tokens = (is_budget && least_budget > 0).then(|| least_budget.into());
        }
        reasoning.effort = Some(nearest.clone());
        let reason = "that is the nearest effort that the model takes";
        self.changed("`reasoning`", &nearest, if is_repaired { REFUSED } else { reason });
    }

    /// The efforts that this request can carry.
    fn efforts(&self) -> Efforts {
        let settings = &*self.settings;
        let (takes, compat) = (settings.capabilities(), &settings.compat);
        if settings.repairs.has(Repair::Effort) {
            return settings.repairs.efforts();
        }
        let is_asked_for = compat.reasoning_format.is_some() || compat.adaptive_thinking.is_some();
        let bits = match takes.efforts.0 {
            0 if is_asked_for => Efforts::ALL,
            0 => 0,
            // Any effort can be put as a number of tokens.
            bits if settings.sends_budget() => bits | (Efforts::ALL & !Efforts::NONE),
            bits => bits,
        };
        let lacking = match settings.api() {
            Dialect::OpenaiChat if takes.maker == Maker::OpenAi => Efforts::MAX,
            _ if settings.thinks_like_claude() && !settings.sends_budget() => Efforts::MINIMAL,
            _ => 0,
        };
        Efforts(bits & !lacking)
    }

    /// Only for a request that sets `reasoning`, as it is a part of the build.
    #[inline(never)]
    fn fit_chosen_reasoning(&mut self, prompt: &Prompt<'_>) {
        self.fit_effort();
        self.fit_budget(prompt);
    }

    fn fit_budget(&mut self, prompt: &Prompt<'_>) {
        let settings = &*self.settings;
        let Some(reasoning) = settings.reasoning.as_ref().filter(|it| !it.is_off()) else { return };
        let wanted = reasoning.budget();
        let budget = match settings.capabilities().budget {
            _ if settings.thinks_like_claude() => anthropic::budget_for(settings, wanted, prompt),
            (_, 0) => Ok(wanted),
            (least, most) => Ok(wanted.min(most.into()).max(least.into())),
        };
        match (budget, &mut self.settings.reasoning) {
            (Ok(budget), Some(reasoning)) if budget != wanted => {
                reasoning.budget_tokens = Some(budget);
                let reason = "that is the nearest budget that the model and the output cap allow";
                self.changed("`reasoning`", &format!("{budget} tokens"), reason);
            }
            (Err(reason), reasoning) => {
                *reasoning = None;
                self.left_out("`reasoning`", reason);
            }
            _ => {}
        }
    }

    fn fit_temperature(&mut self) {
        let settings = &mut *self.settings;
        let takes = settings.capabilities();
        let rule = match takes.temperature {
            Temperature::Always if settings.thinks_like_claude() => Temperature::WithoutEffort,
            Temperature::WhenOff | Temperature::WhenOffAsByDefault
                if settings.api() == Dialect::Bedrock =>
            {
                Temperature::Never
            }
            rule => rule,
        };
        let effort = settings.effort_in_force();
        let is_taken = match rule {
            Temperature::Always => true,
            Temperature::WithoutEffort => effort.is_none_or(|effort| effort == "none"),
            Temperature::WhenOffAsByDefault
                if effort.is_none() && !settings.repairs.has(Repair::Effort) =>
            {
                // The rule is stated for the effort `none`, so the default is spelled out.
                settings.reasoning = Some(Reasoning::off());
                true
            }
            Temperature::WhenOff | Temperature::WhenOffAsByDefault => effort == Some("none"),
            Temperature::BelowHighEffort => effort != Some("high"),
            Temperature::Never => false,
        };
        let Some(reason) = self.refusal(Repair::Temperature, is_taken) else { return };
        self.settings.temperature = Value::Null;
        if self.settings.extra_body.get("temperature").is_none() {
            let depends = reason == NOT_TAKEN && rule != Temperature::Never;
            let reason =
                if depends { "the model does not take it while it reasons" } else { reason };
            self.left_out("`temperature`", reason);
        }
    }

    fn fit_cache(&mut self) {
        let settings = &*self.settings;
        let is_taken = settings.api() != Dialect::Bedrock || settings.capabilities().cache_points;
        if let Some(reason) = self.refusal(Repair::Cache, is_taken)
            && self.settings.prompt_cache.take().is_some()
        {
            self.left_out("`promptCache`", reason);
        }
    }

    /// Why a setting cannot be sent, if it cannot.
    fn refusal(&self, repair: Repair, is_taken: bool) -> Option<&'static str> {
        if is_taken {
            self.settings.repairs.has(repair).then_some(REFUSED)
        } else {
            Some(NOT_TAKEN)
        }
    }

    fn left_out(&mut self, setting: &str, reason: &str) {
        self.tell(setting, "left out", reason);
    }

    fn changed(&mut self, setting: &str, value: &str, reason: &str) {
        self.tell(setting, &["changed to ", value].concat(), reason);
    }

    #[inline(never)]
    fn tell(&mut self, setting: &str, fate: &str, reason: &str) {
        let model = self.settings.model.as_str();
        let subject = [model, setting, if reason == REFUSED { reason } else { "" }].concat();
        let text = format!("For {model}, {setting} is {fate}: {reason}.");
        self.notices.push(Notice { subject, text, code: None });
    }
}
