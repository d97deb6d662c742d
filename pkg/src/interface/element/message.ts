import { html, noChange, nothing, type TemplateResult } from "lit";
import { Directive, directive } from "lit/directive.js";
import { withCitations } from "../markdown/with-citations.js";
import {
  type Message,
  type MessagePart,
  notesOf,
  type Rating,
  textOf,
} from "../../shim/message.js";
import { hasTextToContinue } from "../../shim/run/continuation.js";
import type { ChatState } from "../../shim/run/state.js";
import { authorName, byline, isReplaceable } from "./authors.js";
import { withTextsJoined } from "./continued.js";
import { copyButton, type Icon, iconButton } from "./controls.js";
import { editor } from "./editor.js";
import type { Labels } from "./labels.js";
import { companionsOf, messageParts } from "./parts.js";
import { goOn, incomplete } from "./status.js";
import { toText } from "./text.js";
import { time } from "./times.js";
import { can, askRenderer, own, type View } from "./view.js";

const RESUMABLE: unknown[] = [
  "aborted",
  "interrupted",
  "max-steps",
  "repeating",
  "max-cost",
  "length",
  "error",
];
const UNSEEN = ["step-start", "reasoning", "custom"];

type Inputs = [message: Message, state: ChatState, view: View];

/** One message. It is drawn again only when something that it shows has changed. */
class MessageView extends Directive {
  #inputs!: Inputs;
  #shown: unknown[] = [];

  render(...inputs: Inputs): unknown {
    const [message, state, view] = (this.#inputs = inputs);
    const shown = [
      ...[message, view, own(state.branches, message.id), canContinue(message, state)],
      view.edits.get(message.id),
      isReplaceable(message, state),
      ...message.parts.flatMap((part) => companionsOf(part, state)),
    ];
    if (shown.every((value, index) => value === this.#shown[index])) return noChange;
    this.#shown = shown;
    return this.#draw();
  }

  #draw(): TemplateResult {
    const [message, state, view] = this.#inputs;
    const { role, status } = message;
    const edit = view.edits.get(message.id);
    return html`<article
      class="message stack ${role}"
      part="message ${role}"
      aria-label=${authorName(message, view) ?? view.labels[role]}
      aria-busy=${status === "running"}
    >
      ${isReplaceable(message, state) ? branchPicker(message, state, view) : nothing}
      ${
        edit
          ? editor(edit, view)
          : html`${compaction(message, view)}${byline(message, view)}${messageParts(message, state, view)}${mark(...this.#inputs)}${this.#actions()}`
      }
    </article>`;
  }

  #actions(): unknown {
    const [message, state, view] = this.#inputs;
    const { id, role, status } = message;
    const { labels, chat, act } = view;
    if (status === "running" || status === "waiting" || role === "system") return nothing;
    if (notesOf(message).asksToContinue) return nothing;
    const text = textOf({ parts: withTextsJoined(withCitations(message.parts).parts) });
    const isOpen = isReplaceable(message, state);
    const edit = (): void =>
      view.edits.open({
        message,
        threadId: chat.getState().threadId,
        text,
        wantsFocus: true,
      });
    const regenerate = (): void => {
      view.focusComposer();
      act(() => chat.regenerate({ messageId: id }));
    };
    return html`<div class="row actions" part="actions">
      ${text ? copyButton(text, labels.copy, labels) : nothing}
      ${role === "user" && isOpen && can(view, "edit") ? iconButton("edit", labels.edit, edit, { part: "edit" }) : nothing}
      ${role === "assistant" && isOpen && state.messages[0] !== message && can(view, "regenerate") ? iconButton("again", labels.regenerate, regenerate, { part: "regenerate" }) : nothing}
      ${role === "assistant" ? ratings(message, view) : nothing}
      <slot name="actions:${id}">${askRenderer(view.messageActions, message, view)}</slot>
      ${time(message, view)}
    </div>`;
  }
}

export const messageView: (...inputs: Inputs) => unknown = directive(MessageView);

/** Why the message is not whole, if it is not. */
export function incompleteLabel(message: Message, labels: Labels): string | undefined {
  if (isEmptyReply(message)) return labels.emptyReply;
  if (message.status !== "incomplete") return undefined;
  return own(labels, toText(notesOf(message).reason)) ?? labels.interrupted;
}

/** The model finished with nothing to show, or with only its reasoning. */
function isEmptyReply({ role, status = "complete", parts }: Message): boolean {
  const isUnseen = (part: MessagePart): boolean =>
    part.type === "text" ? !part.text.trim() : UNSEEN.includes(part.type);
  return role === "assistant" && status === "complete" && parts.every(isUnseen);
}

function compaction(message: Message, { labels }: View): unknown {
  const { compaction } = notesOf(message);
  if (!compaction) return nothing;
  return html`<p class="row divider" part="compaction">
    ${labels[compaction.summary ? "compacted" : "pruned"]}
  </p>`;
}

/** While the chat has an error, the box that shows that has the Retry. */
function canContinue(message: Message, { messages, status, autoReply }: ChatState): boolean {
  return (
    autoReply !== false &&
    message === messages.at(-1) &&
    status === "ready" &&
    RESUMABLE.includes(notesOf(message).reason)
  );
}

function mark(...[message, state, view]: Inputs): unknown {
  const label = incompleteLabel(message, view.labels);
  // Without `retry`, a backend can only be asked in a new message to go on from its text.
  const isPossible =
    can(view, "retry") ||
    (/^(aborted|length)$/.test(notesOf(message).reason ?? "") && hasTextToContinue(message));
  if (!label) return nothing;
  if (!isPossible || !canContinue(message, state)) return incomplete(label, undefined, view);
  if (notesOf(message).reason === "error")
    return incomplete(label, () => goOn(view), view, view.labels.retry);
  return incomplete(label, () => goOn(view, { continue: true }), view);
}

/** Pressing the one that is down takes the rating back. */
function ratings(message: Message, { features, labels, chat, act, isReadOnly }: View): unknown {
  if (!features.includes("ratings") || isReadOnly) return nothing;
  const thumb = (rating: Rating, name: Icon, label: string): TemplateResult => {
    const isPressed = notesOf(message).rating === rating;
    const rate = (): unknown => act(() => chat.rateMessage(message.id, isPressed ? null : rating));
    return iconButton(name, label, rate, { part: "rate", isPressed });
  };
  return [thumb("up", "like", labels.rateUp), thumb("down", "dislike", labels.rateDown)];
}

/** It is above its message, where no version's length moves it, and each is read from its start. */
function branchPicker(
  ...[{ id, status }, state, { labels, chat, act, follower, pin, isReadOnly }]: Inputs
): unknown {
  const { index = 0, count = 1 } = own(state.branches, id) ?? {};
  // The version on show is part of a server's thread, so choosing another is a change.
  if (count < 2 || isReadOnly) return nothing;
  const isOver = status !== "running" && status !== "waiting";
  const show =
    (sibling: number) =>
    ({ currentTarget }: Event) => {
      follower.hold();
      pin.through(currentTarget as Element, () => act(() => chat.switchBranch(id, sibling)));
    };
  return html`<span class="branches" part="branches">
    ${iconButton("previous", labels.previousBranch, show(index - 1), { isAvailable: isOver && index > 0 })}
    <span dir="ltr">${index + 1} / ${count}</span>
    ${iconButton("next", labels.nextBranch, show(index + 1), { isAvailable: isOver && index < count - 1 })}
  </span>`;
}
