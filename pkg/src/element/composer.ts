import { html, nothing, type ReactiveControllerHost, type TemplateResult } from "lit";
import { createRef, ref } from "lit/directives/ref.js";
import { repeat } from "lit/directives/repeat.js";
import { type Message, textOf } from "../message.js";
import type { ChatState } from "../run/state.js";
import { button, icon, iconButton, isComposing, submitOnEnter } from "./controls.js";
import { fill } from "./labels.js";
import { isBusy } from "./status.js";
import { revealed } from "./text.js";
import type { View } from "./view.js";

/** The message that is being written, and its attachments. */
export class Composer {
  #files: File[] = [];
  #isDropping = false;
  readonly #field = createRef<HTMLTextAreaElement>();
  readonly #picker = createRef<HTMLInputElement>();

  constructor(
    private readonly host: ReactiveControllerHost,
    private readonly onSend: () => void,
  ) {}

  focus(options?: FocusOptions): void {
    this.#field.value?.focus(options);
  }

  readonly onDragOver = (event: DragEvent): void => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    this.#setDropping(true);
  };

  readonly onDragLeave = (): void => this.#setDropping(false);

  readonly onDrop = (event: DragEvent): void => {
    this.#setDropping(false);
    if (this.#attach(event.dataTransfer?.files)) event.preventDefault();
  };

  readonly #onPaste = (event: ClipboardEvent): void => {
    // Office programs put a picture of the copied text beside it.
    if (event.clipboardData?.types.includes("text/rtf")) return;
    if (this.#attach(event.clipboardData?.files)) event.preventDefault();
  };

  readonly #onPick = ({ target }: Event): void => {
    const picker = target as HTMLInputElement;
    this.#attach(picker.files);
    // Otherwise the same file could not be picked again.
    picker.value = "";
  };

  render(state: ChatState, view: View, settings: unknown): TemplateResult {
    const { labels, chat, act } = view;
    const text = this.#field.value?.value ?? "";
    const isEmpty = !text.trim() && this.#files.length === 0;
    const canStop = isBusy(state);
    const stop = (): void => {
      this.focus();
      act(() => chat.stop());
    };
    const onKey = (event: KeyboardEvent): void => {
      if (event.key === "Escape" && canStop && !isComposing(event)) stop();
      else submitOnEnter(event);
    };
    return html`<form
      class="composer box"
      part="composer"
      ?data-dropping=${this.#isDropping}
      @submit=${(event: Event) => this.#send(event, view)}
    >
      ${this.#attachments(view)}
      <textarea
        part="input"
        dir=${text ? "auto" : nothing}
        rows=${Math.min(text.split("\n").length, 8)}
        enterkeyhint="send"
        aria-label=${labels.message}
        placeholder=${labels.placeholder}
        @keydown=${onKey}
        @input=${() => this.host.requestUpdate()}
        @paste=${this.#onPaste}
        ${ref(this.#field)}
      ></textarea>
      <div class="row">
        <input type="file" multiple hidden @change=${this.#onPick} ${ref(this.#picker)} />
        ${iconButton("plus", labels.attach, () => this.#picker.value?.click(), { part: "attach" })}
        <div class="row wrap settings">${settings}</div>
        <button
          type="button"
          class="primary square"
          part="button stop"
          aria-label=${labels.stop}
          title=${labels.stop}
          ?hidden=${!canStop}
          @click=${stop}
        >
          ${icon("stop")}
        </button>
        <button
          class="primary square"
          part="button send"
          aria-label=${labels.send}
          title=${labels.send}
          aria-disabled=${isEmpty}
          ?hidden=${canStop && isEmpty}
        >
          ${icon("send")}
        </button>
      </div>
    </form>`;
  }

  #attachments({ labels }: View): unknown {
    if (this.#files.length === 0) return nothing;
    const chips = this.#files.map((file) => {
      const remove = (): void => {
        this.#setFiles(this.#files.filter((other) => other !== file));
        this.focus();
      };
      return html`<li class="chip">
        ${icon("file")}<bdi>${revealed(file.name)}</bdi>
        ${iconButton("close", fill(labels.remove, { name: file.name }), remove)}
      </li>`;
    });
    return html`<ul class="row wrap" part="attachments">
      ${chips}
    </ul>`;
  }

  async #send(event: Event, { chat, act }: View): Promise<void> {
    event.preventDefault();
    const field = this.#field.value as HTMLTextAreaElement;
    const input = { text: field.value, files: this.#files };
    if (!input.text.trim() && input.files.length === 0) return;
    field.value = "";
    field.focus();
    this.#setFiles([]);
    this.onSend();
    if (await act(() => chat.sendMessage(input))) return;
    field.value = [input.text, field.value].filter(Boolean).join("\n");
    this.#setFiles([...input.files, ...this.#files]);
  }

  #attach(files: FileList | null | undefined): boolean {
    if (!files?.length) return false;
    this.#setFiles([...this.#files, ...Array.from(files)]);
    return true;
  }

  #setDropping(isDropping: boolean): void {
    if (isDropping !== this.#isDropping) this.host.requestUpdate();
    this.#isDropping = isDropping;
  }

  #setFiles(files: File[]): void {
    this.#files = files;
    this.host.requestUpdate();
  }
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
    return html`<li class="row">
      <span class="muted">${labels.queue}</span><span class="fill"><bdi>${name}</bdi></span>
      ${button(labels.sendNow, choose("sendQueued"), "plain")}
      ${iconButton("close", fill(labels.remove, { name }), choose("removeQueued"))}
    </li>`;
  };
  return html`<ul class="queue" part="queue" aria-label=${labels.queue}>
    ${repeat(messages, ({ id }) => id, row)}
  </ul>`;
}
