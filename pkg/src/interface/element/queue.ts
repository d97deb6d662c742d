// What waits above the composer: messages for their turn, and whatever the server has yet to take.

import { html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import { type Message, textOf } from "../../shim/message.js";
import type { ChatState, Unsent } from "../../shim/run/state.js";
import { directionOf } from "../markdown/direction.js";
import { isAppended } from "./authors.js";
import { button, iconButton } from "./controls.js";
import { explanation, problemOf } from "./errors.js";
import { fill, type Labels } from "./labels.js";
import { typedText } from "./typed-text.js";
import { can, type View } from "./view.js";

export function queue({ queue: all, unsent }: ChatState, view: View): unknown {
  // Staff's words are drawn in the conversation.
  const queue = all.filter((message) => !isAppended(message));
  const { labels } = view;
  const entryOf = ({ id }: Message): Unsent | undefined =>
    unsent.find(({ message }) => message?.id === id);
  const others = unsent.filter(({ message }) => !queue.some(({ id }) => id === message?.id));
  const queued = html`<ul class="queue" part="queue" aria-label=${labels.queue}>
    ${repeat(
      queue,
      ({ id }) => id,
      (message) => queuedRow(message, entryOf(message), view),
    )}
  </ul>`;
  const waiting = html`<ul class="queue outbox" part="unsent" aria-label=${labels.unsent}>
    ${others.map((entry) => html`<li class="row">${summary(labels.unsent, subjectOf(entry, labels))}</li>`)}
  </ul>`;
  return html`${others.length > 0 ? waiting : nothing}${queue.length > 0 ? queued : nothing}`;
}

function queuedRow(message: Message, entry: Unsent | undefined, view: View): TemplateResult {
  const { labels, chat } = view;
  const name = nameOf(message, labels);
  const refusal = entry?.refusal;
  const choose = (action: "sendQueued" | "removeQueued") => () => {
    view.focusComposer();
    view.act(() => chat[action](message.id));
  };
  const caption = refusal ? labels.refused : entry ? labels.unsent : labels.queue;
  const controls = html`<span class="row controls">
    ${entry && !refusal ? nothing : button(refusal ? labels.retry : labels.sendNow, choose("sendQueued"), "plain")}
    ${iconButton("close", fill(labels.remove, { name }), choose("removeQueued"))}
  </span>`;
  return html`<li class="row wrap" part=${refusal ? "refused" : entry ? "unsent" : nothing}>
    ${summary(caption, name)}
    ${refusal ? html`<div class="reason" role="alert">${explanation(problemOf(refusal, labels), labels)}</div>` : nothing}
    ${can(view, "changeQueue") ? controls : nothing}
  </li>`;
}

function summary(caption: string, text: string): TemplateResult {
  return html`<div class="summary">
    <small>${caption}</small>
    <p dir=${directionOf(text)}>${typedText(text)}</p>
  </div>`;
}

function subjectOf({ type, message }: Unsent, labels: Labels): string {
  if (message) return nameOf(message, labels);
  const subjects = { answer: labels.answer, stop: labels.stop, rename: labels.title };
  return type === "message" || type === "change" ? labels.change : subjects[type];
}

function nameOf(message: Message, labels: Labels): string {
  const files = message.parts.filter((part) => part.type === "file");
  const names = files.map(({ filename }) => filename ?? labels.file);
  return textOf(message) || names.join(", ") || labels.message;
}
