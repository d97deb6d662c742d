//! Decides which of the model's earlier thinking goes back to it.
//!
//! The newest Claude models bind a thinking block to everything that came before it, and refuse
//! the whole request once any of that has changed. So each block is stored with a checksum of the
//! parts of its request that can change, and is sent back only while that checksum is the same.

use super::output::Output;
use super::prompt::remove_field;
use super::repair_set::{REFUSED, Repair};
use super::{AssistantItem, Fact, Memo, Prompt, Settings, ToolChoice, Turn, UserItem};
use crate::framing::crc32;
use crate::json::{ValueExt, stringify};

/// The field of a memo that holds the checksum.
pub const PREFIX_FIELD: &str = "prefix";
/// Where Gemini's signatures are kept: directly, through Chat, and through the AI SDK.
const SIGNATURE_FIELDS: [&str; 3] = ["thoughtSignature", "extra_content", "providerOptions"];

/// Takes out the thinking that the model would refuse, and says why if there was any.
pub fn drop_refused_thinking(
    settings: &mut Settings,
    prompt: &mut Prompt<'_>,
) -> Option<&'static str> {
    let drops_all = settings.repairs.has(Repair::Replay);
    if settings.capabilities().binds_thinking {
        settings.prefix = Some(prefix_checksum(settings, prompt));
    } else if !drops_all {
        return None;
    }
    prompt.retain_said(&mut |item, _, facts| {
        let mut has_dropped = false;
        let is_thinking = item.is_thinking();
        let memo = item.memo_mut();
        // A block from before checksums were kept is worth a try.
        let stored = memo[PREFIX_FIELD].as_u64();
        let is_stale = stored.is_some() && stored != settings.prefix.map(u64::from);
        if drops_all {
            for field in SIGNATURE_FIELDS {
                has_dropped |= remove_field(memo, field);
            }
        }
        let is_dropped = is_thinking && (drops_all || is_stale);
        if has_dropped || is_dropped {
            facts.add(Fact::DroppedThinking, "");
        }
        !is_dropped
    });
    prompt.facts.has(Fact::DroppedThinking, "").then_some(match drops_all {
        true => REFUSED,
        false => "the system text, the tools or the history before it have changed",
    })
}

/// Notes whether the request gives any thinking, or a signature of it, back to the model, and how
/// the open turn began.
pub fn note_thinking(prompt: &mut Prompt<'_>) {
    let is_replayed = |item: &AssistantItem<'_>| match item {
        AssistantItem::Text { memo, .. } | AssistantItem::Call { memo, .. } => {
            !memo.is_null() && SIGNATURE_FIELDS.iter().any(|field| !memo[field].is_null())
        }
        _ => item.is_thinking(),
    };
    let open_turn = prompt.open_turn();
    let facts = &mut prompt.facts;
    for (index, entry) in prompt.entries.iter().enumerate() {
        let Turn::Assistant(items) = &entry.turn else { continue };
        facts.at = entry.at;
        if items.iter().any(is_replayed) {
            facts.add(Fact::Thinking, "");
        }
        if index == open_turn {
            facts.add_value(Fact::Opening, "", items.iter().any(AssistantItem::is_thinking).into());
        }
    }
}

#[inline(never)]
pub fn prefix_checksum(settings: &Settings, prompt: &Prompt<'_>) -> u32 {
    let mut text = Output::plan(settings, prompt).system;
    text.push_str(&prompt.compaction);
    // On Bedrock this choice takes the tools out of the request.
    if settings.tool_choice() != Some(ToolChoice::None) {
        for tool in &settings.tools {
            text.push_str(&tool.name);
            text.push_str(tool.description().unwrap_or_default());
            text.push_str(&stringify(&tool.input_schema));
        }
        for tool in settings.provider_tools() {
            text.push_str(&stringify(tool));
        }
    }
    // What a hook or a correction adds is not stored, and may be gone from the next request.
    for entry in prompt.entries.iter().filter(|entry| entry.message_id.is_empty()) {
        let Turn::User(items) = &entry.turn else { continue };
        for item in items {
            if let UserItem::Text(added) = item {
                text.push_str(added);
            }
        }
    }
    crc32(text.as_bytes())
}

impl<'a> AssistantItem<'a> {
    /// Whether this is thinking, readable or not.
    pub(super) fn is_thinking(&self) -> bool {
        match self {
            Self::Reasoning { .. } => true,
            Self::Opaque { memo } => {
                memo["block"]["type"] == "redacted_thinking"
                    || memo["item"]["type"] == "reasoning"
                    || !memo["block"]["reasoningContent"].or(&memo["reasoning_details"]).is_null()
                    || !memo["part"]["thoughtSignature"].is_null() && memo["part"]["text"] == ""
            }
            _ => false,
        }
    }

    fn memo_mut(&mut self) -> &mut Memo<'a> {
        let (Self::Text { memo, .. }
        | Self::Reasoning { memo, .. }
        | Self::Call { memo, .. }
        | Self::ProviderCall { memo, .. }
        | Self::File { memo, .. }
        | Self::Opaque { memo }) = self;
        memo
    }
}
