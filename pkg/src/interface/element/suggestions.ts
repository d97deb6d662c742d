// Messages that are sent with one click: the app's starters, and a reply's follow-ups.

import { html, nothing } from "lit";
import type { MessagePart } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import { isRepeatClick } from "./controls.js";
import type { View } from "./view.js";

/** A prompt, or a prompt with a shorter label for its button. */
export type Suggestion = string | { prompt: string; label?: string };

export function isSuggestions(part: MessagePart, { features }: View): boolean {
  return part.type === "data-suggestions" && features.includes("suggestions");
}

/** Those of the last reply, while it is the user's turn. */
export function followUps({ messages, status, pending }: ChatState, view: View): unknown {
  const last = messages.at(-1);
  if (last?.role !== "assistant" || status !== "ready" || pending.some(({ taskId }) => !taskId))
    return nothing;
  const { data } = (last.parts.findLast((part) => isSuggestions(part, view)) ?? {}) as {
    data?: { suggestions?: unknown };
  };
  return suggestions(data?.suggestions ?? data, "suggestions", view);
}

/** `list` may come from a model, so whatever is not a suggestion is left out. */
export function suggestions(list: unknown, part: string, view: View): unknown {
  const buttons = (Array.isArray(list) ? list : []).flatMap((item) => {
    const { prompt, label } = typeof item === "string" ? { prompt: item, label: "" } : (item ?? {});
    if (typeof prompt !== "string" || !prompt.trim()) return [];
    const send = (event: MouseEvent): void => {
      if (isRepeatClick(event)) return;
      view.focusComposer();
      view.follower.follow();
      view.act(() => view.chat.sendMessage(prompt));
    };
    return html`<button type="button" part="button suggestion" dir="auto" @click=${send}>
      ${(typeof label === "string" && label) || prompt}
    </button>`;
  });
  if (buttons.length === 0 || view.isReadOnly) return nothing;
  return html`<div
    class="row wrap suggestions"
    part=${part}
    role="group"
    aria-label=${view.labels.suggestions}
  >
    ${buttons}
  </div>`;
}
