// What the person sees of a view: its frame, full screen, and the prompts that the view cannot draw over.

import { styles } from "./styles.js";
import type { ViewLabels } from "./types.js";

const MAX_HEIGHT = 1200;
const MAX_PROMPTS = 4;
/** A view could time a prompt to appear under a click that was meant for the view. */
const PROMPT_DELAY_MS = 500;

export interface Prompt<Choice extends keyof ViewLabels> {
  title: string;
  details: string;
  choices: Choice[];
}

let sheet: CSSStyleSheet | undefined;

function make<Name extends keyof HTMLElementTagNameMap>(
  name: Name,
  properties: Partial<HTMLElementTagNameMap[Name]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Name] {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

export class SandboxFrame {
  readonly iframe: HTMLIFrameElement;
  /** Told when `context` may have changed. */
  onChange = (): void => {};
  readonly #root = make("div", {});
  readonly #dialog = make("dialog", { role: "group" });
  readonly #exit = make("button", { type: "button", onclick: () => this.#dialog.close() });
  /** Its colour follows the colour scheme, so its transition tells of a change from any cause. */
  readonly #themeProbe = make("span", { className: "theme" });
  readonly #observer = new ResizeObserver(() => this.onChange());
  #prompts: Promise<unknown> = Promise.resolve();
  #promptCount = 0;
  #height: number | undefined;

  constructor(
    container: Element,
    title: string,
    private readonly labels: ViewLabels,
    private readonly signal: AbortSignal,
  ) {
    this.iframe = make("iframe", { title, referrerPolicy: "no-referrer" });
    this.iframe.sandbox.value = "allow-scripts allow-same-origin allow-forms";
    this.#dialog.ariaLabel = title;
    this.#dialog.append(make("header", {}, make("bdi", {}, title), this.#exit), this.iframe);
    this.#dialog.addEventListener("close", () => this.#changeMode());
    // Around the view, Escape stops the reply.
    this.#dialog.addEventListener(
      "keydown",
      (event) => this.isFullScreen && event.stopPropagation(),
    );
    this.#themeProbe.addEventListener("transitionend", () => this.onChange());
    this.#observer.observe(this.iframe);

    if (!sheet) (sheet = new CSSStyleSheet()).replaceSync(styles);
    const shadow = this.#root.attachShadow({ mode: "open" });
    shadow.adoptedStyleSheets = [sheet];
    shadow.append(this.#themeProbe, this.#dialog);
    container.append(this.#root);
  }

  get isFullScreen(): boolean {
    return this.#dialog.open;
  }

  /** Whether the person has just used the view. Their click inside it activates this page too. */
  get isInUse(): boolean {
    const hasFocus = this.#root.shadowRoot?.activeElement === this.iframe;
    return hasFocus && (navigator.userActivation?.isActive ?? false);
  }

  /** The fields of the host's context that can change. */
  get context(): Record<string, unknown> {
    const { color, fontFamily } = getComputedStyle(this.#themeProbe);
    const { clientWidth: width, clientHeight: height } = this.iframe;
    return {
      theme: color === "rgb(255, 255, 255)" ? "dark" : "light",
      styles: { variables: { "--font-sans": fontFamily } },
      displayMode: this.isFullScreen ? "fullscreen" : "inline",
      containerDimensions: this.isFullScreen ? { width, height } : { width, maxHeight: MAX_HEIGHT },
    };
  }

  show(hasBorder: boolean): void {
    this.#dialog.className = hasBorder ? "shown bordered" : "shown";
  }

  /** A prompt stays where it is: the view may not move its buttons under the pointer. */
  resize(height: number | undefined): void {
    this.#height = height;
    if (height === undefined || this.#promptCount > 0) return;
    this.iframe.style.setProperty("--_height", `${Math.min(Math.max(height, 0), MAX_HEIGHT)}px`);
  }

  setFullScreen(isWanted: boolean): void {
    if (isWanted === this.isFullScreen) return;
    if (isWanted) this.#dialog.showModal();
    else this.#dialog.close();
    this.#changeMode();
  }

  /** Asks the person, one prompt at a time. `isMoot` is asked when its turn comes. */
  ask<Choice extends keyof ViewLabels>(
    prompt: Prompt<Choice>,
    isMoot?: () => boolean,
  ): Promise<Choice | undefined> {
    if (this.#promptCount >= MAX_PROMPTS) throw new Error("Too many requests wait for the user.");
    this.#promptCount++;
    const choice = this.#prompts
      .then(() => (isMoot?.() ? undefined : this.#prompt(prompt)))
      .finally(() => {
        this.#promptCount--;
        this.resize(this.#height);
      });
    this.#prompts = choice.catch(() => {});
    return choice;
  }

  /**
   * Takes the view out of sight and out of its container, which may be about to go. Only
   * `moveBefore` moves a frame without loading it anew.
   */
  setAside(): void {
    this.setFullScreen(false);
    this.#dialog.className = "";
    const body = document.body as { moveBefore?(node: Node, before: null): void };
    if (this.#root.isConnected) body.moveBefore?.(this.#root, null);
  }

  remove(): void {
    this.#observer.disconnect();
    this.#root.remove();
  }

  #changeMode(): void {
    this.#dialog.role = this.isFullScreen ? "dialog" : "group";
    this.#exit.textContent = this.labels.exitFullScreen;
    this.onChange();
  }

  #prompt<Choice extends keyof ViewLabels>({
    title,
    details,
    choices,
  }: Prompt<Choice>): Promise<Choice> {
    const { signal } = this;
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const abandon = (): void => reject(signal.reason);
      const buttons = choices.map((choice) => {
        const onclick = (): void => {
          signal.removeEventListener("abort", abandon);
          box.remove();
          resolve(choice);
        };
        return make("button", { type: "button", disabled: true, onclick }, this.labels[choice]);
      });
      const box = make(
        "div",
        { className: "prompt", role: "alertdialog", ariaLabel: title },
        make("p", { dir: "auto", role: "alert" }, title),
        make("pre", { dir: "auto", tabIndex: 0, hidden: !details }, details),
        make("div", { className: "choices" }, ...buttons),
      );
      signal.addEventListener("abort", abandon);
      this.#dialog.append(box);
      if (this.isInUse) box.scrollIntoView({ block: "nearest" });
      setTimeout(() => buttons.forEach((button) => (button.disabled = false)), PROMPT_DELAY_MS);
    });
  }
}
