import type { LitElement, ReactiveController } from "lit";

/** Keeps a control under the pointer while the conversation around it changes in height. */
export class Pin implements ReactiveController {
  #pinned: { control: Element; top: number } | undefined;
  /** The log, while it has blank space at an end so that it can be scrolled far enough. */
  #padded: HTMLElement | undefined;

  constructor(host: LitElement) {
    host.addController(this);
  }

  /** Holds the control where it is until `change` has been drawn. */
  async through(control: Element, change: () => Promise<unknown>): Promise<void> {
    const pinned = { control, top: control.getBoundingClientRect().top };
    this.#pinned = pinned;
    await change();
    requestAnimationFrame(() => {
      this.hostUpdated();
      if (this.#pinned === pinned) this.#pinned = undefined;
    });
  }

  /** Takes the blank space away. */
  release(): void {
    this.#padded?.style.removeProperty("margin-top");
    this.#padded?.style.removeProperty("min-height");
    this.#padded = undefined;
  }

  hostUpdated(): void {
    const log = this.#pinned?.control.closest<HTMLElement>(".log");
    const scroller = log?.parentElement;
    if (!this.#pinned || !scroller) return;
    const { control, top } = this.#pinned;
    this.release();
    const wanted = scroller.scrollTop + control.getBoundingClientRect().top - top;
    const above = Math.max(0, -wanted);
    log.style.marginTop = `${above}px`;
    log.style.minHeight = `${scroller.clientHeight + wanted}px`;
    this.#padded = log;
    scroller.scrollTop = wanted;
  }
}
