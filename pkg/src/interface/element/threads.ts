import {
  html,
  nothing,
  type ReactiveController,
  type ReactiveControllerHost,
  type TemplateResult,
} from "lit";
import { createRef, ref } from "lit/directives/ref.js";
import { repeat } from "lit/directives/repeat.js";
import { isEscape } from "../controllers/keys.js";
import type { ChatState, Thread } from "../../shim/run/state.js";
import { button, icon, iconButton, submitted, takeFocus } from "./controls.js";
import { fill } from "./labels.js";
import { ThreadSearch } from "./thread-search.js";
import { typedText } from "./typed-text.js";
import { can, type View } from "./view.js";

/** The list of threads: a sidebar where there is room, and otherwise a drawer. */
export class Threads implements ReactiveController {
  /** Changes whenever the list must be drawn again for a reason of its own. */
  version = 0;
  #isOpen = false;
  /** The list stays as it was meanwhile, so that no news moves the row or replaces what is typed. */
  #changing: { id: string; change: "rename" | "delete"; threads: Thread[] } | undefined;
  #shownId: string | undefined;
  #isScrollDue = false;
  #observer: ResizeObserver | undefined;
  #list: Element | undefined;
  readonly #search = new ThreadSearch({ requestUpdate: () => this.#redraw() });
  readonly #toggle = createRef<HTMLElement>();
  readonly #picker = createRef<HTMLInputElement>();

  constructor(private readonly host: ReactiveControllerHost) {
    host.addController(this);
  }

