// Who wrote what, in a thread that people other than its owner write in.

import { html, nothing } from "lit";
import { repeat } from "lit/directives/repeat.js";
import { type Message, notesOf } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import { messageParts } from "./parts.js";
import { toText } from "./text.js";
import type { View } from "./view.js";

export function isAppended(message: Message): boolean {
  return !!notesOf(message).appended;
}

/** A person's words never pass for the model's, even if the person has no name. */
export function authorName(message: Message, { labels }: View): string | undefined {
  return (
    toText(notesOf(message).author?.name ?? "") || (isAppended(message) ? labels.staff : undefined)
  );
}

export function byline(message: Message, view: View): unknown {
  const name = authorName(message, view);
  return name ? html`<small class="muted" part="author"><bdi>${name}</bdi></small>` : nothing;
}

const fixedCounts = new WeakMap<readonly Message[], number>();

/** How many of the first messages can have no other version, as that would hide a person's words. */
export function fixedCount({ messages, queue, autoReply }: ChatState): number {
  if (autoReply === false || queue.some(isAppended)) return Infinity;
  const count = fixedCounts.get(messages) ?? messages.findLastIndex(isAppended) + 1;
  fixedCounts.set(messages, count);
  return count;
}

export function isReplaceable(message: Message, state: ChatState): boolean {
  const count = fixedCount(state);
  return count === 0 || state.messages.includes(message, count);
}

/** What staff wrote during the reply, and the sign that a person has taken over. */
export function handOff(state: ChatState, view: View): unknown {
  const waiting = repeat(
    state.queue.filter(isAppended),
    ({ id }) => id,
    (message) =>
      html`<article
        class="stack assistant"
        part="message assistant"
        aria-label=${authorName(message, view)}
      >
        ${byline(message, view)}${messageParts(message, state, view)}
      </article>`,
  );
  const sign = html`<p class="row divider" part="hand-off" role="status">
    ${view.labels.handedOff}
  </p>`;
  return html`${waiting}${state.autoReply === false ? sign : nothing}`;
}
