import {
  html,
  nothing,
  type ReactiveController,
  type ReactiveControllerHost,
  type TemplateResult,
} from "lit";
import { live } from "lit/directives/live.js";
import { createRef, ref } from "lit/directives/ref.js";
import { blocksSending } from "../controllers/attachments.js";
import { ComposerController, isBlank } from "../controllers/composer.js";
import { isTouchDevice } from "../controllers/keys.js";
import type { ChatState } from "../../shim/run/state.js";
import { directionOf } from "../markdown/direction.js";
import { draftFiles } from "./attachments.js";
import { icon, iconButton, isRepeatClick } from "./controls.js";
import { DraftKeeper, earlyTextOf } from "./draft-keeper.js";
import { answerable } from "./prompts.js";
import { isBusy } from "./status.js";
import { can, type View } from "./view.js";

/** Draws the message that is being written, and its attachments. */
export class Composer implements ReactiveController {
  readonly controller = new ComposerController();
  readonly drafts: DraftKeeper;
  readonly #field = createRef<HTMLTextAreaElement>();
  readonly #picker = createRef<HTMLInputElement>();
  readonly #stop = createRef<HTMLButtonElement>();
  #owedFocus: FocusOptions | undefined;

  constructor(host: ReactiveControllerHost) {
    this.drafts = new DraftKeeper(host, this.controller);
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
    this.controller.use(view.chat);
    this.drafts.follow(state, view);
    // Stop is about to be hidden, which would drop the focus on the page.
    const stop = this.#stop.value;
    if (isBusy(state) || !stop?.matches(":focus")) return;
    if (stop.matches(":focus-visible")) this.focus({ preventScroll: true });
    else view.focusComposer();
  }

  render(state: ChatState, view: View, settings: unknown): TemplateResult {
    const { labels, chat, act } = view;
    if (view.isReadOnly)
      return html`<p class="row divider" part="read-only"><bdi>${labels.readOnly}</bdi></p>`;
    const { controller } = this;
    const draft = controller.getState();
    const { text } = draft;
    const question = answerable(state, view);
    const send = (event: Event): void => {
      event.preventDefault();
      if (isBlank(controller.getState())) return;
      this.focus();
      view.follower.follow();
      earlyTextOf(chat)?.noteSent(controller.getState().text);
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
        dir=${directionOf(text || labels.placeholder)}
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
