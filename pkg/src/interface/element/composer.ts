import {
  html,
  nothing,
  type ReactiveController,
  type ReactiveControllerHost,
  type TemplateResult,
} from "lit";
import { live } from "lit/directives/live.js";
import { createRef, ref } from "lit/directives/ref.js";
import { repeat } from "lit/directives/repeat.js";
import { internalsOf } from "../../conversation/chat/internals.js";
import type { Chat } from "../../conversation/chat/types.js";
import { blocksSending } from "../controllers/attachments.js";
import { ComposerController, isBlank } from "../controllers/composer.js";
import { Drafts, EMPTY_DRAFT } from "../controllers/drafts.js";
import { isTouchDevice } from "../controllers/keys.js";
import { type Message, textOf } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import { draftFiles } from "./attachments.js";
import { button, icon, iconButton, isRepeatClick } from "./controls.js";
import { fill } from "./labels.js";
import { answerable } from "./prompts.js";
import { isBusy } from "./status.js";
import { can, type View } from "./view.js";

/** They outlive an element, as their chat may. */
const draftsByChat = new WeakMap<Chat, Drafts>();

/** Draws the message that is being written, and its attachments. */
export class Composer implements ReactiveController {
  readonly controller = new ComposerController();
  readonly #field = createRef<HTMLTextAreaElement>();
  readonly #picker = createRef<HTMLInputElement>();
  readonly #stop = createRef<HTMLButtonElement>();
  /** It stays on show for a moment after another tab has deleted it. */
  #deletedId: string | undefined;
  #owedFocus: FocusOptions | undefined;

  constructor(host: ReactiveControllerHost) {
    this.controller.subscribe(() => host.requestUpdate());
    host.addController(this);
  }

  hostUpdated(): void {
    if (this.#owedFocus) this.focus(this.#owedFocus);
  }

  /** If the field is not drawn yet, as while a language loads, it takes the focus when it is. */
  focus(options: FocusOptions = {}): void {
    this.#owedFocus = this.#field.value ? undefined : options;
    this.#field.value?.focus(options);
  }

  /** To be called before each drawing. */
  prepare(state: ChatState, view: View): void {
    const { chat, features } = view;
    this.controller.use(chat);
    if (!features.includes("drafts")) this.controller.leaveThread();
    else if (!this.#deletedId || state.threadId !== this.#deletedId)
      this.controller.showThread(draftsOf(chat), state.threadId);
    // Stop is about to be hidden, which would drop the focus on the page.
    const stop = this.#stop.value;
    if (isBusy(state) || !stop?.matches(":focus")) return;
    if (stop.matches(":focus-visible")) this.focus({ preventScroll: true });
    else view.focusComposer();
  }

  /** Drops a deleted thread's draft. With `keepsShown`, what is in the field goes to the next thread. */
  forget(chat: Chat, threadId: string, keepsShown: boolean): void {
    if (keepsShown) {
      this.controller.leaveThread();
      this.#deletedId = threadId;
    }
    draftsOf(chat).set(threadId, EMPTY_DRAFT);
  }

  render(state: ChatState, view: View, settings: unknown): TemplateResult {
    const { labels, chat, act } = view;
    const { controller } = this;
    const draft = controller.getState();
    const { text } = draft;
    const question = answerable(state, view);
    const send = (event: Event): void => {
      event.preventDefault();
      if (isBlank(controller.getState())) return;
      this.focus();
      view.follower.follow();
      act(() =>
        controller.send(chat, question).catch((error: unknown) => {
          // The composer shows what is wrong with such a file, in the reader's language.
          if (!controller.getState().attachments.some(blocksSending)) throw error;
        }),
      );
    };
    const stop = (event: PointerEvent): void => {
      // A sidebar that appears with the first message can move Stop under the mouse.
      if (event.pointerType !== "touch" && isRepeatClick(event)) return;
      view.focusComposer();
      act(() => chat.stop());
    };
    // Send stays in its place during a run, so that a second tap on it cannot land on Stop.
    return html`<form
      class="composer box"
      part="composer"
      ?data-dropping=${draft.isDropping}
      @submit=${send}
    >
      ${this.#attachments(view)}
      <textarea
        part="input"
        dir=${text ? "auto" : nothing}
        rows=${Math.min(text.split("\n").length, 8)}
        enterkeyhint=${isTouchDevice() ? "enter" : "send"}
        aria-label=${labels.message}
        placeholder=${question ? labels.answerPlaceholder : labels.placeholder}
        .value=${live(text)}
        @keydown=${(event: KeyboardEvent) => controller.takeSendKey(event) && send(event)}
        @input=${({ target }: Event) => controller.setText((target as HTMLTextAreaElement).value)}
        @paste=${controller.onPaste}
        ${ref(this.#field)}
      ></textarea>
      <div class="row">
        <input type="file" multiple hidden @change=${controller.onPick} ${ref(this.#picker)} />
        ${can(view, isBusy(state) ? "filesWhileBusy" : "files") ? iconButton("plus", labels.attach, () => this.#picker.value?.click(), { part: "attach" }) : nothing}
        <div class="row wrap settings">${settings}</div>
        <button
          type="button"
          class="primary square"
          part="button stop"
          aria-label=${labels.stop}
          title=${labels.stop}
          ?hidden=${!isBusy(state)}
          @click=${stop}
          ${ref(this.#stop)}
        >
          ${icon("stop")}
        </button>
        <button
          class="primary square send"
          part="button send"
          aria-label=${labels.send}
          title=${labels.send}
          aria-disabled=${isBlank(draft) || draft.attachments.some(blocksSending)}
          @mousedown=${(event: Event) => event.preventDefault()}
        >
          ${icon("send")}
        </button>
      </div>
    </form>`;
  }

  #attachments({ labels }: View): unknown {
    const { detach, retry, getState } = this.controller;
    return draftFiles(getState().attachments, labels, {
      remove: (file) => (detach(file), this.focus()),
      retry: (file) => (retry(file), this.focus()),
    });
  }
}

function draftsOf(chat: Chat): Drafts {
  const drafts = draftsByChat.get(chat) ?? new Drafts(internalsOf(chat)?.storageScope);
  draftsByChat.set(chat, drafts);
  return drafts;
}

export function queue(messages: Message[], view: View): unknown {
  if (messages.length === 0) return nothing;
  const { labels, chat } = view;
  const row = (message: Message): TemplateResult => {
    const name = textOf(message) || (message.parts.length > 0 ? labels.file : labels.message);
    const choose = (action: "sendQueued" | "removeQueued") => () => {
      view.focusComposer();
      view.act(() => chat[action](message.id));
    };
    const controls = [
      button(labels.sendNow, choose("sendQueued"), "plain"),
      iconButton("close", fill(labels.remove, { name }), choose("removeQueued")),
    ];
    return html`<li class="row">
      <span class="muted">${labels.queue}</span><span class="fill"><bdi>${name}</bdi></span>
      ${can(view, "changeQueue") ? controls : nothing}
    </li>`;
  };
  return html`<ul class="queue" part="queue" aria-label=${labels.queue}>
    ${repeat(messages, ({ id }) => id, row)}
  </ul>`;
}