  hostUpdated(): void {
    if (this.#isScrollDue) this.#showCurrent();
    this.#isScrollDue = false;
  }

  /** For when the reader turns to the conversation, which the drawer covers. */
  readonly close = (): void => {
    if (!this.#isOpen && !this.#changing) return;
    this.#changing = undefined;
    this.#open(false);
  };

  render({ threads, threadId, hasMoreThreads }: ChatState, view: View): unknown {
    const { labels, features } = view;
    const canImport = features.includes("import") && can(view, "import");
    if (threads.length === 0 && !canImport) return nothing;
    const current = threads.find(({ id }) => id === threadId);
    this.#isScrollDue ||= current?.id !== this.#shownId;
    this.#shownId = current?.id;
    const listed = this.#changing?.threads ?? threads;
    const found = features.includes("search") ? this.#search.filter(listed, view.chat) : listed;
    const hasNoMatch = found.length === 0 && threads.length > 0;
    const adders = html`<div class="row">
      <button type="button" class="fill" part="button" @click=${() => this.#begin(view)}>
        ${icon("plus")}${labels.newThread}
      </button>
      ${canImport ? this.#importer(view) : nothing}
    </div>`;
    return html`<div
      class="threads"
      part="threads"
      @keydown=${(event: KeyboardEvent) => this.#onKey(event, view)}
    >
      <button
        type="button"
        class="plain toggle"
        part="button"
        aria-expanded=${this.#isOpen}
        @click=${() => (this.#isOpen ? this.close() : this.#open(true))}
        ${ref(this.#toggle)}
      >
        ${icon("menu")}<span class="fill"
          >${labels.threads}${current?.title ? html` · <bdi>${typedText(current.title)}</bdi>` : nothing}</span
        >
      </button>
      <div class="drawer stack" role="group" aria-label=${labels.threads}>
        ${view.isReadOnly ? nothing : adders}
        ${features.includes("search") && threads.length > 0 ? this.#searchField(view) : nothing}
        <ul ${ref(this.#attachList)}>
          ${repeat(
            found,
            ({ id }) => id,
            (thread) =>
              html`<li class="row">${this.#row(thread, thread.id === threadId, view)}</li>`,
          )}
          ${(this.#search.hasMore ?? hasMoreThreads) ? html`<li class="row">${button(labels.moreThreads, () => this.#loadMore(view), "plain")}</li>` : nothing}
        </ul>
        ${hasNoMatch ? html`<p class="muted">${labels[this.#search.isReading ? "loading" : "noMatch"]}</p>` : nothing}
      </div>
    </div>`;
  }

  #searchField({ labels }: View): TemplateResult {
    const onInput = ({ target }: Event): void => {
      this.#search.query = (target as HTMLInputElement).value;
      this.#redraw();
    };
    return html`<input
      type="search"
      part="search"
      dir="auto"
      aria-label=${labels.search}
      placeholder=${labels.search}
      .value=${this.#search.query}
      @input=${onInput}
    />`;
  }

  #importer(view: View): TemplateResult {
    const onPick = async ({ target }: Event): Promise<void> => {
      const picker = target as HTMLInputElement;
      const file = picker.files?.[0];
      // Otherwise the same file could not be picked again.
      picker.value = "";
      if (file) this.#finish(view, () => view.chat.importThread(file), view.labels.importFailed);
    };
    return html`<input
        type="file"
        accept=".json,application/json"
        hidden
        @change=${onPick}
        ${ref(this.#picker)}
      />${iconButton("upload", view.labels.import, () => this.#picker.value?.click(), { part: "import" })}`;
  }

  #row({ id, title, ownerId }: Thread, isCurrent: boolean, view: View): TemplateResult {
    const { labels, chat } = view;
    const name = title || labels.untitled;
    const change = this.#changing?.id === id ? this.#changing.change : undefined;
    if (change === "rename") return this.#renamer(id, title, view);
    const ask = (change: "rename" | "delete") => () => {
      this.#changing = { id, change, threads: chat.getState().threads };
      this.#redraw();
    };
    const save = (): unknown => view.act(async () => download(name, await chat.exportThread(id)));
    // Cancel takes the place of the button that asked, and so keeps the focus.
    const isDeleting = change === "delete";
    const remove = (): void => this.#finish(view, () => chat.deleteThread(id));
    const changers = isDeleting
      ? [
          button(labels.confirmDelete, remove, "danger"),
          iconButton("close", labels.cancel, () => this.#finish(view)),
        ]
      : [
          iconButton("edit", fill(labels.rename, { name }), ask("rename")),
          iconButton("trash", fill(labels.delete, { name }), ask("delete")),
        ];
    return html`<button
        type="button"
        class="plain thread"
        part="button"
        aria-current=${isCurrent}
        @click=${() => this.#finish(view, () => chat.switchThread(id))}
      >
        <span class="fill"
          ><bdi>${typedText(name)}</bdi
          >${ownerId ? html` · <bdi class="muted">${ownerId}</bdi>` : nothing}</span
        >
      </button>
      ${
        view.features.includes("export") && can(view, "export") && !isDeleting
          ? iconButton("download", fill(labels.export, { name }), save, { part: "export" })
          : nothing
      }
      ${view.isReadOnly ? nothing : changers}`;
  }

  #renamer(id: string, title: string | undefined, view: View): TemplateResult {
    const { labels, chat } = view;
    const rename = (event: SubmitEvent): void => {
      const entered = (submitted(event).get("title") as string).trim();
      this.#finish(view, () => entered && chat.renameThread(id, entered));
    };
    const onLeave = ({ currentTarget, relatedTarget }: FocusEvent): void => {
      const isInside = (currentTarget as Element).contains(relatedTarget as Node | null);
      // A look at another window is not leaving.
      if (isInside || !document.hasFocus() || this.#changing?.id !== id) return;
      this.#changing = undefined;
      this.#redraw();
    };
    // Safari gives a clicked button no focus, so the field must keep it.
    const keepFocus = (event: Event): void => event.preventDefault();
    return html`<form class="row fill rename" @submit=${rename} @focusout=${onLeave}>
      <input
        class="fill"
        name="title"
        dir="auto"
        autocomplete="off"
        aria-label=${labels.title}
        .value=${title ?? ""}
        ${ref(takeFocus)}
      />
      <span class="row" @mousedown=${keepFocus}>
        <button class="primary square" part="button" aria-label=${labels.save} title=${labels.save}>
          ${icon("check")}
        </button>
        ${iconButton("close", labels.cancel, () => this.#finish(view))}
      </span>
    </form>`;
  }

  async #loadMore(view: View): Promise<void> {
    await view.act(() =>
      this.#search.hasMore ? this.#search.loadMore() : view.chat.loadMoreThreads(),
    );
    // The last page may be empty, and then only the button changes.
    this.#redraw();
  }

  /** A chat with nothing in it, not even a name, is new already. */
  #begin(view: View): void {
    const state = view.chat.getState();
    const isNamed = state.threads.some(({ id, title }) => id === state.threadId && title);
    const isUsed = isNamed || state.loading || state.messages.length + state.queue.length > 0;
    this.#finish(view, () => isUsed && view.chat.newThread());
  }

  /** Escape undoes one thing at a time. With nothing to undo, it is left to stop the reply. */
  #onKey(event: KeyboardEvent, view: View): void {
    if (!isEscape(event) || !(this.#changing || this.#search.query || this.#isOpen)) return;
    event.preventDefault();
    if (this.#changing) return this.#finish(view);
    if (this.#search.query) {
      this.#search.query = "";
      return this.#redraw();
    }
    this.#open(false);
    this.#toggle.value?.focus();
  }

  /** The list gets a size when the drawer opens, and when a wider element makes it a sidebar. */
  readonly #attachList = (list: Element | undefined): void => {
    this.#observer?.disconnect();
    this.#list = list;
    if (!list) return;
    let wasHidden = true;
    this.#observer = new ResizeObserver(() => {
      if (wasHidden) this.#showCurrent();
      wasHidden = list.clientWidth === 0;
    });
    this.#observer.observe(list);
  };

  /** Not by `scrollIntoView`, which would also scroll the page. */
  #showCurrent(): void {
    const list = this.#list;
    const row = list?.querySelector("[aria-current=true]")?.getBoundingClientRect();
    if (!list || !row) return;
    const { top, bottom, height } = list.getBoundingClientRect();
    if (row.top < top || row.bottom > bottom)
      list.scrollTop += row.top - top - (height - row.height) / 2;
  }

  #finish(view: View, action?: () => unknown, failure?: string): void {
    this.#changing = undefined;
    if (action) this.#search.query = "";
    this.#open(false);
    view.focusComposer();
    if (action) view.act(action, failure);
  }

  #open(isOpen: boolean): void {
    this.#isOpen = isOpen;
    this.#redraw();
  }

  #redraw(): void {
    this.version++;
    this.host.requestUpdate();
  }
}

function download(name: string, json: string): void {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.json` }).click();
  // Some browsers read the URL only after the click has returned.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
