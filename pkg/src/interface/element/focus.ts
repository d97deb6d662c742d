import type { LitElement, ReactiveController } from "lit";
import { takeFocus } from "./controls.js";

/** Catches the focus when the control that has it is taken away, which would drop it on the page. */
export class FocusKeeper implements ReactiveController {
  #focused: Element | undefined;

  constructor(
    private readonly host: LitElement,
    private readonly fallBack: () => void,
  ) {
    host.addController(this);
    host.addEventListener("focusout", this.#onLeave);
    // Markdown draws the result of a click by itself, with no update of the host.
    host.addEventListener("click", () => setTimeout(() => this.#check()));
  }

  hostConnected(): void {
    this.host.renderRoot.addEventListener("focusin", this.#onEnter);
  }

  /** A field that has just been drawn takes the focus in a microtask, and so comes first. */
  hostUpdated(): void {
    queueMicrotask(() => this.#check());
  }

  #check(): void {
    const focused = this.#focused;
    if (!focused || isThere(focused)) return;
    this.#focused = undefined;
    const root = this.host.renderRoot as ShadowRoot;
    const { activeElement, body } = this.host.ownerDocument;
    if (activeElement !== body && root.activeElement !== focused) return;
    // An editor is drawn anew, elsewhere, when another version replaces its message.
    const editor = focused.matches(".editor textarea") && root.querySelector(".editor textarea");
    if (editor) takeFocus(editor);
    else this.fallBack();
  }

  readonly #onEnter = ({ target }: Event): void => {
    this.#focused = target as Element;
  };

  /** Some browsers also send this for a control that is being removed, while it is still there. */
  readonly #onLeave = (): void => {
    const left = this.#focused;
    setTimeout(() => {
      if (left === this.#focused && left && isThere(left) && !left.matches(":focus"))
        this.#focused = undefined;
    });
  };
}

function isThere(element: Element): boolean {
  return element.isConnected && !element.closest("[hidden]");
}
