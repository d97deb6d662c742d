import type { MillraceChat } from "../element/index.js";
import { loadChat } from "./load.js";
import { PHONE, styles } from "./styles.js";
import { type WidgetLabels, widgetLabels } from "./words.js";

const SVG = "http://www.w3.org/2000/svg";
const BUBBLE = "M2.5 3h11v8H7l-3 2.5V11H2.5z";
const CROSS = "m4 4 8 8m0-8-8 8";

/** The chat's properties. The widget holds them until there is a chat to give them to. */
const PROPERTIES = [
  "chat",
  "labels",
  "models",
  "imageOrigins",
  "features",
  "starters",
  "hideData",
  "toolTitles",
  "toolRenderers",
  "codeRenderers",
  "dataRenderers",
  "approvalRenderers",
  "messageActions",
  "apps",
] as const;

type Properties = Pick<MillraceChat, (typeof PROPERTIES)[number]> & {
  labels: Partial<WidgetLabels> | undefined;
};

/** A server has no `HTMLElement`, and must still be able to import this. */
const Base = (globalThis.HTMLElement ?? Object) as new () => HTMLElement & Properties;

function make<Name extends keyof HTMLElementTagNameMap>(
  name: Name,
  properties: Record<string, unknown>,
  ...children: Node[]
): HTMLElementTagNameMap[Name] {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function icon(d: string): Element {
  const svg = document.createElementNS(SVG, "svg");
  const path = document.createElementNS(SVG, "path");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.ariaHidden = "true";
  path.setAttribute("d", d);
  svg.append(path);
  return svg;
}

/**
 * `<millrace-widget>`: a floating button that opens a chat. It takes the attributes and properties of
 * `<millrace-chat>`, which it downloads when it is first hovered or opened.
 *
 * @example
 * const widget = document.createElement("millrace-widget");
 * widget.setAttribute("url", "/api/chat");
 * document.body.append(widget);
 */
export class MillraceWidget extends Base {
  static observedAttributes: string[] = ["open", "lang", "labels"];

  static {
    for (const name of PROPERTIES) {
      Object.defineProperty(this.prototype, name, {
        get(this: MillraceWidget) {
          return (this.#chat ?? this.#properties)[name];
        },
        set(this: MillraceWidget, value: unknown) {
          Object.assign(this.#properties, { [name]: value });
          if (this.#chat) Object.assign(this.#chat, { [name]: value });
          if (name === "labels") this.#translate();
        },
      });
    }
  }

  readonly #properties: Partial<Properties> = {};
  #chat: MillraceChat | undefined;
  #hasFailed = false;
  #hasStarted = false;
  /** It was opened on an earlier page of this visit, where a reply may have been under way. */
  #wasUsed = false;
  readonly #phone = matchMedia(PHONE);
  readonly #pageObserver = new MutationObserver(() => this.#translate());
  readonly #launcher = make("button", { part: "launcher", ariaHasPopup: "dialog" }, icon(BUBBLE));
  readonly #closer = make("button", { part: "close" }, icon(CROSS));
  readonly #title = make("h2", { id: "title" });
  readonly #failure = make("p", { role: "alert" });
  readonly #dialog = make(
    "dialog",
    { part: "dialog" },
    make("div", { part: "header" }, this.#title, this.#closer),
    this.#failure,
  );

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    // Unlike a style element, this needs no `'unsafe-inline'`.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(styles);
    root.adoptedStyleSheets = [sheet];
    root.append(this.#launcher, this.#dialog);
    this.#dialog.setAttribute("aria-labelledby", "title");
    // Opening tries again, and reports a failure.
    this.#launcher.onpointerenter = () => loadChat().catch(() => {});
    this.#launcher.onclick = () => (this.open = !this.open);
    this.#closer.onclick = () => (this.open = false);
    // A phone's Back button closes a modal dialog by itself.
    this.#dialog.onclose = () => (this.open = this.#dialog.open);
    root.addEventListener("keydown", (event) => this.#onKey(event as KeyboardEvent));
  }

  /** Whether the dialog is open. It reflects the attribute. */
  get open(): boolean {
    return this.hasAttribute("open");
  }

  set open(isOpen: boolean) {
    this.toggleAttribute("open", !!isOpen);
  }

  connectedCallback(): void {
    // What was set before the element was defined hides the accessors.
    for (const name of [...PROPERTIES, "open"] as const) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      Reflect.deleteProperty(this, name);
      Object.assign(this, { [name]: value });
    }
    this.#pageObserver.observe(document, { subtree: true, attributeFilter: ["lang"] });
    this.#phone.onchange = () => {
      this.#dialog.close();
      this.#show();
    };
    this.#translate();
    if (!this.#chat) this.#restore();
    this.#show();
  }

  disconnectedCallback(): void {
    this.#pageObserver.disconnect();
    this.#phone.onchange = null;
  }

  attributeChangedCallback(name: string): void {
    if (name !== "open") return this.#translate();
    this.#show();
    if (this.#hasStarted) this.#remember();
  }

  #remember(): void {
    try {
      sessionStorage.setItem(this.#storageKey, `${this.open}`);
    } catch {
      // Where storage is blocked, each page starts with the dialog closed.
    }
  }

  get #storageKey(): string {
    return `millrace.widget ${this.id}`;
  }

  /** Opens the dialog if the visitor left it open on the page before. */
  #restore(): void {
    let wasOpen: string | null = null;
    try {
      wasOpen = sessionStorage.getItem(this.#storageKey);
    } catch {
      // Nothing was stored either.
    }
    this.#wasUsed = wasOpen !== null;
    if (wasOpen === "true" && !this.open) {
      // Unlike `show()`, this leaves the focus to the new page.
      if (!this.#phone.matches) this.#dialog.open = true;
      this.open = true;
      void this.#showChat();
    }
    this.#hasStarted = true;
    if (this.open) this.#remember();
  }

  /** The chat may have used the key already, to stop a reply. */
  #onKey(event: KeyboardEvent): void {
    // Safari ends a composition before its last keydown, which only the key code gives away.
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Escape" || isComposing || event.defaultPrevented || !this.open) return;
    event.preventDefault();
    this.open = false;
  }

  /** Beside a page that stays in use, or modal where it fills the screen. */
  #show(): void {
    const dialog = this.#dialog;
    const isOpen = this.open;
    this.#launcher.ariaExpanded = `${isOpen}`;
    if (!this.isConnected || isOpen === dialog.open) return;
    if (isOpen) {
      if (this.#phone.matches) dialog.showModal();
      else dialog.show();
      return void this.#showChat();
    }
    const hadFocus = dialog.matches(":focus-within");
    dialog.close();
    if (hadFocus) this.#launcher.focus();
  }

  async #showChat(): Promise<void> {
    this.#dialog.ariaBusy = "true";
    const module = await loadChat().catch(console.error);
    this.#dialog.ariaBusy = null;
    this.#hasFailed = !module;
    if (module)
      this.#chat ??= Object.assign(module.embedChat(this, this.#wasUsed), this.#properties);
    this.#translate();
    if (!this.#chat) return;
    if (!this.#chat.parentNode) this.#dialog.append(this.#chat);
    // On a touch screen, the keyboard would cover what has just opened.
    if (this.#dialog.matches(":focus-within") && !matchMedia("(pointer: coarse)").matches)
      this.#chat.focus();
  }

  #translate(): void {
    const lang = this.closest("[lang]")?.getAttribute("lang") ?? document.documentElement.lang;
    const labels = { ...widgetLabels(lang), ...(this.#properties.labels ?? this.#labelsGiven()) };
    this.#title.textContent = labels.widgetTitle;
    this.#launcher.ariaLabel = this.#launcher.title = labels.widgetOpen;
    this.#closer.ariaLabel = this.#closer.title = labels.widgetClose;
    this.#failure.textContent = this.#hasFailed ? labels.widgetFailed : "";
    if (this.#chat) this.#chat.lang = lang;
  }

  /** JSON that cannot be read counts as none, as it does on the chat. */
  #labelsGiven(): object | undefined {
    try {
      return JSON.parse(this.getAttribute("labels") ?? "{}");
    } catch {
      return undefined;
    }
  }
}
