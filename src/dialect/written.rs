//! Lets a request read and write only the end of its history.
//!
//! A prompt is cut into passages, each of which ends where the model has spoken and the user's side
//! goes on. No dialect merges messages across such a place, so a passage can be written by itself.
//! The host keeps the JSON of each. The core keeps where each ends, what it depends on, and the
//! [`Facts`] that it leaves. The next prompt begins at the end of the last passage that still holds.
//!
//! The functions that are never inlined are the entry points of the wasm part `written`.

use std::mem;

use serde_json::Value;

use super::history::is_blank;
use super::repair_set::Repair;
use super::replay::prefix_checksum;
use super::{
    AssistantItem, Dialect, Entry, Fact, Facts, Position, Prompt, Settings, ToolChoice, ToolSpec,
    Turn,
};
use crate::json;
use crate::stored::StoredMessage;

/// A change costs the rewriting of the passage that it falls in, so none is much longer than this.
const PASSAGE_ENTRIES: usize = 64;

type Write<'w> = &'w dyn Fn(&[Entry<'_>], bool) -> Vec<Value>;

/// What is known of the passages that the host holds.
#[derive(Default)]
pub struct Written {
    passages: Vec<Passage>,
    facts: Facts,
    basis: Basis,
    /// No passage may depend on anything from here on.
    limit: Position,
    /// Where the files of the passages are.
    pub files: Vec<FilePlace>,
}

#[derive(Clone, Copy)]
struct Passage {
    /// Of its last entry, which is the model's. The results of that step begin the next passage.
    last: Position,
    /// The last position whose change would change it.
    reach: Position,
    /// It ends in the turn that the model is still in, and changes once the user has spoken.
    is_open: bool,
    /// How many of a body's messages it and those before it make.
    messages: usize,
}

pub struct FilePlace {
    /// Counts the messages that passages make, and so not a system message before them.
    pub message: usize,
    /// Within that message.
    pub path: String,
    pub trace: String,
}

/// What every passage depends on, apart from the messages.
#[derive(Default)]
struct Basis {
    settings: String,
    /// Apps change these often, so each counts only for a history that it bears on.
    tool_names: Option<String>,
    binding: Option<u32>,
}

/// How a body's messages stand to the host's passages.
#[derive(Debug, Default)]
pub struct Layout {
    /// How many of those are used again, and how many messages they hold.
    pub reused: usize,
    pub reused_messages: usize,
    /// Where each section but the last ends, among the messages that were listed. The first has none.
    pub ends: Vec<usize>,
    pub listed: usize,
}

impl Written {
    /// What is left of `earlier` once the messages have changed from `changed` on.
    #[inline(never)]
    pub fn after(
        earlier: Option<Box<Self>>,
        messages: &[StoredMessage],
        open_message: &str,
        changed: Position,
    ) -> Box<Self> {
        // The run may yet leave out its last step. What a hook adds on the model's side is in the
        // checksum that thinking is bound to, so every request must read it.
        let limit_in = |(index, message): (usize, &StoredMessage)| match &*message.id {
            "" if message.role == "assistant" => Some(Position { message: index, part: 0 }),
            id if id == open_message => {
                Some(Position { message: index, part: message.last_step() })
            }
            _ => None,
        };
        let limit = messages.iter().enumerate().find_map(limit_in).unwrap_or(Position::UNSTORED);
        let mut written = earlier.unwrap_or_default();
        written.limit = limit;
        written.keep_while(&|passage| passage.reach < changed.min(limit));
        written
    }

    /// Tells an empty prompt where to begin, and what it must know of the turns before.
    #[inline(never)]
    pub fn resume(&mut self, prompt: &mut Prompt<'_>) {
        prompt.start = self.start();
        self.facts.forget_from(prompt.start.unwrap_or_default());
        mem::swap(&mut prompt.facts, &mut self.facts);
    }

    /// Whether `prompt` goes on from passages that hold for it. If not, it must be read again.
    pub fn leads_to(&mut self, prompt: &mut Prompt<'_>, settings: &Settings) -> bool {
        if prompt.start != self.start() {
            return false;
        }
        let count = self.passages.len();
        let basis = Basis::of(prompt, settings);
        if !self.basis.agrees_with(&basis) {
            self.keep_while(&|_| false);
        } else if prompt.open_turn() >= first_unwritten(prompt) {
            self.keep_while(&|passage| !passage.is_open);
        }
        if self.passages.len() < count {
            self.facts = mem::take(&mut prompt.facts);
            return false;
        }
        self.basis = basis;
        true
    }

    /// Writes the prompt's new passages and then its end.
    #[inline(never)]
    fn list(
        &mut self,
        prompt: &mut Prompt<'_>,
        layout: &mut Layout,
        write: Write<'_>,
    ) -> Vec<Value> {
        layout.reused = self.passages.len();
        layout.reused_messages = self.count_messages();
        layout.ends.push(0);
        let mut list = Vec::new();
        let mut start = first_unwritten(prompt);
        for (end, passage) in self.find_passages(prompt, start).into_iter().rev() {
            list.append(&mut write(&prompt.entries[start..end], false));
            start = end;
            layout.ends.push(list.len());
            self.passages
                .push(Passage { messages: layout.reused_messages + list.len(), ..passage });
        }
        list.append(&mut write(&prompt.entries[start..], true));
        layout.listed = list.len();

        self.facts = mem::take(&mut prompt.facts);
        if self.facts.count(Fact::OddName) == 0 {
            self.basis.tool_names = None;
        }
        if self.facts.count(Fact::Thinking) + self.facts.count(Fact::DroppedThinking) == 0 {
            self.basis.binding = None;
        }
        list
    }

    /// The passages from the entry `start` on, last first, each with the index at which it ends.
    fn find_passages(&self, prompt: &Prompt<'_>, start: usize) -> Vec<(usize, Passage)> {
        let mut found: Vec<(usize, Passage)> = Vec::new();
        // Where the next step or message begins, and where the user next speaks.
        let mut next = Position::UNSTORED;
        let mut speech = None;
        for end in (start + 1..prompt.entries.len()).rev() {
            let (last, after) = (&prompt.entries[end - 1], &prompt.entries[end]);
            if after.at != last.at {
                next = after.at;
            }
            if after.is_speech() {
                speech = Some(after.at);
            }
            let reach = next.max(speech.unwrap_or(next));
            let is_open = speech.is_none();
            let is_due = found.last().is_none_or(|(later_end, later)| {
                later.is_open != is_open || later_end - end >= PASSAGE_ENTRIES
            });
            if is_due && reach < self.limit && may_part(last, after) {
                found.push((end, Passage { last: last.at, reach, is_open, messages: 0 }));
            }
        }
        found
    }

    fn keep_while(&mut self, holds: &dyn Fn(&Passage) -> bool) {
        self.passages.truncate(self.passages.iter().take_while(|passage| holds(passage)).count());
        let messages = self.count_messages();
        self.files.retain(|file| file.message < messages);
    }

    fn start(&self) -> Option<Position> {
        self.passages.last().map(|passage| passage.last)
    }

    fn count_messages(&self) -> usize {
        self.passages.last().map_or(0, |passage| passage.messages)
    }
}

impl Basis {
    fn of(prompt: &Prompt<'_>, settings: &Settings) -> Self {
        // The pattern names every field, so that a new one cannot be forgotten here.
        let Settings {
            model,
            base_url,
            sdk,
            compat,
            repairs,
            tools,
            demands_tool,
            // These are read through methods.
            dialect: _,
            provider_tools: _,
            tool_choice: _,
            // These bear on a history only through the checksum.
            system: _,
            output_schema: _,
            // These do not bear on any passage.
            provider_options: _,
            token: _,
            streaming: _,
            max_output_tokens: _,
            temperature: _,
            reasoning: _,
            prompt_cache: _,
            extra_body: _,
            is_rerouted: _,
            prefix: _,
            found: _,
        } = settings;
        let names_of = |is_chosen: fn(&ToolSpec) -> bool| -> Vec<_> {
            tools.iter().filter(|tool| is_chosen(tool)).map(|tool| tool.name.as_str()).collect()
        };
        let sdk_tools = [names_of(ToolSpec::is_providers), names_of(ToolSpec::is_run_by_provider)];
        // Without tools, calls may be told as text.
        let has_none = settings.tool_choice() == Some(ToolChoice::None);
        let tool_use = (settings.api() == Dialect::Bedrock || repairs.has(Repair::NoTools))
            .then(|| [tools.is_empty(), settings.has_any_tool(), has_none, *demands_tool]);
        let target = (settings.dialect(), model, base_url, sdk, compat, repairs);
        let history = (prompt.max_tool_text_bytes, &prompt.reshaping, &prompt.compaction);
        let binds = settings.capabilities().binds_thinking;
        Self {
            settings: json::stringify(&(target, history, tool_use, sdk_tools)),
            tool_names: Some(json::stringify(&names_of(|_| true))),
            binding: binds.then(|| prefix_checksum(settings, prompt)),
        }
    }

    fn agrees_with(&self, new: &Self) -> bool {
        self.settings == new.settings
            && (self.tool_names.is_none() || self.tool_names == new.tool_names)
            && (self.binding.is_none() || self.binding == new.binding)
    }
}

/// A prompt that goes on from a passage begins with the last entry of that, or with text before it.
fn first_unwritten(prompt: &Prompt<'_>) -> usize {
    let last = prompt.entries.iter().position(|entry| Some(entry.at) == prompt.start);
    last.map_or(0, |index| index + 1)
}

fn may_part(last: &Entry<'_>, next: &Entry<'_>) -> bool {
    // A turn with neither may be left out of a request, and then its neighbours merge.
    let is_always_sent = |item: &AssistantItem<'_>| match item {
        AssistantItem::Text { text, .. } => !is_blank(text),
        _ => matches!(item, AssistantItem::Call { .. }),
    };
    match (&last.turn, &next.turn) {
        (Turn::Assistant(items), Turn::User(_)) => items.iter().any(is_always_sent),
        _ => false,
    }
}

/// Makes the list of messages for one request.
pub struct Lister<'a> {
    /// Without it, the prompt is written as a whole.
    pub(super) written: Option<&'a mut Written>,
    pub(super) layout: Layout,
}

impl Lister<'_> {
    /// The messages that the host lacks. `write` gives those of some entries, and is told whether
    /// they end the prompt. Unless they do, it may read only them and what [`Basis`] covers. Those
    /// that end it give the last message that is not the assistant's.
    pub fn list(&mut self, prompt: &mut Prompt<'_>, write: Write<'_>) -> Vec<Value> {
        match &mut self.written {
            Some(written) => written.list(prompt, &mut self.layout, write),
            None => write(&prompt.entries, true),
        }
    }
}
