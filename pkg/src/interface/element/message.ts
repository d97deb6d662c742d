import { html, noChange, nothing, type TemplateResult } from "lit";
import { AsyncDirective, directive } from "lit/async-directive.js";
import { ref } from "lit/directives/ref.js";
import { isEscape } from "../controllers/keys.js";
import { withCitations } from "../markdown/with-citations.js";
import {
  type FilePart,
  type Message,
  type MessagePart,
  notesOf,
  type Rating,
  textOf,
} from "../../shim/message.js";
import { hasTextToContinue } from "../../shim/run/continuation.js";
import type { ChatState } from "../../shim/run/state.js";
import { editedFiles } from "./attachments.js";
import { authorName, byline, isReplaceable } from "./authors.js";
import { withTextsJoined } from "./continued.js";
import {
  button,
  copyButton,
  type Icon,
  iconButton,
  submitOnEnter,
  submitted,
  takeFocus,
} from "./controls.js";
import { pastedIn } from "../controllers/clipboard.js";
import type { Labels } from "./labels.js";
import { companionsOf, messageParts } from "./parts.js";
import { goOn, incomplete } from "./status.js";
import { toText } from "./text.js";
import { time } from "./times.js";
import { can, askRenderer, own, type View } from "./view.js";

const RESUMABLE: unknown[] = ["aborted", "interrupted", "max-steps", "length"];
const UNSEEN = ["step-start", "reasoning", "custom"];

/** The message that is being edited, the text that its editor opens with, and its changed files. */
type Editing = { id: string; text: string; files?: (FilePart | File)[] };

type Inputs = [message: Message, state: ChatState, view: View];

/** One message. It is drawn again only when something that it shows has changed. */
class MessageView extends AsyncDirective {
  #inputs!: Inputs;
  #shown: unknown[] = [];
  #editing: Editing | undefined;

  render(...inputs: Inputs): unknown {
    const [message, state, view] = (this.#inputs = inputs);
    const shown = [
      ...[message, view, own(state.branches, message.id), canContinue(message, state)],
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
    return html`<article
      class="message stack ${role}"
      part="message ${role}"
      aria-label=${authorName(message, view) ?? view.labels[role]}
      aria-busy=${status === "running"}
    >
      ${
        this.#editing?.id === message.id
          ? this.#editor(this.#editing)
          : html`${compaction(message, view)}${byline(message, view)}${messageParts(message, state, view)}${mark(...this.#inputs)}${this.#actions()}`
      }
    </article>`;
  }

  #edit(editing: Editing | undefined): void {
    this.#editing = editing;
    this.setValue(this.#draw());
    if (!editing) this.#inputs[2].focusComposer();
  }

  #editor(editing: Editing): TemplateResult {
    const { text: draft } = editing;
    const [message, , { labels, chat, act }] = this.#inputs;
    const files = editing.files ?? message.parts.filter((part) => part.type === "file");
    const attach = (added: File[]): void => {
      if (added.length > 0) this.#edit({ ...editing, files: [...files, ...added] });
    };
    const onDrop = (event: DragEvent): void => {
      const dropped = Array.from(event.dataTransfer?.files ?? []);
      // The composer leaves alone a drop that has been dealt with.
      if (dropped.length > 0) event.preventDefault();
      attach(dropped);
    };
    const onPaste = (event: ClipboardEvent): void => {
      const pasted = pastedIn(event);
      if (!pasted.text) event.preventDefault();
      attach(pasted.files);
    };
    const remove = (file: FilePart | File, { target }: Event): void => {
      (target as Element).closest("form")?.querySelector("textarea")?.focus();
      this.#edit({ ...editing, files: files.filter((other) => other !== file) });
    };
    const save = async (event: SubmitEvent): Promise<void> => {
      const text = submitted(event).get("text") as string;
      if (!text.trim() && files.length === 0) return;
      const input = editing.files ? { text, files } : text;
      this.#edit(undefined);
      if (!(await act(() => chat.editMessage(message.id, input)))) this.#edit({ ...editing, text });
    };
    const onKey = (event: KeyboardEvent): void => {
      if (!isEscape(event)) return submitOnEnter(event);
      event.preventDefault();
      this.#edit(undefined);
    };
    return html`<form
      class="editor box"
      part="editor"
      @submit=${save}
      @drop=${onDrop}
      @paste=${onPaste}
    >
      ${editedFiles(files, labels, remove)}
      <textarea
        name="text"
        dir="auto"
        aria-label=${labels.editing}
        .value=${draft}
        @keydown=${onKey}
        ${ref(takeFocus)}
      ></textarea>
      <div class="row end">
        ${button(labels.cancel, () => this.#edit(undefined))}
        <button class="primary" part="button">${labels.save}</button>
      </div>
    </form>`;
  }

  #actions(): unknown {
    const [message, state, view] = this.#inputs;
    const { id, role, status } = message;
    const { labels, chat, act } = view;
    if (status === "running" || status === "waiting" || role === "system") return nothing;
    if (notesOf(message).asksToContinue) return nothing;
    const text = textOf({ parts: withTextsJoined(withCitations(message.parts).parts) });
    const isOpen = isReplaceable(message, state);
    const regenerate = (): void => {
      view.focusComposer();
      act(() => chat.regenerate({ messageId: id }));
    };
    return html`<div class="row actions" part="actions">
      ${isOpen ? branchPicker(...this.#inputs) : nothing}
      ${text ? copyButton(text, labels.copy, labels) : nothing}
      ${role === "user" && isOpen && can(view, "edit") ? iconButton("edit", labels.edit, () => this.#edit({ id, text }), { part: "edit" }) : nothing}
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
  const resume = (): unknown => goOn(view, { continue: true });
  return label
    ? incomplete(label, isPossible && canContinue(message, state) ? resume : undefined, view)
    : nothing;
}

/** Pressing the one that is down takes the rating back. */
function ratings(message: Message, { features, labels, chat, act }: View): unknown {
  if (!features.includes("ratings")) return nothing;
  const thumb = (rating: Rating, name: Icon, label: string): TemplateResult => {
    const isPressed = notesOf(message).rating === rating;
    const rate = (): unknown => act(() => chat.rateMessage(message.id, isPressed ? null : rating));
    return iconButton(name, label, rate, { part: "rate", isPressed });
  };
  return [thumb("up", "like", labels.rateUp), thumb("down", "dislike", labels.rateDown)];
}

function branchPicker(...[{ id }, state, { labels, chat, act, follower }]: Inputs): unknown {
  const { index = 0, count = 1 } = own(state.branches, id) ?? {};
  if (count < 2) return nothing;
  const show = (sibling: number) => () => {
    follower.hold();
    act(() => chat.switchBranch(id, sibling));
  };
  return html`<span class="branches" part="branches">
    ${iconButton("previous", labels.previousBranch, show(index - 1), { isAvailable: index > 0 })}
    <span dir="ltr">${index + 1} / ${count}</span>
    ${iconButton("next", labels.nextBranch, show(index + 1), { isAvailable: index < count - 1 })}
  </span>`;
}
