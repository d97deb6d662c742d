import type { ReactiveControllerHost } from "lit";

/** Scroll positions are fractional, and heights are rounded. */
const SLACK_PX = 4;

/** Keeps a scroller at its end as its content grows, until the reader scrolls up. */
export class Follower {
  isFollowing = true;
  #scroller: Element | undefined;
  #observer: ResizeObserver | undefined;
  #lastTop = 0;

  constructor(private readonly host: ReactiveControllerHost) {}

  /** For `ref`, which also calls it when the host leaves the page or returns. */
  readonly attach = (scroller: Element | undefined): void => {
    this.#observer?.disconnect();
    this.#scroller = scroller;
    this.#lastTop = 0;
    if (!scroller) return;
    this.#observer ??= new ResizeObserver(() => {
      // The scroll event of this frame may not have been sent yet.
      this.onScroll();
      if (this.isFollowing) this.follow();
    });
    for (const element of [scroller, ...Array.from(scroller.children)])
      this.#observer.observe(element);
  };

  readonly onScroll = (): void => {
    if (!this.#scroller) return;
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    if (scrollHeight - scrollTop - clientHeight <= SLACK_PX) this.#set(true);
    else if (scrollTop < this.#lastTop) this.#set(false);
    this.#lastTop = scrollTop;
  };

  readonly follow = (): void => {
    this.#set(true);
    if (!this.#scroller) return;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
  };

  /** What the reader unfolds should stay where it is. */
  readonly onClick = ({ target }: Event): void => {
    if (!(target as Element).closest("details:not([open]) > summary")) return;
    this.#set(false);
    // It may all fit, and then nothing scrolls or changes size.
    requestAnimationFrame(this.onScroll);
  };

  #set(isFollowing: boolean): void {
    if (isFollowing === this.isFollowing) return;
    this.isFollowing = isFollowing;
    this.host.requestUpdate();
  }
}
