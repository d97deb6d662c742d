import { html, nothing, type ReactiveControllerHost, type TemplateResult } from "lit";
import { createRef, ref } from "lit/directives/ref.js";
import { repeat } from "lit/directives/repeat.js";
import type { ChatState, Thread } from "../run/state.js";
import { button, icon, iconButton, isComposing, submitted, takeFocus } from "./controls.js";
import { fill } from "./labels.js";
import type { View } from "./view.js";

/** The list of threads: a sidebar where there is room, and otherwise a drawer. */
export class Threads {
  /** Changes whenever the list must be drawn again for a reason of its own. */
  version = 0;
  #isOpen = false;
  #changing: { id: string; change: "rename" | "delete" } | undefined;
  readonly #toggle = createRef<HTMLElement>();

  constructor(private readonly host: ReactiveControllerHost) {}

  /** The drawer covers the conversation, so it closes when the reader turns to that. */
  readonly close = (): void => {
    if (this.#isOpen) this.#open(false);
  };

  render({ threads, threadId }: ChatState, view: View): unknown {
    if (threads.length === 0) return nothing;
    const { labels, chat } = view;
    const title = threads.find(({ id }) => id === threadId)?.title;
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== "Escape" || isComposing(event)) return;
      if (this.#changing) return this.#finish(view);
      this.#open(false);
      this.#toggle.value?.focus();
    };
    return html`<div class="threads" part="threads" @keydown=${onKey}>
      <button
        type="button"
        class="plain toggle"
        part="button"
        aria-expanded=${this.#isOpen}
        @click=${() => this.#open(!this.#isOpen)}
        ${ref(this.#toggle)}
      >
        ${icon("menu")}<span class="fill"
          >${labels.threads}${title ? html` · <bdi>${title}</bdi>` : nothing}</span
        >
      </button>
      <div class="drawer stack" role="group" aria-label=${labels.threads}>
        <button
          type="button"
          part="button"
          @click=${() => this.#finish(view, () => chat.newThread())}
        >
          ${icon("plus")}${labels.newThread}
        </button>
        <ul>
          ${repeat(
            threads,
            ({ id }) => id,
            (thread) =>
              html`<li class="row">${this.#row(thread, thread.id === threadId, view)}</li>`,
          )}
        </ul>
      </div>
    </div>`;
  }

  #row({ id, title, ownerId }: Thread, isCurrent: boolean, view: View): TemplateResult {
    const { labels, chat } = view;
    const name = title || labels.untitled;
    const change = this.#changing?.id === id ? this.#changing.change : undefined;
    const begin = (change: "rename" | "delete") => () => {
      this.#changing = { id, change };
      this.#open(this.#isOpen);
    };
    if (change === "rename") {
      const rename = (event: SubmitEvent): void => {
        const entered = (submitted(event).get("title") as string).trim();
        this.#finish(view, () => entered && chat.renameThread(id, entered));
      };
      return html`<form class="row fill" @submit=${rename}>
        <input
          class="fill"
          name="title"
          dir="auto"
          autocomplete="off"
          aria-label=${labels.title}
          .value=${title ?? ""}
          ${ref(takeFocus)}
        />
        <button class="primary" part="button">${labels.save}</button>
      </form>`;
    }
    // Cancel takes the place of the button that asked, and so keeps the focus.
    const isDeleting = change === "delete";
    return html`<button
        type="button"
        class="plain thread"
        part="button"
        aria-current=${isCurrent}
        @click=${() => this.#finish(view, () => chat.switchThread(id))}
      >
        <span class="fill"
          ><bdi>${name}</bdi
          >${ownerId ? html` · <bdi class="muted">${ownerId}</bdi>` : nothing}</span
        >
      </button>
      ${
        isDeleting
          ? button(
              labels.confirmDelete,
              () => this.#finish(view, () => chat.deleteThread(id)),
              "danger",
            )
          : iconButton("edit", fill(labels.rename, { name }), begin("rename"))
      }
      ${
        isDeleting
          ? iconButton("close", labels.cancel, () => this.#finish(view))
          : iconButton("trash", fill(labels.delete, { name }), begin("delete"))
      }`;
  }

  #finish(view: View, action?: () => unknown): void {
    this.#changing = undefined;
    this.#open(false);
    view.focusComposer();
    if (action) view.act(action);
  }

  #open(isOpen: boolean): void {
    this.#isOpen = isOpen;
    this.version++;
    this.host.requestUpdate();
  }
}
